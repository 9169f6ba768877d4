import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from textimate.stats.bootstrap import Bootstrap
from textimate.stats.metrics import auc, class_metrics, means, rank_correlation, score_metrics

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.integers(1, 6, 300).astype(float)
TRUTH = RANDOM.random((300, 3)) < [0.5, 0.2, 0.05]
SCORES = np.round(TRUTH * 0.4 + RANDOM.random((300, 3)) * 0.6, 2)


def test_weighted_multi_label_scores_match_scikit_learn():
    called, given = SCORES >= 0.5, {"sample_weight": WEIGHTS}
    found = class_metrics(TRUTH, called, Bootstrap(WEIGHTS, draws=50))
    expected = sk.precision_recall_fscore_support(TRUTH, called, **given)
    for name, values in zip(("precision", "recall", "f1"), expected, strict=False):
        assert [each[name].estimate for each in found.each] == pytest.approx(values)
    for average in ("micro", "macro"):
        f1 = sk.f1_score(TRUTH, called, average=average, **given)
        assert found.overall[f"{average}_f1"].estimate == pytest.approx(f1)
    assert found.overall["subset_accuracy"].estimate == pytest.approx(
        sk.accuracy_score(TRUTH, called, **given)
    )
    kappa = sk.cohen_kappa_score(TRUTH[:, 1], called[:, 1], **given)
    assert found.each[1]["kappa"].estimate == pytest.approx(kappa)


def test_weighted_auc_with_ties_matches_scikit_learn():
    for truth, score in zip(TRUTH.T, SCORES.T, strict=True):
        expected = sk.roc_auc_score(truth, score, sample_weight=WEIGHTS)
        assert auc(truth, score, Bootstrap(WEIGHTS, draws=20)).estimate == pytest.approx(expected)


def test_whole_weights_score_like_repeated_rows():
    truth, score, bootstrap = (
        SCORES[:, 0] + 1e6,
        SCORES[:, 0] + SCORES[:, 1] + 1e6,
        Bootstrap(WEIGHTS, draws=20),
    )
    x, y = (np.repeat(values, WEIGHTS.astype(int)) for values in (truth, score))
    found = {name: value.estimate for name, value in score_metrics(truth, score, bootstrap).items()}
    assert found == pytest.approx(
        {
            "correlation": stats.pearsonr(x, y).statistic,
            "rmse": sk.root_mean_squared_error(x, y),
            "mae": sk.mean_absolute_error(x, y),
            "cosine": sk.pairwise.cosine_similarity([x], [y])[0, 0],
            "bias": y.mean() - x.mean(),
        }
    )
    assert rank_correlation(truth, score, bootstrap).estimate == pytest.approx(
        stats.spearmanr(x, y).statistic
    )


def test_a_constant_has_no_correlation():
    assert np.isnan(
        score_metrics(SCORES[:, 0], np.full(300, 0.1), Bootstrap(WEIGHTS))["correlation"].estimate
    )


@pytest.mark.parametrize("hits", [5, 3])
def test_precision_has_jeffreys_interval(hits):
    called, truth = np.arange(500)[:, None] < 5, np.arange(500)[:, None] < hits
    low, _ = class_metrics(truth, called, Bootstrap(np.ones(500), draws=20_000)).each[0]["precision"].interval
    assert low == pytest.approx(stats.beta.ppf(0.025, hits + 0.5, 5.5 - hits), abs=0.015)


def test_the_interval_of_a_mean_is_the_t_interval():
    values = stats.norm.ppf(np.linspace(0.02, 0.98, 25))
    (mean,) = means(values[:, None], Bootstrap(np.ones(25), draws=20_000))
    assert mean.interval == pytest.approx(stats.t.interval(0.95, 24, 0, stats.sem(values)), rel=0.05)


def test_copies_of_a_row_in_one_cluster_add_no_precision():
    values = SCORES[:40, :1]
    (once,) = means(values, Bootstrap(np.ones(40)))
    (copied,) = means(values.repeat(5, axis=0), Bootstrap(np.ones(200), np.arange(40).repeat(5)))
    assert copied.interval == pytest.approx(once.interval, abs=0.01)


def test_draws_are_paired_across_calls_and_thread_counts(monkeypatch):
    bootstrap, other = Bootstrap(WEIGHTS), SCORES[:, 0].copy()
    other[:3] = 1 - other[:3]
    first = auc(TRUTH[:, 0], SCORES[:, 0], bootstrap)
    monkeypatch.setenv("TEXTIMATE_THREADS", "1")
    assert (first - auc(TRUTH[:, 0], SCORES[:, 0], bootstrap)).interval == (0, 0)
    difference = first - auc(TRUTH[:, 0], other, bootstrap)
    assert 0 < difference.summary()["std_error"] < first.summary()["std_error"]
