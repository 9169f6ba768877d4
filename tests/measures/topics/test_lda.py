import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_matrix

import textimate as tx
from textimate.measures.topics import shards, variational
from textimate.measures.topics.quality import matched

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")

MODELS = {
    "variational": lambda k, **more: tx.LDA(k, **more),
    "gibbs": lambda k, **more: tx.LDA(k, method="gibbs", **more),
    "minibatch": lambda k, **more: tx.LDA(k, method="minibatch", **more),
    "structural": tx.STM,
    "sentence": tx.SentenceLDA,
}
METHODS = ["variational", "gibbs", "minibatch"]
PHONES = [
    "The battery is slow charging, and power will drain",
    "A sharp camera, bright screen, sharp photo",
    "Battery drain, slow charging, no power, poor battery",
    "Each photo from the camera is bright on screen",
    "Charging the battery takes power; slow to drain",
    "Bright photo, sharp screen, fine camera",
]
NEWS = ["goal match team"] * 10 + ["vote party law"] * 10


@pytest.mark.parametrize("method", METHODS)
def test_planted_topics_and_shares_are_recovered(method, planted):
    corpus = planted()
    model = tx.LDA(4, method=method).fit(corpus.counts)
    order, cosines = matched(corpus.topics, model.topic_terms_)
    assert cosines.min() > 0.98 and model.converged_
    assert np.abs(model.shares(corpus.counts)[:, order] - corpus.shares).mean() < 0.06


@pytest.mark.parametrize("method", ["variational", "gibbs"])
@pytest.mark.parametrize("alpha", [0.1, 0.6])
def test_the_priors_are_learned(method, alpha, planted):
    model = tx.LDA(4, method=method).fit(planted(alpha=alpha).counts)
    assert model.alpha_.mean() == pytest.approx(alpha, rel=0.35)
    assert 0.04 < model.eta_ < 0.1  # Planted at 0.05, started at 0.03. Uncertain tokens push it up.


def test_given_priors_and_iterations_are_kept(planted):
    model = tx.LDA(4, alpha=0.7, eta=0.2, iterations=9).fit(planted().counts)
    assert (model.alpha_ == 0.7).all() and model.eta_ == 0.2
    assert model.iterations_ == 9 and "stopped before it converged" in model.describe()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("texts", "sides"), [(PHONES, [0, 1] * 3), (NEWS, [0] * 10 + [1] * 10)])
def test_tiny_corpora_separate(model, texts, sides):
    for seed in range(3):
        shares = MODELS[model](2, seed=seed).fit(texts).transform(texts).to_numpy()
        first = shares[0].argmax()
        assert (shares[range(len(texts)), np.array(sides) ^ first] > 0.8).all()
        np.testing.assert_allclose(shares.sum(axis=1), 1)


@pytest.mark.parametrize("model", MODELS)
def test_texts_without_terms_keep_their_rows_with_nulls(model):
    texts = pd.Series(["rents rose", "the of", None, "wages fell"], index=[7, 3, 3, 9])
    with pytest.warns(tx.TextimateWarning, match="1 text with no terms"):
        shares = MODELS[model](2).fit_transform(texts)
    assert list(shares.index) == [7, 3, 3, 9] and list(shares.columns) == ["topic_1", "topic_2"]
    assert shares["topic_1"].isna().tolist() == [False, True, True, False]


@pytest.mark.parametrize("method", METHODS)
def test_a_sharded_fit_is_the_same_on_any_number_of_threads(method, planted, monkeypatch):
    monkeypatch.setattr(shards, "_SIDES", ((0, 4),))
    corpus, fits = planted(), []
    for threads in "13":
        monkeypatch.setenv("TEXTIMATE_THREADS", threads)
        fits.append(tx.LDA(4, method=method, iterations=20).fit(corpus.counts))
    assert fits[0].fingerprint == fits[1].fingerprint
    assert matched(corpus.topics, fits[0].topic_terms_)[1].min() > 0.97


def test_a_corpus_too_big_for_memory_turns_to_minibatches(planted, monkeypatch):
    monkeypatch.setattr(variational, "_MOST_BYTES", 1_000)
    model = tx.LDA(4).fit(planted().counts)
    assert model.method_ == "minibatch" and "minibatches" in model.describe()


def test_a_matrix_is_taken_as_it_is(planted):
    counts = planted().counts.astype(float)
    counts.resize(counts.shape[0] + 1, counts.shape[1] + 3)
    before, names = counts.copy(), [f"w{column}" for column in range(counts.shape[1])]
    model = tx.LDA(4).fit(counts, vocabulary=names)
    assert model.topic_terms_.shape == (4, 203) and model.vocabulary_ == names
    np.testing.assert_allclose(model.topic_terms_.sum(axis=1), 1)
    assert model.transform(counts.tocsc()).row(-1) == (None,) * 4
    assert (counts != before).nnz == 0
    assert model.fingerprint == tx.LDA(4).fit(counts.toarray(), vocabulary=names).fingerprint
    with pytest.raises(tx.TextimateError, match="fitted on a count matrix"):
        model.transform(["w1 w2"])
    with pytest.raises(tx.TextimateError, match="203 terms"):
        model.transform(counts[:, :5])


