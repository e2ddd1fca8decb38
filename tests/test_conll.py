"""The layouts of CoNLL files, and the spellings of their tags."""

import os
import subprocess
import sys

import pytest
from spanloom import words
from support import command, json_rows, load

ANN = [("Ann Lee", "PER")]


@pytest.fixture
def written(tmp_path):
    def write(content):
        path = tmp_path / "a.conll"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def entities_in(path, **options):
    sentences = words.read_conll(path, **options)
    return [(one.text[start:end], name) for one in sentences for start, end, name in one.entities]


@pytest.mark.parametrize(
    ("tags", "name"),
    [
        ("B-PER I-PER I-PER O B-PER", "PER"),
        ("B-PER M-PER E-PER O S-PER", "PER"),
        ("B-PER I-PER L-PER O U-PER", "PER"),
        ("B_PER I_PER I_PER O B_PER", "PER"),
        ("b-per i-per i-per o b-per", "per"),
        ("PER-B PER-I PER-I O PER-B", "PER"),
        ("PER_B PER_M PER_E 0 PER_S", "PER"),
        ("B I I O B", ""),
        ("B M E O S", ""),
        ("I I I O I", ""),
    ],
)
def test_spellings_of_tags(tags, name, written):
    path = written("".join(f"{word} {tag}\n" for word, tag in zip(["Ann", "Mary", "Lee", "met", "Bob"], tags.split())))
    assert entities_in(path) == [("Ann Mary Lee", name), ("Bob", name)]
    windows, labels = words.label_conll(path, load("bert"))
    assert windows.entities(labels.ids, labels.names) == [[(0, 12, name), (17, 20, name)]]


def test_parts_of_speech_are_no_prefixes(written):
    path = written("big b\nold i\ndogs n\ncats n\nrun v\nfast d\nnow t\n")
    assert [name for _, name in entities_in(path)] == list("binnvdt")
    _, labels = words.label_conll(path, load("bert"))
    assert [labels.names[id] for id in labels.ids[1:-1]] == list("binnvdt")
    assert labels.misaligned == []


