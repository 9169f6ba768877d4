import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import textimate as tx


def test_counts_and_readability_of_a_known_text():
    row = (
        tx.Statistics()
        .transform(["The beautiful cat sat. Dr. Lee walked to the table! 😀"])
        .row(0, named=True)
    )
    assert (row["words"], row["sentences"], row["distinct_words"]) == (10, 2, 9)
    syllables = 13
    assert row["flesch"] == pytest.approx(206.835 - 1.015 * 5 - 84.6 * syllables / 10)
    assert row["flesch_kincaid"] == pytest.approx(0.39 * 5 + 11.8 * syllables / 10 - 15.59)
    assert row["fog"] == pytest.approx(0.4 * (5 + 10))


def test_readability_does_not_apply_to_other_languages():
    row = tx.Statistics().transform(["Это очень плохо"]).row(0, named=True)
    assert (row["words"], row["flesch"]) == (3, None)


@given(st.lists(st.lists(st.sampled_from("abcde"), min_size=1, max_size=12), min_size=1, max_size=4))
def test_the_moving_type_token_ratio_equals_a_plain_loop(texts):
    expected = [np.mean([len(set(t[n : n + 4])) / 4 for n in range(len(t) - 3)] or np.nan) for t in texts]
    scores = tx.Statistics(window=4).transform([" ".join(text) for text in texts])
    np.testing.assert_allclose(scores["mattr"].to_numpy(), expected)
