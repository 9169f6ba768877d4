import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import f1_score

import textimate as tx
from textimate.core.crossfit import CrossFitted
from textimate.measures.classifiers.calibration import Calibrator

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")

FEW = [
    "help now fire",
    "nice quiet day",
    "emergency come quick",
    "all is well",
    "restful evening",
    "calm lake",
]
MATRIX = [[1, 0], [0, 1], [1, 1], [0, 0], [0, 1], [0, 1]]
QUICK = {
    "blend": {"vectors": False},
    "ridge": {},
    "lasso": {},
    "svm": {},
    "naive_bayes": {},
    "forest": {"trees": 10},
    "multilabel_forest": {"trees": 10},
    "keyness": {},
}


def planted(n, seed=0, share=0.3, noise=0.1):
    """Texts of filler and a word of their own, in which "refund" marks the label."""
    random = np.random.default_rng(seed)
    marked = random.random(n) < share
    texts = [
        " ".join([*(f"w{k}" for k in random.integers(40, size=6)), f"own{seed}x{row}", "refund" * int(yes)])
        for row, yes in enumerate(marked)
    ]
    return texts, (marked ^ (random.random(n) < noise * np.where(marked, 1, share))).astype(int)


def test_columns_are_named_by_label_and_agree_with_predict():
    labels = ["urgent", "calm", "urgent", "calm", "calm", "calm"]
    classifier = tx.Classifier().fit(FEW, labels)
    scores = classifier.transform(FEW)
    assert sorted(scores.columns) == ["calm", "urgent"]
    assert [max(row, key=row.get) for row in scores.to_dicts()] == labels == classifier.predict(FEW).to_list()
    np.testing.assert_allclose(scores.sum_horizontal(), 1)


def test_sentence_vectors_carry_a_label_to_words_never_seen():
    texts = [
        "my dog barks",
        "the cat purrs",
        "a horse gallops",
        "shares fell",
        "the bank lends",
        "taxes rose",
    ]
    classifier = tx.Classifier().fit(texts, ["animal"] * 3 + ["money"] * 3)
    assert classifier.predict(["puppy", "mortgage"]).to_list() == ["animal", "money"]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([1, 0, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0]),
        (pd.Series([True, False, True, False, False, False]), [True, False, True, False, False, False]),
        (pd.Series([2, 7, 2, 7, 7, None]), [2, 7, 2, 7, 7]),
        (iter("abcdef"), list("abcdef")),
        (["Yes", "no", "yes ", "no", "no", " "], ["Yes", "no", "Yes", "no", "no"]),
        (np.array(MATRIX), MATRIX),
        (MATRIX, MATRIX),
        (pd.DataFrame(MATRIX, columns=["a", "b"]), MATRIX),
        (pl.DataFrame({"a": ["yes", "No", "y", "n", "no", "no"], "b": [0] * 6}), [[1, 0], [0, 0], [1, 0]]),
        ([["a"], ["b"], ["a", "b"], [], ["b"], None], [["a"], ["b"], ["a", "b"], [], ["b"]]),
        (pd.Series([{1}, {2}, {1, 2}, set(), {2}, np.nan]), [[1], [2], [1, 2], [], [2]]),
    ],
)
def test_codes_come_back_in_the_form_they_were_given(labels, expected):
    called = tx.Classifier(settings={"vectors": False}).fit(FEW, labels).predict([*FEW, None])
    rows = [list(row) for row in called.rows()] if isinstance(called, pl.DataFrame) else called.to_list()
    assert rows[: len(expected)] == expected
    assert rows[-1] in (None, [None, None])


def test_predict_keeps_a_pandas_index():
    texts = pd.Series(FEW, index=[7, 3, 3, 9, 1, 2])
    assert tx.Classifier("ridge").fit(texts, list("ababbb")).predict(texts).index.equals(texts.index)


def test_blank_labels_are_no_class_and_merges_and_rare_classes_are_reported():
    texts, y = planted(60)
    labels = ["odd", "", None, "CALM ", *np.array(["calm", "urgent"])[y[4:]]]
    with pytest.warns(tx.TextimateWarning) as heard:
        classifier = tx.Classifier("ridge").fit(texts, labels)
    assert classifier.labels_ == ["calm", "odd", "urgent"] and classifier.n_texts_ == 58
    assert "merged" in str(heard[0].message) and '"odd" (1 example)' in str(heard[1].message)


