"""What servers and grammar engines ask of a tokenizer: each token's bytes, its added tokens, and a refusal of them."""

import pytest
from spanloom import Tokenizer
from support import FLAGS, HARD_TEXTS, command, load, plain


@pytest.mark.parametrize(
    "name, token, want",
    [("gpt2", "Ġthe", b" the"), ("t5", "▁the", b" the"), ("bert", "the", b" the"), ("bert", "##s", b"s")],
)
def test_a_token_stands_for_its_bytes_in_mid_text(name, token, want):
    tok = load(name)
    assert tok.token_bytes(tok.token_to_id(token)) == tok.vocab_bytes()[tok.token_to_id(token)] == want
    assert len(tok.vocab_bytes()) == tok.vocab_size


def test_bytes_give_back_the_text_and_keep_a_broken_character():
    tok = load("gpt2")
    table = tok.vocab_bytes()
    for text, row in zip(HARD_TEXTS, tok.encode_batch(HARD_TEXTS)):
        assert b"".join(table[id] for id in row.ids) == tok.decode_bytes(row.ids) == text.encode()
    cut = [*tok.encode("Hi 🦀").ids[:2], tok.eos_id]
    assert tok.decode_bytes(cut) == b"Hi \xf0\x9f<|endoftext|>"
    assert tok.decode_bytes(cut, skip_special_tokens=True) == b"Hi \xf0\x9f"
    assert load("t5").decode_bytes(load("t5").encode("Hi there").ids, True) == b"Hi there"
    for call in (lambda: tok.token_bytes(50257), lambda: tok.token_bytes(-1), lambda: tok.decode_bytes([50257])):
        with pytest.raises(ValueError):
            call()


def test_added_tokens_are_what_with_added_tokens_takes():
    tok = load("gpt2").with_added_tokens([{"content": "smörgås", "lstrip": True}])
    assert tok.added_tokens[50257] == FLAGS | dict(content="smörgås", lstrip=True, normalized=True)
    assert tok.token_bytes(50257) == "smörgås".encode()
    assert load("gpt2").with_added_tokens(tok.added_tokens.values()).added_tokens == tok.added_tokens


def test_raise_refuses_a_typed_control_token():
    tok = load("xlmr")
    assert plain(tok.encode("We saw", special="raise").ids) == plain(tok.encode("We saw").ids)
    with pytest.raises(ValueError, match='row 1: the text holds the control token "</s>"'):
        tok.encode_batch(["We saw", "a " * 100_000 + "</s>"], special="raise")
    # The normalizer makes a control token of this, which the model must not find by itself.
    assert tok.eos_id not in tok.encode("＜/s＞", add_special_tokens=False, special="raise").ids
    assert "control token" in command("encode", "--special", "raise", "-t", "<|endoftext|>", code=1).stderr


ESM = "<cls> <pad> <eos> <unk> L A G V S E R T I D P K Q N F Y M H W C X B U Z O . - <null_1> <mask>"


def test_protein_and_nucleotide_vocabularies(tmp_path):
    esm = Tokenizer.from_bytes(ESM.replace(" ", "\r\n").encode())
    assert plain(esm.encode("MK J*A<mask>").ids) == [0, 20, 15, 3, 5, 32, 2]
    assert plain(esm.encode("MK J*A<mask>").spans)[1:-1] == [[0, 1], [1, 2], [3, 5], [5, 6], [6, 12]]
    assert esm.encode("M", "K").tokens == ["<cls>", "M", "<eos>", "K", "<eos>"]
    assert esm.decode([0, 20, 15, 2], skip_special_tokens=True) == "M K"

    folder = tmp_path / "nested" / "tokenizer"
    folder.mkdir(parents=True)
    (folder / "vocab.txt").write_text("<unk>\n<pad>\n<mask>\n<cls>\n<eos>\nAC\nACGT\nA\nC\nG\nT\n")
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "EsmTokenizer", "eos_token": null}')
    nucleotides = Tokenizer.from_pretrained(tmp_path, subfolder="nested/tokenizer/")
    assert nucleotides.encode("ACGTACG").tokens == ["<cls>", "ACGT", "AC", "G"]


@pytest.mark.parametrize("content", [b"\x01\x02\x80" * 99, b"just some words\n", b"<unk>\t0\n<s>\t0\n"])
def test_a_file_of_no_format_says_so(content):
    with pytest.raises(ValueError, match="nor a file of SentencePiece, tiktoken, tekken or GGUF"):
        Tokenizer.from_bytes(content)
