"""Species tables, calls in the style of transformers, and genomes."""

import difflib
import gzip
import pickle
import random
import re
import shutil
import subprocess
import sys
from collections import namedtuple

import numpy as np
import pytest
import tokenizers
import transformers
from spanloom.dna import DnaTokenizer
from support import DATA, SEED, check_cases, command, json_rows, plain

FOLDER = DATA / "dna"
DNA = DnaTokenizer.from_pretrained(FOLDER)
REFERENCE = tokenizers.Tokenizer.from_file(str(FOLDER / "tokenizer.json"))
COLI = DNA.species_to_id["Escherichia coli"]


def bases(count, letters="ACGT"):
    return "".join(random.Random(SEED + count).choices(letters, k=count))


def with_nan(value):
    """JSON has no NaN, so the cases write it as `{"float": "nan"}`."""
    if isinstance(value, list):
        return [with_nan(item) for item in value]
    return float("nan") if value == {"float": "nan"} else value


def row_of(table, name):
    return table.convert_species_to_ids(name) if table.has_species(name) else None


def with_table(folder, text):
    shutil.copy(FOLDER / "tokenizer.json", folder)
    (folder / "species_vocab.txt").write_bytes(text.encode())
    return DnaTokenizer.from_pretrained(folder)


CALLS = {
    "species_lookup": lambda name, vocab: row_of(DNA, name),
    "species_suggest": lambda name, vocab, n: DNA.suggest_species(name, n),
    "convert_species_to_ids": lambda names, vocab, **options: DNA.convert_species_to_ids(with_nan(names), **options),
    "convert_ids_to_species": lambda ids, vocab: DNA.convert_ids_to_species(ids),
}


@pytest.mark.filterwarnings("ignore:.*will infer")
@pytest.mark.parametrize("name", CALLS)
def test_species_cases(name):
    check_cases(f"dna/{name}", CALLS[name])


@pytest.mark.filterwarnings("ignore:.*will infer")
@pytest.mark.parametrize("tok", [DNA, DNA.for_transformers()], ids=["native", "transformers"])
def test_call_cases(tok):
    check_cases(
        "dna/dna_call",
        lambda text, vocab, tokenizer, species, **options: tok(text, species=with_nan(species), **options),
    )


def test_species_file_cases(tmp_path):
    def read(text, queries, suggest_for):
        table = with_table(tmp_path, text)
        found = [row_of(table, name) for name in queries]
        return dict(
            names=table.species_names,
            sha256=table.species_vocab_sha256,
            ids=found,
            suggest=table.suggest_species(suggest_for),
        )

    check_cases("dna/species_vocab_file", read)


@pytest.mark.parametrize(
    ("letters", "size"),
    [("abc", 8), ("abcdefghijklmnopqrstuvwxyz" + "a" * 20 + "".join(map(chr, range(0x4E00, 0x4E40))), 230)],
    ids=["short", "popular"],
)
def test_suggestions_are_difflibs(letters, size, tmp_path):
    rng = random.Random(SEED)
    base = rng.choices(letters, k=size)

    def mutant():
        return "".join(rng.choice(letters) if rng.random() < 0.3 else letter for letter in base)

    names = list(dict.fromkeys(mutant() for _ in range(150)))
    listed = names[20:]
    table = with_table(tmp_path, "\n".join(listed))
    for name in names[:20]:
        assert table.suggest_species(name) == difflib.get_close_matches(name, listed, 5)


def test_unknown_species():
    with pytest.raises(KeyError, match="'Escherichia colli' is not among the 3,565 .*Escherichia coli.*infer"):
        DNA("ACGT", species="Escherichia colli")
    with pytest.warns(UserWarning, match="Nemo") as caught:
        assert DNA.convert_species_to_ids(["Nemo", "Nemo"], "infer") == [-1, -1]
    assert len(caught) == 1


def test_padding_and_collators_keep_species():
    rows = [DNA("ACGTACGTAC", species="Escherichia coli"), DNA("A", species=float("nan"))]
    hf = DNA.for_transformers()
    want = plain(DNA(["ACGTACGTAC", "A"], species=["Escherichia coli", None], padding=True, return_tensors="np"))
    assert want["species_ids"] == [COLI, -1]
    assert plain(DNA.pad(rows, return_tensors="np")) == want
    assert plain(transformers.DataCollatorWithPadding(hf, return_tensors="np")(rows)) == want
    assert DNA.decode(want["input_ids"][1], skip_special_tokens=True) == "A"
    assert DNA("A", "C", return_token_type_ids=True)["token_type_ids"] == [0, 0, 0, 1, 1, 1]


def test_saving_and_pickling(tmp_path):
    DNA.save_pretrained(tmp_path / "a")
    DNA.for_transformers().save_pretrained(tmp_path / "b")
    for copy in (
        *(DnaTokenizer.from_pretrained(tmp_path / name) for name in "ab"),
        *pickle.loads(pickle.dumps([DNA, DNA.for_transformers()])),
    ):
        assert copy.species_vocab_sha256 == DNA.species_vocab_sha256
        assert copy("ACGT", species="escherichia_coli") == DNA("ACGT", species="Escherichia coli")
    DNA.save_pretrained(tmp_path, "v2")
    assert (tmp_path / "v2-species_vocab.txt").read_bytes() == (FOLDER / "species_vocab.txt").read_bytes()
    frozen = pickle.loads((DATA / "frozen" / "dna-1.pickle").read_bytes())
    assert frozen("Zebras", species="b")["species_ids"] == 1


