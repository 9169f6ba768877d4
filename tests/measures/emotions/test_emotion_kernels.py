"""The compiled loops against plain versions, LightGBM and finite differences."""

from dataclasses import replace

import lightgbm
import numpy as np
import polars as pl
import pytest

import textimate as tx
from textimate.measures.emotions.emoji_labels import EmojiCorpus, balanced, ranks_of
from textimate.measures.emotions.forest import Forest
from textimate.measures.emotions.learning import Learner, Plan
from textimate.measures.emotions.wording import wording_of

TOKENS = wording_of(
    pl.Series(["a very good café", "@gone", "not good , not very good at all !", "a 我"])
).words
PLAN = Plan(buckets=50, width=7, filters=5, hidden=6)


def fnv(text):
    state = 2166136261
    for byte in np.frombuffer(text.encode(), np.int8).tolist():
        state = (state ^ byte) * 16777619 % 2**32
    return state


def plain_features(words, vocabulary, table, layers):
    def vector(word):
        marked, first = f"<{word}>", len(vocabulary)
        runs = [marked[at : at + size] for size in (3, 4, 5) for at in range(len(marked) - size + 1)]
        rows = [first + fnv(run) % (len(table) - first) for run in runs]
        rows += [vocabulary.index(word)] if word in vocabulary else []
        return table[rows].sum(axis=0) / np.sqrt(len(runs) + 1)

    blank = [np.zeros(table.shape[1])]
    vectors = blank * 3 + [vector(word) for word in words] + blank
    filters = layers["filters"].reshape(table.shape[1], 4, -1)
    windows = [sum(vectors[at + k] @ filters[:, k] for k in range(4)) for at in range(len(words) + 1)]
    active = np.maximum(np.array(windows) + layers["filter_bias"], 0)
    return np.maximum(np.concatenate([active.mean(axis=0), active.max(axis=0), [1]]) @ layers["hidden"], 0)


@pytest.fixture
def learner():
    random = np.random.default_rng(0)
    made = Learner(TOKENS, PLAN, random)
    made.table *= 50
    for layer in made.layers.values():
        layer += random.normal(0, 0.1, layer.shape)
    return made


def test_the_network_equals_its_plain_version(learner):
    network = learner.network()
    table = network.table * network.scales[:, None]
    expected = [plain_features(words, ["good"], table, learner.layers) for words in TOKENS.to_list()]
    np.testing.assert_allclose(network.features(TOKENS), expected, atol=1e-5)
    np.testing.assert_allclose(table, learner.table, atol=0.02)


def test_gradients_equal_finite_differences(learner):
    pull = np.random.default_rng(1).normal(size=(4, 151))
    weights = {
        name: layer.astype(float) for name, layer in (learner.layers | {"table": learner.table}).items()
    }

    def loss(changed):
        features = [[*plain_features(w, ["good"], changed["table"], changed), 1] for w in TOKENS.to_list()]
        return (features @ changed["output"] * pull).sum()

    gradients, subwords, at_rows = learner.gradients(np.arange(4), lambda outputs: pull)
    gradients["table"], used = np.zeros_like(learner.table), subwords.rows >= 0
    np.add.at(
        gradients["table"], subwords.rows[used], np.repeat(at_rows, np.diff(subwords.offsets), axis=0)[used]
    )
    for name, gradient in gradients.items():
        nudge = np.random.default_rng(2).normal(size=gradient.shape) * 1e-7
        change = loss(weights | {name: weights[name] + nudge}) - loss(weights)
        assert change == pytest.approx((gradient * nudge).sum(), rel=1e-3), name


def test_the_forest_predicts_what_lightgbm_does():
    scores = np.random.default_rng(0).random((333, 151), np.float32).round(2)
    targets = {"bent": (scores[:, 3] > 0.5) * scores[:, 150] * 0.8 + 0.1, "flat": np.full(333, 0.25)}
    settings = {"num_leaves": 40, "min_data_in_leaf": 3, "verbosity": -1, "num_threads": 1}
    models = {name: lightgbm.train(settings, lightgbm.Dataset(scores, y), 15) for name, y in targets.items()}
    forest = Forest.from_lightgbm({name: model.model_to_string() for name, model in models.items()})
    expected = np.column_stack([model.predict(scores) for model in models.values()])
    np.testing.assert_allclose(forest.predict(scores), expected, atol=1e-6)
    assert Forest.from_lightgbm({"flat": models["flat"].model_to_string()}).predict(scores[:1]) == 0.25
    with pytest.raises(tx.TextimateError, match="damaged"):
        replace(forest, links=forest.links + 200)


def test_the_papers_filters_count_what_they_leave_out():
    texts = [
        "fine 😀",
        None,
        "see https://a.org 😀",
        "a tree 🌳",
        "@you 😀",
        "One. Two 😀",
        "Fine! 😡",
        "ok ❤️",
    ]
    corpus = EmojiCorpus.filtered(pl.Series(texts))
    assert corpus.texts.to_list() == ["fine 😀", "ok ❤️"] and list(corpus.left_out.values()) == [1] * 6
    assert len(EmojiCorpus.filtered(pl.Series(texts), single_sentence=False).texts) == 3


def test_balancing_draws_equally_but_repeats_a_text_at_most_ten_times():
    holds = np.zeros((500, 151), bool)
    holds[:400, 0] = holds[400:450, 1] = holds[450:452, 2] = True
    rows, emojis = balanced(holds, 100, np.random.default_rng(0))
    assert np.bincount(emojis).tolist() == [100, 100, 20] and holds[rows, emojis].all()
    assert len(set(rows[emojis == 0])) == 100


def test_tied_emojis_share_their_ranks():
    assert ranks_of(np.array([[0.5, 0.2, 0.2, 0.1]]), np.zeros(4, int), np.arange(4)).tolist() == [
        1,
        2.5,
        2.5,
        4,
    ]
