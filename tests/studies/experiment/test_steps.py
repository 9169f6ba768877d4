import numpy as np
import polars as pl
import pytest
from scipy import stats

import textimate as tx
from textimate.studies.experiment import ladder
from textimate.studies.experiment.contrasts import arm_contrasts, measured

DISCOUNT = tx.Keywords("discount", {"discount*": "what the advice was about"})


def study(data, **options):
    return tx.Experiment(data, arm="arm", **{"text": "answer", "vectors": "tfidf"} | options)


def welch_error(first, second):
    """HC1 for a difference in means."""
    size = len(first) + len(second)
    return np.sqrt((first.var() / len(first) + second.var() / len(second)) * size / (size - 2))


def test_the_verdict_trains_no_classifier_until_accuracy_is_read(survey, monkeypatch):
    calls, real = [], ladder.held_out_accuracy
    monkeypatch.setattr(ladder, "held_out_accuracy", lambda *given: calls.append(1) or real(*given))
    detection = study(survey(), subgroup="party").detect(splits=10)
    assert detection.p_value < 0.001 and detection.table.height == 1 and not calls
    table = detection.accuracy
    assert table["question"].to_list() == ["within treatment", "treatment against control", "arm x subgroup"]
    assert table.select("units", "classes", "no_information").rows() == [
        (120, 2, 0.5),
        (240, 2, 0.5),
        (240, 4, 0.25),
    ]
    assert table["accuracy"][1] > 0.65 and table["accuracy_p_value"][1] == 0.001


def test_a_main_effect_lifts_the_four_class_accuracy_but_is_no_interaction(survey):
    row = study(survey(effect=0.85), subgroup="party").ladder(splits=10, shuffles=0).table.row(-1, named=True)
    assert row["low"] > row["no_information"] and row["p_value"] > 0.05


def test_a_crossover_is_an_interaction_with_opposite_directions(survey):
    flipped = (pl.col("arm") == "treated") ^ (pl.col("party") == "left")
    data = survey(effect=0).with_columns(
        answer=pl.when(flipped).then(pl.col("answer") + " loan").otherwise("answer")
    )
    found = study(data, subgroup="party")
    assert found.interaction().p_value < 0.001 and found.detect().p_value > 0.05
    assert found.interaction().tables["How the subgroups' effects compare"]["cosine"][0] < -0.3


def test_unequal_message_counts_with_equal_content_are_no_effect():
    rng, verdicts, permutations = np.random.default_rng(0), [], []
    ids = np.repeat(np.arange(100), np.where(np.arange(100) < 20, 1, 4))
    data = pl.DataFrame({"id": ids, "arm": ids < 20, "answer": "x"})
    for repeat in range(200):
        detection = study(data, unit="id", vectors=rng.normal(size=(len(ids), 24)) + 1).detect(draws=199)
        verdicts.append(detection.p_value <= 0.05)
        permutations += [detection.any_effect["answer"] <= 0.05] if repeat < 20 else []
    assert 0.015 <= np.mean(verdicts) <= 0.09 and np.mean(permutations) > 0.5


def test_several_texts_are_adjusted_and_several_arms_set_against_the_control(survey):
    arms = ("control", "advice", "leaflet")
    data = survey(360, arms=arms).with_columns(other=survey(360, 0, 1, arms)["answer"])
    detection = study(data, text=["answer", "other"]).detect()
    table = detection.table
    np.testing.assert_allclose(table["q_value"], stats.false_discovery_control(table["p_value"].to_numpy()))
    assert detection.p_value == table["q_value"][0] < 0.01
    assert detection.by_arm.filter(pl.col("q_value") < 0.05).select("text", "comparison").rows() == [
        ("answer", "advice vs control")
    ]


