"""Each learner against scikit-learn or SciPy, fitted on the fold's rows alone."""

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_matrix
from scipy.special import expit, softmax
from scipy.stats import chi2_contingency
from sklearn import linear_model
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

import textimate as tx
from textimate.measures.classifiers import forest
from textimate.measures.classifiers.corpus import Corpus
from textimate.measures.classifiers.features import spelling_of
from textimate.measures.classifiers.learner import Task
from textimate.measures.classifiers.methods import learner_named
from textimate.measures.classifiers.scheme import read_labels

random = np.random.default_rng(0)
IDS = random.zipf(1.3, (400, 12)) % 300
TEXTS = np.array([" ".join(f"w{k}" for k in row) for row in IDS])
SIGNAL = random.normal(size=300)[IDS].sum(axis=1)
SIGNAL = SIGNAL - SIGNAL.mean() + random.normal(size=400)
YES, CLASSES = (SIGNAL > 2).astype(int), np.digitize(SIGNAL, [-2, 2])
TRAIN = np.arange(400) < 300


def fold_scores(method, settings, labels, texts=TEXTS):
    """The scores of training and those of the kept state must be the same."""
    (scheme, y), learner = read_labels(labels), learner_named(method, settings)
    masks, corpus = np.stack([TRAIN, ~TRAIN]), Corpus(pl.Series(texts))
    state, scores = learner.train(corpus, Task(scheme, y, masks, np.ones_like(masks), keep=1))
    np.testing.assert_allclose(
        learner.score(Corpus(pl.Series(texts)), scheme, state, 0), scores[0], atol=1e-4
    )
    return scores[0]


@pytest.mark.parametrize(
    ("method", "c", "peer"),
    [
        ("ridge", 10.0, linear_model.LogisticRegression(C=10, tol=1e-8, max_iter=999)),
        ("svm", 0.5, LinearSVC(C=0.5, intercept_scaling=100, tol=1e-8, max_iter=9999)),
        ("ridge", 2.0, linear_model.Ridge(alpha=0.5)),
        ("lasso", 10.0, linear_model.Lasso(alpha=2 * SIGNAL[TRAIN].std() / 10 / 300, tol=1e-8)),
    ],
)
def test_linear_models_match_a_pipeline_of_the_training_rows(method, c, peer):
    matrix = TfidfVectorizer(sublinear_tf=True).fit(TEXTS[TRAIN]).transform(TEXTS)
    is_scale = not hasattr(peer, "decision_function")
    peer.fit(matrix[TRAIN], (SIGNAL if is_scale else YES)[TRAIN])
    expected = peer.predict(matrix) if is_scale else peer.decision_function(matrix)
    scores = fold_scores(method, {"c": c}, SIGNAL if is_scale else {"yes": YES})[:, 0]
    np.testing.assert_allclose(scores, expected, atol=0.08 * expected.std())


def test_the_logistic_lasso_meets_the_conditions_of_its_optimum():
    matrix = TfidfVectorizer(sublinear_tf=True).fit_transform(TEXTS[TRAIN])
    errors = YES[TRAIN] - expit(fold_scores("lasso", {"c": 4.0}, {"yes": YES})[TRAIN, 0])
    pulls = abs(matrix.T @ errors)
    assert pulls.max() == pytest.approx(1 / 4, rel=0.03) and abs(errors.sum()) < 0.01
    assert (pulls > 0.97 / 4).sum() > 20


def test_naive_bayes_matches_scikit_learn():
    counts = CountVectorizer().fit(TEXTS[TRAIN]).transform(TEXTS)
    for labels, given, link in ((CLASSES, CLASSES, lambda s: softmax(s, axis=1)), (YES, {"yes": YES}, expit)):
        expected = MultinomialNB(alpha=0.3).fit(counts[TRAIN], labels[TRAIN]).predict_proba(counts)
        found = link(fold_scores("naive_bayes", {"alpha": 0.3}, given))
        np.testing.assert_allclose(found, expected[:, -found.shape[1] :], atol=1e-4)