@pytest.mark.parametrize("method", METHODS)
def test_seed_words_anchor_named_topics(method, planted):
    corpus = planted()
    words = [f"w{column}" for column in range(200)]
    own = (corpus.topics**2 / corpus.topics.sum(axis=0)).argmax(axis=1)
    seeds = {"third": [words[own[2]], "absent"], "first": [words[own[0]]]}
    with pytest.warns(tx.TextimateWarning, match='"absent"'):
        model = tx.LDA(4, method=method, seed_words=seeds).fit(corpus.counts, vocabulary=words)
    assert model.names_ == ["third", "first", "topic_3", "topic_4"]
    order, cosines = matched(corpus.topics, model.topic_terms_)
    assert (order[2], order[0]) == (0, 1) and cosines.min() > 0.97


def test_seed_words_take_wildcards_stems_and_phrases():
    seeds = {"pictures": ["Cameras"], "power": ["batt*", "slow charging"]}
    model = tx.LDA(2, seed_words=seeds, tokenizer=tx.Tokenizer(stop_words=True, stem=True)).fit(PHONES)
    assert "slow charg" in model.vocabulary_
    assert (model.transform(PHONES)["power"] > 0.5).to_list() == [True, False] * 3


def test_the_defaults_prune_and_join_phrases_in_a_large_corpus():
    chance = np.random.default_rng(0)
    words = ["".join(chance.choice(list("bcdfghklmn"), 6)) for _ in range(700)]
    texts = [
        f"@shop The product {' '.join(chance.choice(words, 12))}. {'Customer service' * (row % 5 == 0)} 42 "
        f"rare{row}"
        for row in range(600)
    ]
    model = tx.LDA(iterations=3).fit(texts)
    assert set(model.vocabulary_) - set(words) == {"customer service"}
    assert len(model.names_) == round((600 * 12) ** 0.5 / 20)


def test_another_language_gets_its_own_stop_words():
    texts = [
        "Der Akku ist sehr schwach und das Laden dauert",
        "Die Kamera ist scharf und das Bild ist auch hell",
    ] * 5
    with pytest.warns(tx.TextimateWarning, match='stop words of "de"'):
        vocabulary = tx.LDA(2).fit(texts).vocabulary_
    assert "akku" in vocabulary and not {"der", "und", "ist"} & set(vocabulary)


def test_terms_settle_alone_what_is_counted():
    assert "goal match" in tx.LDA(2, terms=tx.Terms(2)).fit(NEWS).vocabulary_


def test_topics_that_come_out_the_same_are_reported():
    with pytest.warns(tx.TextimateWarning, match="came out the same"):
        tx.LDA(2).fit(["goal match team"] * 10)


def test_a_fitted_model_survives_pickle_and_deepcopy():
    model = tx.LDA(2).fit(NEWS)
    for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert twin.transform(NEWS).equals(model.transform(NEWS))


@pytest.mark.parametrize(
    ("model", "texts", "message"),
    [
        (tx.LDA(7), PHONES, "Too few texts for 7 topics"),
        (tx.LDA(7), NEWS, "Too few terms for 7 topics"),
        (tx.LDA(2), ["the of", "12"], "No words are left"),
        (tx.LDA(2), [], "No words are left"),
        (tx.LDA(2), csr_matrix((3, 4)), "Too few texts"),
        (tx.LDA(1), NEWS, "from 2 to 1,000"),
        (tx.LDA(2.5), NEWS, "whole number"),
        (tx.LDA(2, seed=-1), NEWS, "seed"),
        (tx.LDA(2, alpha=0), NEWS, "alpha"),
        (tx.LDA(2, method="gibs"), NEWS, 'Did you mean "gibbs"'),
        (tx.LDA(2), csr_matrix([[0.5, 1], [1, 2]]), "whole counts"),
        (tx.LDA(2), csr_matrix([[np.nan, -1], [1, 2]]), "2 cells"),
        (tx.LDA(2, terms=tx.Terms(weighting="tfidf")), NEWS, "needs counts"),
        (tx.LDA(2, seed_words={"sport": "goal"}), NEWS, "takes a list"),
        (tx.LDA(2, seed_words={"sport": ["tennis"]}), NEWS, 'No seed word of "sport"'),
        (tx.LDA(2, seed_words={"a": ["goal"], "b": ["law"], "c": ["team"]}), NEWS, "names 3 topics"),
        (tx.LDA(2, seed_words={"topic_2": ["goal"]}), NEWS, "name of its own"),
        (tx.LDA(2), pl.DataFrame({"a": NEWS, "b": NEWS}), "one column"),
    ],
)
def test_bad_input_gets_a_message(model, texts, message):
    with pytest.raises(tx.TextimateError, match=message):
        model.fit(texts)
