import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import f_oneway
from sklearn import metrics as sk

import textimate as tx
from textimate.stats.bootstrap import Bootstrap
from textimate.validation.group_errors import _all_alike

FAKES = pl.DataFrame(
    {
        "truth": ["fake"] * 50 + ["genuine"] * 950,
        "said": ["fake"] * 35 + ["genuine"] * 15 + ["fake"] * 40 + ["genuine"] * 910,
    }
)


def study(rows=400, seed=0):
    random = np.random.default_rng(seed)
    angry, level = random.random(rows) < 0.3, random.normal(size=rows)
    return pl.DataFrame(
        {
            "answer": [f"text {i}" for i in range(rows)],
            "arm": random.choice(["control", "treated"], rows),
            "angry": angry.astype(int),
            "score": 1 / (1 + np.exp(-(2 * angry - 1 + random.normal(size=rows)))),
            "level": level,
            "guess": level + random.normal(size=rows),
            "p": random.uniform(0.1, 0.9, rows),
        }
    )


class Lookup:
    """A user's own measure."""

    def __init__(self, data, **columns):
        self.rows = data.select("answer", **columns)

    def transform(self, texts):
        return (
            pl.DataFrame({"answer": texts}).join(self.rows, on="answer", maintain_order="left").drop("answer")
        )


def test_35_of_50_caught_with_40_false_alarms():
    found = tx.validate(FAKES, "truth", "said")
    scores = [found.value(term, "fake") for term in ("precision", "recall", "f1")]
    assert scores == pytest.approx([0.467, 0.70, 0.56], abs=5e-4)
    assert (found.value("accuracy"), found.value("accuracy", measure="(a constant)")) == (0.945, 0.95)
    assert found.confusion["texts"].to_list() == [910, 40, 15, 35]
    assert "A constant has no worse accuracy" in repr(found)


def test_probabilities_are_judged_under_sampling_weights(tmp_path):
    data = study()
    found, given = tx.validate(data, "angry", "score", probability="p"), {"sample_weight": 1 / data["p"]}
    truth, score = data["angry"], data["score"]
    assert found.value("f1") == pytest.approx(sk.f1_score(truth, score >= 0.5, **given))
    assert found.value("macro_f1") == pytest.approx(
        sk.f1_score(truth, score >= 0.5, average="macro", **given)
    )
    assert found.value("auc") == pytest.approx(sk.roc_auc_score(truth, score, **given))
    assert found.value("brier") == pytest.approx(sk.brier_score_loss(truth, score, **given))
    top = data.filter(pl.col("score") >= 0.9)
    assert found.calibration["estimate"][-1] == pytest.approx(np.average(top["angry"], weights=1 / top["p"]))
    tx.write_report(found, tmp_path)
    assert json.loads((tmp_path / "results.json").read_text())["results"]["table"][2]["term"] == "f1"


def test_a_table_from_sample_brings_its_own_weights():
    data = study(3000).with_columns(flagged=pl.col("score") > 0.8)
    drawn = tx.sample(data, 600, text="answer", by="flagged").data
    coded = drawn.with_columns(angry=pl.when(pl.col("coding_wave") == 1).then("angry"))
    recall = tx.validate(coded, "angry", "flagged").table.filter(term="recall", label="1")
    assert recall["low"].item() < sk.recall_score(data["angry"], data["flagged"]) < recall["high"].item()
    assert tx.validate(coded["angry", "flagged"], "angry", "flagged").value("recall") > recall["high"].item()


def test_several_codes_get_micro_macro_and_subset_scores():
    data = study().with_columns(high=pl.col("level") > 0.5, m_high=pl.col("guess") > 0.5, m_angry="score")
    found = tx.validate(data, ["angry", "high"], "m_{}")
    truth, called = data["angry", "high"].to_numpy(), np.c_[data["score"] >= 0.5, data["m_high"]]
    assert found.value("micro_f1") == pytest.approx(sk.f1_score(truth, called, average="micro"))
    assert found.value("macro_f1") == pytest.approx(sk.f1_score(truth, called, average="macro"))
    assert found.value("subset_accuracy") == pytest.approx(sk.accuracy_score(truth, called))
    assert found.plot().axes


