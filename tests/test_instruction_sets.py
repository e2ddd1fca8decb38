"""The environment variable that chooses the instruction set. The engine's own tests compare all the sets."""

import os

from support import HARD_TEXTS, command, model_file


def show(instructions, code=0):
    text = " ".join(text for text in HARD_TEXTS if text.isprintable())[:2000]
    environment = {**os.environ, "SPANLOOM_CPU": instructions}
    return command("show", "-m", model_file("gpt2"), stdin=text, code=code, env=environment)


def test_the_portable_code_gives_what_the_best_set_does():
    best = show("").stdout
    assert best.count("\n") > 100 and show("portable").stdout == best


def test_an_unknown_set_is_an_error_that_names_the_choices():
    message = show("mmx", code=1).stderr
    assert 'SPANLOOM_CPU is "mmx"' in message and "portable" in message
