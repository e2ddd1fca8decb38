"""Files, folders, older and newer formats, damage, and pickles."""

import copy
import json
import pickle
import re
import shutil

import pytest
import spanloom
import tokenizers
from spanloom import Tokenizer
from support import DATA, HARD_TEXTS, load, model_file, model_json, plain, reference


def ids(tokenizer, texts=HARD_TEXTS):
    return [plain(row.ids) for row in tokenizer.encode_batch(texts)]


def roles(tokenizer):
    return [getattr(tokenizer, f"{role}_id") for role in ("pad", "bos", "eos", "unk", "cls", "sep", "mask")]


@pytest.mark.parametrize(
    ("name", "want"),
    [
        ("gpt2", [None, 50256, 50256, 50256, None, None, None]),
        ("bert", [0, None, None, 100, 101, 102, 103]),
        ("roberta", [1, 0, 2, 3, 0, 2, 50264]),
        ("t5", [0, None, 1, 2, None, None, None]),
    ],
)
def test_roles_survive_saving_and_pickling(name, want, tmp_path):
    load(name).save_pretrained(tmp_path / "model")
    bare = Tokenizer.from_str(load(name).to_str())
    for tokenizer in (
        load(name),
        Tokenizer.from_pretrained(tmp_path / "model"),
        pickle.loads(pickle.dumps(load(name))),
        bare,
    ):
        assert roles(tokenizer) == want
        assert ids(tokenizer) == ids(load(name))


def test_the_configuration_overrules_the_defaults(tmp_path):
    shutil.copy(model_file("bert"), tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "bert", "limit": Infinity}')
    (tmp_path / "tokenizer_config.json").write_text('{"mask_token": null, "pad_token": {"content": "[unused0]"}}')
    assert roles(Tokenizer.from_file(tmp_path / "tokenizer.json")) == [1, None, None, 100, 101, 102, None]
    (tmp_path / "tokenizer_config.json").write_text("{")
    with pytest.raises(ValueError, match="tokenizer_config.json"):
        Tokenizer.from_pretrained(tmp_path)


