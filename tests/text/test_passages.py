import math

import pandas as pd
import polars as pl
import pytest
from scipy.stats import chi2_contingency

import textimate as tx
from textimate.text.language import mostly_other_language, other_language


def test_sentences_keep_their_rows_columns_and_a_missing_text_keeps_a_row():
    text = "Dr. Li of the U.S. team came. it cost 2.5 euros! 😀 Really?\nNo\nwrapped line"
    parts = tx.split(pd.DataFrame({"id": ["a", "b", "c"], "t": [text, None, "你好。再见！"]}), text="t")
    assert parts["t"].fillna("").tolist() == [
        *["Dr. Li of the U.S. team came.", "it cost 2.5 euros! 😀", "Really?", "No\nwrapped line"],
        *["", "你好。", "再见！"],
    ]
    assert "".join(parts["id"]) == "aaaabcc"
    assert parts["sentence"].fillna(0).tolist() == [1, 2, 3, 4, 0, 1, 2]


def test_paragraphs_end_at_blank_lines_and_block_tags():
    parts = tx.split({"t": ["One. Two\nthree.\r\n\r\nFour<br /><br />Five"]}, text="t", unit="paragraph")
    assert parts["t"].to_list() == ["One. Two\nthree.", "Four", "Five"]


def test_keywords_show_as_written_and_stay_within_their_text():
    found = tx.kwic(["before", "Yes, Interest Rates rose fast", "rate"], ["interest rate*", "rate"], window=2)
    assert found.rows() == [(1, "Yes,", "Interest Rates", "rose fast"), (2, "", "rate", "")]
    assert tx.kwic(["nothing"], "rate").height == 0


def test_collocations_have_dunnings_ratio_and_skip_stop_words_and_punctuation():
    texts = (
        ["the customer service was slow"] * 6 + ["customer, service"] * 2 + ["a new customer", "bus service"]
    )
    found = tx.collocations(texts)
    assert found["phrase"].to_list() == ["customer service"]
    tokens, both, first, last = 39, 6, 9, 9
    table = [[both, first - both], [last - both, tokens - first - last + both]]
    assert found["log_likelihood"][0] == pytest.approx(chi2_contingency(table, False, "log-likelihood")[0])
    assert found["npmi"][0] == pytest.approx(math.log(both * tokens / 81) / math.log(tokens / both))


def test_longer_collocations_may_hold_a_stop_word_inside():
    texts = [f"cost of living w{row}" for row in range(9)]
    assert tx.collocations(texts, longest=3)["phrase"].to_list() == ["cost of living"]


def test_only_clear_cases_count_as_another_language():
    english = ["ok", "We flew to Los Angeles via Las Vegas", "Café au lait, très bon, and I liked it", "😡"]
    other = ["El servicio fue muy lento y la comida fría", "Das ist nicht sehr gut", "服务很差", "Это плохо"]
    assert other_language(english + other).tolist() == [False] * 4 + [True] * 4
    assert mostly_other_language(pl.Series([*other, "ok", "the end"]))
    assert not mostly_other_language(pl.Series(english))


def test_a_negative_window_is_refused():
    with pytest.raises(tx.TextimateError, match="cannot be -1"):
        tx.kwic(["tax cut"], "tax", window=-1)