LAYOUTS = {
    "a number first": "1 CD I-NP O\n\nAnn NNP I-NP B-PER\nLee NNP I-NP I-PER\nran VBD I-VP O\n",
    "numbers first": "1 CD O\n2 CD O\n\n1 CD O\n\nAnn NNP B-PER\nLee NNP I-PER\n",
    "from 0": "0\tAnn\tB-PER\n1\tLee\tI-PER\n\n0\tNo\tO\n",
    "through the file": "7 No O\n8 . O\n\n9 Ann B-PER\n10 Lee I-PER\n",
    "a later column": "1 Ann ann NNP B-NP B-PER -\n2 Lee lee NNP I-NP I-PER -\n3 ran run VBD B-VP O -\n",
    "a middle column": "Ann B-PER NNP\nLee I-PER NNP\nran O VBD\n",
    "late entities": "1 No DT O\n2 way NN O\n\n" * 900 + "1 Ann NNP B-PER\n2 Lee NNP I-PER\n",
    "nested": "#\tsource\t[2020]\n1\tAnn\tB-PER\tO\n2\tLee\tI-PER\tB-LOC\n",
    "nested, not numbered": "Ann B-PER O\nLee I-PER B-LOC\nran O O\n",
    "tags first": "B-PER\tAnn\nI-PER\tLee\nO\tran\n",
    "comments": "# made by hand\n\n# first\n#\tsource\n#2\nAnn B-PER\nLee I-PER\n",
    "declared": "# global.columns = NER POS FORM\nB-PER NNP Ann\nI-PER NNP Lee\n",
    "declared anew": "# global.columns = FORM NER\nNo O\n\n# global.columns = NER FORM\nB-PER Ann\nI-PER Lee\n",
    "a header": "id\tlemma\tToken\tner_tag\n1\tann\tAnn\tB-PER\n2\tlee\tLee\tI-PER\n",
    "an empty last column": "Ann\tB-PER\t\nLee\tI-PER\tsure\nran\tO\t\n",
    "indented": "  Ann  B-PER\n  Lee  I-PER\n",
    "ten columns": "1\tAnn\t_\tPROPN\t_\t_\t0\troot\t_\tB-PER\n2\tLee\t_\tPROPN\t_\t_\t1\tflat\t_\tI-PER\n",
    "multiword tokens": "1-2\tzum\t_\n1\tzu\tO\n2\tdem\tO\n3\tAnn\tB-PER\n4\tLee\tI-PER\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout, written):
    assert entities_in(written(LAYOUTS[layout])) == ANN


@pytest.mark.parametrize(
    ("content", "want"),
    [
        ("# a comment\n#love O\nit O\n\n# O\n1 B-NUM\n", [["#love", "it"], ["#", "1"]]),
        ("# note\n# #\n5 CD\n", [["#", "5"]]),
        ("#love\tHT\nit\tPRP\n", [["#love", "it"]]),
        ("word\tB-LABEL\nit\tO\n", [["word", "it"]]),
        ("to\tO\n \tO\nBonn\tB-LOC\n", [["to", " ", "Bonn"]]),
        ("to O\n  O\nBonn B-LOC\n", [["to", " ", "Bonn"]]),
        ("1 to O\n2   O\n3 Bonn B-LOC\n", [["to", " ", "Bonn"]]),
        ("# text = to  \xa0 Bonn\nto\tO\n \tO\n\xa0\tO\nBonn\tB-LOC\n", [["to", " ", "\xa0", "Bonn"]]),
    ],
)
def test_odd_words_are_kept(content, want, written):
    assert [sentence.words for sentence in words.read_conll(written(content))] == want


@pytest.mark.parametrize(
    ("content", "mention", "options"),
    [
        ("1 Ann NNP B-PER O\n2 Lee NNP I-PER O\n3 ran VBD O B-ACT\n", "tag_column", {"tag_column": 3}),
        ("doc Ann NNP B-PER\ndoc Lee NNP I-PER\n", "word_column", {"word_column": 1}),
        ("1 0 Ann B-PER\n2 4 Lee I-PER\n", "word_column", {"word_column": -2}),
        (
            "d 0 No * O\nd 1 . * O\n\nd 0 Ann * * B-PER\nd 1 Lee * * I-PER\n",
            "word_column",
            {"word_column": 2, "tag_column": -1},
        ),
    ],
)
def test_what_is_ambiguous_names_the_option(content, mention, options, written):
    path = written(content)
    with pytest.raises(ValueError, match=f"a.conll, line 1: .*{mention}"):
        entities_in(path)
    assert entities_in(path, **options) == ANN
    assert words.label_conll(path, load("bert"), **options)[1].names == ["O", "B-PER", "I-PER"]


@pytest.mark.parametrize("options", [{"tag_column": 2}, {"word_column": -3}, {"word_column": 1, "tag_column": -1}])
def test_impossible_columns(options, written):
    with pytest.raises(ValueError, match="word_column|tag_column"):
        entities_in(written("Ann B-PER\n"), **options)


def test_a_treebank_declares_its_columns(written):
    path = written("# global.columns = ID UPOS FORM MISC\n0\tNOUN\tDogs\tSpaceAfter=No\n1\tSYM\t+\t_\n")
    assert [(one.text, one.tags) for one in words.read_conllu(path)] == [("Dogs+", ["NOUN", "SYM"])]
    with pytest.raises(ValueError, match="global.columns` names no UPOS"):
        list(words.read_conllu(written("# global.columns = ID FORM\n1\tDogs\n")))


@pytest.mark.parametrize("bad", [b"\xff O\nb O\n", b"a b c O\n", b"a\n", b"a\t\n", b"# text = b\na O\n"])
def test_a_bad_first_sentence_is_named_or_skipped(bad, written):
    path = written(bad + b"\nAnn B-PER\nLee I-PER\nran O\n")
    with pytest.raises(ValueError, match="a.conll, line [12]:"):
        entities_in(path)
    assert [row["text"] for row in json_rows(command("words", "--skip-bad", path).stdout)] == ["Ann Lee ran"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_another_thread_can_write_the_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    program = """
import pathlib, threading
from spanloom import words
threading.Timer(0.2, pathlib.Path("pipe").write_text, ["Ann B-PER"]).start()
print(next(words.read_conll("pipe")).text)
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True, timeout=120) == "Ann\n"