@pytest.mark.parametrize("name", ["bert", "mbert", "gpt2", "roberta"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_models_from_before_tokenizer_json(name, newline, tmp_path):
    model = model_json(name)["model"]
    if "merges" in model:
        (tmp_path / "vocab.json").write_text(json.dumps(model["vocab"]))
        lines = ["#version: 0.2", *model["merges"]]
        file = "merges.txt"
    else:
        lines = sorted(model["vocab"], key=model["vocab"].get)
        file = "vocab.txt"
    (tmp_path / file).write_text("\n".join(lines) + "\n", encoding="utf-8-sig", newline=newline)
    for old in (Tokenizer.from_pretrained(tmp_path), Tokenizer.from_file(tmp_path / file)):
        assert ids(old) == ids(load(name))
        assert roles(old) == roles(load(name))
        assert old.decode(old.encode("It's here.").ids) == load(name).decode(old.encode("It's here.").ids)


def test_format_2():
    words = {"<s>": 0, "<unk>": 1, "▁": 2, "a": 3, "▁a": 4, "Ġ": 5, "Ġa": 6}
    marker = {
        "piece_normalizer": {
            "type": "Metaspace",
            "prepend": "always",
            "replacement": "▁",
            "whitespace_match": "any_unicode",
        },
        "pre_tokenizer": {"type": "Split", "pattern": {"String": "▁"}, "behavior": "MergedWithNext", "invert": False},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [{"ids": [0]}, {"seq": "A"}],
            "pair": [{"seq": "A"}, {"seq": "B"}],
        },
        "model": {"type": "BPE", "vocab": words, "merges": [["▁", "a"]], "unk_token": "<unk>"},
        "role_to_token": {"bos_token": "<s>"},
    }
    regex = {"Regex": {"pattern": r" ?\pL{1,2}+", "syntax": "fancy_regex"}}
    byte_level = {
        "pre_tokenizer": {"type": "Split", "pattern": regex, "behavior": "Isolated", "invert": False},
        "model": {"type": "BPE", "vocab": words, "merges": [["Ġ", "a"]], "byte_level": True},
    }
    first, second = (Tokenizer.from_str(json.dumps({"version": "2.0", **spec})) for spec in (marker, byte_level))
    assert plain(first.encode("a\t aa").ids) == [0, 4, 4, 3]
    assert first.bos_id == 0
    assert plain(second.encode("aaa a").ids) == [3, 3, 3, 6]
    assert plain(second.encode("aaa a").word_ids) == [0, 0, 1, 2]
    assert json.loads(first.to_str())["version"] == "1.0"


def changed(name, **parts):
    """A model's tokenizer.json with some parts replaced, each by a value or by a function of the old value."""
    spec = model_json(name)
    for part, change in parts.items():
        spec[part] = change(spec[part]) if callable(change) else change
    return json.dumps(spec)


DAMAGE = {
    "empty": lambda: "",
    "cut short": lambda: changed("bert")[:9000],
    "LFS": lambda: "version https://git-lfs.github.com/spec/v1\n",
    "web page": lambda: "<!doctype html>",
    "recursion": lambda: '{"normalizer":' + '{"normalizers":[' * 10_000,
    "version": lambda: changed("bert", version="3.0"),
    "normalizer Shout": lambda: changed("bert", normalizer={"type": "Shout"}),
    "pre_tokenizer: Split: the pattern `(a`": lambda: changed(
        "bert", pre_tokenizer={"type": "Split", "pattern": {"Regex": "(a"}}
    ),
    "[CLS] is not in": lambda: changed("bert", post_processor=lambda old: old | {"special_tokens": {}}),
    "qqzzq": lambda: changed("gpt2", model=lambda old: old | {"merges": ["qqzzq x"]}),
    "4000000000": lambda: changed("bert", model=lambda old: old | {"vocab": {"a": 4_000_000_000}}),
    "precompiled_charsmap": lambda: changed("t5", normalizer=lambda old: old | {"precompiled_charsmap": "////AAAA"}),
    "added_tokens": lambda: changed("bert", added_tokens=[{"content": "x"}]),
}


@pytest.mark.parametrize("mention", DAMAGE)
def test_damage_is_named(mention, tmp_path):
    (tmp_path / "broken.json").write_text(DAMAGE[mention](), encoding="utf-8")
    with pytest.raises(ValueError, match=f"broken.json: .*{re.escape(mention)}"):
        Tokenizer.from_file(tmp_path / "broken.json")


def test_missing_files(tmp_path):
    for missing in (tmp_path / "nothing.json", tmp_path):
        for loader in (Tokenizer.from_file, Tokenizer.from_pretrained):
            with pytest.raises(FileNotFoundError, match=re.escape(str(missing))):
                loader(missing)
    with pytest.raises(OSError, match="folder"):
        load("gpt2").save(tmp_path / "no" / "tokenizer.json")


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(codec, tmp_path):
    (tmp_path / "t.json").write_text(load("bert").to_str(), encoding=codec)
    assert ids(Tokenizer.from_file(tmp_path / "t.json")) == ids(load("bert"))


def test_stored_limits_are_offered_but_not_applied():
    tokenizer = load("sentence-transformers/all-MiniLM-L6-v2")
    assert tokenizer.stored_limits["max_length"] == 128
    assert tokenizer.stored_limits["pad_to"] == 128
    assert [len(tokenizer.encode("word " * n)) for n in (1, 200)] == [3, 202]
    assert json.loads(tokenizer.to_str())["truncation"]["max_length"] == 128


def test_added_tokens():
    theirs = copy.deepcopy(reference("bert"))
    theirs.add_tokens(["Zebrafish", "the"])
    theirs.add_special_tokens(["<e>"])
    ours = load("bert").with_added_tokens(["Zebrafish", "the", {"content": "<e>", "special": True}])
    assert plain(ours.encode("<e>ZEBRAFISH there").ids) == theirs.encode("<e>ZEBRAFISH there").ids
    assert ours.vocab_size == 30524
    assert load("bert").vocab_size == 30522
    assert ours.pad_id == 0
    with pytest.raises(ValueError, match="lstirp"):
        ours.with_added_tokens([{"content": "x", "lstirp": True}])


def test_pickles_do_not_depend_on_use_or_on_the_process():
    fresh = Tokenizer.from_pretrained("google-t5/t5-small")
    ids(load("t5"))
    assert pickle.dumps(fresh) == pickle.dumps(load("t5")) == pickle.dumps(pickle.loads(pickle.dumps(fresh)))


def test_merges_of_tokens_that_share_an_id_are_saved_as_they_were():
    model = {"type": "BPE", "vocab": {"a": 1, "b": 1, "ab": 2}, "merges": [["a", "b"]]}
    saved = spanloom.Tokenizer.from_str(json.dumps({"model": model})).to_str()
    assert json.loads(saved)["model"]["merges"] == [["a", "b"]]


def test_frozen_records_open():
    report, coverage, sentence, window, resolution, dna = pickle.loads(
        (DATA / "frozen" / "records-1.pickle").read_bytes()
    )
    assert report.slots[0].value == "7"
    assert coverage.reports == 1
    assert sentence.words == ["a"]
    assert window.position_id == 1
    assert resolution.name == "b"
    assert dna("Zebras", species="b")["species_ids"] == 1


def test_a_frozen_pickle_opens():
    tokenizer = pickle.loads((DATA / "frozen" / "tokenizer-1.pickle").read_bytes())
    assert plain(tokenizer.encode("Zebras").ids) == [2, 5, 6, 3]
    assert tokenizer.pad_id == 0
    with pytest.raises(ValueError, match="upgrade"):
        spanloom._native.restore_tokenizer(99, {})


BERT_SPECIALS = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n"


def folder_of(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8", newline="")
    return folder


def names_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("through_transformers", [False, True])
def test_files_of_an_earlier_save_are_removed(tmp_path, through_transformers):
    stale = {
        "special_tokens_map.json": {"pad_token": "[MASK]"},
        "added_tokens.json": {"old": 30522},
        "chat_template.jinja": "old",
        "additional_chat_templates/rag.jinja": "old",
    }
    folder_of(tmp_path, stale | {"config.json": {"model_type": "llama"}, "model.safetensors": "weights"})
    (load("bert").for_transformers() if through_transformers else load("bert")).save_pretrained(tmp_path)
    assert names_in(tmp_path) == ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    assert roles(Tokenizer.from_pretrained(tmp_path)) == roles(load("bert"))


def test_the_name_that_is_saved_to_is_heeded(tmp_path):
    small = Tokenizer.from_file(folder_of(tmp_path / "small", {"vocab.txt": BERT_SPECIALS}))
    for name, start in {"t.json": b"{", "t.json.gz": b"\x1f\x8b", "t.json.zst": b"\x28\xb5\x2f\xfd"}.items():
        small.save(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
        assert Tokenizer.from_file(tmp_path / name).to_str() == small.to_str()
    small.save(f"{tmp_path}/new/")
    assert names_in(tmp_path / "new") == ["tokenizer.json", "tokenizer_config.json"]


def test_the_class_in_config_json(tmp_path):
    folder_of(tmp_path, {"vocab.txt": BERT_SPECIALS, "tokenizer_config.json": {"tokenizer_class": None}})
    folder_of(tmp_path, {"config.json": {"model_type": "roberta", "tokenizer_class": "BertTokenizer"}})
    assert roles(Tokenizer.from_file(tmp_path)) == [0, None, None, 1, 2, 3, 4]
    for config in ({"tokenizer_class": "BertJapaneseTokenizer"}, {"model_type": "roformer"}):
        with pytest.raises(ValueError, match=next(iter(config.values()))):
            Tokenizer.from_file(folder_of(tmp_path, {"config.json": config}))


def test_vocab_txt_is_read_as_transformers_reads_it(tmp_path):
    lines = BERT_SPECIALS + "rain \nfell\t\r\n\n here\nx\u2028y\n##\u3000\ntwice\ntwice\nend\n\n"
    folder_of(tmp_path, {"vocab.txt": lines})
    want = tokenizers.models.WordPiece.read_file(str(tmp_path / "vocab.txt"))
    assert Tokenizer.from_file(tmp_path).get_vocab() == want


def test_a_configuration_with_numbers_that_json_lacks(tmp_path):
    config = (
        """{"chat_template": "NaN to Infinity", "a": [NaN, -Infinity], "model_max_length": 1%s, "pad_token": "NaN"}"""
    )
    folder_of(tmp_path, {"vocab.txt": BERT_SPECIALS + "NaN\n", "tokenizer_config.json": config % ("0" * 30)})
    loaded = Tokenizer.from_file(tmp_path)
    assert loaded.pad_id == 5
    assert loaded.for_transformers().chat_template == "NaN to Infinity"
    with pytest.raises(ValueError, match="nested"):
        Tokenizer.from_file(folder_of(tmp_path, {"tokenizer_config.json": '{"a": NaN, "b": ' + "[" * 1_000_000}))


def test_named_chat_templates_survive(tmp_path):
    files = {"vocab.txt": BERT_SPECIALS, "chat_template.jinja": "plain", "additional_chat_templates/rag.jinja": "cited"}
    loaded = Tokenizer.from_file(folder_of(tmp_path / "first", files))
    loaded.save_pretrained(tmp_path / "plain")
    loaded.for_transformers().save_pretrained(tmp_path / "back end")
    back_ends = [
        Tokenizer.from_file(tmp_path / "plain").for_transformers(),
        Tokenizer.from_file(tmp_path / "back end").for_transformers(),
        pickle.loads(pickle.dumps(loaded)).for_transformers(),
        pickle.loads(pickle.dumps(loaded.for_transformers())),
    ]
    for back_end in back_ends:
        assert back_end.chat_template == {"default": "plain", "rag": "cited"}