def test_class_probabilities_are_matched_by_label_not_by_position():
    data = pd.DataFrame(
        {
            "tone": ["b", "a", "c", "c"],
            "p_c": [0, 0, 0.9, 0.2],
            "p_a": [0.1, 1, 0, 0.7],
            "p_b": [0.9, 0, 0.1, 0.1],
        }
    )
    found = tx.validate(data, "tone", "p_{}")
    assert [found.value("recall", label) for label in "abc"] == [1, 1, 0.5]
    assert found.misses["human", "predicted", "row"].rows() == [("c", "a", 4)]
    assert isinstance(found.table, pd.DataFrame)


def test_scores_stand_beside_a_constant_and_the_coders(tmp_path):
    data, noise = study(), np.random.default_rng(1).normal(size=(2, 400)) / 2
    data = data.with_columns(
        ann=pl.col("level") + noise[0], bo=pl.col("level") + noise[1], twice=2 * pl.col("guess")
    )
    found = tx.validate(data, "level", ["guess", "twice"], coders=["ann", "bo"])
    assert found.value("correlation") == pytest.approx(np.corrcoef(data["level"], data["guess"])[0, 1])
    assert found.value("rmse", measure="(a constant)") == pytest.approx(data["level"].std(ddof=0))
    assert found.value("rmse", measure="(the coders)") == pytest.approx(sk.root_mean_squared_error(*noise))
    assert found.value("rater_sd", measure="(the coders)") == pytest.approx(np.sqrt(noise.var(axis=0).mean()))
    gaps = found.differences
    assert gaps.filter(term="correlation")["low", "high"].row(0) == pytest.approx((0, 0), abs=1e-9)
    assert gaps.filter(term="rmse")["high"].item() < 0
    assert found.convergence["estimate"].to_list() == pytest.approx([1, 1])
    tx.write_report(found, tmp_path)


def test_the_coders_agreement_on_classes_is_their_f1():
    data = study().with_columns(angry_coder_ann="angry", angry_coder_bo=pl.col("score") > 0.5)
    expected = sk.f1_score(data["angry"], data["angry_coder_bo"])
    assert tx.validate(data, "angry", "score").value("f1", measure="(the coders)") == pytest.approx(expected)


def test_an_error_that_differs_by_arm_is_found_with_its_sign():
    data = study().with_columns(pl.col("guess") - 0.6 * (pl.col("arm") == "treated"))
    found = tx.validate(data, "level", "guess", by="arm", probability="p")
    test = found.group_errors.filter(term="signed_error").row(0, named=True)
    assert test["group"] == "treated"
    assert test["low"] < -0.6 < test["high"] < 0
    assert "lower where arm is treated" in repr(found)


def test_a_small_group_without_errors_is_no_finding():
    data = FAKES.with_columns(sarcastic=pl.int_range(1000) >= 985)
    assert tx.validate(data, "truth", "said", by="sarcastic").group_errors["p_value"].min() > 0.2


def test_errors_under_negation_are_looked_for_unasked():
    answers = [f"I {'do not' if i % 4 == 0 else 'do'} like it" for i in range(200)]
    data = pl.DataFrame({"answer": answers, "liked": [i % 4 != 0 for i in range(200)]})
    found = tx.validate(data, "liked", tx.Dictionary({"praise": ["like"]}), text="answer")
    assert found.group_errors.filter(by="negation", term="error_rate")["in_group", "elsewhere"].row(
        0
    ) == pytest.approx((1, 0))
    assert set(found.misses["text"]) == {"I do not like it"}


def test_failed_rows_are_counted_by_status_and_never_scored_as_zero():
    data, failed = study(), pl.int_range(400) < 30
    status = pl.when(failed).then(pl.lit("refused")).otherwise(pl.lit("ok"))
    coder = Lookup(data, angry=pl.when(~failed).then(pl.col("angry") == 1), status=status)
    found = tx.validate(data, "angry", coder, text="answer")
    assert (found.value("recall"), found.table["texts"][0]) == (1, 370)
    assert found.unscored["reason", "texts"].rows() == [("refused", 30)]
    assert "refused: 30" in repr(found)


def test_a_classifier_is_never_judged_on_its_own_training_rows():
    data = study()

    class Memorised(Lookup):
        def held_out(self, texts, groups=None):
            return Lookup(data, angry="score").transform(texts)

        def trained_on(self, texts):
            return pl.Series([True] * len(texts))

    found = tx.validate(data, "angry", Memorised(data, angry="angry"), text="answer")
    assert found.value("auc") == pytest.approx(sk.roc_auc_score(data["angry"], data["score"]))
    with pytest.raises(tx.TextimateError, match="trained on 400 coded texts"):
        tx.validate(data.with_columns(score_in_sample=True), "angry", "score")


