"""Races of word vectors and training."""

import json

import numpy as np
from harness import Trial, race
from models import model_file
from texts import documents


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
        context_shares = sums**0.75 / (sums**0.75).sum()
        pmi = np.log(counts.data / sums[counts.row] / context_shares[counts.col])
        positive = pmi > 0
        ppmi = sparse.csr_array((pmi[positive], (counts.row[positive], counts.col[positive])), counts.shape)
        left, values, _ = svds(ppmi, dim, random_state=0)
        return left * values**0.5

    def make(texts=texts, dim=200):
        return with_scipy(texts, dim) if who == "scipy" else corpus.vectors(texts, dim).matrix

    def singular_values(matrix):
        return np.sort((matrix.astype(float) ** 2).sum(0))[::-1]

    def evidence():
        largest = singular_values(make(texts[:300], 20))[0]
        return np.round(largest)

    def remark(matrix):
        return f"singular values sum to {singular_values(matrix).sum():.0f}"

    return Trial(make, evidence, remark=remark)


@race(peers=["tokenizers"], cells=[("byte-bpe",), ("wordpiece",), ("dna",)])
def training(who, preset):
    """Training on one thread, and the tokens that the result needs for text that it has not seen."""
    import spanloom
    from tokenizers import Tokenizer, pre_tokenizers, trainers

    if preset == "dna":
        texts = documents("dna")[:700]
        vocab_size = 4096
    else:
        texts = documents("en")[:4400]
        vocab_size = 16_000
    seen = texts[:-400]
    unseen = texts[-400:]

    def with_tokenizers(texts, vocab_size):
        """Trains the pipeline of the model that the preset follows."""
        model = {"byte-bpe": "gpt2", "wordpiece": "bert", "dna": "dna"}[preset]
        spec = json.loads(Tokenizer.from_file(model_file(model)).to_str())
        special_tokens = [token["content"] for token in spec["added_tokens"]]
        options = dict(vocab_size=vocab_size, show_progress=False, special_tokens=special_tokens)
        if preset == "wordpiece":
            trainer = trainers.WordPieceTrainer(**options)
        else:
            alphabet = pre_tokenizers.ByteLevel.alphabet() if preset == "byte-bpe" else list("ACGNT")
            trainer = trainers.BpeTrainer(initial_alphabet=alphabet, **options)
        tok = Tokenizer.from_str(json.dumps(spec | {"added_tokens": [], "post_processor": None}))
        tok.train_from_iterator(texts, trainer)
        return tok

    def train(texts=seen, vocab_size=vocab_size):
        if who == "spanloom":
            return spanloom.train(texts, vocab_size, preset)
        return with_tokenizers(texts, vocab_size)

    def evidence():
        trained = train(seen[:20], 1000)
        return Tokenizer.from_str(trained.to_str()).get_vocab_size()

    def remark(trained):
        rows = Tokenizer.from_str(trained.to_str()).encode_batch(unseen, add_special_tokens=False)
        return f"{sum(len(row) for row in rows):,} tokens"

    return Trial(train, evidence, remark=remark)