@pytest.mark.parametrize("vectors", ["tfidf", np.zeros((240, 2))])
def test_leakage_shows_when_only_the_treatments_name_differs(survey, vectors):
    data = survey()
    found = study(data, vectors=vectors).leakage(["discount"], splits=5)
    assert found.mentions["naming"].sum() == data["says"].sum()
    assert found.table["p_value"][0] < 0.001 and found.p_value > 0.05
    assert "naming it may be all" in found.finding()


def test_effects_are_differences_in_percentage_points_with_robust_errors(survey):
    data = survey()
    table = (
        study(data, subgroup="party")
        .effects(DISCOUNT, placebo=tx.Keywords("weather", ["weather"]), rare=0)
        .table
    )

    def shares(rows):
        return [100.0 * rows.filter(arm=arm)["says"].to_numpy() for arm in ("treated", "control")]

    samples = [shares(rows) for rows in (data, data.filter(party="left"), data.filter(party="right"))]
    effects = [treated.mean() - control.mean() for treated, control in samples]
    found = table.filter(measure="discount")
    assert found["sample"].to_list() == ["all units", "left", "right", "difference: right - left"]
    np.testing.assert_allclose(found["estimate"], [*effects, effects[2] - effects[1]])
    assert found["std_error"][0] == pytest.approx(welch_error(*samples[0]))
    # In a subgroup the control has under ten cases, which widens the interval a little.
    widening = found["std_error"][1:3].to_numpy() / [welch_error(*sample) for sample in samples[1:]]
    assert ((widening >= 1) & (widening < 1.2)).all()
    assert found["high_90"][0] == pytest.approx(
        effects[0] + stats.t.ppf(0.95, 238) * welch_error(*samples[0])
    )
    assert table.filter(role="placebo")["p_value"][0] > 0.05