@pytest.mark.parametrize("method", ["blend", "ridge", "lasso", "naive_bayes", "forest", "keyness"])
def test_texts_outside_a_fold_teach_its_model_nothing(method):
    settings = {"blend": {"vectors": False}, "forest": {"trees": 5}}.get(method, {})
    changed = [*TEXTS[:350], *(f"w1 w2 novel{row % 3}" for row in range(50))]
    first, second = (fold_scores(method, settings, CLASSES, texts)[:350] for texts in (TEXTS, changed))
    np.testing.assert_allclose(first, second, atol=0.01)


def test_character_runs_match_scikit_learn():
    words = ["hello", "banana", "naïve", "😀😀😀"]
    matrix, grams = spelling_of(pl.Series(words))
    peer = CountVectorizer(analyzer="char_wb", ngram_range=(2, 5)).fit(words)
    assert sorted(grams) == list(peer.get_feature_names_out())
    np.testing.assert_array_equal(matrix.toarray()[:, grams.arg_sort()], peer.transform(words).toarray())


def test_the_forest_predicts_as_scikit_learns_does():
    presence = CountVectorizer(binary=True).fit(TEXTS[TRAIN]).transform(TEXTS)
    y = np.column_stack([YES, SIGNAL < 0]).astype(float)
    found = forest.votes(forest.grow(presence[TRAIN], y[TRAIN], 200, 0), presence[~TRAIN])
    peers = [RandomForestRegressor(200, max_features="sqrt", random_state=seed) for seed in (0, 1)]
    one, other = (peer.fit(presence[TRAIN], y[TRAIN]).predict(presence[~TRAIN]) for peer in peers)
    assert np.mean((found - one) ** 2) < 1.5 * np.mean((other - one) ** 2)


def test_texts_moving_down_together_reach_the_leaves_of_a_plain_walk():
    presence = random.random((150, 40)) < 0.2
    grown = forest.grow(csr_matrix(presence[:100]), random.random((100, 2)), 3, 0)

    def walk(row, start):
        node = 0
        while (link := grown["links"][start + node])[0] >= 0:
            node = link[1] + row[link[0]]
        return grown["leaves"][link[1]]

    expected = [np.mean([walk(row, start) for start in grown["starts"][:-1]], axis=0) for row in presence]
    np.testing.assert_allclose(forest.votes(grown, csr_matrix(presence)), expected, atol=1e-6)


def test_a_damaged_forest_is_refused():
    classifier = tx.Classifier("forest", {"trees": 2}, folds=1).fit(TEXTS, YES)
    classifier.state_["forests"][0][0]["links"][0, 1] = 10**6
    with pytest.raises(tx.TextimateError, match="damaged"):
        classifier.transform(["w1"])


def test_the_keyness_dictionary_holds_the_overused_words_and_scores_alike():
    counter = CountVectorizer()
    counts = counter.fit_transform(TEXTS).toarray()
    own, rest, words = (
        counts[YES == 1].sum(axis=0),
        counts[YES == 0].sum(axis=0),
        counter.get_feature_names_out(),
    )
    tables = [[[a, own.sum() - a], [b, rest.sum() - b]] for a, b in zip(own, rest, strict=True)]
    p = np.array([chi2_contingency(table, False, "log-likelihood").pvalue for table in tables])
    classifier = tx.Classifier("keyness", {"count": 1}).fit(TEXTS, {"yes": YES})
    dictionary = classifier.dictionary()
    assert set(dictionary.entries["yes"]) == set(words[(p < 0.01) & (own / own.sum() > rest / rest.sum())])
    assert (dictionary.transform(TEXTS)["yes"] > 0).to_list() == classifier.predict(TEXTS)["yes"].to_list()

    top = tx.Classifier("keyness", {"statistic": "percent_diff"}).fit(TEXTS, {"yes": YES}).dictionary()
    chosen = np.isin(words, top.entries["yes"])
    assert chosen.sum() == np.ceil(0.2 * np.count_nonzero(own))
    assert (rest[chosen] / own[chosen]).max() <= (rest[~chosen] / own[~chosen].clip(1e-9)).min()
