"""Each page of the manual has an example, its examples run in order, and its links lead somewhere.

A `python` block is executed. In a `console` block, each line that starts with `$` is run by the shell, and must print
the lines under it. A `rust` block is a doctest of the crate, so `cargo test` runs it.
"""

import re
import shlex
import subprocess
import sys

import pytest
from support import DATA, ROOT

BLOCK = re.compile(r"^```(python|console|rust)\n(.*?)^```", re.S | re.M)
# These pages give commands that take too long to run here.
WITHOUT_EXAMPLES = {"developing.md", "performance.md"}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES_WITH_EXAMPLES = [page for page in PAGES if page.name not in WITHOUT_EXAMPLES]


def run_console(block):
    define_command = f'spanloom() {{ {shlex.quote(sys.executable)} -m spanloom "$@"; }}\n'
    for step in re.split(r"^\$ ", block, flags=re.M)[1:]:
        line, _, expected = step.partition("\n")
        printed = subprocess.check_output(["sh", "-c", define_command + line], encoding="utf-8")
        assert printed == expected, line


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    (tmp_path / "model").symlink_to(DATA / "dna")
    monkeypatch.chdir(tmp_path)
    blocks = BLOCK.findall(page.read_text("utf-8"))
    assert blocks, "the page has no example that runs"
    variables = {}
    for language, block in blocks:
        if language == "python":
            exec(compile(block, page.name, "exec"), variables)
        elif language == "console":
            run_console(block)


def anchors(page):
    """The names by which GitHub links to a page's headings: "## The `a` b" is `the-a-b`."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for link in re.findall(r"]\(([\w./#-]+)\)", page.read_text("utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            assert anchor in anchors(target), link
