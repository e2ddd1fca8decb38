"""The transformers back end against the stock one."""

import functools
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import datasets
import pytest
import tokenizers
import transformers
from spanloom import Tokenizer
from support import DATA, MODELS, load, plain

TEXTS = ["Ann Zebrowski came from New York on Monday.", "Café 中文 isn't  <mask> [MASK] far", ""]
QUESTIONS = ["Who came?", "Where is it, then?", "Why?"]
WORDS = [text.split() for text in TEXTS[:2]]
EVERYTHING = dict(return_offsets_mapping=True, return_special_tokens_mask=True, return_length=True)
CALLS = [
    ((TEXTS[0],), EVERYTHING),
    ((QUESTIONS[0], TEXTS[1]), dict(return_tensors="np", add_special_tokens=False)),
    ((TEXTS,), dict(padding=True, pad_to_multiple_of=8, padding_side="left", **EVERYTHING)),
    ((TEXTS,), dict(padding="max_length", max_length=8, split_special_tokens=True)),
    (
        (list(zip(QUESTIONS, TEXTS)),),
        dict(truncation=True, max_length=12, padding=True, return_tensors="np", **EVERYTHING),
    ),
    (
        (QUESTIONS, TEXTS),
        dict(truncation="only_second", max_length=15, stride=2, return_overflowing_tokens=True, **EVERYTHING),
    ),
    ((TEXTS[0],), dict(truncation=True, max_length=6, return_overflowing_tokens=True, padding=True)),
    ((WORDS,), dict(is_split_into_words=True, truncation=True, max_length=9, **EVERYTHING)),
    ((*WORDS,), dict(is_split_into_words=True, **EVERYTHING)),
]


@functools.cache
def both(name):
    """Our back end, and the stock tokenizer."""
    return load(name).for_transformers(), transformers.AutoTokenizer.from_pretrained(MODELS[name])


def everything_about(row):
    positions = range(len(row.ids) + 1)
    columns = [
        row.ids,
        row.tokens,
        row.offsets,
        row.word_ids,
        row.attention_mask,
        row.n_sequences,
        len(row.overflowing),
    ]
    return columns + [
        [getattr(row, name)(at) for at in positions]
        for name in ("char_to_token", "char_to_word", "word_to_tokens", "word_to_chars")
    ]


@pytest.mark.parametrize("name", ["bert", "roberta", "xlmr"])
@pytest.mark.parametrize(("arguments", "options"), CALLS)
def test_calls(name, arguments, options):
    got, want = (tokenizer(*arguments, **options) for tokenizer in both(name))
    assert plain(got) == plain(want)
    assert list(map(everything_about, got.encodings)) == list(map(everything_about, want.encodings))
    assert got.sequence_ids() == want.sequence_ids()
    assert got.token_to_chars(1) == want.token_to_chars(1)
    assert pickle.loads(pickle.dumps(got)).word_ids() == want.word_ids()


def test_a_window_keeps_its_first_space_as_the_reference_does():
    ours = load("roberta").for_transformers()
    theirs = transformers.AutoTokenizer.from_pretrained(MODELS["roberta"])
    for tokenizer in (ours, theirs):
        tokenizer._tokenizer.post_processor = tokenizers.processors.RobertaProcessing(
            ("</s>", 2), ("<s>", 0), True, True
        )
    options = dict(truncation=True, max_length=3, return_overflowing_tokens=True, return_offsets_mapping=True)
    assert plain(ours(TEXTS[1], **options)) == plain(theirs(TEXTS[1], **options))


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_the_rest_of_the_interface(name):
    def probe(tok):
        ids = tok.encode(TEXTS[1])
        decoded = [
            tok.decode(ids + [10**6]),
            tok.batch_decode([ids], skip_special_tokens=True),
            tok.convert_tokens_to_string(tok.tokenize(TEXTS[0])),
        ]
        return (
            decoded,
            len(tok),
            tok.vocab_size,
            sorted(tok.all_special_ids),
            tok.model_max_length,
            tok.model_input_names,
        )

    assert probe(both(name)[0]) == probe(both(name)[1])


def test_tokenizers_does_none_of_the_encoding(monkeypatch):
    ours = load("bert").for_transformers()
    for method in ("encode", "encode_batch", "encode_batch_fast", "decode"):
        monkeypatch.setattr(tokenizers.Tokenizer, method, None)
    assert ours.decode(ours(["a b"], padding=True)["input_ids"][0]) == "[CLS] a b [SEP]"


def test_changes_take_effect_and_are_saved(tmp_path):
    ours = load("gpt2").for_transformers()
    ours.add_special_tokens({"pad_token": "<pad>"})
    ours.add_tokens(["zebrowski"])
    ours.backend_tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    ours.add_bos_token = True
    want = [[50256, 50258, 0], [50256, 50257, 50257]]
    ours.save_pretrained(tmp_path)
    stock = transformers.AutoTokenizer.from_pretrained(tmp_path)
    again = type(ours).from_pretrained(tmp_path)
    for tokenizer in (ours, stock, again, pickle.loads(pickle.dumps(ours))):
        assert tokenizer(["Zebrowski!", ""], padding=True)["input_ids"] == want
    assert load("gpt2").vocab_size == 50257


