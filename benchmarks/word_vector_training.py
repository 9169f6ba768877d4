"""Word vectors on imdb, from raw strings: time and word similarity beside gensim."""

import polars as pl
from gensim.models import Word2Vec
from gensim.utils import simple_preprocess
from harness import arguments, race
from scipy.stats import spearmanr

import textimate as tx
from textimate.core.threads import cores
from textimate.represent.encoder_chunks import unit_length

parser = arguments(__doc__)
parser.add_argument("--only", nargs="+", default=["gensim", "glove", "skipgram", "cbow"])
given = parser.parse_args()
texts = pl.read_parquet(given.data / "imdb.parquet")["text"].to_list()
pairs = pl.read_parquet(given.data / "word_similarity.parquet").with_row_index()
pairs = pairs.with_columns(pl.col("word1", "word2").str.to_lowercase())
found = {}


def theirs(texts: list[str], **settings: object) -> tuple:
    vectors = Word2Vec([simple_preprocess(text) for text in texts], **settings).wv
    return vectors.index_to_key, vectors.vectors


def ours(texts: list[str], *method: str, **settings: object) -> tuple:
    vectors = tx.WordVectors(*method, **settings).fit(texts)
    return vectors.words_.to_list(), vectors.vectors_


ours(texts[:50])
trainers = {
    "glove": lambda: ours(texts),
    "skipgram": lambda: ours(texts, "skipgram", repeatable=False),
    "gensim": lambda: theirs(texts, sg=1, workers=cores()),
}
chosen = {
    name: lambda name=name: found.update({name: trainers[name]()}) for name in trainers if name in given.only
}
if chosen:
    race("imdb, all cores", chosen, rounds=1)
for words, _ in found.values():
    pairs = pairs.filter(pl.col("word1").is_in(words), pl.col("word2").is_in(words))
for name, (words, vectors) in found.items():
    rows, unit = {word: row for row, word in enumerate(words)}, unit_length(vectors)
    scored = pairs.with_columns(
        cosine=pl.Series([unit[rows[a]] @ unit[rows[b]] for a, b in pairs["word1", "word2"].rows()])
    )
    for (dataset,), part in scored.group_by("dataset", maintain_order=True):
        # GloVe's defaults were chosen on the even rows.
        whole, unseen = (
            spearmanr(some["cosine"], some["score"])[0]
            for some in (part, part.filter(pl.col("index") % 2 == 1))
        )
        print(f"{name}, {dataset}: {whole:.3f} on {part.height} pairs, {unseen:.3f} on the odd rows")
if "cbow" in given.only:
    some = texts[:6000]
    race(
        "6,000 reviews, repeatable CBOW",
        {"ours": lambda: ours(some, "cbow"), "gensim": lambda: theirs(some, workers=1)},
        rounds=1,
    )
