"""Coverage and width of corrected intervals on davidson_hate, beside the coded rows alone and ppi_py.

Each replication draws 5,000 labels from a known model, gives each a real tweet with that label, and hides
all but 500 of them. tx.regress runs with its defaults. Needs: pip install ppi-python
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import ppi_py
from harness import arguments
from scipy.special import expit, logit
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import textimate as tx
from textimate.validation.draws import draw_wave, unsure_sizes

ROWS, CODED, SET_ASIDE, FOLDS = 5_000, 500, 2_000, 5
SHARES = {"neither": 0.17, "hate": 0.06}


@dataclass(frozen=True)
class Scenario:
    name: str
    formula: str = "y ~ treated"
    term: str = "treated"
    label: str = "neither"
    measure: str = "fixed"
    """fixed (trained on tweets set aside), label (that, cut at .5), cross-fitted or useless."""
    family: str = "linear"
    levels: int = 0
    clusters: int = 0
    design: str = "simple"
    arm_error: bool = False
    small_group: bool = False


SHARE = {"formula": "y ~ 1", "term": "Intercept"}
REGRESSOR = {"formula": "sales ~ y + age", "term": "y"}
BY_STATE = {"formula": "y ~ treated | state"}
REGRESSOR_BY_STATE = {"formula": "sales ~ y + age | state", "term": "y"}
SCENARIOS = [
    Scenario("share", **SHARE),
    Scenario("share, cross-fitted", **SHARE, measure="cross-fitted"),
    Scenario("share, hard labels", **SHARE, measure="label"),
    Scenario("share, useless measure", **SHARE, measure="useless"),
    Scenario("share of a 6% class", **SHARE, label="hate"),
    Scenario("share, unsure texts favoured", **SHARE, design="unsure"),
    Scenario("slope"),
    Scenario("slope, cross-fitted", measure="cross-fitted"),
    Scenario("slope, useless measure", measure="useless"),
    Scenario("slope of a 6% class", label="hate"),
    Scenario("slope, unsure texts favoured", design="unsure"),
    Scenario("logit", "y ~ treated + age", family="logit"),
    Scenario("logit of a 6% class", "y ~ treated + age", family="logit", label="hate"),
    Scenario("regressor", **REGRESSOR),
    Scenario("regressor, useless measure", **REGRESSOR, measure="useless"),
    Scenario("regressor, a 6% class", **REGRESSOR, label="hate"),
    Scenario("regressor in an interaction", "sales ~ y * age", "y:age"),
    Scenario("50 clusters", clusters=50),
    Scenario("20 clusters", clusters=20),
    *(Scenario(f"{levels} fixed effects", **BY_STATE, levels=levels) for levels in (10, 100, 500)),
    *(Scenario(f"regressor, {n} fixed effects", **REGRESSOR_BY_STATE, levels=n) for n in (10, 100, 500)),
    Scenario("oversampled coding", design="oversampled"),
    Scenario("error differs by arm", arm_error=True),
    Scenario("6% class in a group of 250", "y ~ small", "small", label="hate", small_group=True),
    Scenario(
        "all at once, outcome", **BY_STATE, levels=100, clusters=50, design="oversampled", arm_error=True
    ),
    Scenario(
        "all at once, regressor",
        **REGRESSOR_BY_STATE,
        levels=500,
        clusters=50,
        design="oversampled",
        arm_error=True,
    ),
]


@dataclass(frozen=True)
class Pool:
    """The tweets that were not set aside, with one label."""

    is_label: np.ndarray
    scores: np.ndarray
    vectors: np.ndarray


def pools(data: Path) -> dict[str, Pool]:
    tweets = pl.read_parquet(data / "davidson_hate.parquet").sample(fraction=1, shuffle=True, seed=0)
    terms = TfidfVectorizer(min_df=3, sublinear_tf=True).fit_transform(tweets["text"])
    vectors = TruncatedSVD(60, random_state=0).fit_transform(terms[SET_ASIDE:])
    vectors = np.column_stack([np.ones(len(vectors)), vectors / vectors.std(axis=0)])
    found = {}
    for label in SHARES:
        is_label = (tweets["label_name"] == label).to_numpy()
        model = LogisticRegression(C=10).fit(terms[:SET_ASIDE], is_label[:SET_ASIDE])
        found[label] = Pool(is_label[SET_ASIDE:], model.predict_proba(terms[SET_ASIDE:])[:, 1], vectors)
    return found


def draw(scenario: Scenario, pool: Pool, random: np.random.Generator) -> tuple[pl.DataFrame, float]:
    """One data set, and the true value of the scenario's term."""
    share, age = SHARES[scenario.label], random.normal(size=ROWS)
    school = random.integers(max(scenario.clusters, 1), size=ROWS)
    state = random.integers(max(scenario.levels, 1), size=ROWS)
    shocks = random.uniform(-0.4, 0.4, max(scenario.clusters, 1)) * bool(scenario.clusters)
    # Sales get another school's shock: the same one would confound the label's effect.
    by_school, school_sales = shocks[school], shocks[school - 1]
    by_state = random.uniform(-0.5, 0.5, max(scenario.levels, 1))[state] * bool(scenario.levels)
    treated = school % 2 if scenario.clusters else (random.random(ROWS) < 0.5 + by_state / 2).astype(int)
    if scenario.family == "logit":
        chance = expit(logit(share) + 0.5 * (treated - 0.5) + 0.3 * age)
    else:
        chance = share * (1 + by_school + by_state) + (share / 2) * treated * (scenario.term == "treated")
    y = (random.random(ROWS) < chance).astype(float)
    tweets = np.where(
        y == 1, *(random.choice(np.flatnonzero(pool.is_label == side), ROWS) for side in (1, 0))
    )
    score = measured(scenario, pool.scores[tweets], treated, random)
    coded, p_coded = code_some(scenario.design, score, random)
    if scenario.measure == "cross-fitted":
        score = cross_fitted(pool.vectors[tweets], y, coded, tweets % FOLDS)
    sales = y * (1 + 0.3 * age) + 0.5 * age + 2 * by_state + school_sales + random.normal(size=ROWS)
    columns = {"treated": treated, "age": age, "school": school, "state": state, "sales": sales}
    columns |= {"small": np.arange(ROWS) < 250, "y": np.where(coded, y, np.nan), "score": score, "p": p_coded}
    truths = {"Intercept": share, "treated": share / 2, "y": 1.0, "y:age": 0.3, "small": 0.0}
    return pl.DataFrame(columns), 0.5 if scenario.family == "logit" else truths[scenario.term]


