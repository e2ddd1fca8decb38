"""Settings given to the transformers back end, against the model's own class."""

import json
import pickle

import pytest
import transformers
from spanloom import Tokenizer
from support import FLAGS, MODELS, load, plain

TEXTS = ["Café 中文 and Rain", " a<s>a a"]


def behaviour(tokenizer):
    encoded = tokenizer(TEXTS, return_offsets_mapping=True)
    words = tokenizer(["rain", "Fell"], is_split_into_words=True)
    return plain([encoded, words["input_ids"], tokenizer.batch_decode(encoded["input_ids"])])


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("roberta", dict(add_prefix_space=True)),
        ("roberta", dict(trim_offsets=False, trust_remote_code=True, use_fast=True)),
        ("gpt2", dict(add_prefix_space=True, add_bos_token=True)),
        ("gpt2", dict(add_eos_token=True, pad_token="<|endoftext|>")),
        ("xlmr", dict(add_prefix_space=False)),
        ("bert", dict(do_lower_case=False, add_prefix_space=True)),
        ("bert", dict(strip_accents=False, tokenize_chinese_chars=False, add_bos_token=True)),
        ("mbert", dict(do_lower_case=True)),
    ],
)
def test_a_setting_acts_as_in_the_models_class(name, settings, tmp_path):
    ours = load(name).for_transformers(**settings)
    want = behaviour(transformers.AutoTokenizer.from_pretrained(MODELS[name], **settings))
    ours.save_pretrained(tmp_path)
    for copy in (ours, type(ours).from_pretrained(tmp_path), pickle.loads(pickle.dumps(ours))):
        assert behaviour(copy) == want


def write_model(folder, file, config, specials):
    added = [{"id": id, "content": token, **FLAGS, "special": True} for id, token in enumerate(specials)]
    (folder / "tokenizer.json").write_text(json.dumps(file | {"added_tokens": added}))
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


@pytest.mark.parametrize(
    "settings", [dict(legacy=True), dict(legacy=False), dict(add_prefix_space=False), dict(add_prefix_space=True)]
)
def test_llama(settings, tmp_path):
    specials = ["<unk>", "<s>", "</s>"]
    tokens = [*specials, "▁", "a", "▁a", *(f"<0x{byte:02X}>" for byte in range(256))]
    vocab = {token: id for id, token in enumerate(tokens)}
    model = {"type": "BPE", "vocab": vocab, "merges": [["▁", "a"]], "byte_fallback": True}
    steps = [{"type": "Prepend", "prepend": "▁"}, {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]
    file = {"model": model, "normalizer": {"type": "Sequence", "normalizers": steps}}
    write_model(tmp_path, file, {"tokenizer_class": "LlamaTokenizer"}, specials)
    ours = Tokenizer.from_file(tmp_path).for_transformers(**settings)
    assert behaviour(ours) == behaviour(transformers.LlamaTokenizer.from_pretrained(tmp_path, **settings))


@pytest.mark.parametrize("settings", [dict(do_lower_case=False), dict(keep_accents=True)])
def test_albert(settings, tmp_path):
    specials = ["<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]"]
    vocab = [(token, -1.0) for token in [*specials, *"▁CRFcrfaeéindl"]]
    transformers.AlbertTokenizer(vocab).save_pretrained(tmp_path)
    ours = Tokenizer.from_file(tmp_path).for_transformers(**settings)
    assert behaviour(ours) == behaviour(transformers.AlbertTokenizer.from_pretrained(tmp_path, **settings))


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("gpt2", "do_lower_case", True),
        ("gpt2", "add_prefix_spaces", True),
        ("gpt2", "errors", "strict"),
        ("gpt2", "max_length", 5),
        ("gpt2", "legacy", True),
        ("smollm2", "add_prefix_space", True),
        ("bert", "add_eos_token", False),
        ("bert", "cls_token", "[MASK]"),
        ("bert", "unk_token", "[MASK]"),
        ("bert", "never_split", ["a.b"]),
        ("bert", "trim_offsets", True),
        ("t5", "add_bos_token", True),
        ("t5", "extra_ids", 3),
    ],
)
def test_a_setting_without_effect_is_refused(name, setting, value):
    with pytest.raises(ValueError, match=setting):
        load(name).for_transformers(**{setting: value})


def test_older_names_overrule_the_models_newer_ones(tmp_path):
    model = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    write_model(tmp_path, {"model": model}, {"model_max_length": 9, "extra_special_tokens": ["?"]}, ["?"])
    ours = Tokenizer.from_file(tmp_path).for_transformers(max_len=5, additional_special_tokens=["<x>"])
    assert ours.model_max_length == 5
    assert ours.encode("<x>") == [1]


def test_the_models_own_configuration_does_not_edit_its_pipeline(tmp_path):
    (tmp_path / "tokenizer.json").write_text(load("gpt2").to_str(), encoding="utf-8")
    (tmp_path / "tokenizer_config.json").write_text('{"add_prefix_space": true, "unheard_of": 1}')
    assert Tokenizer.from_file(tmp_path).for_transformers().tokenize("rain") == ["rain"]
