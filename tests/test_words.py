"""Detokenizing, masks, character maps, CoNLL files and configuration files."""

import gzip
import pickle

import numpy as np
import pytest
import spanloom
import transformers
from spanloom import words
from support import DATA, MODELS, SEED, check_cases, command, json_rows, load, plain, reference


def subtokenize(tokens, tokenizer, **options):
    ids, mask = words.subtokenize(tokens, load(tokenizer), **options)
    return {"input_ids": ids, "shape": mask.shape, "rows_of_word": [np.flatnonzero(column) for column in mask.T]}


CALLS = {
    "calculate_spans": lambda spans, **options: words.calculate_spans(**spans, **options),
    "wordize_and_map": words.wordize_and_map,
    "tokenize_and_map": lambda text, tokenizer, **options: words.tokenize_and_map(load(tokenizer), text, **options),
    "query_window": lambda text, tokenizer, **options: vars(words.query_window(load(tokenizer), text, **options)),
}


@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_cases(name, legacy):
    check_cases(f"words/{name}", CALLS[name], legacy)


def test_legacy_layout():
    check_cases("words/detokenize", words.detokenize, True)
    check_cases("words/subtokenize", subtokenize, True)


def test_repaired_layout():
    def keeps_tokens(case, got, _):
        return [got[0][start:end] for start, end in got[1]] == [token.strip(" ") for token in case["input"]]

    check_cases("words/detokenize", words.detokenize, agrees=keeps_tokens)


def rows_of_words(word_spans, encoding):
    """The plain rule: a subword belongs to each word that it shares a character with, or else to the next word."""
    rows = [[] for _ in word_spans]
    for row, (start, end) in enumerate(encoding.spans):
        if encoding.special_tokens_mask[row]:
            continue
        sharing = [word for word, span in enumerate(word_spans) if max(start, span[0]) < min(end, span[1])]
        following = [word for word, span in enumerate(word_spans) if span[0] >= start]
        for word in sharing or following[:1]:
            rows[word].append(row)
    return rows


def test_repaired_masks():
    """Repaired spacing can give another text than the case was made from. The result must then fit that text."""
    respaced = []

    def agrees(case, got, want):
        if got["input_ids"] == want["input_ids"]:
            return got == want
        respaced.append(case)
        options = dict(case["args"])
        model = options.pop("tokenizer")
        text, word_spans = words.detokenize(case["input"], **options)
        old_text, _ = words.detokenize(case["input"], **options, legacy=True)
        assert text != old_text, case
        ids = reference(model).encode(text).ids
        rows = rows_of_words(word_spans, load(model).encode(text))
        return got == {"input_ids": ids, "shape": [len(ids), len(word_spans)], "rows_of_word": rows}

    check_cases("words/subtokenize", subtokenize, agrees=agrees)
    assert len(respaced) < 30


@pytest.mark.parametrize(
    ("lang", "marked"),
    [
        ("en", "\"|I can|not pay $|5|,|\" she said (|at 10|:|30|)|; it|'s the dogs|' well|-|kept bed - I think|."),
        ("en", "``|No|''|, he said -LRB- twice -RRB-|."),
        ("de", "„|Geht|'s gut|?|“ fragte er im Bus|-|Bahnhof|, »|leise|«|."),
        ("fr", "Vient|-il ? « L'|eau d'|ici » : 5|% (|environ|)|."),
        ("no", "- Han sa «|nei|»|, ikke ja|."),
        ("ru", "Он сказал «|да|» — и ушёл|."),
        ("ar", "و|قرأ كتاب|ها ب|سرعة|،"),
        ("hi", "वह धीरे|-|धीरे आया|।"),
        ("zh", "他|在|New York|住|了|3|年|。"),
        (None, "他|说|：|“|OK|”|。"),
        (None, "ฉัน|รัก|เธอ"),
        (None, "ฉัน|ซื้อ iPhone 2 เครื่อง"),
        (None, "私|は|iPhone|を|2|台|買っ|た|。"),
        (None, "I love 東京|."),
        (None, "The word น้ำ means water|."),
        (None, "대한민국 大韓民國 헌법"),
        ("en", "The sign 「|山|」 (|or 川|) is old|."),
        ("fr", "Paris -LRB- la ville -RRB- dort"),
        ("zh", "他|在|-LRB- New York -RRB-|住"),
        (None, "و|قرأ كتاب|ها ب|سرعة|،"),
        (None, "پدر و مادر هم آمدند|."),
        (None, "من و تو"),
        (None, "علي و رضا از راه رسيدند"),
        (None, "امن و امان کی بات ہے|۔"),
        ("fa", "كتاب و قلم"),
        (None, "Кто|-|то был здесь"),
        (None, "Київ - столиця України"),
        (None, "София - столицата на България"),
        (None, "वह धीरे|-|धीरे आया|।"),
        (None, "मुंबई - राजधानी आहे"),
        (None, "l'|eau n'|est 👍 - ok|!"),
    ],
)
def test_languages(lang, marked):
    assert words.detokenize(marked.replace("|", " ").split(), lang=lang)[0] == marked.replace("|", "")


