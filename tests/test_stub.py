"""Editors show help: everything public has a docstring, and the stub has the extension's.

The docstrings are written in Rust. After a build, `python tests/test_stub.py` copies them into the stub.
"""

import ast
import inspect
import subprocess
import sys
import textwrap

import pytest
from spanloom import _native
from support import ROOT

PACKAGE = ROOT / "python" / "spanloom"
STUB = PACKAGE / "_native.pyi"


def parse(path):
    return ast.parse(path.read_text(encoding="utf-8"))


def public_definitions(parent, path=()):
    """The public classes, functions and methods in a syntax tree, each with the names that lead to it."""
    for node in parent.body:
        if isinstance(node, (ast.ClassDef, ast.FunctionDef)) and not node.name.startswith("_"):
            yield (*path, node.name), node
            if isinstance(node, ast.ClassDef):
                yield from public_definitions(node, (*path, node.name))


def native_docstring(path):
    value = _native
    for name in path:
        value = getattr(value, name)
    return inspect.cleandoc(value.__doc__ or "")


def test_the_stub_has_the_docstrings_of_the_extension():
    definitions = public_definitions(parse(STUB))
    stale = [path for path, node in definitions if (ast.get_docstring(node) or "") != native_docstring(path)]
    assert not stale, "run: python tests/test_stub.py"


@pytest.mark.parametrize(
    "file", [STUB.name, "_config.py", "_view.py", *sorted(p.name for p in PACKAGE.glob("[!_]*.py"))]
)
def test_everything_public_has_a_docstring(file):
    assert not [path for path, node in public_definitions(parse(PACKAGE / file)) if not ast.get_docstring(node)]


def rewrite_stub():
    lines = STUB.read_text(encoding="utf-8").splitlines()
    # Going from the end keeps the line numbers of earlier definitions valid.
    for path, node in reversed(list(public_definitions(parse(STUB)))):
        text = native_docstring(path).replace("\\", "\\\\")
        ending = "\n" if "\n" in text else " "
        docstring = textwrap.indent(f'"""{text}{ending}"""', " " * (node.col_offset + 4))
        first = node.body[0]
        if ast.get_docstring(node) is not None:
            lines[first.lineno - 1 : first.end_lineno] = [docstring]
        elif isinstance(node, ast.ClassDef):
            lines.insert(node.lineno, docstring)
        else:
            lines[first.lineno - 1] = lines[first.lineno - 1].removesuffix(" ...") + "\n" + docstring
    STUB.write_text("\n".join(lines) + "\n", encoding="utf-8")
    subprocess.run([sys.executable, "-m", "ruff", "format", STUB], check=True)


if __name__ == "__main__":
    rewrite_stub()
