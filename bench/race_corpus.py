"""Races of word vectors and training."""

import json

import numpy as np
from harness import Trial, race
from texts import documents, model_file


@race(peers=["scipy"])
def vectors(who):
    """From 10 MB of English to 200 dimensions. SciPy is given spanloom's counts, and does PPMI and `svds`."""
    from scipy import sparse
    from scipy.sparse.linalg import svds
    from spanloom import corpus

    texts = documents("en")[:4700]

    def with_scipy(texts, dim):
        counts = corpus.cooccurrence(texts, 5, 5).matrix.tocoo()
        sums = counts.sum(1)
        ppmi = np.log(counts.data / sums[counts.row] / (sums**0.75 / (sums**0.75).sum())[counts.col])
        kept = ppmi > 0
        left, values, _ = svds(
            sparse.csr_array((ppmi[kept], (counts.row[kept], counts.col[kept])), counts.shape), dim, random_state=0
        )
        return left * values**0.5

    def make(texts=texts, dim=200):
        return with_scipy(texts, dim) if who == "scipy" else corpus.vectors(texts, dim).matrix

    def singular_values(matrix):
        return np.sort((matrix.astype(float) ** 2).sum(0))[::-1]

    return Trial(
        make,
        lambda: np.round(singular_values(make(texts[:300], 20))[0]),
        remark=lambda matrix: f"singular values sum to {singular_values(matrix).sum():.0f}",
    )


@race(peers=["tokenizers"], cells=[("byte-bpe",), ("wordpiece",), ("dna",)])
def training(who, preset):
    """Training on one thread, and the tokens that the result needs for text that it has not seen."""
    import spanloom
    from tokenizers import Tokenizer, pre_tokenizers, trainers

    texts, size = (documents("dna")[:700], 4096) if preset == "dna" else (documents("en")[:4400], 16_000)
    seen, unseen = texts[:-400], texts[-400:]

    def with_tokenizers(texts, size):
        spec = json.loads(
            Tokenizer.from_file(model_file({"byte-bpe": "gpt2", "wordpiece": "bert"}.get(preset, preset))).to_str()
        )
        options = dict(
            vocab_size=size, show_progress=False, special_tokens=[token["content"] for token in spec["added_tokens"]]
        )
        tok = Tokenizer.from_str(json.dumps(spec | {"added_tokens": [], "post_processor": None}))
        alphabet = pre_tokenizers.ByteLevel.alphabet() if preset == "byte-bpe" else list("ACGNT")
        tok.train_from_iterator(
            texts,
            trainers.WordPieceTrainer(**options)
            if preset == "wordpiece"
            else trainers.BpeTrainer(initial_alphabet=alphabet, **options),
        )
        return tok

    def train(texts=seen, size=size):
        return spanloom.train(texts, size, preset) if who == "spanloom" else with_tokenizers(texts, size)

    def tokens(tok):
        return (
            f"{sum(map(len, Tokenizer.from_str(tok.to_str()).encode_batch(unseen, add_special_tokens=False))):,} tokens"
        )

    return Trial(train, lambda: Tokenizer.from_str(train(seen[:20], 1000).to_str()).get_vocab_size(), remark=tokens)
