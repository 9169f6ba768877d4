import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy import stats

import textimate as tx
from textimate.stats.means import Measured, group_means

random = np.random.default_rng(0)
DATA = pl.DataFrame(
    {
        "g": random.choice(["b", "a"], 600),
        "school": np.arange(600) // 15,
        "value": random.normal(size=600) + random.normal(size=40).repeat(15),
        "hit": random.random(600) < 0.1,
        "w": random.uniform(0.5, 2, 600),
    }
)


def test_means_get_students_interval_and_shares_wilsons():
    first = DATA.filter(g="a")
    mean, share = (group_means(DATA, name, ["g"]).row(0, named=True) for name in ("value", "hit"))
    assert (mean["g"], mean["n"]) == ("a", first.height)
    assert (mean["low"], mean["high"]) == pytest.approx(
        stats.ttest_1samp(first["value"], 0).confidence_interval()
    )
    wilson = stats.binomtest(first["hit"].sum(), first.height).proportion_ci(method="wilson")
    assert (share["low"], share["high"]) == pytest.approx(wilson, abs=2e-4)


@pytest.mark.parametrize(
    "options", [{"cluster": "school"}, {"weights": "w"}, {"cluster": "school", "weights": "w"}]
)
def test_weighted_and_clustered_means_agree_with_a_regression(options):
    ours, theirs = group_means(DATA, "value", **options), tx.regress("value ~ 1", DATA, **options).table
    assert ours["estimate"][0] == pytest.approx(theirs["estimate"][0])
    assert ours["std_error"][0] == pytest.approx(theirs["std_error"][0], rel=1e-3)


def test_thin_groups_keep_their_line_and_a_share_of_zero_has_room():
    data = pl.DataFrame(
        {"g": ["none"] * 20 + ["one", "empty", None, None], "hit": [0] * 20 + [1, None, 0, 1]}
    )
    table = group_means(data, "hit", ["g"])
    assert table["g", "n", "estimate"].rows() == [
        ("empty", 0, None),
        ("none", 20, 0),
        ("one", 1, 1),
        (None, 2, 0.5),
    ]
    assert table["high"].to_list()[:3] == [None, pytest.approx(0.16113, abs=1e-5), None]


@pytest.mark.parametrize(("share", "coded"), [(0.3, 100), (0.06, 25)])
def test_corrected_shares_cover_in_each_of_many_groups(share, coded):
    random, rows = np.random.default_rng(1), 600 * coded * 4
    group = np.arange(rows) % 600
    truth = share * (0.5 + group / 600)
    hit = random.random(rows) < truth
    score = 2.5 * hit + group % 3 / 2 + random.normal(size=rows)
    chances = np.where(score > 2, 0.5, 0.2)
    data = pl.DataFrame(
        {"g": group, "p": chances, "hit": np.where(random.random(rows) < chances, hit, np.nan)}
    )
    table = group_means(data, "hit", ["g"], measured=Measured(pl.DataFrame({"s": score}), "p"))
    assert 0.93 <= ((table["low"] <= truth[:600]) & (table["high"] >= truth[:600])).mean() <= 0.995
    alone = group_means(data.with_columns(w=1 / chances), "hit", ["g"], weights="w")
    # With a case or two in a group, the interval claims no gain from the measure.
    assert (table["high"] - table["low"]).mean() < (alone["high"] - alone["low"]).mean() * (
        0.9 if coded > 25 else 1.2
    )


def test_importing_it_loads_nothing_heavy():
    heavy = {"formulaic", "numba", "pandas", "scipy.stats"}
    code = f"import sys, textimate.stats.means; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
