"""Text that `tokenizers` 0.23.3 loses in decoding, and spanloom does not."""

import json

import pytest
from spanloom import Tokenizer
from support import load


def made(tokens, decoder, **model):
    vocab = {token: id for id, token in enumerate(tokens)}
    return Tokenizer.from_str(
        json.dumps({"model": {"type": "BPE", "vocab": vocab, "merges": [], **model}, "decoder": decoder})
    )


def assert_decodes(tokenizer, ids, want):
    stream = tokenizer.decode_stream()
    tokens = [tokenizer.id_to_token(id) for id in ids]
    assert tokenizer.decode(ids) == want
    assert "".join(map(stream.step, ids)) + stream.finish() == want
    assert tokenizer.for_transformers().convert_tokens_to_string(tokens) == want


@pytest.mark.parametrize("special", [False, True])
def test_added_tokens_with_accents(special):
    # The model spells the first byte of 香 as "é", so that token is both a letter and a byte.
    tokenizer = load("gpt2").with_added_tokens(["smörgås", "počet", "Ġanni", "é", "ñ"], special=special)
    text = "one smörgås, počet Ġanni; café 香 éé香ñ año é"
    assert_decodes(tokenizer, tokenizer.encode(text).ids, text)


def test_whole_characters_beside_a_broken_one():
    tokenizer = made([f"<0x{byte:02X}>" for byte in range(256)], {"type": "ByteFallback"}, byte_fallback=True)
    giraffe = list("🦒".encode())
    assert_decodes(tokenizer, giraffe + giraffe[:2], "🦒\ufffd\ufffd")
    assert_decodes(tokenizer, giraffe[3:] + giraffe + [0xFF, 0x41], "\ufffd🦒\ufffdA")


@pytest.mark.parametrize(("ids", "want"), [([0, 0], "New York New York"), ([1, 0], "a b New York"), ([2, 1], " a b")])
def test_markers_inside_a_first_token(ids, want):
    assert_decodes(made(["▁New▁York", "a▁b", "▁▁"], {"type": "Metaspace", "replacement": "▁"}), ids, want)


def test_the_decoder_named_bpe():
    tokenizer = made(["a", "b</w>"], {"type": "BPE", "suffix": "</w>"})
    assert tokenizer.decode([0, 1, 1]) == "ab b"
    assert json.loads(tokenizer.to_str())["decoder"]["type"] == "BPEDecoder"