def test_a_saved_folder_loads_in_transformers(tmp_path):
    load("roberta").save_pretrained(tmp_path)
    saved = transformers.AutoTokenizer.from_pretrained(tmp_path)
    _, stock = both("roberta")
    assert saved(TEXTS, padding=True) == stock(TEXTS, padding=True)


def test_collators():
    def collate(tok):
        rows = [dict(tok(text), labels=[1] * len(tok.encode(text))) for text in TEXTS]
        masking = transformers.DataCollatorForLanguageModeling(tok, seed=1, return_tensors="np")
        tagging = transformers.DataCollatorForTokenClassification(tok, return_tensors="np")
        return plain([tagging(rows), masking([tok(text) for text in TEXTS])])

    assert collate(both("bert")[0]) == collate(both("bert")[1])


def test_chat_templates():
    chat = [{"role": "user", "content": "Hi <|im_end|>"}, {"role": "assistant", "content": "Hello."}]
    for options in ({}, {"tokenize": False}, {"add_generation_prompt": True}, {"sanitize_control_tokens": True}):
        got, want = (tokenizer.apply_chat_template(chat, **options) for tokenizer in both("smollm2"))
        assert got == want


@pytest.mark.filterwarnings("ignore:.*fork")
def test_datasets_in_two_processes():
    ours, theirs = both("bert")
    mapped = datasets.Dataset.from_dict({"text": TEXTS * 4}).map(
        lambda rows: ours(rows["text"]), batched=True, num_proc=2
    )
    assert list(mapped["input_ids"]) == theirs(TEXTS * 4)["input_ids"]
    ours("long " * 999, max_length=5, truncation=True)
    assert datasets.fingerprint.Hasher.hash(ours) == datasets.fingerprint.Hasher.hash(load("bert").for_transformers())


def test_threads():
    limits = [4, 6, 8, 10] * 100
    ours = both("bert")[0]

    def length(limit):
        return len(ours(TEXTS[0], truncation=True, max_length=limit)["input_ids"])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(length, limits)) == limits


def test_a_frozen_pickle_opens():
    tokenizer, encoded = pickle.loads((DATA / "frozen" / "transformers-1.pickle").read_bytes())
    assert tokenizer("Zebras")["input_ids"] == [2, 5, 6, 3]
    assert tokenizer.pad_token == "[PAD]"
    assert encoded.word_ids() == [None, 0, 0, None]


def test_what_only_the_configuration_says_is_kept(tmp_path):
    model = {"type": "WordLevel", "vocab": {"?": 0, "a": 1}, "unk_token": "?"}
    truncation = {"direction": "Left", "max_length": 9, "strategy": "LongestFirst", "stride": 0}
    file = {"added_tokens": [], "model": model, "pre_tokenizer": {"type": "Whitespace"}, "truncation": truncation}
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "added_tokens_decoder": {"2": {"content": "<x>", "special": True}},
        "pad_token": "<pad>",
        "unk_token": "?",
        "extra_special_tokens": {},
        "additional_special_tokens": ["<x>"],
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(file))
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    ours = Tokenizer.from_file(tmp_path).for_transformers()
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert ours("a <x>")["input_ids"] == theirs("a <x>")["input_ids"]
    assert ours.pad_token_id == theirs.pad_token_id
    assert ours.truncation_side == theirs.truncation_side
    assert ours.all_special_tokens == theirs.all_special_tokens
    for name, side in {"LlamaTokenizerFast": "left", "PreTrainedTokenizerFast": "right"}.items():
        (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": name, "model_type": "llama"}))
        assert Tokenizer.from_file(tmp_path).for_transformers().padding_side == side


def test_look_ups_in_a_loop_over_a_long_row():
    """A scan of the row for each would take billions of steps."""
    words = 50_000
    ours = both("bert")[0]
    encoded = ours("ab " * words, verbose=False)
    for word in range(words):
        assert encoded.char_to_token(3 * word + 1) == word + 1
        assert encoded.char_to_word(3 * word + 2) is None
        assert encoded.word_to_tokens(word).start == word + 1
        assert encoded.word_to_chars(word).end == 3 * word + 2


def test_the_vocabulary_is_kept_until_it_changes():
    ours = load("bert").for_transformers()
    assert ours.vocab is ours.vocab
    ours.add_tokens(["zebrowski"])
    assert ours.vocab["zebrowski"] == 30522


def test_transformers_4_is_refused_by_name(tmp_path):
    (tmp_path / "transformers.py").write_text('__version__ = "4.57.1"')
    script = "import spanloom._transformers"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "ImportError: this needs transformers 5, not transformers 4.57.1" in done.stderr