def test_transformers_is_not_imported():
    script = f"import sys, spanloom; spanloom.dna.DnaTokenizer.from_pretrained({str(FOLDER)!r})('A')"
    script += "; print('transformers' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.mark.parametrize("letters", ["ACGT", "ACGT" * 50 + "NRyacgt", "AT", "A"])
def test_long_sequences_have_the_ids_of_the_reference(letters):
    assert DNA(bases(200_000, letters))["input_ids"] == REFERENCE.encode(bases(200_000, letters)).ids


GENOME = {"chr1": bases(700, "ACGT" * 20 + "N"), "plasmid": bases(90)}
FASTA = "".join(
    f">{name} some text\n" + "".join(text[at : at + 60] + "\n" for at in range(0, len(text), 60))
    for name, text in GENOME.items()
)
FASTQ = "".join(
    "\n".join([f"@{name}", text[:50], text[50:], "+", "@" * 10, "+" * (len(text) - 10), ""])
    for name, text in GENOME.items()
)
FORMS = {
    "fasta": FASTA.encode(),
    "fastq": FASTQ.encode(),
    "windows": FASTA.lower().replace("\n", " \r\n\r\n").encode("utf-8-sig"),
    "members": gzip.compress(FASTA[:333].encode()) + gzip.compress(FASTA[333:].strip().encode()),
}


Window = namedtuple("Window", "record start end strand species ids")


def windows(path, **options):
    found = []
    for batch in DNA.fasta_windows(path, max_tokens=30, batch_size=3, **options):
        ids = [plain(row.ids) for row in batch]
        columns = plain([batch.records, batch.starts, batch.ends, batch.strands, batch.species_ids])
        found += [Window(*fields) for fields in zip(*columns, ids)]
    return found


def on_strand(text, strand):
    return text if strand == "+" else text[::-1].translate(str.maketrans("ACGT", "TGCA"))


@pytest.mark.parametrize("form", FORMS)
def test_windows_spell_their_coordinates(form, tmp_path):
    (tmp_path / "g").write_bytes(FORMS[form])
    found = windows(tmp_path / "g", strand="both", species={"chr1": "Escherichia coli", "plasmid": None})
    for window in found:
        forward = GENOME[window.record][window.start : window.end]
        assert DNA.decode(window.ids[1:-1]) == on_strand(forward, window.strand)
        assert window.species == (COLI if window.record == "chr1" else -1)
        assert window.ids[0] == REFERENCE.token_to_id("[BOS]")
        assert window.ids[-1] == REFERENCE.token_to_id("[EOS]")
        assert len(window.ids) <= 30
    for strand in "+-":
        own = [window for window in found if window.record == "chr1" and window.strand == strand]
        joined = [id for window in own for id in window.ids[1:-1]]
        assert joined == REFERENCE.encode(on_strand(GENOME["chr1"], strand)).ids[1:-1]


def test_batches_are_ready_for_a_model(tmp_path):
    (tmp_path / "g").write_text(FASTA)
    [batch] = DNA.fasta_windows(tmp_path / "g", 100, 10, "Escherichia coli")
    assert {name: array.shape for name, array in batch.padded().items()} == {
        "input_ids": (3, 100),
        "attention_mask": (3, 100),
        "species_ids": (3,),
    }
    assert batch.starts[1] == batch[0].spans[-11][0]
    assert np.array_equal(batch[1].extents[1:-1], batch[1].spans[1:-1])
    with pytest.raises(KeyError, match="record plasmid"):
        windows(tmp_path / "g", species={"chr1": None})


@pytest.mark.parametrize(
    ("content", "mentions"),
    [
        (">a\nAC-T\n>b\nXX\n", ["IUPAC codes.*1 in record a", "3 in all"]),
        (">p\nMEELLKFPQ\n", ["IUPAC", "p looks like protein"]),
        (">r\nACGUUGCA\n", ["IUPAC", "r looks like RNA"]),
        (">e\n>a\nAC\n", ["without bases: 1 in record e"]),
    ],
)
def test_oddities_are_read_with_a_warning(content, mentions, tmp_path):
    (tmp_path / "g").write_text(content)
    with pytest.warns(UserWarning) as caught:
        assert windows(tmp_path / "g")
    assert all(re.search(mention, str(one.message)) for one, mention in zip(caught, mentions, strict=True))


