import math
from fnmatch import fnmatchcase

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import textimate as tx

MOOD = {"positive": ["good", "great"], "negative": ["bad"]}


def scored(entries, text, **settings):
    return tx.Dictionary(entries, **settings).transform([text]).row(0, named=True)


def test_a_phrase_counts_once_and_not_across_a_sentence_end():
    money = {"money": ["interest rate*", "rate*"]}
    text = "Interest rates rose, and my rate fell."
    assert scored(money, text, score="count") == {"money": 2, "coverage": 3 / 7}
    assert scored(money, text, score="share")["money"] == 2 / 7
    assert scored({"money": ["interest rate*"]}, "I lost interest. Rates fell.")["money"] == 0


def test_a_word_in_three_categories_is_covered_once():
    assert scored({name: ["glad"] for name in "abc"}, "glad today") == dict.fromkeys(
        [*"abc", "coverage"], 0.5
    )


def test_the_longest_entry_wins_in_a_script_without_spaces():
    countries = tx.Dictionary({"IN": ["印度"], "ID": ["印度尼西亚"]}, score="count")
    assert countries.transform(["我去印度尼西亚", "我爱印度"])["IN", "ID"].rows() == [(0, 1), (1, 0)]


@pytest.mark.parametrize(("case", "nested"), [("lookup", True), ("lookup_nested_dictionary", False)])
def test_counts_equal_quantedas_but_for_the_curly_apostrophe_and_a_lone_hash(reference, case, nested):
    expected = reference("quanteda.out")["cases"][case]
    scores = tx.Dictionary(reference("dictionary"), score="count", nested=nested).transform(
        reference("sentences")
    )
    difference = scores[expected["features"]].fill_null(0).to_numpy() - expected["matrix"]
    found = {
        (row, expected["features"][column]): difference[row, column]
        for row, column in np.argwhere(difference)
    }
    assert found == {(1, "contraction"): 1, (19, "hashtag"): -1}


def test_an_entrys_punctuation_must_be_in_the_text():
    entries = {"praise": ["A+", ":)", ":*", "❤"]}
    assert scored(entries, "a day: so so", score="count")["praise"] == 0
    assert scored(entries, "An A+ day :) ❤️", score="share") == {"praise": 3 / 4, "coverage": 2 / 4}


def test_weights_and_the_most_specific_entry():
    entries = {"tone": {"happ*": 1, "happy": 3, "sad": -2}}
    assert scored(entries, "happy happier sad day", score="sum")["tone"] == 2
    assert scored(entries, "happy happier sad day")["tone"] == 2 / 4
    assert scored(entries, "happy happier sad day", score="balance")["tone"] == 4 / 6


def test_balance_is_null_without_a_match_and_needs_two_sides():
    assert scored(MOOD, "good great bad day", score="balance")["balance"] == 2 / 3
    assert scored(MOOD, "a day", score="balance")["balance"] is None
    with pytest.raises(tx.TextimateError, match="positive"):
        scored({"money": ["rent"]}, "rent", score="balance")


def test_negation_reaches_three_words_within_a_clause():
    def positive(text, negation):
        return scored(MOOD, text, score="count", negation=negation)["positive"]

    assert [positive("It isn’t very good", how) for how in ("ignore", "drop", "flip")] == [1, 0, -1]
    assert [positive(t, "flip") for t in ("No, good", "not big but good", "not a b c good")] == [1, 1, 1]
    assert tx.Dictionary(MOOD, negation="flip").transform(["not", "good"])["positive"][1] == 1
    assert scored(MOOD, "not bad", score="balance", negation="flip")["balance"] == 1


def test_tfidf_scores_use_the_idf_frozen_at_fit():
    corpus, entries = ["good good bad day", "good day", None, "a day"], {"tone": {"good": 1, "bad": -1}}
    total = (2 * math.log(3 / 2) - math.log(3)) / 4
    for score, expected in (("tfidf", total), ("tfidf_mean", total / 2)):
        assert tx.Dictionary(entries, score=score).fit(corpus).transform(corpus[:1])["tone"][
            0
        ] == pytest.approx(expected)


def test_stop_words_shorten_the_text_but_never_an_entry():
    settings = {"tokenizer": tx.Tokenizer(stop_words=True, stem=True), "score": "share"}
    assert scored({"x": ["not working"]}, "it is working", **settings)["x"] == 0
    assert scored({"x": ["not working"]}, "the lift has not worked", **settings)["x"] == 1 / 2


