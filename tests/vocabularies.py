"""Writers of vocabulary files, which turn the test models into the formats that they do not come in."""

import base64
import functools
import struct

from support import model_json

VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
HIDDEN = [byte for byte in range(256) if byte not in VISIBLE]
BYTE_OF = {chr(byte): byte for byte in VISIBLE} | {chr(256 + at): byte for at, byte in enumerate(HIDDEN)}


@functools.cache
def gpt2_ranks():
    """GPT-2's tokens as bytes, each with its id. They are tiktoken's r50k_base."""
    vocab = model_json("gpt2")["model"]["vocab"]
    return {bytes(map(BYTE_OF.get, token)): id for token, id in sorted(vocab.items(), key=lambda item: item[1])[:-1]}


def rank_file(ranks):
    return b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())


def gguf_value(value):
    """The number of a value's type, and its bytes."""
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, bytes):
        return 9, struct.pack("<IQ", 0, len(value)) + value
    if isinstance(value, list):
        items = list(map(gguf_value, value))
        return 9, struct.pack("<IQ", items[0][0], len(items)) + b"".join(content for _, content in items)
    kind, layout = {bool: (7, "<?"), int: (5, "<i"), float: (6, "<f")}[type(value)]
    return kind, struct.pack(layout, value)


def gguf(others=None, **keys):
    """A GGUF file with these keys under `tokenizer.ggml.`, and `others` under their whole names."""
    entries = (others or {}) | {f"tokenizer.ggml.{key}": value for key, value in keys.items() if value is not None}
    content = b"GGUF" + struct.pack("<IQQ", 3, 0, len(entries))
    for key, value in entries.items():
        kind, encoded = gguf_value(value)
        content += gguf_value(key)[1] + struct.pack("<I", kind) + encoded
    return content


@functools.cache
def byte_level_keys(name):
    """The keys of a test model that is byte-level BPE."""
    file = model_json(name)
    special = {token["content"] for token in file["added_tokens"]}
    tokens = sorted(file["model"]["vocab"], key=file["model"]["vocab"].get)
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in file["model"]["merges"]]
    return dict(
        model="gpt2", tokens=tokens, token_type=[3 if token in special else 1 for token in tokens], merges=merges
    )
