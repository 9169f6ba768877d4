import numpy as np
import pytest

import textimate as tx
from textimate.measures.topics.quality import matched

WORDS = np.array([f"w{number}x" for number in range(120)])
TOPICS = np.random.default_rng(0).dirichlet(np.full(120, 0.1), 4)


def reviews(stickiness, texts=250, sentences=8):
    chance, written, topics = np.random.default_rng(1), [], []
    for _ in range(texts):
        own = chance.choice(4, sentences, p=chance.dirichlet(np.ones(4)))
        for place in np.flatnonzero(chance.random(sentences - 1) < stickiness):
            own[place + 1] = own[place]
        written.append(". ".join(" ".join(chance.choice(WORDS, 4, p=TOPICS[topic])) for topic in own))
        topics += list(own)
    return written, np.array(topics)


def against_planted(model):
    return matched(TOPICS[:, [int(word[1:-1]) for word in model.vocabulary_]], model.topic_terms_)


@pytest.mark.parametrize("stickiness", [0, 0.6])
def test_planted_topics_sentences_and_stickiness_are_recovered(stickiness):
    texts, topics = reviews(stickiness)
    model = tx.SentenceLDA(4, sticky=True).fit(texts)
    order, cosines = against_planted(model)
    assert cosines.min() > 0.98 and model.stickiness_ == pytest.approx(stickiness, abs=0.1)
    assert np.mean(model.sentences(texts)["topic"].to_numpy() == np.array(model.names_)[order[topics]]) > 0.95


def test_a_short_text_has_one_topic():
    texts, topics = reviews(0, texts=1200, sentences=1)
    model = tx.SentenceLDA(4).fit(texts)
    order, cosines = against_planted(model)
    assert cosines.min() > 0.97 and model.stickiness_ == 0
    assert np.nanmean(model.shares(texts)[range(1200), order[topics]]) > 0.93


def test_shares_are_parts_of_the_sentences_that_have_terms():
    model = tx.SentenceLDA(2).fit(["Goal match team. Vote party law.", "Goal team.", "Law vote."] * 6)
    text = "Goal team goal match. So it is. Law vote. Party law. Vote law party."
    assert sorted(model.shares([text])[0]) == pytest.approx([0.25, 0.75], abs=0.01)
    table = model.sentences([None, text])
    assert table["row"].to_list() == [1] * 5 and table.row(1) == (1, "So it is.", None, None)
