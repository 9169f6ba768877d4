import numpy as np
import polars as pl
import pytest

import textimate as tx


def study(data, **options):
    return tx.Experiment(data, text="answer", arm="arm", **{"vectors": "tfidf"} | options)


def relabelled(data, name, rows, value):
    return data.with_columns(data[name].clone().scatter(rows, value))


def test_arms_that_differ_in_case_or_spaces_are_merged_and_reported(survey):
    data = relabelled(survey(arms=("Control", "Treated")), "arm", [0, 2], "control ")
    with pytest.warns(tx.TextimateWarning, match='"Control", "control " as "Control"'):
        assert study(data).arms == ["Control", "Treated"]


@pytest.mark.parametrize("missing", [None, "", " ", "NA"])
def test_a_missing_arm_is_counted_and_never_a_third_arm(survey, missing):
    with pytest.warns(tx.TextimateWarning, match="Left out 5 rows"):
        found = study(relabelled(survey(), "arm", range(5), missing))
    assert found.arms == ["control", "treated"]
    assert found.detect().table["units"][0] == 235


def test_the_control_is_named_or_guessed(survey):
    data = survey(arms=("ad", "placebo", "video"))
    assert study(data).arms == ["placebo", "ad", "video"]
    assert study(data, control="Video").arms[0] == "video"
    assert study(survey(arms=(0.0, 1.0)), control=1).arms == ["arm = 1", "arm = 0"]
    with pytest.raises(tx.TextimateError, match='Did you mean "video"'):
        study(data, control="vidoe")


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (pl.col("id") // 2, {"unit": "id"}, 'The unit "0" is in two arms'),
        (pl.lit("treated").alias("arm"), {}, "only one arm"),
        (pl.col("id").alias("arm"), {}, "limit is 20 arms"),
        (pl.when(id=0).then(pl.lit("treatde")).otherwise("arm").alias("arm"), {}, '"treatde" is too small'),
        (pl.col("id") // 4, {"cluster": "id"}, "spans two arms.*block"),
        (pl.col("id") % 8, {"block": "id"}, "No block.*cluster"),
        (pl.col("id") % 10, {"cluster": "id", "block": "party"}, "spans two blocks"),
        (pl.col("id").replace(3, None), {"cluster": "id"}, "missing for 1 unit"),
        (pl.col("id").replace(3, None), {"unit": "id"}, "missing in 1 row"),
        (pl.lit(" ").alias("answer"), {}, "blank in every row"),
        (pl.col("id"), {"subgroup": "answer"}, "from 2 to 12 groups"),
        (pl.col("id"), {"subgroup": "prty"}, 'Did you mean "party"'),
        (pl.col("id"), {"vectors": np.ones((3, 2))}, "each of the 240 rows"),
        (pl.col("id"), {"vectors": "tf-idf"}, 'Did you mean "tfidf"'),
    ],
)
def test_a_broken_design_is_refused_with_its_cause(survey, change, options, message):
    with pytest.raises(tx.TextimateError, match=message):
        study(survey().with_columns(change), **options)


def test_a_cell_too_small_for_the_interaction_is_named(survey):
    with pytest.raises(tx.TextimateError, match='subgroup "green" is too small to test'):
        study(relabelled(survey(), "party", range(4), "green"), subgroup="party").interaction()


def test_a_numeric_subgroup_is_split_above_its_median(survey):
    with pytest.warns(tx.TextimateWarning, match="split at its median"):
        found = study(survey(), subgroup="id")
    assert found.design.subgroup_names == ["id up to 119.5", "id above 119.5"]
    assert found.design.subgroups.tolist() == [0] * 120 + [1] * 120


