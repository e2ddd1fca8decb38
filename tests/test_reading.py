"""The command's readers give the text as it was written, or say why they cannot."""

import bz2
import gzip
import io
import json
import os
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from spanloom import corpus
from support import DATA, command, json_rows


def write(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def texts(done):
    return [row["text"] for row in json_rows(done.stdout)]


def parquet(columns, **options):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content, **options)
    return content.getvalue()


def tar(layout):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w", format=layout) as archive:
        member = tarfile.TarInfo("a.txt")
        member.size = 6
        archive.addfile(member, io.BytesIO(b"hello\n"))
    return content.getvalue()


def zstd_with_window(log, content):
    """A frame of one raw block, whose header asks for a window of 2**log bytes."""
    return b"\x28\xb5\x2f\xfd\x00" + bytes([(log - 10) << 3]) + (len(content) << 3 | 1).to_bytes(3, "little") + content


LONE_QUOTE = 'id\ttext\n1\t"Hello, she said\n2\tplain\n3\tit was 5"\n'
READ = {
    "line ends in a cell": ("a.csv", 'text,id\r\n"a\r\nb\rc\n\ufeffd",1\r\n', [], ["a\r\nb\rc\n\ufeffd"]),
    "quotes as text": ("a.tsv", LONE_QUOTE, ["--quote", "none"], ['"Hello, she said', "plain", 'it was 5"']),
    "quotes as marks": ("a.tsv", LONE_QUOTE, ["--quote", "double"], ["Hello, she said\n2\tplain\n3\tit was 5"]),
    "a cell of several lines in TSV": ("a.tsv", 'id\ttext\n1\t"a\nb"\n', [], ["a\nb"]),
    "commas in a cell of several lines": ("a.csv", 'id,text\n1,"a\nb,c"\n', [], ["a\nb,c"]),
    "a chosen delimiter": ("a.txt", "id:text\n1:a, b\n", ["--delimiter", ":"], ["a, b"]),
    "a chosen header": ("a.csv", "By,Ann\nkind,text\nx,a\n", ["--header-line", 2], ["a"]),
    "a title that is a sentence": ("a.csv", "Export, May\n\nkind,text\nx,a\n", [], ["a"]),
    "a title as wide as the table": ("a.csv", "By,Ann\nid,text\n1,a\n", [], ["a"]),
    "numbers as names": ("a.csv", "text,2019,2020\na,7,9\n", [], ["a"]),
    "FASTA by extension": ("a.fas", ">c\nAC\nGT\n", [], ["ACGT"]),
    "FASTA by content": ("a.seq", ">c\nAC\nGT\n>d\nttaa\n", [], ["ACGT", "TTAA"]),
    "FASTQ by content": ("a", "@r\nACGT\n+\nIIII\n", [], ["ACGT"]),
    "a quoted message": ("a", "> Can you come?\nYes\n", [], ["> Can you come?", "Yes"]),
    "a stray NUL": ("a.txt", "one \0 two\nthree\n", [], ["one \0 two", "three"]),
    "named UTF-16": ("a.txt", "Привет\n".encode("utf-16-le"), ["--encoding", "utf-16-le"], ["Привет"]),
    "a long zstd window": ("a.txt.zst", zstd_with_window(31, b"hello\n"), [], ["hello"]),
    "a dictionary of bytes": ("a.parquet", parquet({"text": pa.array([b"hi"]).dictionary_encode()}), [], ["hi"]),
    "bytes of one size": ("a.parquet", parquet({"text": pa.array([b"hi"], pa.binary(2))}), [], ["hi"]),
    "packed Parquet": ("a.gz", gzip.compress(parquet({"text": ["é"]})), ["--encoding", "latin1"], ["é"]),
}


@pytest.mark.parametrize("case", READ)
def test_what_is_read_rightly(case, tmp_path):
    name, content, flags, want = READ[case]
    assert texts(command("chunk", "--strict", *flags, write(tmp_path, name, content))) == want


