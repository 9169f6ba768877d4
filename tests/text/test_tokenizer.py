import unicodedata
from types import SimpleNamespace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import textimate as tx
from textimate.text import chunks, rules
from textimate.text.tokens import Gap


def words(text, **options):
    return tx.tokenize([text], **options).to_list()[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We don’t agree", "we don't agree"),
        ("We don't agree", "we don't agree"),
        ("मेरी किताब", "मेरी किताब"),
        ("I own a van", "i own a van"),
        ("\ufeffcafe\u0301 café", "café café"),
        (
            "grew 2.5% #WinterSale @shop https://example.org/a?b=1 👍🏽 👨‍👩‍👧",
            "grew 2.5 #wintersale @shop https://example.org/a?b=1 👍🏽 👨‍👩‍👧",
        ),
        ("fine.<br />Next &amp; last", "fine next last"),
        ('<a href="x.html">so</a> x<a and b>y <3', "so x a and b y 3"),
        ("bad.The end--really, see amazon.com.", "bad the end really see amazon.com"),
        ("soft\u00adhyphen AT&amp;T", "softhyphen at&t"),
        ("iPhone手机很好", "iphone 手机 很好"),
    ],
)
def test_words_are_what_a_reader_sees(text, expected):
    assert words(text) == expected.split()


def test_tokens_equal_quantedas_apart_from_the_documented_differences(reference):
    ours = tx.tokenize(reference("sentences")).to_list()
    theirs = reference("quanteda.out")["cases"]["clean"]["tokens"]
    ampersand_soft_hyphen_and_html = {11, 17, 19}
    for row, (mine, expected) in enumerate(zip(ours, theirs, strict=True)):
        expected = [
            unicodedata.normalize("NFC", word).replace("’", "'") for word in expected if word not in "$€<"
        ]
        assert ((mine or []) == expected) == (row not in ampersand_soft_hyphen_and_html)


def test_options_for_case_numbers_punctuation_and_whitespace():
    text = "Up 3.5% in Q3, Dr. Li said!"
    assert words(text, lower=False, numbers=False) == ["Up", "in", "Q3", "Dr", "Li", "said"]
    assert words(text, punctuation=True) == ["up", "3.5", "%", "in", "q3", ",", "dr", "li", "said", "!"]
    assert words(text, rule="whitespace", lower=False) == text.split()


def test_stop_words_go_before_stems_and_match_either_apostrophe():
    assert words("this was", stem=True, stop_words=True) == []
    assert words("We don’t agree", stop_words=["Don't"]) == ["we", "agree"]
    assert words("We don't agree", stop_words=["don’t"]) == ["we", "agree"]
    assert words("a good problem", stop_words=True) == ["good", "problem"]


def test_stems_lemmas_and_stop_words_follow_the_language():
    assert words("companies running #running", stem=True) == ["compani", "run", "#running"]
    assert words("the mice were", lemmas=True) == ["the", "mouse", "be"]
    assert words("die Häuser", stem=True, stop_words=True, language="German") == ["haus"]
    with pytest.raises(tx.TextimateError, match="no Snowball stemmer"):
        words("x", stem=True, language="zh")


def test_a_users_lemmatizer_sees_each_distinct_word_once():
    seen = []
    assert words("a b a", lemmas=lambda word: seen.append(word) or word * 2) == ["aa", "bb", "aa"]
    assert seen == ["a", "b"]
    pipeline = SimpleNamespace(pipe=lambda some: [[SimpleNamespace(lemma_=word[0])] for word in some])
    assert words("went home", lemmas=pipeline) == ["w", "h"]


def test_phrases_join_before_stop_words_go_and_never_across_punctuation():
    options = {"phrases": ["Cost of living"], "stop_words": True}
    assert words("the cost of living, the cost. Of living", **options) == ["cost of living", "cost", "living"]


def test_gaps_record_what_was_dropped():
    tokens = tx.tokenize(["rent of flats, Mr. Li. Yes\n\nend"], stop_words=True)
    assert tokens.gaps.tolist() == [Gap.TEXT, Gap.WORD, Gap.PUNCTUATION, Gap.NONE, Gap.SENTENCE, Gap.SENTENCE]


def test_the_table_has_one_token_a_row():
    assert tx.tokenize(["a b", None, "c"]).to_frame().rows() == [(0, 0, "a"), (0, 1, "b"), (2, 0, "c")]


def test_many_blocks_and_threads_give_the_same_ids(monkeypatch):
    texts = [f"w{row % 1500} x{row}. é{row % 7}" for row in range(4000)]
    whole = tx.tokenize(texts)
    monkeypatch.setattr(chunks, "_BLOCK_BYTES", 5000)
    monkeypatch.setattr(chunks, "_BLOCK_CHUNKS", 2000)
    monkeypatch.setenv("TEXTIMATE_THREADS", "3")
    parts = tx.tokenize(texts)
    assert parts.to_list() == [text.replace(".", "").split() for text in texts]
    assert (parts.ids == whole.ids).all() and (parts.gaps == whole.gaps).all()


@given(st.lists(st.text("abÉ我😀.,' \t\n\u00a0\u3000"), max_size=6))
def test_whitespace_mode_is_pythons_split(texts):
    expected = [text.split() or None for text in texts]
    assert tx.tokenize(texts, rule="whitespace", lower=False).to_list() == expected


@given(st.lists(st.text(max_size=30), max_size=5))
def test_any_text_gives_the_same_tokens_alone_and_in_a_batch(texts):
    together = tx.tokenize(texts).to_list()
    assert together == [words(text) for text in texts]
    assert all(token and token == "".join(token.split()) for row in together for token in row or ())


@given(st.text("abD1.,'-_#&!(", min_size=1, max_size=14))
def test_a_chunk_is_cut_the_same_whatever_else_its_rule_must_look_for(chunk):
    plain, wide, with_address = rules.separate_pieces(pl.Series([chunk, f"{chunk} é", f"{chunk} x@y.z"]))
    assert (f"{plain} é", f"{plain} x@y.z") == (wide, with_address)