def test_a_unit_is_the_plain_mean_of_its_messages_and_its_arm_need_be_given_once():
    data = {"id": list("aabcdeff"), "arm": [0, None, 0, 0, 1, 1, 1, 1], "answer": [*"xxxxxxx", None]}
    vectors = np.array([[1.0, 0], [0, 1], *[[2, 2]] * 4, [3, 3], [np.nan, np.nan]])
    found = study(data, unit="id", vectors=vectors).corpora["answer"].unit_vectors.vectors
    assert found.tolist() == [[0.5, 0.5], *[[2, 2]] * 4, [3, 3]]


def test_a_text_without_a_finite_vector_is_counted(survey):
    vectors = np.random.default_rng(0).normal(size=(240, 3))
    vectors[:2, 1] = np.nan, np.inf
    with pytest.warns(tx.TextimateWarning, match="left out of the vector tests: 2"):
        assert study(survey(), vectors=vectors).detect().table["units"][0] == 238


def test_a_filter_is_counted_by_arm(survey):
    data = relabelled(relabelled(survey(), "answer", [0, 2, 1], "3"), "answer", [3], " Tell me MORE ")
    inventory = study(data, keep=tx.TextFilter(min_words=2, drop="tell me more|ok")).selection().inventory
    assert inventory.select("messages_before_filter", "messages").rows() == [(120, 118), (120, 118)]


def test_a_measure_or_a_column_can_be_the_filter(survey):
    data = survey()
    expected = data.group_by("arm").agg(pl.col("says").sum()).sort("arm")["says"].to_list()
    for keep in (tx.TextFilter(measure=tx.Keywords("on topic", ["discount"])), tx.TextFilter(column="says")):
        assert study(data, keep=keep).selection().inventory["with_text"].to_list() == expected


def test_text_in_one_arm_allows_contrasts_within_it_and_no_treatment_effect(survey):
    data = survey().with_columns(answer=pl.when(arm="treated").then(pl.format("{} {}", "answer", "party")))
    found = study(data, subgroup="party")
    for step in (found.detect, found.interaction, found.describe, found.effects):
        with pytest.raises(tx.TextimateError, match="cannot show a treatment effect"):
            step()
    findings = found.run(splits=5, shuffles=0)
    assert "never a treatment effect" in findings.summary()[0]
    assert findings.table.select("question", "units", "p_value").rows() == [("within treatment", 120, 0.0005)]


def test_wide_sparse_vectors_are_hashed_and_keep_their_distances():
    from scipy import sparse

    vectors = sparse.random_array((200, 1_000_000), density=1e-4, random_state=0).tocsr()
    data = {"arm": np.arange(200) % 2, "answer": ["x"] * 200}
    with pytest.warns(tx.TextimateWarning, match="hashed into 768"):
        found = study(data, vectors=vectors).corpora["answer"].unit_vectors.vectors
    expected = (vectors[::2] - vectors[1::2]).power(2).sum(axis=1)
    np.testing.assert_allclose(np.square(found[::2] - found[1::2]).sum(axis=1), expected, rtol=0.2)


def test_a_message_that_the_filter_could_not_judge_is_kept_and_counted(survey):
    data = survey().with_columns(judged=pl.when(pl.col("id") >= 4).then(pl.col("id") >= 10))
    with pytest.warns(tx.TextimateWarning, match="no score for 4 messages"):
        assert study(data, keep=tx.TextFilter(column="judged")).detect().table["units"][0] == 234


@pytest.mark.parametrize(
    ("name", "labels", "control"),
    [
        ("control", [0, 1], "control = 1"),
        ("is_control", [False, True], "is_control = True"),
        ("self_control", [0, 1], "self_control = 0"),
        ("arm", ["birth control", "control"], "control"),
        ("arm", ["gun control", "placebo"], "placebo"),
        ("arm", ["advice", "passive control"], "passive control"),
    ],
)
def test_the_word_control_elsewhere_does_not_turn_the_comparison_round(name, labels, control):
    data = {name: labels * 4, "answer": ["text"] * 8}
    assert tx.Experiment(data, text="answer", arm=name, vectors=np.eye(8)).arms[0] == control
