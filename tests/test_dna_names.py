"""The names of species and of records."""

import shutil

import pytest
from spanloom.dna import DnaTokenizer
from support import DATA

SPECIES = [
    "Clostridium sp. CAG:167",
    "Synechococcus sp. JA-2-3B'a(2-13)",
    "[Bacillus] sp. KCTC 1/2",
    "Wolbachia endosymbiont (group A) of Apis",
    "Bacillus sp. V3-13",
    "Bacillus sp. V3.13",
]


@pytest.fixture
def dna(tmp_path):
    shutil.copy(DATA / "dna" / "tokenizer.json", tmp_path)
    (tmp_path / "species_vocab.txt").write_text("\n".join(SPECIES))
    return DnaTokenizer.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("Clostridium_sp_CAG_167", 0),
        ("k__Bacteria|s__Clostridium_sp_CAG_167|t__SGB1", 0),
        ("s__Synechococcus_sp_JA_2_3B_a_2_13_", 1),
        ("s__Synechococcus_sp_JA_2_3Ba_2_13", 1),
        ("s__Bacillus_sp_KCTC_1_2", 2),
        ("s__Wolbachia_endosymbiont_group_A_of_Apis", 3),
        ("Bacillus sp. V3.13", 5),
    ],
)
def test_metaphlans_spelling_resolves(name, row, dna):
    assert dna.convert_species_to_ids(name) == row


@pytest.mark.parametrize("name", ["s__Bacillus_sp_V3_13", "s__Clostridium_sp_CAG_16_7", "s__Clostridium_sp"])
def test_a_species_is_never_guessed(name, dna):
    assert not dna.has_species(name)


@pytest.mark.parametrize("record", [">{} text\nACGT\n", "@{}\nACGT\n+\n@III\n"])
def test_records_that_share_a_name_are_counted(record, dna, tmp_path):
    (tmp_path / "g").write_text("".join(map(record.format, ["a", "b\x1b", "b\x1b", "a", "c", "a"])))
    with pytest.warns(UserWarning) as caught:
        assert sum(len(batch.records) for batch in dna.fasta_windows(tmp_path / "g")) == 6
    assert [str(warning.message).split("earlier one: ")[1] for warning in caught] == [
        "1 in record b\\u{1b}",
        "3 in all",
    ]


def test_saving_removes_an_older_table(dna, tmp_path):
    dna.save_pretrained(tmp_path / "out")
    (tmp_path / "species_vocab.txt").unlink()
    DnaTokenizer.from_pretrained(tmp_path).save_pretrained(tmp_path / "out")
    assert DnaTokenizer.from_pretrained(tmp_path / "out").species_names == []
