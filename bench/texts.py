"""Real text for the races, from Debian's packages and Python's own library. It is kept under target/bench."""

import functools
import gzip
import itertools
import json
import random
import re
import subprocess
import sysconfig
from html import unescape
from pathlib import Path

ROOT = Path(__file__).parent.parent
FOLDER = ROOT / "target" / "bench"


def package(name):
    """The `usr/share` of a Debian package, which is unpacked and not installed."""
    folder = FOLDER / name
    if not (folder / "usr").exists():
        folder.mkdir(parents=True, exist_ok=True)
        if subprocess.run(["apt-get", "download", name], cwd=folder, stdout=subprocess.DEVNULL).returncode:
            raise SystemExit(f"could not get {name}: the benchmark needs Debian or Ubuntu, after `apt-get update`")
        subprocess.run(["dpkg-deb", "--extract", next(folder.glob("*.deb")), folder], check=True)
    return folder / "usr" / "share"


def handbook(languages):
    """The paragraphs of the Debian handbook, in the languages that match a pattern such as `zh-*`."""
    for page in sorted(package("debian-handbook").glob(f"doc/debian-handbook/html/{languages}/*.html")):
        for markup in page.read_text(encoding="utf-8").split('<div class="para">')[1:]:
            paragraph = markup.partition("</div>")[0]
            text = unescape(re.sub(r"<.*?>", "", paragraph, flags=re.S))
            yield " ".join(text.split())


def english():
    with gzip.open(package("dict-gcide") / "dictd" / "gcide.dict.dz", "rt", encoding="latin-1") as file:
        # Pronunciations stand between backslashes, and sources in brackets.
        entries = re.sub(r"\\.*?\\|\[[^]]*]", "", file.read()).split("\n\n")
    yield from (" ".join(entry.split()) for entry in entries if len(entry) > 80)
    yield from handbook("en-US")


def chinese():
    def pages():
        for page in sorted(package("manpages-zh").glob("man/zh_CN/*/*.gz")):
            if page.is_file():
                yield from gzip.decompress(page.read_bytes()).decode(errors="ignore").splitlines()

    # A Chinese character takes three bytes, so this leaves out lines that are mostly English or markup.
    return (line for line in itertools.chain(handbook("zh-*"), pages()) if len(line.encode()) > 1.6 * len(line))


def multilingual():
    untranslated = set(handbook("en-US"))
    return (paragraph for paragraph in handbook("*") if paragraph not in untranslated)


def code():
    library = Path(sysconfig.get_path("stdlib"))
    for path in sorted(library.rglob("*.py")):
        if not {"site-packages", "test", "tests", "pydoc_data"} & set(path.relative_to(library).parts):
            yield from path.read_text(errors="ignore").split("\n\n")


def genome_file():
    return package("bowtie-examples") / "doc" / "bowtie" / "examples" / "genomes" / "NC_008253.fna.gz"


def genome_bases():
    _header, *lines = gzip.decompress(genome_file().read_bytes()).decode().splitlines()
    return "".join(lines)


def dna():
    bases = genome_bases()
    return (bases[at : at + 2000] for at in range(0, len(bases), 2000))


SOURCES = {"en": english, "zh": chinese, "multi": multilingual, "code": code, "dna": dna}


@functools.cache
def documents(name):
    """Shuffled documents of about 2 KB, 20 MB at most, in which no paragraph repeats."""
    path = FOLDER / f"{name}.json"
    if not path.exists():
        found = [""]
        for paragraph in dict.fromkeys(SOURCES[name]()):
            if len(found[-1].encode()) >= 2000:
                found.append(paragraph)
            else:
                found[-1] += "\n" + paragraph
        random.Random(0).shuffle(found)
        sizes = itertools.accumulate(len(text.encode()) for text in found)
        FOLDER.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps([text for text, size in zip(found, sizes) if size <= 20e6]))
    return json.loads(path.read_text())


def size(texts):
    return sum(len(text.encode()) for text in texts)
