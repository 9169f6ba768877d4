"""Values that R's fixest 0.14.2 gave on synthetic inputs."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import textimate as tx

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")

REFERENCE = Path(__file__).parents[2] / "reference"
CASES = json.loads((REFERENCE / "fixest.out.json").read_text())["cases"]
OTHER_ESTIMATORS = {"fe_twoway_keep_singletons", "fe_twoway_no_ssc"}


def data_named(name):
    if name in "dp":
        return pl.read_csv(REFERENCE / ("fixest_cross.csv" if name == "d" else "fixest_panel.csv"))
    values = pl.col("input", "delivered", "outcome")
    scores = (values - values.mean()) / values.std()
    return pl.read_csv(REFERENCE / "fixest_long.csv").with_columns(
        scores if name == "G" else scores.over("dim")
    )


@pytest.mark.parametrize("name", sorted(set(CASES) - OTHER_ESTIMATORS))
def test_estimates_errors_and_intervals_equal_fixest(name):
    case = CASES[name]
    function, formula, data = re.match(r"(\w+)\((.*?), (\w),", case["call"]).groups()
    clusters = re.search(r"cluster=~([\w+]+)", case["call"])
    result = tx.regress(
        formula,
        data_named(data),
        family="poisson" if function == "fepois" else "linear",
        cluster=clusters and clusters[1].split("+"),
        weights="w" if "weights" in case["call"] else None,
    )
    expected = [set(term.strip("()").split(":")) for term in case["term"]]
    assert [set(term.split(":")) for term in result.table["term"]] == expected
    assert result.rows == case["nobs"]
    for ours, theirs in {
        "estimate": "coef",
        "std_error": "se",
        "low": "lo",
        "high": "hi",
        "p_value": "p",
    }.items():
        np.testing.assert_allclose(result.table[ours], case[theirs], rtol=0, atol=1e-6)