def test_matched_pairs_of_clusters_get_the_error_of_a_paired_t_test():
    rng, units = np.random.default_rng(0), np.arange(120)
    data = pl.DataFrame({"school": units // 5, "pair": units // 10, "arm": units // 5 % 2, "answer": "x"})
    data = data.with_columns(rating=rng.normal(size=120) + rng.normal(size=24)[units // 5])
    row = (
        study(data, cluster="school", block="pair")
        .effects(coded={"rating": None}, rare=0)
        .table.row(0, named=True)
    )
    means = data["rating"].to_numpy().reshape(12, 2, 5).mean(axis=2)
    assert row["p_value"] == pytest.approx(stats.ttest_rel(means[:, 1], means[:, 0]).pvalue)


def test_longer_texts_alone_are_no_effect_on_rare_words():
    rng, arm = np.random.default_rng(0), np.arange(400) % 2
    lengths = rng.integers(10, 40, 400) + 15 * arm
    texts = [" ".join(f"w{n}x" for n in rng.zipf(1.3, length)) for length in lengths]
    found = study({"arm": arm, "answer": texts})
    words = found.selection().table.filter(measure="words").row(0, named=True)
    capped = np.minimum(lengths, np.quantile(lengths, 0.99))
    assert words["estimate"] == pytest.approx(np.log(capped[arm == 1].mean() / capped[arm == 0].mean()))
    assert found.effects().table["p_value"][0] > 0.05
    assert found.selection().table["note"][0] == "constant"


def test_a_biased_prediction_of_human_codes_is_corrected(survey):
    data, rng = survey(1_200), np.random.default_rng(0)
    flattering = pl.col("says") | ((pl.col("arm") == "treated") & pl.Series(rng.random(1_200) < 0.8))
    data = data.with_columns(code=pl.when(pl.Series(rng.random(1_200) < 0.3)).then("says"), guess=flattering)
    row = study(data).effects(coded={"code": "guess"}, rare=0).table.row(0, named=True)
    assert row["low"] < 50 < row["high"] < 70 and row["units"] == 1_200


def test_selection_into_writing_is_said_first_and_gets_lee_bounds(survey):
    silent = (pl.col("arm") == "control") & (pl.col("id") % 3 == 0)
    data = survey().with_columns(answer=pl.when(~silent).then("answer"))
    findings = study(data).run(measures=DISCOUNT, splits=3, shuffles=0)
    assert findings.sections()[0].finding.startswith(
        'Whether a unit wrote "answer" at all depends on its arm'
    )
    treated, control = (data.drop_nulls("answer").filter(arm=arm)["says"] for arm in ("treated", "control"))
    expected = [100 * (ones / 80 - control.mean()) for ones in (treated.sum() - 40, min(treated.sum(), 80))]
    assert findings.effects[0].bounds.select("lower", "upper").row(0) == pytest.approx(expected)
    assert "depends on its arm" in repr(findings.detection)
    assert study(survey()).effects().bounds is None


def test_a_null_is_defended_by_equivalence_and_a_second_representation(survey):
    data = survey(effect=0)
    found = study(data).defend(bounds={"words": 1, "discount": (-0.5, 0.5)}, measures=DISCOUNT)
    assert found.equivalence["equivalent"].to_list() == [True, False]
    row = found.table.filter(measure="words").row(0, named=True)
    words = [
        data.filter(arm=arm)["answer"].str.count_matches(r"\S+").to_numpy() for arm in ("treated", "control")
    ]
    expected = stats.t.sf((1 - abs(row["estimate"])) / welch_error(*words), 238)
    assert found.equivalence["p_value"][0] == pytest.approx(expected)
    assert found.representations["representation"].to_list() == ["the study's own", "word pairs"]
    assert 0.05 < found.detectable < 0.5
    with pytest.raises(tx.TextimateError, match='Did you mean "words"'):
        study(data).defend(bounds={"word": 1})


def test_discovery_shows_only_one_half_and_is_tested_on_the_other(survey):
    data = survey()
    found = study(data, subgroup="party")
    description = found.describe()
    seen = data.filter(found.design.discovery)
    texts = [*description.pairs["control"], *description.pairs["treated"]]
    assert len(set(texts)) == len(texts) and {*texts, *description.ends["text"]} <= set(seen["answer"])
    assert description.pairs["sample"].unique().len() == 3
    assert description.words["word"][0] == "discount" and description.confirmed
    assert description.table["units"][0] == found.effects(discovered=DISCOUNT).table["units"][0] == 120
    assert list(description.embeddings) == ["all units", "left", "right"]


def test_discovering_in_noise_confirms_nothing(survey):
    rng, data = np.random.default_rng(0), survey(80)
    p_values = [study(data, vectors=rng.normal(size=(80, 60))).describe(pairs=0).p_value for _ in range(40)]
    assert np.mean(np.array(p_values) <= 0.05) <= 0.15


def chain(rng, effect, units=80, width=40):
    """The outcome shares the unit's intent with both responses, and the input holds only part of it."""
    intent = rng.normal(size=(units, width))
    asked, sent, unsent, wrote = intent + rng.normal(size=(4, units, width)) + rng.normal(size=width)
    vectors = {"asked": asked, "sent": sent, "unsent": unsent, "answer": wrote + effect * sent}
    data = {"arm": np.arange(units) % 2, "half": np.arange(units) // 2 % 2} | dict.fromkeys(
        vectors, ["x"] * units
    )
    return study(data, vectors=vectors, subgroup="half")


def test_text_to_text_is_an_effect_only_against_an_undelivered_response():
    rng = np.random.default_rng(0)
    association = chain(rng, 0).text_to_text(input="asked", delivered="sent")
    assert (
        association.p_value < 0.001
        and "association" in association.finding()
        and "effect" not in association.finding()
    )
    nulls = [
        chain(rng, 0).text_to_text(input="asked", delivered="sent", undelivered="unsent") for _ in range(40)
    ]
    assert np.mean([null.p_value <= 0.05 for null in nulls]) <= 0.15
    planted = chain(rng, 0.3, units=400).text_to_text(input="asked", delivered="sent", undelivered="unsent")
    assert planted.estimate == pytest.approx(0.3 * np.sqrt(2 / (1.3**2 + 1 + 0.3**2)), abs=0.03)
    assert "had an effect" in planted.finding()


def test_word_by_word_recovers_the_share_of_words_that_were_copied(survey):
    asked, sent, unsent, own = (survey(400, 0, seed)["answer"] for seed in range(4))
    copied = pl.when(pl.col("id") % 4 < 2).then(sent).otherwise(own)
    data = survey(400).with_columns(asked=asked, sent=sent, unsent=unsent, answer=copied)
    words = study(data).text_to_text(input="asked", delivered="sent", undelivered="unsent").words
    assert words.filter(model="against undelivered")["estimate"][0] == pytest.approx(0.5, abs=0.05)


def test_keywords_match_whole_words_and_record_their_decisions():
    keywords = tx.Keywords(
        "ai",
        {"AI": "its name", "chat*": "", "人工智能": "", "c++": ""},
        exclude={"chat with": "people"},
        regex=[r"gpt-?\d"],
    )
    texts = [
        "The AI’s tip",
        "he said",
        "a Chatbot",
        "a chat  with mum",
        "我用人工智能了",
        "GPT4!",
        "in C++",
        None,
    ]
    assert keywords.transform(texts)["ai"].to_list() == [True, False, True, False, True, True, True, None]
    assert keywords.record(texts).select("decision", "reason", "texts").rows()[-1] == ("exclude", "people", 1)
    assert keywords.strip(["ask the AI now", "AI", "said"]).to_list() == ["ask the now", None, "said"]
    with pytest.raises(tx.TextimateError, match="not a regular expression"):
        tx.Keywords("x", regex=["("]).transform(["a"])


def test_a_rare_word_that_the_small_arm_happens_to_lack_is_no_effect():
    """None of 40 against 8 of 160, where a robust error alone gives p = 0.004."""
    data = pl.DataFrame({"arm": [1] * 40 + [0] * 160, "answer": ["fine"] * 192 + ["discount"] * 8})
    found = study(data).effects(DISCOUNT, rare=0).table.row(0, named=True)
    score_test = stats.chi2_contingency([[0, 40], [8, 152]], correction=False)
    assert found["estimate"] == pytest.approx(-5)
    assert found["p_value"] == pytest.approx(score_test.pvalue, abs=0.02)


def test_codes_from_a_drawn_table_are_weighted_by_their_chances(survey):
    data = tx.sample(survey(400), 200, text="answer", by="says").data
    data = data.with_columns(code=pl.when(pl.col("coding_wave") == 1).then("says"))
    control = data.filter(arm="control").drop_nulls("code")
    found = study(data).effects(coded={"code": None}, rare=0).table
    means = [
        np.average(rows["code"], weights=1 / rows["p_coded"])
        for rows in (control, data.filter(arm="treated").drop_nulls("code"))
    ]
    assert found["estimate"][0] == pytest.approx(100 * (means[1] - means[0]))
    assert found["control_mean"][0] == pytest.approx(100 * means[0])


@pytest.mark.parametrize(
    ("sizes", "treated"),
    [(np.tile([60, 25, 12, 8, 5, 4, 3, 3, 2, 2, 2, 2], 2), 12), (np.ones(150, int), 4)],
    ids=["clusters of very unequal size", "a small arm"],
)
def test_effects_keep_their_size(sizes, treated):
    rng, cluster = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    data = {"arm": (cluster < treated).astype(int), "school": cluster, "answer": ["text"] * len(cluster)}
    design, p_values = study(data, cluster="school").design, []
    for _ in range(200):
        values = rng.normal(size=len(cluster)) + 0.6 * rng.normal(size=len(sizes))[cluster]
        p_values.append(arm_contrasts(measured("score", values), design, [0, 1])["p_value"][0])
    assert 0.005 < np.mean(np.array(p_values) <= 0.05) < 0.085
