import math
import random

import numpy as np
import polars as pl
import pytest
from scipy import stats

import textimate as tx

ENTRIES = {"care": ["kind", "team spirit"], "drive": ["bold"]}
ADS = ["kind kind people", "bold and kind plans", "bold bold", "real team spirit here", "lift boxes", None]
THEMES = {
    "money": ["rent", "wages", "salary", "loan", "mortgage"],
    "sport": ["football", "tennis", "hockey", "coach", "rugby"],
}
chance = random.Random(0)
TEXTS = ["the " + " ".join(chance.choices(words, k=8)) for _ in range(150) for words in THEMES.values()]


def test_the_composite_follows_its_formula():
    idf = math.log(5 / 2)
    raw = np.array([[2 * idf / 3, 0], [idf / 4, idf / 4], [0, idf], [math.log(5) / 4, 0], [0, 0]])
    z, scores = stats.zscore(raw, ddof=1), tx.Composite(ENTRIES).fit_transform(ADS)
    assert scores["care", "drive"][:5].to_numpy() == pytest.approx(z)
    assert scores["composite"][:5].to_numpy() == pytest.approx(stats.zscore(z.sum(axis=1), ddof=1))
    assert scores["count_high"].to_list() == [1, 1, 1, 1, 0, None]
    assert tx.Composite(ENTRIES, top=0.6).fit_transform(ADS)["all_high"].to_list() == [0, 1, 0, 0, 0, None]


def test_within_groups_a_text_is_set_against_its_own_kind():
    with pytest.warns(tx.TextimateWarning) as heard:
        scores = tx.Composite(ENTRIES).fit_transform(ADS, within=["a", "A ", "b", "b", "c", "c"])
    assert "1 text had no group" in str(heard[-1].message)
    assert scores["care"].to_list() == pytest.approx(
        [0.5**0.5, -(0.5**0.5), -(0.5**0.5), 0.5**0.5, None, None]
    )


def test_the_explained_share_is_that_of_an_analysis_of_variance():
    values, firm = np.random.default_rng(0).normal(size=60), np.arange(60) % 4
    f = stats.f_oneway(*(values[firm == n] for n in range(4))).statistic
    found = tx.variance_explained(
        {"y": values, "firm": firm, "job": np.arange(60) % 3}, "y", ["firm", ["firm", "job"]]
    )
    assert found["share"][0] == pytest.approx(3 * f / (3 * f + 56)) and found["groups"].to_list() == [4, 12]
    assert found["adjusted"][0] == pytest.approx(1 - (1 - found["share"][0]) * 59 / 56)


@pytest.mark.parametrize("vectors", [None, tx.WordVectors(size=16, epochs=40)])
def test_seeds_lead_to_their_own_theme(vectors):
    found = tx.expand(TEXTS, {"money": ["wage*", "loan"], "sport": ["tennis"]}, vectors=vectors)
    assert {name: set(part["term"]) for (name,), part in found.table.group_by("category")} == {
        name: set(words) for name, words in THEMES.items()
    }
    assert all(term in example for term, example in found.table["term", "example_1"].rows())
    dictionary = found.dictionary({"coach": "also a bus"}, score="count")
    assert dictionary.transform(["coach rugby"])["sport"][0] == 1


def test_a_pruned_sheet_is_scored_and_its_record_is_saved(cli, tmp_path):
    tx.write({"t": TEXTS, "firm": ["a", "b"] * 150, "job": ["x"] * 150 + ["y"] * 150}, tmp_path / "a.csv")
    start = (
        "expand",
        tmp_path / "a.csv",
        "--text",
        "t",
        "--seeds",
        "money=loan,wages",
        "--seeds",
        "sport=tennis",
        "--out",
        tmp_path / "o",
    )
    assert cli(*start).code == 0
    sheet, coach = tx.read(path := tmp_path / "o/candidates.xlsx"), pl.col("term") == "coach"
    sheet = sheet.with_columns(
        keep=pl.when(coach).then(pl.lit("No ")).otherwise("keep"), reason=pl.when(coach).then(pl.lit("a bus"))
    )
    tx.write(sheet.filter(pl.col("term") != "rent"), path)
    assert "may hold your pruning" in cli(*start).err
    run = cli(
        "composite",
        tmp_path / "a.csv",
        "--text",
        "t",
        "--dictionary",
        path,
        "--within",
        "job",
        "--by",
        "firm",
        "--out",
        tmp_path / "p",
    )
    assert "kept 8 terms and dropped 2" in run.out
    record = tx.load(tmp_path / "p/dictionary.tx").entries.filter(~pl.col("keep"))
    assert record["pattern", "reason"].rows() == [("coach", "a bus"), ("rent", "deleted from the sheet")]
    assert tx.read(tmp_path / "p/scores.csv")["composite"].std() == pytest.approx(1)


def test_an_unclear_mark_is_refused():
    with pytest.raises(tx.TextimateError, match='"loan" needs a category, and yes or no'):
        tx.pruned_dictionary({"category": ["a", "a"], "term": ["rent", "loan"], "keep": ["yes", "maybe"]})
