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
# The scheme's cleaning steps, as patterns and their replacements.
CLEANING = [
    ("`", "'"),
    (r"\^|CRLF|‡", ""),
    (r"(?<=\D)\.|\.(?=\D)", ". "),
    (r"[\[\]]", ""),
    (r"\bWAS\b", "IS"),
    (r"\bWERE\b", "ARE"),
    (r"\bAND/OR\b", "AND"),
    ("NORMALLY", "NORMAL"),
    ("MILDLY", "MILD"),
    ("MODERATELY", "MODERATE"),
    ("SEVERELY", "SEVERE"),
    ("PULMONARY ARTERY", "PA"),
    (r"\d{2}/\d{2}/\d{4}", ""),
    (r"\d{2}\.\d{2}\.\d{4}", ""),
    (r"[A-Z]\d+\.\d*\b", ""),
    (r"\s+(MMHG|MM|CM|%)", r"\1"),
    (r"\s\.", "."),
    (r"\s+", " "),
    (r"\s\+\s", "+"),
    (r"\+CVPMMHG", "MMHG"),
]
# The scheme pads or cuts every report to so many ids.
LENGTH = 77


def reports(count, prose=()):
    """Reports of 20 phrases with random values. If there is `prose`, each ends with the start of one of its texts."""
    rng = random.Random(0)
    phrases = PHRASES.read_text().splitlines()

    def value(_slot):
        return rng.choice([str(rng.randrange(200)), f"{rng.random() * 20:.1f}", rng.choice(SEVERITIES)])

    texts = []
    for index in range(count):
        text = "".join(re.sub("<#>", value, phrase).capitalize() for phrase in rng.choices(phrases, k=20))
        if prose:
            text += prose[index][:300]
        texts.append(text)
    return texts


def matcher(entries):
    """A tokenizer that finds the entries as added tokens, and gives the id 0 to all other text."""
    from tokenizers import Tokenizer, models

    special = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"]
    tok = Tokenizer(models.WordPiece({name: id for id, name in enumerate(special)}))
    tok.add_tokens(entries)
    return tok


class InPython:
    """The published scheme with `re` and `tokenizers`."""

    def __init__(self):
        rules = json.loads((ROOT / "crates" / "spanloom" / "src" / "template" / "echo.json").read_text())
        self.rewrites = rules["rewrite"]
        self.cleaning = [(re.compile(old), new) for old, new in CLEANING]
        endings = next(step["phrases"] for step in rules["clean"] if step["step"] == "stop_after")
        any_ending = "|".join(re.escape(phrase).replace(r"<\#>", r"\d+\.?\d*") for phrase in endings)
        self.missing_stop = re.compile(rf"({any_ending})(?!\.)")

        numbers = [str(number) for number in range(101)]
        fractions = [first + str(digit) for first in ".0" for digit in range(10)]
        self.phrases = matcher(PHRASES.read_text().splitlines())
        self.values = matcher([*numbers, "‡", *SEVERITIES, *fractions])
        self.first_value_id = self.phrases.get_vocab_size()
        self.bos_id = self.first_value_id + self.values.get_vocab_size()
        self.eos_id = self.bos_id + 1

    def clean(self, report):
        text = report.upper().strip()
        for pattern, new in self.cleaning:
            text = pattern.sub(new, text)
        text = self.missing_stop.sub(r"\1.", text.strip() + " ")
        return re.sub(r"\.+", ".", text)

    def tokenize(self, report):
        text = self.clean(report)
        variables = VARIABLE.findall(text)
        text = VARIABLE.sub("<#>", text)
        for old, new in self.rewrites:
            text = text.replace(old, new)

        ids = [self.bos_id]
        encoding = self.phrases.encode(text)
        for phrase_id, (start, end) in zip(encoding.ids, encoding.offsets):
            slots = text.count("<#>", start, end)
            own = variables[:slots]
            variables = variables[slots:]
            if phrase_id == 0:
                continue
            ids.append(phrase_id)
            if own:
                ids += [self.first_value_id + id for id in self.values.encode("‡".join(own)).ids]
        ids = ids[: LENGTH - 1] + [self.eos_id]
        return ids + [0] * (LENGTH - len(ids))


@race(peers=["python"])
def templates(who):
    """`tokenize` with the published ids, against the same scheme in Python with `re` and 0.23.3."""
    from spanloom.template import TemplateTokenizer

    warnings.simplefilter("ignore")
    texts = reports(3000)
    scheme = InPython() if who == "python" else TemplateTokenizer.from_file(PHRASES, legacy=True)

    def work():
        return list(map(scheme.tokenize, texts))

    return Trial(work, work, size(texts))


@race(peers=["a tenth"])
def learning(who):
    """Learning from 8,000 reports, each with some prose, against 800. A linear job has a ratio of 0.10."""
    from spanloom.template import TemplateTokenizer

    texts = reports(8000 if who == "spanloom" else 800, documents("en"))
    gpt2 = load("spanloom", "gpt2")

    def work():
        return TemplateTokenizer.learn(texts, 1000, gpt2)

    def evidence():
        learned = work()
        is_lossless = all(learned.decode(learned.encode(text).ids) == text for text in texts[:200])
        # A failure names its contestant, so that two failures do not agree.
        return "lossless" if is_lossless else f"{who} lost text"

    return Trial(work, evidence)