def measured(
    scenario: Scenario, score: np.ndarray, treated: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    if scenario.measure == "useless":
        return random.permutation(score)
    if scenario.arm_error:
        score = expit(logit(score) + 1.2 * treated)
    return (score > 0.5).astype(float) if scenario.measure == "label" else score


def code_some(design: str, score: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Which rows are coded, and each row's chance, by the draw that tx.sample makes."""
    strata = np.zeros(ROWS, int)
    sizes = np.where((design == "oversampled") & (score > 0.3), 4.0, 1.0)
    if design == "unsure":
        sizes = unsure_sizes(score[:, None], strata)
    rows, p_coded = draw_wave(sizes, strata, np.ones(ROWS, bool), CODED, random)
    return np.isin(np.arange(ROWS), rows), p_coded


def cross_fitted(vectors: np.ndarray, y: np.ndarray, coded: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """A ridge regression on LSA vectors, which scores each fold after training on the others' coded rows."""
    score = np.empty(ROWS)
    for fold in range(FOLDS):
        training = vectors[coded & (folds != fold)]
        penalty = np.diag([0] + [100] * (vectors.shape[1] - 1))
        slopes = np.linalg.solve(training.T @ training + penalty, training.T @ y[coded & (folds != fold)])
        score[folds == fold] = vectors[folds == fold] @ slopes
    return score.clip(0, 1)


def textimate_intervals(scenario: Scenario, data: pl.DataFrame) -> dict[str, tuple[float, float]]:
    result = tx.regress(
        scenario.formula,
        data,
        family=scenario.family,
        cluster="school" if scenario.clusters else None,
        predicted={"y": "score"},
        probability=None if scenario.design == "simple" else "p",
    )
    place = result.estimates.terms.index(scenario.term)
    return {method: found.table().row(place)[3:5] for method, found in result.methods.items()}


def ppi_interval(scenario: Scenario, data: pl.DataFrame) -> tuple[float, float] | None:
    """PPI++, tuned for the term in question, with weights. It has no clusters, and no measured regressor."""
    if not scenario.formula.startswith("y") or scenario.levels > 10:
        return None
    names = [name for name in ("treated", "age", "small") if name in scenario.formula]
    dummies = [data["state"].to_numpy() == level for level in range(1, scenario.levels)]
    matrix = np.column_stack([*(data[name].to_numpy() for name in names), np.ones(ROWS), *dummies])
    y, score, p_coded = (data[name].to_numpy() for name in ("y", "score", "p"))
    coded = ~np.isnan(y)
    weights = {"w": 1 / p_coded[coded], "w_unlabeled": 1 / (1 - p_coded[~coded])}
    if not names and scenario.design == "simple":
        low, high = ppi_py.ppi_mean_ci(y[coded], score[coded], score[~coded], alpha=0.05)
    else:
        fit: Callable = ppi_py.ppi_logistic_ci if scenario.family == "logit" else ppi_py.ppi_ols_ci
        low, high = fit(
            matrix[coded],
            y[coded],
            score[coded],
            matrix[~coded],
            score[~coded],
            alpha=0.05,
            coord=0,
            **weights,
        )
    return low[0], high[0]


def simulate(scenario: Scenario, pool: Pool, replications: int, seed: int) -> str:
    random = np.random.default_rng([seed, SCENARIOS.index(scenario)])
    methods = ("corrected", "coded only", "ppi_py", "uncorrected")
    ends = np.full((replications, len(methods), 2), np.nan)
    for replication in range(replications):
        data, truth = draw(scenario, pool, random)
        found = textimate_intervals(scenario, data) | {"ppi_py": ppi_interval(scenario, data)}
        ends[replication] = [found.get(method) or (None, None) for method in methods]
    covered = 100 * ((ends[..., 0] <= truth) & (truth <= ends[..., 1])).mean(axis=0)
    widths = np.nanmean(ends[..., 1] - ends[..., 0], axis=0)
    cells = ["" if np.isnan(width) else f"{share:.1f}" for share, width in zip(covered, widths, strict=True)]
    ratios = ["" if np.isnan(width) else f"{widths[0] / width:.3f}" for width in widths[1:3]]
    return f"| {' | '.join([scenario.name, *cells, f'{widths[0]:.4f}', *ratios])} |"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--replications", type=int, default=2_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="run the scenarios whose name matches this pattern")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        by_label = pools(given.data)
        print("A withheld interval counts as a miss.\n")
        print(
            "| Scenario | Covered, % | Coded only | ppi_py | Uncorrected | Width | / coded only | / ppi_py |"
        )
        print("|---" * 8 + "|")
        for scenario in SCENARIOS:
            if re.search(given.only, scenario.name):
                print(
                    simulate(scenario, by_label[scenario.label], given.replications, given.seed), flush=True
                )


if __name__ == "__main__":
    main()