@pytest.mark.parametrize(
    ("content", "mention"),
    [
        (b"LOCUS x\n", "line 1: this is not FASTA"),
        (b">a\nAC>b\nGT\n", "line 2: record a: a header starts inside"),
        (b"@a\nACGT\n+\n!!", "line 4: record a: the file ends"),
        (b"@a\nACGT\n+\n!!\n@bcd\nA\n", "line 5: record a: the quality"),
        (gzip.compress(FASTA.encode())[:-30], r"line \d+: .*cut off"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_genomes(content, mention, tmp_path):
    (tmp_path / "g.fa").write_bytes(content)
    with pytest.raises(ValueError, match=f"g.fa, {mention}"):
        windows(tmp_path / "g.fa")


def test_species_in_other_tools_tables(tmp_path):
    tables = {
        "#mpa_v31\n#clade_name\tabundance\nk__Bacteria\t100\nk__Bacteria|s__Escherichia_coli\t60\n": [
            (None, "unknown", False),
            (None, "lineage", True),
        ],
        "user_genome\tclassification\r\nbin1\td__B;s__Escherichia coli_A\r\nbin2\tUnclassified\r\n": [
            ("bin1", "unknown", True),
            ("bin2", "unknown", False),
        ],
        'Bins\n\nUser_Genome;Classification\nbin1;"d__B;s__Escherichia coli"\n': [("bin1", "lineage", True)],
        "classification\tuser_genome\nEscherichia coli\tbin1": [("bin1", "exact", True)],
        "Escherichia coli\nescherichia-coli": [(None, "exact", True), (None, "loose", True)],
    }
    for content, want in tables.items():
        (tmp_path / "t").write_text(content)
        found = DNA.resolve_species_file(tmp_path / "t")
        assert [(one.genome, one.status, one.is_species) for one in found] == want
        assert all((one.id == COLI) == (one.status != "unknown") for one in found)
    assert DNA.resolve_species(["E. coli"])[0].suggestions[0] == "Escherichia coli"


def test_the_dna_command():
    rows = json_rows(command("dna", "windows", "-m", FOLDER, "--species", "Escherichia coli", stdin=FASTA).stdout)
    assert rows[1] == {
        "record": "plasmid",
        "start": 0,
        "end": 90,
        "strand": "+",
        "species_id": COLI,
        "ids": DNA(GENOME["plasmid"])["input_ids"],
    }
    bed = command("dna", "windows", "-m", FOLDER, "--bed", "--strand", "reverse", stdin=">a\nACGT").stdout
    assert bed == "a\t0\t4\ta:0-4\t0\t-\n"
    assert "IUPAC" in command("dna", "windows", "-m", FOLDER, "--strict", stdin=">a\nAX", code=1).stderr
    done = command("dna", "species", "-m", FOLDER, "Escherichia coli", "E. coli")
    assert [row["species_id"] for row in json_rows(done.stdout)] == [COLI, -1]
    assert "exact: 1, unknown: 1" in done.stderr


def test_n_is_a_base_and_no_special_token(tmp_path):
    hf = DNA.for_transformers()
    ids = hf("ACGTNNACGT")["input_ids"]
    assert "".join(hf.convert_ids_to_tokens(ids, skip_special_tokens=True)) == "ACGTNNACGT"
    assert hf.unk_token == "N"
    assert sum(hf.get_special_tokens_mask(ids, already_has_special_tokens=True)) == 2
    hf.save_pretrained(tmp_path / "ours")
    transformers.AutoTokenizer.from_pretrained(tmp_path / "ours").save_pretrained(tmp_path / "stock")
    saved = [DnaTokenizer.from_pretrained(tmp_path / name) for name in ("ours", "stock")]
    for one in (DNA, hf, pickle.loads(pickle.dumps(hf)), *saved, saved[1].for_transformers()):
        assert one.decode(ids, skip_special_tokens=True) == "ACGTNNACGT"


def test_an_earlier_table_does_not_survive_the_back_ends_save(tmp_path):
    DNA.save_pretrained(tmp_path / "out")
    without_table = DnaTokenizer.from_pretrained(shutil.copy(FOLDER / "tokenizer.json", tmp_path))
    without_table.for_transformers().save_pretrained(tmp_path / "out")
    assert DnaTokenizer.from_pretrained(tmp_path / "out").species_names == []


def test_arguments_take_effect_or_are_refused():
    long = bases(400)
    assert len(DNA(long, max_length=5)["input_ids"]) == 5
    assert list(map(len, DNA([long, "A"], max_length=5, padding=True)["input_ids"])) == [5, 5]
    assert DNA([long, "A"], padding=True, padding_side=None) == DNA([long, "A"], padding=True)
    with pytest.warns(UserWarning, match="max_length"):
        assert DNA(long, max_length=5, truncation=False) == DNA(long)
    for name, value in {"stride": 2, "pad_to_multiple_of": 8, "padding_side": "up", "truncation_side": "up"}.items():
        with pytest.raises(ValueError, match=name):
            DNA(long, **{name: value})
    for name, value in {"max_length": 9, "padding_side": "up"}.items():
        with pytest.raises(ValueError, match=name):
            DNA.pad([DNA("A")], **{name: value})


def test_the_names_are_not_listed_anew_on_each_access():
    hf = DNA.for_transformers()
    assert DNA.species_names is DNA.species_names is hf.species_names
