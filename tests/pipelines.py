"""Random tokenizer.json files that mix all components, over an alphabet small enough for them to interact.

Each function takes a `random.Random` and draws one part of a file. A choice that is listed twice is drawn twice as often.
"""

from support import model_json
from tokenizers.pre_tokenizers import ByteLevel

# Texts are made of these.
ATOMS = [
    *"aaabbAB   \n\t.,'-12é中▁İßﬁ½😀_",
    "e\u0301",
    "\u0316",
    "\u00a0",
    "´",
    "한",
    "ab",
    "'s",
    "<s>",
    "[x]",
    "\r\n",
    "Ａ",
]
# Every vocabulary has these, and lacks the other characters of ATOMS.
CHARS = [*"abAB .,'-12e中▁i", "\u0301"]
BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
PATTERNS = [
    *({"String": text} for text in (" ", "a", "ab", ". ", "▁")),
    *({"Regex": regex} for regex in (r"\s+", " {2,}", r"\d", "a+b", r"^\w", r"(?<=a)b", r"\p{L}+|\p{N}{1,3}")),
]
CHARSMAP = model_json("t5")["normalizer"]


def text(rng):
    return "".join(rng.choices(ATOMS, k=rng.randrange(24)))


def flags(rng, *names):
    """Sets each named field to true or false."""
    return {name: rng.random() < 0.5 for name in names}


def byte_level(rng):
    return {"type": "ByteLevel", **flags(rng, "add_prefix_space", "trim_offsets", "use_regex")}


def metaspace(rng):
    scheme = rng.choice(["always", "first", "never"])
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, **flags(rng, "split")}


def replace(rng):
    return {"type": "Replace", "pattern": rng.choice(PATTERNS), "content": rng.choice(["", " ", "▁", "ba", "$1"])}


def normalizer(rng):
    without_fields = ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "ByteLevel"]
    bert = flags(rng, "clean_text", "handle_chinese_chars", "lowercase")
    return rng.choice(
        [
            *({"type": kind} for kind in without_fields),
            {"type": "BertNormalizer", "strip_accents": rng.choice([None, True, False]), **bert},
            {"type": "Strip", **flags(rng, "strip_left", "strip_right")},
            {"type": "Prepend", "prepend": rng.choice(["▁", "a "])},
            replace(rng),
            replace(rng),
            CHARSMAP,
        ]
    )


def pre_tokenizer(rng):
    return rng.choice(
        [
            *({"type": kind} for kind in ("BertPreTokenizer", "Whitespace", "WhitespaceSplit", "UnicodeScripts")),
            {
                "type": "Split",
                "pattern": rng.choice(PATTERNS),
                "behavior": rng.choice(BEHAVIORS),
                **flags(rng, "invert"),
            },
            {"type": "Split", "pattern": {"Regex": "b*"}, "behavior": rng.choice(BEHAVIORS), **flags(rng, "invert")},
            {"type": "Punctuation", "behavior": rng.choice(BEHAVIORS)},
            {"type": "Digits", **flags(rng, "individual_digits")},
            {"type": "CharDelimiterSplit", "delimiter": rng.choice("a -")},
            {"type": "FixedLength", "length": rng.randint(1, 4)},
            byte_level(rng),
            byte_level(rng),
            metaspace(rng),
            metaspace(rng),
        ]
    )


def decoder(rng):
    return rng.choice(
        [
            *({"type": kind} for kind in ("ByteFallback", "Fuse")),
            {"type": "BPEDecoder", "suffix": "</w>"},
            {"type": "WordPiece", "prefix": "##", **flags(rng, "cleanup")},
            {"type": "CTC", "pad_token": "b", "word_delimiter_token": "▁", **flags(rng, "cleanup")},
            {"type": "Strip", "content": rng.choice(" a"), "start": rng.randrange(3), "stop": 0},
            byte_level(rng),
            metaspace(rng),
            replace(rng),
        ]
    )