DAMAGED = parquet({"text": ["pay 100"]}, compression="none", write_page_checksum=True, write_statistics=False)
REFUSED = {
    "a type called text": ("a.csv", "id,type,body\n1,image,a\n2,text,b\n", '["id", "type", "body"]'),
    "the same without numbers": ("a.csv", "kind,body\nimage,a\ntext,b\n", "--header-line 3"),
    "the same in one column": ("a.csv", "kind\nimage\ntext\nsound\n", "--header-line 3"),
    "the same inside a cell": ("a.csv", 'id,body\n1,"a\n\ntext\nb"\n', '["id", "body"]'),
    "the same with no header": ("a.csv", "1,text,a\n2,image,b\n", "--header-line 1"),
    "a lone quote": ("a.tsv", LONE_QUOTE, "line 2: a quote here is closed only on line 4"),
    "GNU tar": ("a.tar.gz", gzip.compress(tar(tarfile.GNU_FORMAT)), "tar archive"),
    "POSIX tar": ("a", tar(tarfile.PAX_FORMAT), "tar archive"),
    "bzip2": ("a.txt.bz2", bz2.compress(b"hello"), "bzip2"),
    "gzip twice": ("a.gz", gzip.compress(gzip.compress(b"hello")), "twice"),
    "a pointer": ("a.txt", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "git lfs pull"),
    "Russian UTF-16": ("a.txt", "Привет".encode("utf-16-le"), "--encoding"),
    "Hindi UTF-16": ("a.txt", "नमस्ते जी".encode("utf-16-be"), "--encoding"),
    "Japanese UTF-16": ("a.txt", "あいう\n".encode("utf-16-le"), "--encoding"),
    "a wrong checksum": ("a.parquet", DAMAGED.replace(b"pay 100", b"pay 900"), "checksum"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_refused_by_its_cause(case, tmp_path):
    name, content, mention = REFUSED[case]
    assert mention in command("chunk", write(tmp_path, name, content), code=1).stderr


DOUBTED = {
    "a short row": ("a.csv", "id,text,label\n1,all,a\n2,only ha", "fewer cells than the header: 1", "line 3"),
    "a list": ("a.csv", "text\n\"['We', 'ran']\"\n", "hold a list", "line 2"),
    "mixed quotes": ("a.tsv", 'id\ttext\n1\t5" nail\n2\t"Hi"\n', "--quote none", "line 3"),
    "a lone quote in one column": ("a.tsv", 'text\n"Hi\nthere"\n', "--quote none", "line 2"),
    "a blank line under the true header": ("a.csv", "type,body\n\ntext,a\nimage,b\n", "--header-line", "line 3"),
    "spaces in the true header": ("a.csv", "type, body\ntext,a\nimage,b\n", "--header-line", "line 2"),
    "one line above one column": ("a.csv", "kind\ntext\nimage\n", "--header-line", "line 2"),
    "FASTA": ("a.txt", ">c\nACGT\n", "--format fasta", "a.txt"),
    "JSON Lines": ("a.txt", '{"text": "a"}\n', "--format jsonl", "a.txt"),
    "a table": ("a", "id,text\n1,a\n", "--format csv", "a"),
    "names twice": ("a.fa", ">twin\nAC\n>twin\nGT\n", "twin", "a.fa"),
}


@pytest.mark.parametrize("case", DOUBTED)
def test_what_is_read_with_a_warning(case, tmp_path):
    name, content, *mentions = DOUBTED[case]
    write(tmp_path, name, content)
    for flags, code in ([], 0), (["--strict"], 1):
        said = command("count", name, *flags, code=code, cwd=tmp_path).stderr
        assert all(mention in said for mention in mentions), said


def test_options_that_do_not_apply_are_remarked_on():
    assert "--field has no effect" in command("count", "--field", "body", stdin="a b").stderr
    assert "--header-line have no effect" in command("count", "--quote", "none", "-t", "a b").stderr


def test_a_missing_path_is_never_text_in_silence(tmp_path):
    for argument in ("My Data/train", "train", "last year's reports"):
        assert "so it is read as text" in command("count", argument).stderr
    assert "so it is read as text" in command("show", "data/train").stderr
    assert not command("show", "We saw a zebra").stderr
    (tmp_path / "link").symlink_to("gone")
    assert "No such file" in command("count", "link", code=1, cwd=tmp_path).stderr


def test_a_path_given_to_python_as_text_is_remarked_on(tmp_path):
    with pytest.warns(UserWarning, match="pathlib.Path"):
        corpus.count_words([str(write(tmp_path, "a.txt", "a b"))])


@pytest.mark.parametrize("cell", ["['We', \"ca\", 'n\\'t']", "['We' 'ca'\n \"n't\"]", "('We', 'ca', \"n't\")"])
def test_words_in_a_cell(cell, tmp_path):
    path = write(tmp_path, "a.csv", 'tokens\n"' + cell.replace('"', '""') + '"\n')
    assert texts(command("words", "--strict", path)) == ["We can't"]


def test_lists_that_are_not_whole_or_no_lists(tmp_path):
    assert "not a whole list" in command("words", "-t", "['a' 'b' ... 'z']", code=1).stderr
    assert json_rows(command("words", "-t", "[ 1 ]").stdout)[0]["words"] == ["[", "1", "]"]
    path = write(tmp_path, "a.parquet", parquet({"tokens": [[b"We", b"ran"]]}))
    assert texts(command("words", path)) == ["We ran"]


def test_entities_in_a_cell(tmp_path):
    path = write(tmp_path, "a.csv", "text,entities\nIn Oslo,\"[(3, 7, 'LOC')]\"\n")
    assert json_rows(command("label", path).stdout)[0]["tags"] == ["O", "B-LOC"]


def test_a_task_of_label_studio():
    region = {"value": {"start": 3, "end": 7, "labels": ["LOC"]}}
    export = json.dumps([{"data": {"text": "In Oslo"}, "annotations": [{"result": [region]}]}])
    done = command("label", "--field", "data.text", "--entities", "annotations", stdin=export)
    assert json_rows(done.stdout)[0]["tags"] == ["O", "B-LOC"]


def test_chosen_conll_columns(tmp_path):
    path = write(tmp_path, "a.txt", "1 In IN I-PP O\n2 Bonn NNP I-NP I-LOC\n")
    [row] = json_rows(command("words", "--word-column", 1, "--tag-column", -3, path).stdout)
    assert row["words"] == ["In", "Bonn"]
    assert row["tags"] == ["IN", "NNP"]


def labelled(*spans):
    return "".join(json.dumps({"text": "In Oslo", "entities": [[*span, "LOC"]]}) + "\n" for span in spans)


GROUPS = parquet(
    {"text": ["a", "b", "pay 100", "c", "d"]},
    compression="none",
    write_page_checksum=True,
    write_statistics=False,
    row_group_size=2,
)
DNA = ["-m", DATA / "dna"]
# Each has a command, a file, and how many rows are written and skipped.
SKIPPED = {
    "a span outside its text": (["label"], "a.jsonl", labelled((3, 7), (3, 40), (3, 7), (9, 2)), 2, 2),
    "entities of another form": (["label"], "a.jsonl", '{"text": "a", "entities": 5}\n' + labelled((3, 7)), 1, 1),
    "unknown ids": (["decode"], "a.txt", "999999\n3\nx\n", 1, 2),
    "a character over the budget": (["chunk", "--max-tokens", 1], "a.txt", "🦒\na\n", 1, 1),
    "a list of numbers and words": (["words"], "a.jsonl", '{"tokens": ["a", 1]}\n{"tokens": ["a"]}\n', 1, 1),
    "bad bytes in a table": (["count"], "a.csv", b'text\n\xff\n"a\n\xfe"\nok\n', 1, 2),
    "bad bytes in another encoding": (["count", "--encoding", "shift_jis"], "a.txt", b"\x82\nok\n", 1, 1),
    "bad bytes in CoNLL": (["words"], "a.conll", b"a\tO\n\n\xff\tO\n\nb\tO\n", 2, 1),
    "a quote that is never closed": (["count"], "a.csv", 'id,text\n1,"a\n2,b\n3,c\n', 2, 1),
    "a lone quote": (["count"], "a.tsv", LONE_QUOTE, 2, 1),
    "a damaged row group": (["count"], "a.parquet", GROUPS.replace(b"pay 100", b"pay 900"), 3, 2),
    "a damaged sequence": (["count"], "a.fa", ">a\nAC\x01\n>b\nGT\n", 1, 1),
    "the same in windows": (["dna", "windows", *DNA], "a.fa", ">a\nAC\x01\n>b\nGT\n", 1, 1),
    "a short row of species": (["dna", "species", *DNA], "a.tsv", "bin\tspecies\na\nb\tEscherichia coli\n", 1, 1),
}


@pytest.mark.parametrize("case", SKIPPED)
def test_skip_bad_skips_and_counts(case, tmp_path):
    line, name, content, written, skipped = SKIPPED[case]
    path = write(tmp_path, name, content)
    assert name in command(*line, path, code=1).stderr
    done = command(*line, "--skip-bad", path)
    assert done.stdout.count("\n") == written
    assert f"bad records skipped: {skipped} " in done.stderr


def test_a_skipped_record_keeps_its_number():
    done = command("label", "--skip-bad", stdin=labelled((3, 40)) + "{\n" + labelled((3, 7)))
    assert [row["record"] for row in json_rows(done.stdout)] == [2]


def test_wrong_flags_are_not_bad_records():
    done = command("label", "--skip-bad", "--max-tokens", 2, "--overlap", 2, stdin=labelled((3, 7)), code=1)
    assert "overlap" in done.stderr


def test_skip_bad_goes_on_after_a_file_that_is_cut_off(tmp_path):
    write(tmp_path, "d/a.txt.gz", gzip.compress(b"a\n")[:-9])
    assert "no record could be read" in command("count", "--skip-bad", write(tmp_path, "z", b"PK\3\4"), code=1).stderr
    write(tmp_path, "d/b.txt", "b c d\n")
    done = command("count", "--skip-bad", tmp_path / "d")
    assert done.stdout.split()[-1] == "3"
    assert "could not be read to their end: 1" in done.stderr


def test_unclosed_quotes_on_every_line_are_not_read_over_and_over(tmp_path):
    path = write(tmp_path, "a.csv", "id,text\n" + 'a","\n' * 200_000)
    assert "never closed" in command("count", "--skip-bad", path, code=1).stderr


def test_a_folder_s_odd_entries_are_counted(tmp_path):
    write(tmp_path, "a.txt", "a\n")
    (tmp_path / "again.txt").symlink_to("a.txt")
    (tmp_path / "loop").symlink_to(".")
    (tmp_path / "gone.txt").symlink_to("nowhere")
    os.mkfifo(tmp_path / "pipe")
    done = command("count", tmp_path, timeout=60)
    assert done.stdout == "1\n"
    assert all(said in done.stderr for said in ("another name: 2", "cannot be read: 1", "no regular files: 1"))
    command("count", "--strict", tmp_path, code=1)
    with pytest.warns(UserWarning, match="entries of a folder"):
        assert corpus.count_words(tmp_path) == {"a": 1}