def test_odd_tokens_and_arguments():
    assert words.detokenize(["", " New York ", " ", "!"]) == ("New York!", [(0, 0), (0, 8), (8, 8), (8, 9)])
    assert words.detokenize(["a" * 16, "b" * 300, "c"])[1] == [(0, 16), (17, 317), (318, 319)]
    assert words.detokenize(["a", "-", "b"], True)[0] == "a-b"
    for error, call in [
        (ValueError, lambda: words.detokenize(["a"], lang="xx")),
        (TypeError, lambda: words.detokenize("a b")),
        (ValueError, lambda: words.calculate_spans([(2, 3), (0, 1)], [])),
        (ValueError, lambda: words.query_window(load("bert"), "a b", 1)),
        (ValueError, lambda: words.query_window(load("bert"), "a b", 3)),
        (TypeError, lambda: words.subtokenize(["a"], "bert")),
    ]:
        with pytest.raises(error):
            call()


@pytest.mark.parametrize("name", ["gpt2", "t5", "bert"])
def test_ranges_masks_and_pooling_agree(name):
    sentences = [["A", "zebra", "", "ca", "n't", "\u200b", "🦒"], [], ["x"]]
    found = words.subtokenize_batch(sentences, load(name))
    vectors = np.random.default_rng(SEED).normal(size=(*found.batch.padded(0)["input_ids"].shape, 3))
    for row, tokens in enumerate(sentences):
        ids, mask = words.subtokenize(tokens, load(name))
        own_words = slice(*found.word_splits[row : row + 2])
        own_vectors = vectors[row, : len(ids)]
        rows_in_mask = [plain(np.flatnonzero(column)) for column in mask.T]
        assert rows_in_mask == [list(range(start, end)) for start, end in found.ranges[own_words]]
        assert plain(mask.any(axis=1)) == plain(found.batch[row].special_tokens_mask == 0)
        for mode, reduce in (
            ("mean", lambda rows: rows.mean(0)),
            ("first", lambda rows: rows[0]),
            ("last", lambda rows: rows[-1]),
        ):
            want = np.reshape(
                [reduce(own_vectors[column]) if column.any() else np.zeros(3) for column in mask.T], (-1, 3)
            )
            assert np.allclose(found.pool(vectors, mode)[own_words], want)
            assert np.allclose(words.pool(own_vectors, mask, mode), want)


def test_subtokenized_can_be_pickled():
    found = words.subtokenize_batch([["A", "zebra"], [], ["x"]], load("bert"))
    copy = pickle.loads(pickle.dumps(found))
    for field in ("texts", "word_spans", "ranges", "word_splits"):
        assert plain(getattr(copy, field)) == plain(getattr(found, field))
    vectors = np.arange(len(found.batch.ids))[:, None]
    assert plain(copy.pool(vectors)) == [[1], [2], [7]]
    with pytest.raises(ValueError, match="do not fit"):
        words.Subtokenized._restore(1, (found.batch, found.texts, [(0, 1)], [(0, 99)], [0, 1, 1, 1]))


def test_a_frozen_subtokenized_opens():
    found = pickle.loads((DATA / "frozen" / "subtokenized-1.pickle").read_bytes())
    assert found.texts == ["Zebras"]
    assert plain(found.ranges) == [[1, 3]]
    assert plain(found.batch.ids) == [2, 5, 6, 3]


def test_transformers_tokenizers_are_taken():
    stock = transformers.AutoTokenizer.from_pretrained(MODELS["xlmr"])
    for foreign in (stock, load("xlmr").for_transformers()):
        assert words.query_window(foreign, "Hello 世界", 6) == words.query_window(load("xlmr"), "Hello 世界", 6)
    stock.add_tokens(["zebrowski"])
    assert words.tokenize_and_map(stock, "zebrowski")[0] == ["zebrowski"]


@pytest.mark.parametrize("window_size", [None, 4])
def test_many_queries(window_size):
    text = "İ他的头发干了"
    tok = load("mbert")
    assert words.query_windows(tok, text, range(7), window_size, 6) == [
        words.query_window(tok, text, at, window_size, 6) for at in range(7)
    ]


