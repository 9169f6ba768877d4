import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

import textimate as tx
from textimate.measures.classifiers.words import NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")

BAYES = tx.Classifier("naive_bayes")
QUICK = [
    tx.Classifier(settings={"vectors": False}),
    *(tx.Classifier(name) for name in ("ridge", "lasso", "svm", "naive_bayes", "keyness")),
    *(tx.Classifier(name, {"trees": 15}) for name in ("forest", "multilabel_forest")),
]


def study(n=300, seed=0):
    random = np.random.default_rng(seed)
    angry, late = random.random(n) < 0.3, random.random(n) < 0.1
    texts = [
        " ".join(
            [*(f"w{k}" for k in random.integers(60, size=6)), f"own{row}", "mad" * int(a), "not" * int(b)]
        )
        for row, (a, b) in enumerate(zip(angry, late, strict=True))
    ]
    slips = random.random(n) < 0.05
    return pl.DataFrame(
        {"text": texts, "angry": 1 * (angry ^ slips), "late": 1 * late, "who": np.arange(n) // 3}
    )


def compared(data, labels=("angry", "late"), **settings):
    return tx.compare(data, text="text", labels=labels, **{"methods": BAYES, "folds": 3} | settings)


@pytest.fixture(scope="module")
def grid():
    return compared(study(), methods=["ridge", "naive_bayes", "keyness"], threshold=0.5)


def test_cross_validation_picks_each_familys_best_and_the_winner(grid):
    best = grid.variants.group_by("method").agg(pl.col("cross_validated").max())
    assert grid.variants.height == 24 and grid.winner == grid.variants["method"][0]
    assert dict(best.rows()) == dict(grid.table[:-1]["method", "cross_validated"].rows())
    assert grid.table["difference_high"][-1] < 0 == grid.table["difference"][0]


def test_the_holdout_score_is_that_of_the_winner_trained_on_the_rest():
    data = study()
    found = compared(data, methods=tx.Classifier("keyness"), threshold=0.5)
    held = (found.assignment["part"] == "holdout").to_numpy()
    codes = data["angry", "late"]
    called = found.best.fit(data["text"].filter(~held), codes.filter(~held)).predict(
        data["text"].filter(held)
    )
    truth, called, row = codes.filter(held).to_numpy(), called.to_numpy(), found.table.row(0, named=True)
    assert row["estimate"] == pytest.approx(f1_score(truth, called, average="micro"))
    assert row["macro_f1"] == pytest.approx(f1_score(truth, called, average="macro"))
    assert row["subset_accuracy"] == pytest.approx((truth == called).all(axis=1).mean())
    assert (row["true_positives"], row["false_positives"]) == ((truth & called).sum(), (called > truth).sum())


def test_the_effect_of_dropping_a_telling_stop_word_is_found(grid):
    effects = grid.preprocessing.filter(method="keyness")
    assert effects.filter(step="drop stop words")["high"].item() < 0
    assert effects.filter(step="lemmas")["estimate"].item() == 0


def test_the_report_has_every_part(grid, tmp_path):
    page = tx.write_report(grid, tmp_path).read_text()
    assert page.count("<img") == 5 and "Would more coding help?" in page
    assert json.loads((tmp_path / "results.json").read_text())["results"]["counts"]["holdout"] == 60


def test_the_holdout_and_the_folds_are_stratified():
    data = study(1000)
    parts = compared(data, folds=10).assignment.hstack(data)
    assert parts.filter(part="holdout").height == 200
    for name in ("angry", "late"):
        assert parts.filter(part="holdout")[name].sum() == pytest.approx(data[name].sum() / 5, abs=2)
        counts = parts.drop_nulls("fold").group_by("fold").agg(pl.col(name).sum())[name]
        assert counts.max() - counts.min() <= 2


def test_copies_and_groups_never_straddle_a_split():
    data = pl.concat(
        [study(), study().head(60).with_columns(pl.col("text").str.to_uppercase(), who=1000 + pl.col("who"))]
    )
    parts = compared(data, group="who").assignment.hstack(data)
    for key in (pl.col("who"), pl.col("text").str.to_lowercase()):
        assert parts.group_by(key).agg(pl.col("fold").n_unique())["fold"].max() == 1


def test_with_shuffled_labels_every_method_scores_at_chance():
    # Each text comes twice with one label, so a copy on the other side of a split would give it away.
    data = study(400).with_columns(
        coin=np.array(["heads", "tails"])[np.random.default_rng(1).permutation(400) % 2]
    )
    board = compared(pl.concat([data, data]), "coin", methods=QUICK, holdout=0.4).table
    assert board.height == 9 and (board["cross_validated"] - 0.5).abs().max() < 0.1
    assert (board["estimate"] - 0.5).abs().max() < 0.12


def test_the_holdouts_labels_change_no_choice():
    data = study().with_columns(
        source=pl.when(pl.col("who") < 25).then(pl.lit("Forum")).otherwise(pl.lit("mail"))
    )
    flipped = data.with_columns(angry=pl.when(source="Forum").then(1 - pl.col("angry")).otherwise("angry"))
    first, second = (
        compared(each, "angry", methods=QUICK[:3], shift="source", shift_to="forum")
        for each in (data, flipped)
    )
    assert first.assignment.filter(part="holdout")["row"].to_list() == list(range(75))
    assert first.variants.equals(second.variants) and first.learning_curve.equals(second.learning_curve)
    assert first.table["estimate"][0] > 0.7 > 0.3 > second.table["estimate"][0]


def test_a_shift_holds_out_the_latest_dates_or_a_named_month():
    data = study().with_columns(day=pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(300)))
    for month, rows in ((None, range(240, 300)), ("2024-02", range(31, 60))):
        held = compared(data, shift="day", shift_to=month).assignment.filter(part="holdout")
        assert held["row"].to_list() == list(rows)


