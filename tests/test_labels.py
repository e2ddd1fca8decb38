"""Labels come back as the entities that they were made from, however tags and entities are spelled."""

import pickle
import random

import pytest
import spanloom
from support import DATA, HARD_TEXTS, SEED, load, plain


@pytest.mark.parametrize("name", ["roberta", "mbert", "xlmr"])
@pytest.mark.parametrize("unit", ["char", "utf8", "utf16"])
def test_first_subwords_come_back_whatever_is_predicted_between_them(name, unit):
    def length(text):
        return {"char": len(text), "utf8": len(text.encode()), "utf16": len(text.encode("utf-16-le")) // 2}[unit]

    parts = [("🦒 See (", "Zebrowski", ") now"), ("今天", "北京", "天气很好"), ("a Paris-", "Tromsø", " flight")]
    entities = [[(length(before), length(before + own), "LOC")] for before, own, _ in parts]
    windows = load(name).windows(["".join(part) for part in parts], max_tokens=8, overlap=2, unit=unit)
    labels = windows.label(entities, subwords="first")
    assert labels.misaligned == []
    for filler in range(len(labels.names)):
        predicted = [filler if id == -100 else id for id in labels.ids]
        assert windows.entities(predicted, labels.names, subwords="first") == entities


@pytest.mark.parametrize("name", ["roberta", "mbert", "xlmr"])
@pytest.mark.parametrize("scheme", ["BIO", "BIOES", "IO"])
def test_an_entity_comes_back_or_is_reported(name, scheme):
    rng = random.Random(SEED)
    windows = load(name).windows(HARD_TEXTS, max_tokens=32, overlap=4)
    entities = []
    for text in HARD_TEXTS:
        edges = sorted({edge for span in plain(load(name).encode(text).spans) for edge in span})
        edges = [edge for edge in edges if rng.random() < 0.6]
        entities.append([(*span, rng.choice("PQ")) for span in zip(edges, edges[1:]) if rng.random() < 0.6])
    labels = windows.label(entities, scheme=scheme, subwords="first")
    found = windows.entities(labels.ids.clip(0), labels.names, subwords="first")
    lost = [(row, *entity) for row, own in enumerate(entities) for entity in own if entity not in found[row]]
    assert lost
    assert set(lost) <= set(labels.misaligned)
    unlabelled = windows.label([[]] * len(HARD_TEXTS), subwords="first")
    assert plain(labels.ids == -100) == plain(unlabelled.ids == -100)


def test_an_edge_inside_a_word_is_reported():
    batch = load("bert").encode_batch(["in Oslos"])
    labels = batch.label([[(3, 7, "LOC")]], subwords="first")
    assert plain(labels.ids) == [-100, 0, 1, -100, -100]
    assert labels.misaligned == [(0, 3, 7, "LOC")]


@pytest.mark.parametrize(
    ("names", "name"),
    [
        ("O B-LOC M-LOC E-LOC S-LOC", "LOC"),
        ("O B-LOC I-LOC L-LOC U-LOC", "LOC"),
        ("O LOC-B LOC-I LOC-E LOC-S", "LOC"),
        ("O B_LOC I_LOC E_LOC S_LOC", "LOC"),
        ("o b-loc i-loc e-loc s-loc", "loc"),
        ("O B I E S X [CLS] [SEP] [PAD]", ""),
    ],
)
def test_spellings_of_a_models_tags(names, name):
    batch = load("bert").encode_batch(["new york city oslo won"])
    entities = [[(0, 13, name), (14, 18, name)]]
    ids = [-100, 1, 2, 3, 4, 0, -100]
    assert batch.entities(ids, names.split()) == entities
    assert plain(batch.label(entities, scheme="BIOES", names=names.split()).ids) == ids


def test_a_type_that_looks_like_a_tag_stays_whole():
    batch = load("bert").encode_batch(["a b"])
    assert batch.entities([-100, 1, 1, -100], ["O", "e-mail"]) == [[(0, 3, "e-mail")]]


REGION = {"start": 9, "end": 14, "text": "Kenya", "labels": ["LOC"]}
RESULT = [
    {"id": "a", "type": "labels", "value": REGION},
    {"id": "a", "type": "textarea", "value": {"start": 9, "end": 14, "text": ["a note"]}},
    {"type": "choices", "value": {"choices": ["news"]}},
    {"type": "relation", "from_id": "a", "to_id": "a", "labels": ["self"]},
]
ANNOTATIONS = [{"result": [], "was_cancelled": True}, {"result": RESULT, "was_cancelled": False}]


@pytest.mark.parametrize("export", [[REGION], RESULT, ANNOTATIONS[1], ANNOTATIONS, {"annotations": ANNOTATIONS}])
def test_label_studio_exports(export):
    batch = load("bert").encode_batch(["Lives in Kenya"])
    assert batch.label([export]) == batch.label([[(9, 14, "LOC")]])


@pytest.mark.parametrize(
    ("error", "mention", "export"),
    [
        (ValueError, "overlap", [{**REGION, "labels": ["LOC", "ORG"]}]),
        (ValueError, "empty list of labels", [{**REGION, "labels": []}]),
        (ValueError, "2 annotations", [{"result": RESULT}, {"result": []}]),
        (TypeError, "entity 0's name", [{**REGION, "labels": [7]}]),
        (TypeError, "entity 0 must be", [{"type": "rectanglelabels", "value": {"x": 1}}]),
    ],
)
def test_exports_that_tags_cannot_hold(error, mention, export):
    with pytest.raises(error, match=f"row 0: .*{mention}"):
        load("bert").encode_batch(["Lives in Kenya"]).label([export])


def test_labels_are_values():
    batch = load("bert").encode_batch(["Monday in Oslo"])
    labels = batch.label([[(0, 3, "DAY")]])
    frozen = pickle.loads((DATA / "frozen" / "labels-1.pickle").read_bytes())
    assert labels == pickle.loads(pickle.dumps(labels)) == frozen != batch.label([[(0, 6, "DAY")]])
    assert labels != labels.names
    assert plain(batch.padded(labels=frozen)["labels"]) == [[-100, 1, 0, 0, -100]]
    for field in ("ids", "names", "misaligned", "overlapping", "truncated"):
        assert plain(getattr(labels, field)) == plain(getattr(frozen, field))
    with pytest.raises(ValueError, match="upgrade"):
        spanloom.Labels._restore(99, None)
