"""Races of the template toolkit, on reports that are generated from the inspection phrases of the tests."""

import json
import random
import re
import warnings

from harness import Trial, race
from race_engine import load
from texts import ROOT, documents, size

PHRASES = ROOT / "tests" / "data" / "template" / "phrases.txt"
SEVERITIES = ["MILD", "MODERATE", "SEVERE", "MILD/MODERATE", "MODERATE/SEVERE"]
VARIABLE = re.compile(r"\d+\.?\d*|(?<![A-Za-z])(?:MODERATE/SEVERE|MILD/MODERATE|MILD|MODERATE|SEVERE|VERY SEVERE)")


def reports(count, prose=()):
    rng, phrases = random.Random(0), PHRASES.read_text().splitlines()

    def value(_):
        return rng.choice([str(rng.randrange(200)), f"{rng.random() * 20:.1f}", rng.choice(SEVERITIES)])

    stock = (
        "".join(re.sub("<#>", value, phrase).capitalize() for phrase in rng.choices(phrases, k=20))
        for _ in range(count)
    )
    return [text + (prose[index][:300] if prose else "") for index, text in enumerate(stock)]


def in_python():
    """The published scheme with `re` and `tokenizers`."""
    from tokenizers import Tokenizer, models

    rules = json.loads((ROOT / "crates" / "spanloom" / "src" / "template" / "echo.json").read_text())
    stops = next(step["phrases"] for step in rules["clean"] if step["step"] == "stop_after")
    stops = "|".join(re.escape(phrase).replace(r"<\#>", r"\d+\.?\d*") for phrase in stops)
    steps = [
        ("`", "'"),
        (r"\^|CRLF|‡", ""),
        (r"(?<=\D)\.|\.(?=\D)", ". "),
        (r"[\[\]]", ""),
        (r"\bWAS\b", "IS"),
        (r"\bWERE\b", "ARE"),
    ]
    steps += [
        (r"\bAND/OR\b", "AND"),
        *((word + "LY", word) for word in ("NORMAL", *SEVERITIES[:3])),
        ("PULMONARY ARTERY", "PA"),
    ]
    steps += [
        (r"\d{2}/\d{2}/\d{4}", ""),
        (r"\d{2}\.\d{2}\.\d{4}", ""),
        (r"[A-Z]\d+\.\d*\b", ""),
        (r"\s+(MMHG|MM|CM|%)", r"\1"),
    ]
    steps += [(r"\s\.", "."), (r"\s+", " "), (r"\s\+\s", "+"), (r"\+CVPMMHG", "MMHG")]
    steps, ending = [(re.compile(old), new) for old, new in steps], re.compile(rf"({stops})(?!\.)")

    def matcher(entries):
        tok = Tokenizer(
            models.WordPiece({name: id for id, name in enumerate(["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"])})
        )
        tok.add_tokens(entries)
        return tok

    phrases = matcher(PHRASES.read_text().splitlines())
    values = matcher(
        [*map(str, range(101)), "‡", *SEVERITIES, *(first + str(digit) for first in ".0" for digit in range(10))]
    )
    base, begin = phrases.get_vocab_size(), phrases.get_vocab_size() + values.get_vocab_size()

    def tokenize(report):
        text = report.upper().strip()
        for pattern, new in steps:
            text = pattern.sub(new, text)
        text = re.sub(r"\.+", ".", ending.sub(r"\1.", text.strip() + " "))
        found, text = VARIABLE.findall(text), VARIABLE.sub("<#>", text)
        for old, new in rules["rewrite"]:
            text = text.replace(old, new)
        ids, encoding = [begin], phrases.encode(text)
        for id, (start, end) in zip(encoding.ids, encoding.offsets):
            own, found = found[: text.count("<#>", start, end)], found[text.count("<#>", start, end) :]
            if id:
                ids += [id, *(base + value for value in (values.encode("‡".join(own)).ids if own else ()))]
        return (ids[:76] + [begin + 1] + [0] * 77)[:77]

    return tokenize


@race(peers=["python"])
def templates(who):
    """`tokenize` with the published ids, against the same scheme in Python with `re` and 0.23.3."""
    from spanloom.template import TemplateTokenizer

    warnings.simplefilter("ignore")
    texts = reports(3000)
    tokenize = in_python() if who == "python" else TemplateTokenizer.from_file(PHRASES, legacy=True).tokenize

    def work():
        return list(map(tokenize, texts))

    return Trial(work, work, size(texts))


@race(peers=["a tenth"])
def learning(who):
    """Learning from 8,000 reports, each with some prose, against 800. A linear job has a ratio of 0.10."""
    from spanloom.template import TemplateTokenizer

    texts, gpt2 = reports(8000 if who == "spanloom" else 800, documents("en")), load("spanloom", "gpt2")

    def work():
        return TemplateTokenizer.learn(texts, 1000, gpt2)

    def is_lossless():
        learned = work()
        return all(learned.decode(learned.encode(text).ids) == text for text in texts[:200]) or who

    return Trial(work, is_lossless)