def test_explain_lists_each_match():
    found = tx.Dictionary({"money": ["interest rate*"]}).explain([None, "Interest rates rose"])
    assert found.rows() == [(1, "money", "interest rates", "interest rate*", 1.0)]


def test_asterisks_that_censor_are_not_wildcards(tmp_path):
    (tmp_path / "rude.txt").write_text("f**k\nsh*t\nawful\n")
    scores = tx.Dictionary.from_file(tmp_path / "rude.txt", score="count").transform(["folk shirt", "sh*t"])
    assert scores["rude"].to_list() == [0, 1]


def test_one_censored_word_leaves_a_lists_wildcards_working(tmp_path):
    (tmp_path / "rude.txt").write_text("f**k\ndamn*\n")
    measure = tx.Dictionary.from_file(tmp_path / "rude.txt", score="count")
    assert measure.transform(["folk", "f**k", "damned"])["rude"].to_list() == [0, 1, 1]


def test_entries_marked_not_to_keep_are_left_out_of_a_file_and_a_table(tmp_path):
    entries = pl.DataFrame({"category": ["a", "a"], "pattern": ["tax", "loan"], "keep": ["Yes", "no"]})
    tx.write(entries, tmp_path / "pruned.csv")
    for measure in (tx.Dictionary(entries), tx.Dictionary.from_file(tmp_path / "pruned.csv")):
        assert measure.explain(["tax loan"])["match"].to_list() == ["tax"]


def test_missing_entries_columns_of_phrases_and_a_lone_negator_are_taken_as_meant():
    assert scored({"*": ["x", None, float("nan")]}, "x none nan", score="count")["*"] == 1
    assert (
        scored({"a": ["x"]}, "x y z", tokenizer=tx.Tokenizer(phrases=pl.Series(["y z", "v w"])))["a"] == 0.5
    )
    assert scored({"a": ["gut"]}, "nicht gut", score="count", negation="flip", negators="nicht")["a"] == -1


@pytest.mark.parametrize(
    ("entries", "settings", "message"),
    [
        ({"a": None}, {}, "has no entries"),
        ({"a": [("good", 2)]}, {}, "mapping from word to weight"),
        ({"a": {"good": "2"}}, {}, "Make it a number"),
        ({"a": ["tea"]}, {"negation": "flip", "negators": ["lack of"]}, "one word"),
        (pl.DataFrame({"category": ["a"], "pattern": ["x"], "keep": ["maybe"]}), {}, "yes or no"),
    ],
)
def test_entries_that_would_be_misread_are_refused(entries, settings, message):
    with pytest.raises(tx.TextimateError, match=message):
        scored(entries, "a good cup of tea", **settings)


def test_changing_the_entries_takes_effect():
    measure = tx.Dictionary({"a": ["x"]})
    measure.transform(["x"])
    assert measure.set_params(entries={"b": ["y"]}).transform(["y"])["b"][0] == 1


def test_it_knows_whether_its_entries_are_english():
    assert tx.Dictionary(MOOD).english_only
    assert not tx.Dictionary({"gut": ["schön", "wunderbar", "prima"]}).english_only


@pytest.mark.parametrize("entries", [{}, {"a": []}, "moral.dic", {"a": {"x": float("nan")}}])
def test_bad_entries_are_refused(entries):
    with pytest.raises(tx.TextimateError):
        scored(entries, "text")


def plain_count(phrases, words):
    """Leftmost and longest, one position at a time."""
    place = count = 0
    while place < len(words):
        fits = [
            p for p in phrases if len(p) <= len(words) - place and all(map(fnmatchcase, words[place:], p))
        ]
        count += bool(fits)
        place += max(map(len, fits), default=1)
    return count


PATTERNS = st.sampled_from(["a", "b", "ab", "a*", "*b", "a?", "*a*", "b*a", "ab*"])
WORDS = st.lists(st.sampled_from(["a", "b", "ab", "ba", "abb", "c"]), min_size=1, max_size=10)


@given(
    st.lists(
        st.lists(st.lists(PATTERNS, min_size=1, max_size=3), min_size=1, max_size=4), min_size=1, max_size=3
    ),
    st.lists(WORDS, min_size=1, max_size=3),
)
def test_the_matcher_equals_a_plain_search(categories, texts):
    entries = {f"c{n}": [" ".join(phrase) for phrase in phrases] for n, phrases in enumerate(categories)}
    scores = tx.Dictionary(entries, score="count", nested=True).transform(
        [" ".join(words) for words in texts]
    )
    assert scores[list(entries)].rows() == [
        tuple(plain_count(c, words) for c in categories) for words in texts
    ]
