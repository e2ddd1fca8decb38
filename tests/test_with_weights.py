"""The examples and the entity pipeline with real models. `scripts/test --weights` runs these."""

import runpy

import pytest
import transformers
from support import ROOT, load

pytestmark = pytest.mark.weights


@pytest.mark.parametrize(
    ("example", "lines"),
    [
        ("tag_entities", ["PER Wolfgang Schäuble", "LOC Reykjavík", "PER Ada Lovelace", "ORG United Nations"]),
        ("answer_questions", ["When was the lighthouse built? 1874", "Who was the last keeper? Åse Nygård"]),
        ("retrieve_chunks", ["(70, 143) A bicycle chain wears quickly when it is dry. Oil it after each wet ride."]),
    ],
)
def test_examples(example, lines, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{example}.py"))
    assert capsys.readouterr().out.splitlines() == lines


@pytest.mark.parametrize("strategy", ["simple", "first"])
def test_the_entity_pipeline(strategy):
    name = "dslim/bert-base-NER"
    text = "Wolfgang Schäuble flew to Reykjavík. " * 60
    options = dict(model=name, aggregation_strategy=strategy, stride=32)
    got = transformers.pipeline("token-classification", tokenizer=load(name).for_transformers(), **options)(text)
    assert got
    assert got == transformers.pipeline("token-classification", **options)(text)
