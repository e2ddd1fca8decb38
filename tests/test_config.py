"""Configuration files: the literals they may hold, and their encodings."""

import pytest
import spanloom


def load(tmp_path, source):
    path = tmp_path / "config.py"
    path.write_bytes(source if isinstance(source, bytes) else source.encode())
    return vars(spanloom.load_config(path))


@pytest.mark.parametrize(
    ("source", "settings"),
    [
        ("a = (0.9, -1), ()", {"a": ((0.9, -1), ())}),
        ("a = {1, (2, 'b')}; b = set()", {"a": {1, (2, "b")}, "b": set()}),
        ("a = {(1, 2): b'x'}", {"a": {(1, 2): b"x"}}),
        ("a: list[int] = [1]\nb: int\npass", {"a": [1]}),
        ("a, (b, c) = d = 1, [2, 3]", {"a": 1, "b": 2, "c": 3, "d": (1, [2, 3])}),
        ("a = 1 - 2j; b = ...", {"a": 1 - 2j, "b": ...}),
    ],
)
def test_literals(source, settings, tmp_path):
    assert load(tmp_path, source) == settings


@pytest.mark.parametrize(
    "line", ["a = {[1]}", "a = {(1, {}): 2}", "a, b = 1, 2, 3", "a.b: int = 1", "a = set([1])", "a = 1j // 2"]
)
def test_refusals_name_their_line(line, tmp_path):
    with pytest.raises(ValueError, match="config.py, line 2"):
        load(tmp_path, f"z = 1\n{line}")


def test_a_key_that_doubles_again_and_again_is_refused(tmp_path):
    with pytest.raises(ValueError, match="at most 1000 items"):
        load(tmp_path, "a = ()\n" + "a = (a, a)\n" * 99 + "b = {a}")


@pytest.mark.parametrize(
    ("start", "encoding"),
    [
        ("", "utf-8"),
        ("", "utf-8-sig"),
        ("", "utf-16"),
        ("# coding: utf-8\n", "utf-16"),
        ("# -*- coding: big5 -*-\n", "big5"),
        ("#!/usr/bin/python\r\n# vim: set fileencoding=gbk\r\n", "gbk"),
    ],
)
def test_encodings(start, encoding, tmp_path):
    assert load(tmp_path, f"{start}a = '中文'".encode(encoding)) == {"a": "中文"}


def test_an_undeclared_encoding_is_refused(tmp_path):
    with pytest.raises(ValueError, match="config.py, line 2.*UTF-8"):
        load(tmp_path, "a = 1\nb = 'café'".encode("latin-1"))