@pytest.mark.parametrize("method", QUICK)
def test_every_family_finds_a_planted_word_and_survives_a_reload(method, tmp_path):
    (texts, y), (new, truth) = planted(300), planted(300, seed=1)
    classifier = tx.Classifier(method, QUICK[method]).fit(texts, y)
    assert f1_score(truth, classifier.predict(new)) > 0.8
    assert classifier.words(1).filter(label="1")["term"].item() == "refund"
    classifier.save(tmp_path / "saved.tx")
    assert tx.load(tmp_path / "saved.tx").held_out(texts).equals(classifier.held_out(texts))


@pytest.mark.parametrize("method", QUICK)
def test_no_label_of_a_fold_reaches_that_folds_scores(method):
    texts, y = planted(150)
    groups = np.arange(150) // 3
    first = tx.Classifier(method, QUICK[method]).fit(texts, y, groups=groups)
    y[:3] = 1 - y[:3]
    second = tx.Classifier(method, QUICK[method]).fit(texts, y, groups=groups)
    before, after = (each.held_out(texts, groups)["1"].to_numpy() for each in (first, second))
    assert isinstance(first, CrossFitted)
    np.testing.assert_allclose(after[:3], before[:3], atol=1e-9)
    assert abs(after - before).max() > 1e-3


@pytest.mark.parametrize("groups_later", [None, "same", "others"])
def test_a_training_text_never_meets_a_model_that_saw_a_copy_of_it(groups_later):
    texts, _ = planted(100)
    y, groups = np.tile(np.random.default_rng(0).integers(2, size=100), 2), np.arange(200)
    texts += [text.upper() for text in texts]
    classifier = tx.Classifier("ridge", {"c": 100.0}).fit(texts, y, groups=groups)
    later = {None: None, "same": groups, "others": groups[::-1]}[groups_later]
    classifier.calibrations_ = [each | {"slopes": np.ones(2)} for each in classifier.calibrations_]
    assert np.corrcoef(classifier.transform(texts)["1"], y)[0, 1] > 0.9
    assert abs(np.corrcoef(classifier.held_out(texts, later)["1"], y)[0, 1]) < 0.3
    assert classifier.trained_on([texts[0], "new", None]).to_list() == [True, False, False]


def test_without_fold_models_training_texts_are_refused():
    texts, y = planted(60)
    classifier = tx.Classifier("ridge", folds=1).fit(texts, y)
    assert classifier.held_out(["new refund"]).equals(classifier.transform(["new refund"]))
    with pytest.raises(tx.TextimateError, match="folds=5"):
        classifier.held_out(texts)


@pytest.mark.parametrize("method", ["blend", "naive_bayes"])
def test_probabilities_match_frequencies_on_new_texts(method):
    (texts, y), (new, truth) = planted(1500, share=0.1, noise=0.3), planted(3000, 1, share=0.1, noise=0.3)
    chance = tx.Classifier(method, QUICK[method]).fit(texts, y).transform(new)["1"].to_numpy()
    for rows in (chance < 0.2, chance >= 0.2):
        assert chance[rows].mean() == pytest.approx(truth[rows].mean(), abs=0.08)
    assert chance.mean() == pytest.approx(truth.mean(), abs=0.02)


def test_sampling_weights_calibrate_for_the_population():
    texts, _ = planted(400)
    y = np.arange(400) % 2
    classifier = tx.Classifier("ridge").fit(texts, y, weights=np.where(y, 1, 9))
    assert classifier.transform(planted(200, 1)[0])["1"].mean() == pytest.approx(0.1, abs=0.03)


