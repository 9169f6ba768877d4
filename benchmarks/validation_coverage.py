"""How often the intervals of validation and reliability cover the truth, and what the sampling designs gain.

Each replication draws texts with replacement from a public data set, whose own value is the truth.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
from harness import arguments
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

import textimate as tx
from textimate.stats import reliability
from textimate.stats.bootstrap import Bootstrap, Estimate
from textimate.stats.metrics import auc, class_metrics, rank_correlation, score_metrics
from textimate.validation.draws import draw_wave, unsure_sizes

DRAWS = 500
Figures = Callable[[np.ndarray, Bootstrap], dict[str, Estimate]]


def coverage(job: str, figures: Figures, sizes: np.ndarray, n: int, replications: int) -> None:
    rows, random = np.arange(len(sizes)), np.random.default_rng(0)
    truth = figures(rows, Bootstrap(np.ones(len(rows)), draws=0))
    covered: dict[str, list[bool]] = {name: [] for name in truth}
    for seed in range(replications):
        drawn = random.choice(rows, n, p=sizes / sizes.sum())
        for name, found in figures(drawn, Bootstrap(1 / sizes[drawn], draws=DRAWS, seed=seed)).items():
            low, high = found.interval
            if np.isfinite(low):
                covered[name].append(low <= truth[name].estimate <= high)
    print(f"{job}: " + ", ".join(f"{name} {np.mean(hits):.1%}" for name, hits in covered.items()), flush=True)


def classified(data: Path) -> tuple[np.ndarray, np.ndarray]:
    """Labels and class probabilities for the tweets that a TF-IDF classifier was not trained on."""
    tweets = pl.read_parquet(data / "davidson_hate.parquet").sample(fraction=1, shuffle=True, seed=0)
    terms, labels = TfidfVectorizer(min_df=2), tweets["label"].to_numpy()
    model = LogisticRegression(C=10, max_iter=300).fit(
        terms.fit_transform(tweets["text"][:8000]), labels[:8000]
    )
    return labels[8000:], model.predict_proba(terms.transform(tweets["text"][8000:]))


def class_coverage(labels: np.ndarray, scores: np.ndarray, replications: int) -> None:
    truth, called = (values[:, None] == np.arange(3) for values in (labels, scores.argmax(axis=1)))

    def figures(rows: np.ndarray, bootstrap: Bootstrap) -> dict[str, Estimate]:
        found = class_metrics(truth[rows], called[rows], bootstrap)
        hate = {f"hate {name}": found.each[0][name] for name in ("precision", "recall", "f1")}
        overall = {"macro f1": found.overall["macro_f1"], "accuracy": found.overall["subset_accuracy"]}
        return hate | {"hate auc": auc(truth[rows, 0], scores[rows, 0], bootstrap)} | overall

    even = np.ones(len(labels))
    coverage("100 coded", figures, even, 100, replications)
    coverage("500 coded", figures, even, 500, replications)
    coverage("500 coded, unsure first", figures, unsure_sizes(scores[:, :1], 0 * labels), 500, replications)


def rating_coverage(data: Path, replications: int) -> None:
    votes = np.array(pl.read_parquet(data / "md_agreement.parquet")["annotations"].to_list(), dtype=float)
    rated = pl.read_parquet(data / "semeval2007_ratings.parquet").pivot("rater", index="id", values="fear")
    fear = rated.drop("id").cast(pl.Float64).drop_nulls().to_numpy()

    def scores(rows: np.ndarray, bootstrap: Bootstrap) -> dict[str, Estimate]:
        truth, score = fear[rows, :3].mean(axis=1), fear[rows, 3:].mean(axis=1)
        return score_metrics(truth, score, bootstrap) | {
            "spearman": rank_correlation(truth, score, bootstrap)
        }

    def agreement(rows: np.ndarray, bootstrap: Bootstrap) -> dict[str, Estimate]:
        five, two, six = (
            reliability.Ratings.of(codes, draws=bootstrap.draws, seed=bootstrap.seed)
            for codes in (votes[rows], votes[rows, :2], fear[rows % len(fear)])
        )
        return {
            "nominal alpha": reliability.krippendorff_alpha(five),
            "fleiss": reliability.fleiss_kappa(five),
            "cohen": reliability.cohen_kappa(two),
            "ordinal alpha": reliability.krippendorff_alpha(six, "ordinal"),
            "interval alpha": reliability.krippendorff_alpha(six, "interval"),
            "icc": reliability.icc(six)["icc_agreement"],
        }

    for n in (50, 200):
        coverage(f"{n} rated", scores, np.ones(len(fear)), n, replications)
        coverage(f"{n} coded by several", agreement, np.ones(10 * len(fear)), n, replications)


def studies(
    labels: np.ndarray, scores: np.ndarray, replications: int
) -> Iterator[tuple[np.random.Generator, pl.DataFrame]]:
    for seed in range(replications):
        random = np.random.default_rng(seed)
        rows = random.integers(len(labels), size=5000)
        yield random, pl.DataFrame({"truth": labels[rows].astype(int), "score": scores[rows]})


def design_widths(name: str, labels: np.ndarray, scores: np.ndarray, replications: int) -> None:
    """A corrected share from 500 of 5,000 texts: drawn evenly, or favouring unsure texts."""
    intervals: dict[str, list[tuple[float, float]]] = {"simple": [], "unsure": []}
    strata, everyone = np.zeros(5000, int), np.ones(5000, bool)
    for random, study in studies(labels, scores, replications):
        designs = {
            "simple": np.ones(5000),
            "unsure": unsure_sizes(study["score"].to_numpy()[:, None], strata),
        }
        for design, sizes in designs.items():
            rows, chances = draw_wave(sizes, strata, everyone, 500, random)
            coded = study.with_columns(y=pl.when(pl.int_range(5000).is_in(rows)).then("truth"), p=chances)
            fit = tx.regress("y ~ 1", coded, predicted={"y": "score"}, probability="p")
            intervals[design].append(fit.table["low", "high"].row(0))
    for design, found in intervals.items():
        low, high = np.array(found).T
        covered = np.mean((low <= labels.mean()) & (labels.mean() <= high))
        print(
            f"share of {name}, {design}: width {np.mean(high - low):.4f}, coverage {covered:.1%}", flush=True
        )


def plan_accuracy(labels: np.ndarray, scores: np.ndarray, replications: int, width: float = 0.03) -> None:
    """Plan from 200 coded texts, code as many more as it says, and see how wide the interval comes out."""
    widths = []
    for _, study in studies(labels, scores, replications):
        pilot = study.with_columns(y=pl.when(pl.int_range(5000) < 200).then("truth"))
        more = tx.plan("y ~ 1", pilot, width=width, predicted={"y": "score"}).more
        full = study.with_columns(
            y=pl.when(pl.int_range(5000) < 200 + (5000 if more is None else more)).then("truth")
        )
        low, high = tx.regress("y ~ 1", full, predicted={"y": "score"}).table["low", "high"].row(0)
        widths.append(high - low)
    print(
        f"planned width {width}: 10th, 50th and 90th percentiles",
        np.quantile(widths, [0.1, 0.5, 0.9]).round(4),
    )


def false_alarms(labels: np.ndarray, scores: np.ndarray, replications: int) -> None:
    """How often the error is said to differ by a flag that was set at random, on 10% of 300 coded texts."""
    alarms = []
    for random, study in studies(labels, scores, replications):
        coded = study.head(300).with_columns(flag=random.random(300) < 0.1)
        alarms.append(
            tx.validate(coded, "truth", "score", by="flag", draws=0).group_errors["q_value"].min() < 0.05
        )
    print(f"false alarms of the error-by-group test: {np.mean(alarms):.1%}", flush=True)


def wave_coverage(labels: np.ndarray, scores: np.ndarray, replications: int) -> None:
    """A stratified wave, then one that favours unsure texts and of which coders skip 30%."""
    covered = []
    for random, study in studies(labels, scores, replications):
        study = study.with_columns(text=pl.lit("a text"), flagged=pl.col("score") > 0.5)
        seed = int(random.integers(2**31))
        first = tx.sample(study, 200, text="text", by="flagged", seed=seed).data
        both = tx.sample(first, 400, text="text", unsure="score", seed=seed).data
        answered = (pl.col("coding_wave") == 1) | (
            (pl.col("coding_wave") == 2) & pl.Series(random.random(5000) < 0.7)
        )
        fit = tx.regress(
            "y ~ 1", both.with_columns(y=pl.when(answered).then("truth")), predicted={"y": "score"}
        )
        covered.append(fit.table["low"][0] <= labels.mean() <= fit.table["high"][0])
    print(f"two waves with nonresponse: coverage {np.mean(covered):.1%}", flush=True)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--replications", type=int, default=1000)
    options = parser.parse_args()
    warnings.simplefilter("ignore", tx.TextimateWarning)
    classes, probabilities = classified(options.data)
    class_coverage(classes, probabilities, options.replications)
    rating_coverage(options.data, options.replications)
    for label, number in (("hate", 0), ("neither", 2)):
        design_widths(label, classes == number, probabilities[:, number], options.replications)
    false_alarms(classes == 0, probabilities[:, 0], options.replications // 2)
    wave_coverage(classes == 2, probabilities[:, 2], options.replications // 2)
    plan_accuracy(classes == 2, probabilities[:, 2], options.replications // 5)
