import random

import numpy as np
import polars as pl
import pytest
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

import textimate as tx

WORDS = """good GOOD bad bad, great! awful?? love hate no No not isn't never so this without doubt kind of
sort least at very VERY barely but BUT, or nor the shit bomb ass yeah right kiss death to die for just enough
bus stop :) :( 😀 😡good ❤️ day the a (fine) !!! ? care like"""


def test_scores_equal_vadersentiments_on_texts_that_exercise_every_rule():
    chance, peer = random.Random(0), SentimentIntensityAnalyzer()
    phrases = ["kiss of death", "to die for", "kind of", "never so", "without doubt", "the bomb", "at least"]
    texts = [" ".join(chance.choices(WORDS.split() + phrases, k=chance.randint(1, 14))) for _ in range(6000)]
    # Where valences cancel, the package's sign is rounding noise that changes with the version of Python.
    totals = tx.Sentiment().explain(texts).group_by("row").agg(pl.col("valence").sum())
    cancelling = set(totals.filter(pl.col("valence").abs() < 1e-9)["row"])
    assert len(cancelling) < 60
    texts = [text for row, text in enumerate(texts) if row not in cancelling]
    expected = [peer.polarity_scores(text)["compound"] for text in texts]
    np.testing.assert_allclose(tx.Sentiment().transform(texts)["sentiment"], expected, atol=1e-9)


def test_curly_apostrophes_and_html_do_not_hide_a_negative():
    assert (tx.Sentiment().transform(["I don’t like it", "It was awful.<br />Next"])["sentiment"] < 0).all()


def test_another_language_is_not_applicable_rather_than_neutral():
    texts = ["服务很差", "El servicio fue muy lento y la comida fría.", "It is a table."]
    with pytest.warns(tx.TextimateWarning, match="2 texts not in English"):
        assert tx.Sentiment().transform(texts)["sentiment"].to_list() == [None, None, 0]
    assert tx.Sentiment(other_languages="score").transform(texts)["sentiment"].null_count() == 0


def test_explain_gives_each_words_valence_in_context():
    assert tx.Sentiment().explain([None, "not good."]).rows() == [(1, "good", pytest.approx(1.9 * -0.74))]


def test_the_english_names_of_emojis_do_not_make_a_text_english():
    with pytest.warns(tx.TextimateWarning, match="1 text not in English"):
        scores = tx.Sentiment().transform(["El servicio fue muy lento y la comida fría 😂😂😂", "😂"])
    assert scores["sentiment"].is_null().to_list() == [True, False]