def conllu(*lines):
    """Fills in the ten columns of each line that is written as `ID FORM` or `ID FORM MISC`."""
    text = ""
    for line in lines:
        if line and not line.startswith("#"):
            id, form, *misc = line.split()
            line = "\t".join([id, form, "_", "X", *"_____", *(misc or ["_"])])
        text += line + "\n"
    return text


TREEBANK = conllu(
    "# text = Im  Haus.",
    "1-2 Im",
    "1 In",
    "2 dem",
    "3 Haus",
    "3.1 ist",
    "4 .",
    "",
    "1-2 don't SpaceAfter=No",
    "1 do",
    "2 n't",
    "3 !",
)


@pytest.mark.parametrize(
    "content",
    [
        TREEBANK.encode(),
        gzip.compress(TREEBANK.encode()),
        TREEBANK.replace("\n", "\r\n").encode("utf-16"),
        b"\n\n" + TREEBANK.strip().encode(),
    ],
    ids=["plain", "gzip", "windows", "blank lines"],
)
def test_conllu(content, tmp_path):
    (tmp_path / "a").write_bytes(content)
    assert [(one.text, one.words, one.word_spans) for one in words.read_conllu(tmp_path / "a")] == [
        ("Im  Haus.", ["In", "dem", "Haus", "."], [(0, 2), (0, 2), (4, 8), (8, 9)]),
        ("don't!", ["do", "n't", "!"], [(0, 2), (2, 5), (5, 6)]),
    ]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (conllu("1 a", "3 b"), 2),
        (conllu("# text = a c", "1 a", "2 b"), 3),
        (conllu("1 a") + "2\tb", 2),
        (conllu("1-9 ab", "1 a"), 2),
        (conllu("# text = a b", "1 a"), 2),
    ],
)
def test_malformed_conllu(content, line, tmp_path):
    (tmp_path / "a.conllu").write_text(content)
    with pytest.raises(ValueError, match=f"a.conllu, line {line}:"):
        list(words.read_conllu(tmp_path / "a.conllu"))


def test_a_tagging_file_becomes_labels(tmp_path):
    path = tmp_path / "a.conll"
    path.write_text("-DOCSTART- O\n\nAnn\tB-PER\nLi\tI-PER\n's\tO\n\n#\tO\nOslos\tI-LOC\n")
    assert [(one.text, one.entities) for one in words.read_conll(path)] == [
        ("Ann Li's", [(0, 6, "PER")]),
        ("# Oslos", [(2, 7, "LOC")]),
    ]
    windows, labels = words.label_conll(path, load("bert"), subwords="first")
    assert plain(windows.padded(labels=labels)["labels"]) == [[-100, 3, 4, 0, 0, -100], [-100, 0, 1, -100, -100, -100]]
    assert [row["tags"] for row in json_rows(command("words", path).stdout)] == [
        ["B-PER", "I-PER", "O"],
        ["O", "I-LOC"],
    ]
    path.write_text("Dogs NOUN\nbark VERB\n")
    _, labels = words.label_conll(path, load("bert"))
    assert [labels.names[id] for id in labels.ids[1:-1]] == ["NOUN", "VERB"]
    path.write_text("a O\nb\n")
    with pytest.raises(ValueError, match="line 2"):
        words.label_conll(path, load("bert"))


def test_the_words_command():
    want = {
        "text": "We can't.",
        "words": ["We", "ca", "n't", "."],
        "word_spans": [[0, 2], [3, 5], [5, 8], [8, 9]],
        "ids": [1135, 460, 470, 13],
        "ranges": [[0, 1], [1, 2], [1, 3], [3, 4]],
    }
    for stdin in ("We ca n't .", '{"tokens": ["We", "ca", "n\'t", "."]}', '["We", "ca", "n\'t", "."]'):
        assert json_rows(command("words", stdin=stdin).stdout) == [want]


def test_config_cases(tmp_path):
    def load_config(text, use_default):
        (tmp_path / "config").write_bytes(text.encode())
        return vars(spanloom.load_config(tmp_path / "config", use_default))

    check_cases("words/load_config", load_config)
    load_config("", True)["param_pos"].clear()
    assert load_config("", True)["param_pos"]["weight"] == 0.1
    for line in (
        "import os",
        "b = open('x', 'w')",
        "b = 9 ** 9 ** 9",
        "b = 'x' * 9",
        "b = 1 / 0",
        "a += 1",
        "b = {**a}",
    ):
        with pytest.raises(ValueError, match="config, line 2"):
            load_config(f"a = 1\n{line}", False)