def test_tuned_thresholds_find_a_rare_code_and_call_nothing_from_noise():
    random = np.random.default_rng(0)
    scores = random.normal(size=(4000, 2))
    y = 1.0 * (
        random.random((4000, 2)) < np.column_stack([1 / (1 + np.exp(3.5 - 1.2 * scores[:, 0])), [0.1] * 4000])
    )
    tuned, fixed = (
        Calibrator("codes", t, np.zeros(2, bool)).fit(scores, y, np.ones(4000)) for t in ("tuned", 0.5)
    )
    assert (tuned.slopes[0], tuned.offsets[0]) == pytest.approx((1.2, -3.5), abs=0.2)
    calls, plain = (each.calls(each.probabilities(scores)) for each in (tuned, fixed))
    assert f1_score(y[:, 0], calls[:, 0]) > f1_score(y[:, 0], plain[:, 0]) + 0.15
    assert not calls[:, 1].any()


@pytest.mark.parametrize("method", ["blend", "ridge", "lasso", "forest"])
def test_a_scale_is_learned_whatever_its_units(method):
    (texts, y), (new, _) = planted(200, noise=0), planted(50, 1)
    rating = 1e6 + 0.5 + 1000 * y + np.random.default_rng(0).normal(0, 50, 200)
    called = tx.Classifier(method, QUICK[method]).fit(texts, pl.Series("rating", rating)).predict(new)
    expected = [1e6 + 1000 * ("refund" in text) for text in new]
    assert called.name == "rating" and np.abs(called.to_numpy() - expected).mean() < 130


class Length:
    def transform(self, texts):
        return [len(text) if "own" in text else None for text in texts]


def test_another_measure_joins_the_features_and_may_have_gaps():
    texts = [f"own {'.' * size}" for size in range(100)] + ["other"]
    settings = {"words": False, "characters": False, "vectors": False}
    classifier = tx.Classifier(settings=settings, features=[Length()]).fit(texts, np.arange(101) >= 50)
    assert classifier.predict(["own" + " " * 10, "own" + " " * 95]).to_list() == [False, True]
    assert classifier.transform(["other"])["true"][0] == pytest.approx(0.5, abs=0.3)


def test_a_feature_trained_on_the_same_texts_is_refused():
    texts, y = planted(50)
    with pytest.raises(tx.TextimateError, match="leak"):
        tx.Classifier(features=[tx.Classifier("ridge").fit(texts, y)]).fit(texts, y)


def test_a_dictionary_codes_by_its_count_threshold():
    words = tx.Dictionary({"Anger": ["mad", "furious"]})
    texts = [f"{'mad ' * (row % 4)} w{row}" for row in range(80)]
    codes = {"anger": [int(row % 4 == 3) for row in range(80)]}
    new = ["fine", "mad", "mad furious", "mad mad mad"]
    for count, expected in ((1, [0, 1, 1, 1]), (2, [0, 0, 1, 1]), (None, [0, 0, 0, 1])):
        classifier = tx.Classifier("dictionary", {"measure": words, "count": count}).fit(texts, codes)
        assert classifier.predict(new)["anger"].to_list() == expected
    assert words.score == "mean"


def test_labels_that_share_a_measure_still_do_after_a_reload(tmp_path):
    texts, y = planted(60, noise=0)
    shared = ("dictionary", {"measure": tx.Dictionary({"a": ["refund"], "b": ["refund"]})})
    tx.Classifier("per_label", {"methods": {"a": shared, "b": shared}}).fit(texts, {"a": y, "b": y}).save(
        tmp_path / "x"
    )
    assert tx.load(tmp_path / "x").predict(["refund", "no"]).rows() == [(1, 1), (0, 0)]


class Coder:
    """It answers as an LLM coder does: a label, a list of labels, and a status."""

    def transform(self, texts):
        tone = ["Angry" if "refund" in text else "calm" for text in texts]
        return pl.DataFrame({"tone": tone, "tags": [[each, "x"] for each in tone], "status": "ok"})


@pytest.mark.parametrize("field", ["tone", "tags"])
def test_a_measure_that_gives_labels_is_matched_by_their_names(field):
    texts, y = planted(80, noise=0)
    settings = {"measure": Coder(), "columns": {"angry": field, "calm": field} if field == "tags" else None}
    classifier = tx.Classifier("measure", settings).fit(texts, np.array(["calm", "angry"])[y])
    assert classifier.predict(["refund me", "fine"]).to_list() == ["angry", "calm"]


