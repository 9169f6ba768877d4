import numpy as np
import pytest
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.preprocessing import scale

from textimate.stats.cross_validation import jackknifed, metrics, overlap_error, random_splits, rolling_splits
from textimate.stats.evidence import Evidence
from textimate.stats.penalized.search import GRID, Block, Target, tuned_fit


def problem(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    few, many = rng.normal(size=(rows, 3)) * [1, 10, 0.1], rng.normal(size=(rows, 150))
    signal = scale(few) @ [1, -0.6, 0.3] + many @ rng.normal(0, 0.07, 150)
    return rng, few, many, signal, random_splits(np.arange(rows), 5, rng)


def test_block_ridge_equals_ridge_on_blocks_rescaled_by_their_penalties():
    rng, few, many, signal, splits = problem()
    y = 50 + 7 * (signal + rng.normal(0, 0.3, len(signal)))
    fit, _ = tuned_fit([Block(few), Block(many)], Target(y), splits, "blocks")
    assert fit.penalties[0] < fit.penalties[1] < np.inf
    x = scale(np.hstack([few, many])) / np.sqrt(np.repeat(fit.penalties, [3, 150]))
    np.testing.assert_allclose(
        fit.predict(np.hstack([few, many])), Ridge(len(y)).fit(x, y).predict(x), atol=2e-3
    )


def test_the_chosen_penalty_is_the_one_that_a_plain_grid_search_picks():
    rng, _, many, _, splits = problem()
    x, y = scale(many[:, :40]), many[:, :40] @ rng.normal(0, 0.2, 40) + rng.normal(size=len(many))
    grid = GRID * 40 / len(y)
    errors = [
        sum(np.sum((Ridge(p * a.sum()).fit(x[a], y[a]).predict(x[b]) - y[b]) ** 2) for a, b in splits)
        for p in grid
    ]
    fit, held_out = tuned_fit([Block(x)], Target(y), splits, "ridge")
    assert fit.penalties[0] == pytest.approx(grid[np.argmin(errors)])
    assert np.sum((held_out - y) ** 2) == pytest.approx(min(errors), rel=1e-3)


def test_the_lasso_equals_scikit_learns_and_sets_weights_to_zero():
    rng, few, many, signal, splits = problem()
    x, y = np.hstack([few, many]), scale(signal + rng.normal(0, 0.5, len(signal)))
    fit, _ = tuned_fit([Block(x)], Target(y), splits, "lasso")
    np.testing.assert_allclose(
        fit.weights, Lasso(fit.penalties[0], tol=1e-10).fit(scale(x), y).coef_, atol=1e-4
    )
    assert (fit.weights == 0).sum() > 50


@pytest.mark.parametrize(("penalty", "level"), [("ridge", 0), ("ridge", -6), ("lasso", -1)])
def test_counts_are_fitted_as_weighted_logistic_regression(penalty, level):
    rng, few, many, signal, splits = problem()
    x, trials = scale(np.hstack([few, many[:, :10]])), rng.integers(20, 400, len(signal)).astype(float)
    hits = rng.binomial(trials.astype(int), 1 / (1 + np.exp(-signal - level)))
    fit, _ = tuned_fit([Block(x)], Target(hits / trials, trials), splits, penalty)
    options = (
        {"l1_ratio": 1, "solver": "liblinear", "intercept_scaling": 1e3}
        if penalty == "lasso"
        else {"solver": "newton-cholesky"}
    )
    peer = LogisticRegression(C=1 / (fit.penalties[0] * trials.mean()) / len(x), tol=1e-8, **options)
    peer.fit(np.vstack([x, x]), np.repeat([1, 0], len(x)), np.concatenate([hits, trials - hits]))
    np.testing.assert_allclose(fit.weights, peer.coef_[0], atol=1e-3)


def test_a_dimension_of_rounding_error_is_not_standardised():
    vectors = np.random.default_rng(0).normal(size=(50, 120))
    vectors[:, 7] *= 1e-8
    assert np.flatnonzero(Block(vectors).scale == 0).tolist() == [7]


def test_rolling_folds_train_only_on_the_past_and_never_on_a_held_out_unit():
    times, units = np.arange(200) // 4, np.arange(200) // 7
    splits = rolling_splits(times, units, 5)
    assert len(splits) == 5
    for train, test in splits:
        assert times[train].max() < times[test].min() and not set(units[train]) & set(units[test])


def test_metrics_of_a_worked_example():
    observed = np.array([1.0, 2, 3, 4])
    np.testing.assert_allclose(metrics(observed, observed + 1), [1, 1 - 1 / 1.25, 1, 1])
    assert metrics(observed, -observed)[[0, 2]].tolist() == [0, -1]


def test_the_interval_of_a_difference_between_equally_good_models_covers_zero():
    covered = []
    for seed in range(300):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(100, 2, 8))
        y, splits = x[:, :, 0].sum(axis=1) + rng.normal(size=100), random_splits(np.arange(100), 10, rng)
        guesses = np.empty((2, 100))
        for train, test in splits:
            for model in (0, 1):
                guesses[model, test] = x[test, model] @ np.linalg.lstsq(x[train, model], y[train])[0]
        (first, ones), (second, others) = (jackknifed(y, guess, splits) for guess in guesses)
        covered.append(abs(first - second) < 2.262 * overlap_error(ones - others, splits))
    assert np.min(np.mean(covered, axis=0)) >= 0.94


@pytest.mark.parametrize("rows", [30, 300])
def test_the_posterior_is_the_textbook_one_with_more_or_fewer_rows_than_features(rows):
    rng = np.random.default_rng(0)
    x, y, new = rng.normal(size=(rows, 50)), rng.normal(size=rows), rng.normal(size=(5, 50))
    posterior = Evidence(x, y, [10, 40], rows).posterior(np.array([0.5, 0.01, 2.0]))
    covariance = np.linalg.inv(x.T @ x / 2 + np.diag(1 / np.repeat([0.5, 0.01], [10, 40])))
    np.testing.assert_allclose(posterior.mean, covariance @ x.T @ y / 2, atol=1e-8)
    np.testing.assert_allclose(posterior.variance(new), np.diag(new @ covariance @ new.T), rtol=1e-6)


def test_the_evidence_recovers_each_blocks_variance_and_the_noise():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(1500, 300)), rng.normal(size=300) * np.repeat([0.3, 0.1], 150)
    y = x @ weights + rng.normal(size=1500)
    np.testing.assert_allclose(Evidence(x, y, [150, 150], 1500).tune(0), [0.09, 0.01, 1], rtol=0.3)