def test_a_stopped_run_goes_on_where_it_was(monkeypatch):
    data = study(seed=5)
    cut = compared(data, methods="naive_bayes", minutes=0)
    assert cut.variants["cross_validated"].count() == 1 and "7 variants did not run" in repr(cut)
    whole = compared(data, methods="naive_bayes")
    monkeypatch.setattr(NaiveBayes, "_train", None)
    again = compared(data, methods="naive_bayes", minutes=0)
    assert whole.variants["cross_validated"].count() == 8 and again.table.equals(whole.table)


def test_each_label_can_have_its_own_method():
    methods = {name: tx.Dictionary({name: [word]}) for name, word in (("angry", "mad"), ("late", "not"))}
    found = compared(study(), methods=methods, per_label=True)
    assert found.winner == "best for each label" and found.table["estimate"][0] > found.table["estimate"][1]
    data = study()
    called = found.best.fit(data["text"], data["angry", "late"]).predict(["mad", "not", "w1"])
    assert called.rows() == [(1, 0), (0, 1), (0, 0)]


def test_a_rare_label_and_a_failing_method_are_named_and_the_rest_runs():
    data = study().with_columns(rare=(pl.int_range(300) < 2).cast(int))
    failing = tx.Classifier("measure", {"measure": tx.Sentiment(), "columns": {"angry": "rage"}})
    found = compared(data, ["angry", "rare"], methods=[failing, BAYES])
    assert found.too_rare == {"rare": "2 examples"} and found.labels["f1"].is_null().to_list() == [
        False,
        True,
    ]
    assert 'no column "rage"' in repr(found) and found.winner == "naive_bayes"


def test_prevalence_follows_the_sampling_chances_and_agreement_the_coders():
    data = study().with_columns(p=pl.when(angry=1).then(0.9).otherwise(0.1), ann="angry", bo="late")
    labels = compared(data, probability="p", coders={"angry": ["ann", "bo"]}).labels
    assert labels["prevalence"][0] == pytest.approx(np.average(data["angry"], weights=1 / data["p"]))
    assert labels["coder_alpha"].to_list() == [pytest.approx(tx.reliability(data["ann", "bo"]).alpha), None]


def test_the_learning_curve_tells_a_hungry_task_from_a_saturated_one(grid):
    words = np.random.default_rng(0).integers(200, size=400)
    hungry = pl.DataFrame({"text": [f"w{word} own{row}" for row, word in enumerate(words)], "odd": words % 2})
    assert "More coding is likely" in repr(compared(hungry, "odd", metric="subset_accuracy"))
    assert "no clear sign" in repr(compared(study(), "late", methods=tx.Classifier("keyness")))


def test_scales_are_ranked_by_correlation_or_by_the_least_error():
    data = study().with_columns(heat=pl.col("angry") * 2.5)
    methods = {"words": QUICK[1], "useless": tx.Dictionary({"heat": ["w1"]})}
    for metric in (None, "rmse"):
        found = compared(data, "heat", methods=methods, metric=metric)
        assert found.winner == "words" and "clearly ahead" in repr(found)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"labels": "angy"}, 'mean "angry"'),
        ({"labels": "text"}, "holds the texts"),
        ({"methods": "forrest"}, 'mean "forest"'),
        ({"metric": "rmse"}, "cannot judge"),
        ({"fold": 3}, 'mean "folds"'),
        ({"holdout": 20}, "share"),
        ({"group": "late"}, "cannot be split"),
        ({"shift": "who", "shift_to": 999}, "No coded row"),
        ({"shift": "text"}, "which values"),
    ],
)
def test_bad_settings_are_refused_with_their_cause(settings, message):
    with pytest.raises(tx.TextimateError, match=message):
        compared(study(), **settings)
