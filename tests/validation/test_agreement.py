import pandas as pd
import polars as pl
import pytest

import textimate as tx

# The worked example of Krippendorff (2011), "Computing Krippendorff's Alpha-Reliability".
WIDE = pl.DataFrame(
    {
        "A": [1, 2, 3, 3, 2, 1, 4, 1, 2, None, None, None],
        "B": [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, None, 3],
        "C": [None, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, None],
        "D": [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, None],
    }
)
WORDS = ["never", "rarely", "sometimes", "often", "always"]


def test_the_published_alphas_at_all_four_levels():
    found = tx.reliability(WIDE)
    alphas = dict(found.table["term", "estimate"].rows())
    levels = [alphas[f"alpha_{level}"] for level in ("nominal", "ordinal", "interval", "ratio")]
    assert levels == pytest.approx([0.743, 0.815, 0.849, 0.797], abs=5e-4)
    assert "alpha (nominal) is 0.74" in repr(found)
    assert found.by_pair.height == 6
    assert found.plot().axes


def test_a_long_table_gives_what_the_wide_one_does():
    long = (
        WIDE.with_row_index("unit")
        .unpivot(index="unit", variable_name="who")
        .sample(fraction=1, shuffle=True, seed=1)
    )
    found = tx.reliability(long, item="unit", coder="who", code="value", level="interval")
    assert found.alpha == pytest.approx(0.849, abs=5e-4)
    assert found.consensus.filter(item=5)["consensus"].item() == 2.5
    with pytest.raises(tx.TextimateError, match="two different codes"):
        tx.reliability(
            pl.concat([long, long.with_columns(value=pl.lit(9, int))]), item="unit", coder="who", code="value"
        )


def test_words_need_an_order_to_be_ranked():
    worded = WIDE.select(pl.all().replace_strict(dict(enumerate(WORDS, 1))))
    assert tx.reliability(worded, order=WORDS).alpha == pytest.approx(0.815, abs=5e-4)
    assert tx.reliability(worded).alpha == pytest.approx(0.743, abs=5e-4)
    with pytest.raises(tx.TextimateError, match="order from low to high"):
        tx.reliability(worded, level="ordinal")


def test_disagreements_put_ties_first_and_the_majority_is_the_consensus():
    found = tx.reliability(WIDE)
    assert found.disagreements["item", "tied"].rows() == [(5, True), (1, False), (7, False)]
    assert found.disagreements["codes_given"][1] == "A: 2; B: 2; C: 3; D: 2"
    assert found.consensus["consensus"].gather([1, 7, 11]).to_list() == [2, 1, 3]


def test_spellings_and_types_merge_across_coders_and_pandas_comes_back():
    data = pd.DataFrame(
        {"ann": ["Yes ", "no", "YES", ""], "bo": [True, False, True, False], "cy": [1.0, 0, 1, None]}
    )
    found = tx.reliability(data)
    assert (found.alpha, found.texts) == (1, 3)
    assert isinstance(found.table, pd.DataFrame)


def test_codes_that_never_vary_have_no_reliability():
    assert "cannot be judged" in repr(tx.reliability({"ann": ["calm"] * 5, "bo": ["calm"] * 5}))
