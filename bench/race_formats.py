"""Races on vocabulary files other than a tokenizer.json, against the libraries that they are made for."""

from harness import US, Trial, race
from models import model_file, native_file
from race_engine import batches
from spanloom import Tokenizer
from texts import documents, size


def makers_encoder(who, model):
    """The function by which that library encodes one text."""
    path = native_file(model)
    if who == "sentencepiece":
        from sentencepiece import SentencePieceProcessor

        return SentencePieceProcessor(path).encode

    import tiktoken.load
    from tiktoken_ext import openai_public

    # This is tiktoken's own definition, with the local file in place of its download.
    openai_public.load_tiktoken_bpe = lambda *_, **__: tiktoken.load.load_tiktoken_bpe(path)
    return tiktoken.Encoding(**getattr(openai_public, f"{model}_base")()).encode_ordinary


def makers(model):
    return ["tiktoken" if model.endswith("00k") else "sentencepiece"]


@race(peers=makers, cells=[("cl100k",), ("o200k",), ("mistral_v1",), ("t5",)])
def native(who, model):
    """A first pass over English. spanloom gives spans and word ids too."""
    texts = documents("en")
    # SentencePiece's Unigram cuts a run of full stops by the rounding of its sums.
    sample = [text for text in texts[:400] if "..." not in text and "---" not in text]
    if who != US:
        encode = makers_encoder(who, model)
        return Trial(lambda: [len(encode(text)) for text in texts], lambda: list(map(encode, sample)), size(texts))

    tok = Tokenizer.from_file(native_file(model))
    options = dict(add_special_tokens=False, special="text")

    def work():
        for batch in batches(texts):
            tok.encode_batch(batch, **options)

    return Trial(work, lambda: [row.ids.tolist() for row in tok.encode_batch(sample, **options)], size(texts))


@race(peers=["json"], cells=[("gpt2",), ("gptoss",), ("mistral_v1",), ("t5",), ("xlmr",)])
def loading_native(who, model):
    """From the makers' file to the first encoding, against spanloom itself on the same model's tokenizer.json."""
    path = native_file(model) if who == US else model_file(model)

    def work():
        return Tokenizer.from_file(path).encode("We saw a zebra", add_special_tokens=False).tokens

    return Trial(work, work)
