import numpy as np
import pytest

import textimate as tx
from textimate.measures.topics.quality import matched

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")

WEIGHTS = np.array([1.0, 2, 4, 5])
NEWS = [f"{words} w{row}x" for row, words in enumerate(["goal match team", "vote party law"] * 15)]


def r_squared(predictions, values):
    return 1 - np.mean((predictions - values) ** 2) / np.var(values)


def test_planted_weights_are_recovered_and_predict_new_texts(planted):
    corpus = planted(texts=900)
    ratings = corpus.shares @ WEIGHTS + np.random.default_rng(1).normal(0, 0.4, 900)
    model = tx.SupervisedLDA(4).fit(corpus.counts[:600], ratings[:600])
    order, cosines = matched(corpus.topics, model.topic_terms_)
    assert cosines.min() > 0.98
    np.testing.assert_allclose(model.weights().table["estimate"].to_numpy()[order], WEIGHTS, atol=0.2)
    unseen = r_squared(model.predict(corpus.counts[600:]).to_numpy(), ratings[600:])
    assert unseen > 0.75 and model.weights().r_squared == pytest.approx(unseen, abs=0.06)


def test_the_outcome_steers_the_topics_toward_what_predicts_it(planted):
    chance = np.random.default_rng(2)
    themes, ratings = planted(texts=700, k=2, alpha=1).counts.toarray(), chance.integers(2, size=700)
    praise_or_blame = chance.poisson(0.04 * np.repeat(np.eye(2)[ratings], 30, axis=1))
    counts = np.hstack([themes, praise_or_blame])
    plain, steered = (tx.SupervisedLDA(4, emphasis=e).fit(counts[:500], ratings[:500]) for e in (0.01, 5))
    before, after = (r_squared(m.predict(counts[500:]).to_numpy(), ratings[500:]) for m in (plain, steered))
    assert after > before + 0.1


def test_noise_is_not_predicted_out_of_fold_however_well_it_is_fitted(planted):
    counts, noise = (
        planted(texts=150, words=12, k=12, terms=1500).counts,
        np.random.default_rng(3).normal(size=150),
    )
    model = tx.SupervisedLDA(8, emphasis=10).fit(counts, noise)
    held_out = r_squared(model.held_out(counts)["prediction"].to_numpy(), noise)
    assert held_out == pytest.approx(model.weights().r_squared) and held_out < 0.03
    assert "do not predict" in repr(model.weights())


def test_two_labels_and_missing_outcomes():
    labels = [None, None, *["sport", "Politics"] * 14]
    with pytest.warns(tx.TextimateWarning, match="2 texts with no outcome"):
        model = tx.SupervisedLDA(2).fit(NEWS, labels)
    chances = model.predict(["team goal", "law vote", None]).to_list()
    assert model.outcome_.endswith("= sport") and chances[0] > 0.8 and chances[1] < 0.2 and chances[2] is None
    assert model.trained_on([NEWS[0], NEWS[2], "new"]).to_list() == [False, True, False]


@pytest.mark.parametrize(
    ("y", "message"),
    [(None, "needs an outcome"), ([1, 2], "2 outcomes"), ([3] * 30, "varies"), ([*"abc" * 10], "number")],
)
def test_a_bad_outcome_gets_a_message(y, message):
    with pytest.raises(tx.TextimateError, match=message):
        tx.SupervisedLDA(2).fit(NEWS, y)