def test_too_few_texts_leave_a_measures_probabilities_as_they_are():
    class Fixed:
        def transform(self, texts):
            return {"a": [0.8] * len(texts), "b": [0.2] * len(texts)}

    classifier = tx.Classifier("measure", {"measure": Fixed()}).fit(FEW, list("ababab"))
    assert classifier.transform(["any"]).row(0) == pytest.approx((0.8, 0.2))


def test_a_measure_without_matching_names_enters_through_a_regression():
    texts = [f"{word} w{row}" for row in range(30) for word in ("awful", "wonderful")]
    classifier = tx.Classifier("measure", {"measure": tx.Sentiment()}).fit(texts, ["down", "up"] * 30)
    assert classifier.predict(["horrible", "excellent"]).to_list() == ["down", "up"]


@pytest.mark.parametrize(
    ("settings", "labels", "message"),
    [
        ({}, None, "human codes"),
        ({}, ["a"] * 6, "do not vary"),
        ({}, [1, None, 1, None, None, None], "write 0"),
        ({}, ["a", "b"], "6 texts but labels for 2"),
        ({}, {"a": [0, 1] * 3, "b": [0, 1, 2] * 2}, '"b" holds more than 0 and 1'),
        ({}, {"a": [0, 1] * 3, "b": list("pqrpqr")}, "classifier of its own"),
        ({}, [0.5, 1, 2, 3, 4, np.inf], "infinite"),
        ({"method": "rigde"}, [0, 1] * 3, 'mean "ridge"'),
        ({"method": "ridge", "settings": {"lemma": True}}, [0, 1] * 3, 'mean "lemmas"'),
        ({"method": "forest", "settings": {"trees": 0}}, [0, 1] * 3, "above 0"),
        ({"method": "svm"}, [0.5, 1.5] * 3, "continuous"),
        ({"method": "dictionary"}, [0, 1] * 3, "needs a measure"),
        ({"threshold": 2}, [0, 1] * 3, "between 0 and 1"),
        ({"threshold": 0.3}, [0, 1, 2] * 2, "most probable"),
        ({"folds": 0}, [0, 1] * 3, "folds"),
    ],
)
def test_bad_input_is_refused_with_its_cause(settings, labels, message):
    with pytest.raises(tx.TextimateError, match=message):
        tx.Classifier(**settings).fit(FEW, labels)


def test_a_column_of_ids_is_refused_as_labels():
    with pytest.raises(tx.TextimateError, match="limit is 500"):
        tx.Classifier().fit(["text"] * 600, [f"id{row}" for row in range(600)])


@pytest.mark.parametrize("method", ["blend", "naive_bayes", "forest"])
@pytest.mark.parametrize("folds", [1, 5])
def test_a_code_that_rests_on_one_stock_answer_is_still_called(method, folds):
    texts = planted(160)[0] + ["nothing"] * 40
    classifier = tx.Classifier(method, QUICK[method], folds=folds).fit(
        texts, {"empty": np.arange(200) >= 160}
    )
    assert classifier.predict(["nothing", *planted(3, seed=1)[0]])["empty"].to_list() == [1, 0, 0, 0]


def test_copies_of_a_few_texts_do_not_flatten_the_scores():
    ratings = [1.5, 2.5, 3.5, 4.5, 5.5, 6.5]
    classifier = tx.Classifier("ridge").fit(FEW * 20, ratings * 20)
    assert classifier.predict(FEW).to_list() == pytest.approx(ratings, abs=0.1)
    assert "calibrated" not in tx.Classifier("ridge").fit(FEW * 20, list("ababab") * 20).describe()


def test_uncoded_texts_follow_their_groups_when_held_out_is_given_none():
    texts, y = planted(200)
    groups, coded = np.arange(200) // 10, np.arange(200) % 2 == 0
    classifier = tx.Classifier("ridge").fit(texts, np.where(coded, y, np.nan), groups=groups)
    assert classifier.held_out(texts).equals(classifier.held_out(texts, groups))
    assert classifier.trained_on(texts).to_list() == coded.tolist()
    with pytest.warns(tx.TextimateWarning, match="does not know the group of 100 texts"):
        tx.Classifier("ridge").fit(texts[::2], y[::2], groups=groups[::2]).held_out(texts)
