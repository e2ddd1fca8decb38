"""Phrase lists and learned vocabularies."""

import json
import pickle
import random
import warnings

import pytest
from spanloom import template
from spanloom.template import TemplateTokenizer
from support import DATA, HARD_TEXTS, cases, check_cases, command, json_rows, load, plain

PHRASES = DATA / "template" / "phrases.txt"
LISTS = {legacy: TemplateTokenizer.from_file(PHRASES, legacy) for legacy in (False, True)}
LIST = LISTS[False]
CALLS = {
    "extract_variables": template.extract_variables,
    "pad_or_trunc": template.pad_or_trunc,
    "template_tokenize": lambda report, vocab, legacy=False: LISTS[legacy].tokenize(report),
    "template_detokenize": lambda ids, vocab, legacy=False: LISTS[legacy].detokenize(ids),
}


@pytest.mark.filterwarnings("ignore:the (phrase|report) ")
@pytest.mark.parametrize("legacy", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_cases(name, legacy):
    check_cases(f"template/{name}", CALLS[name], legacy)


def test_cleaning():
    check_cases("template/clean_text", template.clean_text)
    rules = {"clean": [{"step": "replace", "pattern": "(?i)tire", "with": "tyre", "where": "whole_words"}]}
    assert template.clean_text("Tire, entire", rules) == "tyre, entire"
    with pytest.raises(ValueError, match="shout"):
        template.clean_text("ab", {"clean": [{"step": "shout"}]})


def slices(text, spans):
    return [text[start:end] for start, end in spans]


def test_spans_point_into_the_raw_report():
    report = " Größe ok.\r\nBrake pad thickness was 105 mm.No oil  leak. No coolant leak. Severely oil leak. I35.0"
    encoded = LIST.encode(report)
    assert slices(report, encoded.spans[1:-1]) == [
        "Brake pad thickness was 105 mm.",
        "10",
        "5",
        "No oil  leak.",
        "Severely oil leak.",
        "Severely",
    ]
    assert [(slot.value, report[slice(*slot.span)], slot.token) for slot in encoded.slots] == [
        ("105", "105", 1),
        ("SEVERE", "Severely", 5),
    ]
    assert slices(report, encoded.unmatched) == ["Größe ok.", "No coolant leak.", "I35.0"]
    assert LIST.decode(encoded.ids) == "BRAKE PAD THICKNESS IS 105MM. NO OIL LEAK. SEVERE OIL LEAK. "
    cut = LIST.encode(report, max_tokens=7)
    assert (plain(cut.ids), slices(report, cut.truncated)) == (
        [*plain(encoded.ids[:5]), LIST.eos_id],
        ["Severely oil leak."],
    )


def test_every_letter_is_in_a_phrase_or_reported():
    for report in [case["input"] for case in cases("template/template_tokenize")] + HARD_TEXTS:
        encoded = LIST.encode(report)
        known = {at for start, end in [*encoded.spans, *encoded.unmatched] for at in range(start, end)}
        assert not "".join(c for at, c in enumerate(report) if at not in known and c.isalnum()).replace("CRLF", ""), (
            report
        )


def test_tokenize_warns_of_a_denial_and_of_a_cut():
    for report, mention in (
        ("No coolant leak.", "shares its sentence"),
        ("Road test failed.", "shares its sentence"),
        ("Misfire. " * 99, "cut off"),
    ):
        with pytest.warns(UserWarning, match=mention):
            LIST.tokenize(report)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert LIST.tokenize("Other text. Misfire. More.")[:3] == [LIST.bos_id, 25, LIST.eos_id]
        assert LIST.tokenize("")[:3] == [LIST.bos_id, LIST.eos_id, 0]


def test_phrase_files(tmp_path):
    path = tmp_path / "phrases.txt"
    path.write_text(PHRASES.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert TemplateTokenizer.from_file(path).phrases == LIST.phrases
    path.write_text(PHRASES.read_text() + " \n")
    with pytest.warns(UserWarning, match="only spaces"):
        TemplateTokenizer.from_file(path)
    path.write_text(PHRASES.read_text().replace(" \n", "\n"))
    with pytest.warns(UserWarning, match="stripped trailing spaces"):
        TemplateTokenizer.from_file(path)


def reports(count, seed):
    rng = random.Random(seed)
    stock = [
        "Blood pressure is {}/{} mmHg, which is fine. No change since the last visit.",
        "Weight {}.{} kg.\n",
        "血压{}。",
    ]
    return [
        f"{rng.choice(HARD_TEXTS)} {' '.join(rng.sample(stock, 2))}".replace("{}", str(rng.randrange(3000)))
        for _ in range(count)
    ]


SEEN = [*reports(60, 0), "Zebrowski stayed. " * 50]
LEARNED = TemplateTokenizer.learn(SEEN, 20, load("gpt2"))


def test_learning():
    assert any("is <#>/<#> mmHg, which is fine. No change" in phrase for phrase in LEARNED.phrases)
    assert len(LEARNED.phrases) <= 20 and not any("Zebrowski" in phrase for phrase in LEARNED.phrases)
    assert any(
        "Zebrowski" in phrase for phrase in TemplateTokenizer.learn(SEEN, 20, load("gpt2"), min_reports=1).phrases
    )
    assert TemplateTokenizer.learn(iter(SEEN), 20, load("gpt2")).phrases == LEARNED.phrases
    report = "é Blood pressure is 0120/8.05 mmHg, which is fine. No change since the last visit."
    encoded = LEARNED.encode(report)
    assert [(slot.value, report[slice(*slot.span)]) for slot in encoded.slots] == [("0120", "0120"), ("8.05", "8.05")]
    assert len(encoded.ids) <= 7 and slices(report, encoded.unmatched) == ["é"]
    with pytest.raises(ValueError, match="min_reports"):
        TemplateTokenizer.learn(["only one"])


@pytest.mark.parametrize("fallback", ["gpt2", "smollm2", "answerdotai/ModernBERT-base", None])
def test_nothing_is_lost(fallback):
    learned, texts = (
        TemplateTokenizer.learn(SEEN, 20, fallback and load(fallback)),
        [*reports(200, 1), *HARD_TEXTS, "<#> 1.2.3 \x04"],
    )
    for report, encoded in zip(texts, learned.encode_batch(texts)):
        assert learned.decode(encoded.ids) == report and max(encoded.ids, default=0) < learned.vocab_size
        cut = learned.encode(report, max_tokens=6)
        assert len(cut.ids) <= 6 and report.startswith(learned.decode(cut.ids).rstrip("\ufffd"))
        assert bool(len(cut.truncated)) == (len(encoded.ids) > 6)


def test_coverage_and_prompts():
    found = LIST.coverage(["Misfire. Paid 20 euros.", "Paid 5 euros. Misfire. Misfire.", ""], max_tokens=3)
    assert (found.matched, found.unmatched, found.too_long, found.reports) == (
        pytest.approx(24 / 47),
        [("Paid <#> euros.", 2)],
        1,
        3,
    )
    assert LIST.fill(12, range(2)) == ["BATTERY CHARGE IS 0%. ", "BATTERY CHARGE IS 1%. "]
    assert LIST.fill("<#> OF <#>", [(1, 2), 3]) == ["1 OF 2", "3 OF 3"]


@pytest.mark.parametrize("tokenizer", [LISTS[True], LEARNED], ids=["list", "learned"])
def test_saving(tokenizer, tmp_path):
    path, report = tmp_path / "t.json", "Overall score is 2. Weight 70.5 kg.\n"
    tokenizer.save(path)
    for copy in (TemplateTokenizer.from_file(path), pickle.loads(pickle.dumps(tokenizer))):
        assert (copy.tokenize(report), copy.vocab_size) == (tokenizer.tokenize(report), tokenizer.vocab_size)
    with pytest.raises(KeyError, match="999999"):
        tokenizer.decode([999999])
    saved = path.read_text()
    for damaged, mention in (
        (saved[:200], "not a whole"),
        (saved.replace('"version": 1', '"version": 2', 1), "upgrade"),
    ):
        path.write_text(damaged)
        with pytest.raises(ValueError, match=f"t.json: .*{mention}"):
            TemplateTokenizer.from_file(path)


def test_frozen_samples_open():
    listed, learned = (
        TemplateTokenizer.from_file(DATA / "frozen" / f"template-{kind}-1.json") for kind in ("list", "learned")
    )
    pickled = pickle.loads((DATA / "frozen" / "template-1.pickle").read_bytes())
    assert listed.tokenize("Score was 7.", 5) == pickled.tokenize("Score was 7.", 5) == [138, 5, 18, 139, 0]
    assert plain(learned.encode("Score is 1.25!").ids) == [3845, 2736, 550, 33]


def test_the_template_command(tmp_path):
    lines, vocabulary = "".join(json.dumps({"text": text}) + "\n" for text in SEEN), tmp_path / "t.json"
    command("template", "learn", "--max-phrases", 20, "-o", vocabulary, stdin=lines)
    encoded = command("template", "encode", "-v", vocabulary, stdin=lines).stdout
    assert json_rows(encoded)[0]["ids"] == plain(LEARNED.encode(SEEN[0]).ids)
    assert [
        row["text"]
        for row in json_rows(command("template", "decode", "-v", vocabulary, "--json", stdin=encoded).stdout)
    ] == SEEN
    assert (
        json.loads(command("template", "coverage", "-v", vocabulary, stdin=lines).stdout)["matched"]
        == LEARNED.coverage(SEEN).matched
    )
    assert "no phrase matched: 1" in command("template", "encode", "-v", PHRASES, "No coolant leak.").stderr
    assert json_rows(command("template", "encode", "-v", PHRASES, "--fixed", "-t", "Misfire.").stdout) == [
        {"ids": LIST.tokenize("Misfire.")}
    ]