def test_a_measures_column_can_be_named_and_a_reversed_one_is_flagged():
    data = study()
    measure = Lookup(data, calm=1 - pl.col("score"), other="guess")
    with pytest.raises(tx.TextimateError, match="Say which to use"):
        tx.validate(data, "angry", measure, text="answer")
    assert "runs the wrong way" in repr(tx.validate(data, {"angry": "calm"}, measure, text="answer"))


def test_a_score_for_two_named_classes_needs_its_direction():
    data = FAKES.with_columns(score=(pl.col("said") == "fake") * 0.8)
    with pytest.raises(tx.TextimateError, match='mean "genuine" or "fake"'):
        tx.validate(data, "truth", "score")
    assert tx.validate(data, "truth", "score", positive="Fake").value("f1") == pytest.approx(0.56)
    assert tx.validate(data.rename({"score": "p_fake"}), "truth", "p_fake").value("f1") == pytest.approx(0.56)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"angry": None}, "0 usable codes"),
        ({"p": 0.0}, "is 0 or empty"),
        ({"p": 5.0}, "give 1 / weight"),
        ({"score": pl.lit("maybe")}, "Recode one"),
        ({"score": None}, "has no score"),
    ],
)
def test_input_that_cannot_be_judged_is_refused(change, message):
    with pytest.raises(tx.TextimateError, match=message):
        tx.validate(study().with_columns(**change), "angry", "score", probability="p")


def test_groups_are_tested_at_once_as_an_analysis_of_variance_would():
    data = study(600).with_columns(site=pl.int_range(600) % 6)
    data = data.with_columns(pl.col("guess") + 0.5 * (pl.col("site") % 2))
    found = tx.validate(data, "level", "guess", by=["site", "arm"], draws=0)
    test = found.joint_tests.row(by_predicate=pl.col("term") == "signed_error", named=True)
    usual = f_oneway(*((part["guess"] - part["level"]) for part in data.partition_by("site")))
    assert (test["by"], test["groups"]) == ("site", 6)
    assert test["f"] == pytest.approx(usual.statistic, rel=0.15)
    assert 'differs by "site"' in repr(found)


@pytest.mark.parametrize("clusters", [None, np.arange(240) // 8])
def test_the_joint_test_keeps_its_size(clusters):
    random, members = np.random.default_rng(0), np.arange(240)[:, None] // 8 % 5 == np.arange(5)
    bootstrap = Bootstrap(random.uniform(1, 3, 240), clusters)
    shared = 0 if clusters is None else random.normal(size=(400, 30))[:, clusters]
    tests = [_all_alike(errors, members, bootstrap) for errors in random.normal(size=(400, 240)) + shared]
    assert 0.015 < np.mean([test.p_value < 0.05 for test in tests]) < 0.085


def test_scores_on_few_texts_get_a_caution():
    assert "too narrow" in repr(tx.validate(study(50), "level", "guess", draws=20))
    assert "too narrow" not in repr(tx.validate(study(100), "level", "guess", draws=20))


def test_texts_coded_because_the_measure_flagged_them_are_no_simple_sample():
    data = study().with_columns(angry=pl.when(pl.col("score") > 0.5).then("angry"))
    with pytest.warns(UserWarning, match="cannot be a simple random sample"):
        tx.validate(data, "angry", "score", draws=0)


def test_a_stray_word_among_numbers_is_never_a_class_unnoticed():
    data = study().cast({"angry": pl.String, "level": pl.String})
    data[3, "angry"] = data[3, "level"] = "skip"
    with pytest.warns(UserWarning, match='mostly numbers, but also "skip"'):
        tx.validate(data, "angry", "angry", draws=0)
    with pytest.raises(tx.TextimateError, match='mostly numbers, but also "skip"'):
        tx.reliability(data, ["level", "guess"], draws=0)


def test_a_column_of_ids_is_not_taken_for_a_coder():
    with pytest.raises(tx.TextimateError, match='"id" differs on every row'):
        tx.reliability(FAKES.with_row_index("id"))
