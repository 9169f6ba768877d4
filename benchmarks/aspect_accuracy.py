"""Aspects on the test split of semeval2014_restaurants, and stance on that of tweeteval_stance."""

import polars as pl
from harness import arguments
from sklearn.metrics import f1_score

import textimate as tx
from textimate.measures.aspects.clauses import Clauses
from textimate.measures.aspects.discovery import aspect_terms

TARGETS = {
    "abortion": "legal abortion",
    "atheism": "atheism",
    "climate": "action on climate change",
    "feminist": "feminism",
    "hillary": "Hillary Clinton",
}


def polarity(sentences: pl.DataFrame) -> None:
    pairs = sentences.explode("terms").unnest("terms").filter(pl.col("polarity") != "conflict")
    pairs = pairs.with_columns(mixed=pl.col("polarity").n_unique().over("split", "id") > 1)
    train, test = pairs.filter(split="train"), pairs.filter(split="test")
    whole = tx.Sentiment(other_languages="score").transform(test["text"])["sentiment"]
    found = {
        "sentence VADER": pl.Series(["negative", "neutral", "positive"]).gather(
            1 + (whole >= 0.05).cast(int) - (whole <= -0.05).cast(int)
        ),
        "untrained": tx.Aspects().polarity(test["text"], test["term"]),
    }
    for size in (300, train.height):
        some = train.sample(size, seed=0)
        trained = tx.Aspects().fit(some["text"], some["polarity"], aspects=some["term"])
        found[f"trained on {size}"] = trained.polarity(test["text"], test["term"])
    for name, labels in found.items():
        right = labels == test["polarity"]
        print(
            f"{name}: {right.mean():.3f} of {test.height}, mixed "
            f"{right.filter(test['mixed']).mean():.3f} of {test['mixed'].sum()}"
        )


def discovery(sentences: pl.DataFrame) -> None:
    def key(terms: pl.Series) -> pl.Series:
        return terms.str.to_lowercase().str.strip_suffix("s")

    found = key(aspect_terms(Clauses.of(sentences["text"]))["term"])
    gold = key(sentences["terms"].explode().struct.field("term").drop_nulls())
    for some in (found[:20], found[:50], found):
        precision, recall = some.is_in(gold.implode()).mean(), gold.is_in(some.implode()).mean()
        print(
            f"discovery, first {len(some)} terms: {precision:.2f} are gold terms, and they are "
            f"{recall:.2f} of the gold mentions"
        )


def stance(tweets: pl.DataFrame, zero_shot: int) -> None:
    tweets = tweets.with_columns(truth=pl.col("label_name").replace({"favor": "for", "none": "neither"}))
    parts = []
    for name, target in TARGETS.items():
        own, measure = tweets.filter(target=name), tx.Stance(target)
        train, test = own.filter(pl.col("split") != "test"), own.filter(split="test")
        if zero_shot:
            test = test.sample(zero_shot, seed=0)
        else:
            measure.fit(train["text"], train["truth"])
        parts.append(test.with_columns(measure.predict(test["text"])))
    scores = [
        f1_score(part["truth"], part["stance"], labels=["for", "against"], average="macro")
        for part in (pl.concat(parts), *parts)
    ]
    print(
        f"stance, mean F1 of for and against: {scores[0]:.3f} pooled, {sum(scores[1:]) / 5:.3f} as a "
        "mean over targets"
    )


parser = arguments(__doc__)
parser.add_argument(
    "--zero-shot", type=int, default=0, help="instead, ask the entailment model about so many tweets a target"
)
given = parser.parse_args()
if not given.zero_shot:
    restaurants = pl.read_parquet(given.data / "semeval2014_restaurants.parquet")
    polarity(restaurants)
    discovery(restaurants.filter(split="test"))
stance(pl.read_parquet(given.data / "tweeteval_stance.parquet"), given.zero_shot)