def post_processor(rng):
    def piece(name, type_id):
        """`A` and `B` stand for the two texts, and `x` for a special token."""
        kind = "Sequence" if name in "AB" else "SpecialToken"
        return {kind: {"id": name, "type_id": type_id}}

    template = {
        "type": "TemplateProcessing",
        "single": [piece(name, rng.randrange(2)) for name in rng.choice(["xA", "Ax", "xAx"])],
        "pair": [piece(name, rng.randrange(3)) for name in rng.choice(["xAxB", "ABx", "BxA"])],
        "special_tokens": {"x": {"id": "x", "ids": [0, 1], "tokens": ["<unk>", "<s>"]}},
    }
    bert = {"type": "BertProcessing", "cls": ["<s>", 1], "sep": ["<unk>", 0]}
    roberta = bert | {"type": "RobertaProcessing", **flags(rng, "trim_offsets", "add_prefix_space")}
    both = {"type": "Sequence", "processors": [byte_level(rng), template]}
    return rng.choice([None, bert, roberta, template, byte_level(rng), both])


def numbered(tokens):
    """A vocabulary of the distinct tokens, in order."""
    return {token: id for id, token in enumerate(dict.fromkeys(tokens))}


def unigram(rng, tokens):
    # So few different scores make ties likely.
    vocab = [[token, -rng.choice([1, 1.1, 2.2, 3])] for token in dict.fromkeys(tokens)]
    return {"type": "Unigram", "vocab": vocab, "unk_id": 0, **flags(rng, "byte_fallback")}


def bpe(rng, letters):
    prefix, suffix = rng.choice([("", "")] * 4 + [("##", ""), ("", "</w>")])
    tokens = letters + [prefix + char for char in CHARS] + [char + suffix for char in CHARS]
    # Each merge joins two of these parts, and its result becomes a part for later merges.
    parts = [*"ab▁Ġ. "]
    merges = []
    for _ in range(rng.randrange(25)):
        left = rng.choice(["", prefix]) + rng.choice(parts)
        right = rng.choice(parts) + rng.choice(["", suffix])
        merges.append([left, prefix + right])
        tokens += [left, prefix + right, left + right]
        parts.append((left + right).removeprefix(prefix).removesuffix(suffix)[:4])
    return {
        "type": "BPE",
        "vocab": numbered(tokens),
        **flags(rng, "fuse_unk", "byte_fallback", "ignore_merges"),
        "merges": merges,
        "continuing_subword_prefix": prefix or None,
        "end_of_word_suffix": suffix or None,
        "unk_token": rng.choice(["<unk>", "<unk>", None]),
    }


def model(rng):
    byte_level_chars = ByteLevel.alphabet() if rng.random() < 0.5 else ["Ġ"]
    # With only some of the byte tokens, byte fallback works for some characters and fails for others.
    byte_tokens = [f"<0x{byte:02X}>" for byte in range(rng.choice([0, 0xD0, 256]))]
    letters = ["<unk>", "<s>", *sorted({*CHARS, *byte_level_chars}), *byte_tokens]
    words = ["".join(rng.choices("aab▁Ġ.", k=rng.randint(2, 3))) for _ in range(20)]

    kind = rng.choice(["BPE", "BPE", "BPE", "WordPiece", "Unigram", "Unigram", "WordLevel"])
    if kind == "Unigram":
        return unigram(rng, letters + words)
    if kind == "BPE":
        return bpe(rng, letters)
    continuations = ["##" + token for token in CHARS + words[:10]]
    fields = {"type": kind, "vocab": numbered(letters + words + continuations), "unk_token": "<unk>"}
    if kind == "WordPiece":
        fields["continuing_subword_prefix"] = "##"
        fields["max_input_chars_per_word"] = rng.choice([4, 100])
    return fields


def sequence(rng, field, component):
    """Up to three components. Several are wrapped in a `Sequence`, which lists them under `field`."""
    steps = [component(rng) for _ in range(rng.randrange(4))]
    if not steps:
        return None
    if len(steps) == 1:
        return steps[0]
    return {"type": "Sequence", field: steps}


def added_token(rng, content):
    return {"id": 0, "content": content, **flags(rng, "single_word", "lstrip", "rstrip", "normalized", "special")}


def pipeline(rng):
    added = rng.sample(["<s>", "[x]", "2,", "B-"], rng.randrange(3))
    return {
        "version": "1.0",
        "added_tokens": [added_token(rng, content) for content in added],
        "normalizer": sequence(rng, "normalizers", normalizer),
        "pre_tokenizer": sequence(rng, "pretokenizers", pre_tokenizer),
        "model": model(rng),
        "post_processor": post_processor(rng),
        "decoder": sequence(rng, "decoders", decoder),
    }
