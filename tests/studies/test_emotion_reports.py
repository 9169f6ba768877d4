import datetime

import numpy as np
import polars as pl
import pytest
from scipy import stats

import textimate as tx
from textimate.measures.emotions.theory import EMOTIONS
from textimate.studies.emotion_segments import author_segments
from textimate.studies.emotions import emotion_profile


def scores_with(count, **columns):
    return pl.DataFrame(dict.fromkeys(EMOTIONS, np.full(count, 0.1)) | columns, nan_to_null=True)


def months(numbers):
    return pl.Series([datetime.date(2024, 1 + number, 1) for number in numbers])


def test_means_have_students_interval_and_skip_missing_rows():
    anger = np.random.default_rng(0).random(30)
    anger[3] = np.nan
    group = pl.Series(["b"] * 20 + ["a"] * 8 + ["alone", None])
    table = emotion_profile(scores_with(30, anger=anger), group=group).table.filter(emotion="anger")
    assert table.select("group", "texts").rows() == [("a", 8), ("alone", 1), ("b", 19)]
    expected = stats.ttest_1samp(np.delete(anger[:20], 3), 0).confidence_interval()
    assert table.select("low", "high").row(2) == pytest.approx(expected) and table["low"][1] is None


def test_copies_within_a_cluster_do_not_narrow_an_interval():
    joy = np.random.default_rng(0).random(12)
    copied = emotion_profile(
        scores_with(60, joy=np.repeat(joy, 5)), cluster=pl.Series(np.repeat(range(12), 5))
    )
    expected = stats.ttest_1samp(joy, 0).confidence_interval()
    assert copied.table.filter(emotion="joy").select("low", "high").row(0) == pytest.approx(expected)


def test_the_report_names_the_widest_gap_and_the_peak(tmp_path):
    group, month = np.tile(["<b>x</b>", "y"], 60), np.repeat(range(6), 20)
    jitter = np.random.default_rng(0).normal(0, 0.01, 120)
    scores = scores_with(
        120, anger=0.2 + 0.3 * (group == "y") + jitter, fear=0.1 + 0.5 * (month == 3) + jitter
    )
    profile = emotion_profile(scores, group=pl.Series(group), period=months(month))
    wheel, lines = profile.sections()
    assert "differ most in anger, from 0.20 for <b>x</b> to 0.50 for y" in wheel.finding
    assert "fear: 0.60 in the period from 2024-04-01" in lines.finding
    page = tx.write_report(profile, tmp_path).read_text()
    assert page.count("<img") == 2 and "<b>x</b>" not in page


def panel(random, fall=0.0):
    """60 authors in three kinds over six months. The fans' joy falls by `fall` from the first to the last."""
    author, month = np.repeat(range(60), 6), np.tile(range(6), 60)
    fan, critic = author < 20, author >= 45
    joy = 0.1 + fan * (0.8 - fall * month / 5) + random.normal(0, 0.03, 360)
    return scores_with(360, joy=joy, anger=0.1 + 0.6 * critic), pl.Series("who", author), months(month)


def test_authors_fall_into_their_segments_and_a_fading_one_shows(tmp_path):
    scores, author, period = panel(np.random.default_rng(0), fall=0.4)
    result = author_segments(scores, author, period=period)
    assert result.table.select("segment", "authors").rows() == [
        ("advocates", 20),
        ("undecided", 25),
        ("at risk", 15),
    ]
    assert result.trends["estimate"].to_list() == pytest.approx([-0.2, 0, 0], abs=0.02)
    assert "33% are advocates and 25% are at risk" in repr(result) and "among advocates" in repr(result)
    tx.write_report(result, tmp_path)
    assert tx.read(tmp_path / "authors.csv").height == 60


def test_the_interval_of_a_trend_covers_no_change():
    random = np.random.default_rng(1)
    trends = pl.concat(
        author_segments(s, a, period=p).trends for s, a, p in (panel(random) for _ in range(100))
    )
    assert 0.91 <= ((trends["low"] < 0) & (trends["high"] > 0)).mean() <= 0.99


def test_new_authors_arriving_are_no_change_within_authors():
    author, month = np.repeat(range(40), 2), np.repeat([0, 4], 40) + np.tile([0, 1], 40)
    joy = 0.5 + 0.3 * (month >= 4) + np.random.default_rng(0).normal(0, 0.002, 80)
    result = author_segments(scores_with(80, joy=joy), pl.Series(author), period=months(month))
    assert np.ptp(result.over_time["estimate"].to_numpy()) > 0.14 and abs(result.trends["estimate"][0]) < 0.01


def test_rows_without_an_author_are_counted_and_one_time_authors_get_a_caution():
    result = author_segments(scores_with(4), pl.Series("who", ["Ann", "Bo", None, " "]))
    assert result.left_out == 2 and result.trends is None and "wrote one text" in repr(result)
    assert result.plot().axes
    with pytest.raises(tx.TextimateError, match='"who"'):
        author_segments(scores_with(1), pl.Series("who", [None], pl.String))


def test_a_line_breaks_at_thin_and_empty_periods():
    month = np.repeat([0, 1, 2, 3, 5], [9, 9, 2, 9, 9])
    figure = emotion_profile(scores_with(len(month)), period=months(month)).sections()[1].charts[0]()
    assert np.isnan(figure.axes[0].lines[0].get_ydata()).tolist() == [False, False, True, False, True, False]
