import datetime as dt

import numpy as np
import polars as pl
import pytest

import textimate as tx
from textimate.stats.alerts import count_surprises, surprises

pytestmark = pytest.mark.filterwarnings("ignore::textimate.TextimateWarning")
START = np.datetime64("2024-01-01")


def series(seed=0, days=40, each=30, shock=0.0):
    """Two brands, with a shock a brand and day that all its texts share."""
    chance = np.random.default_rng(seed)
    day, brand = np.repeat(np.arange(days), 2 * each), np.tile(np.repeat([0, 1], each), days)
    y = chance.normal(size=len(day)) + chance.normal(0, shock, (days, 2))[day, brand]
    return pl.DataFrame(
        {"t": "some words", "date": START + day, "day": day, "brand": np.array(["a", "b"])[brand], "y": y}
    )


def track(data, **options):
    return tx.track(data, **{"text": "t", "time": "date", "period": "day", "measure": "y"} | options)


def test_the_panel_has_every_period_and_an_empty_one_has_no_mean():
    data = {
        "t": ["x"] * 4 + [None],
        "date": ["2024-01-01"] * 3 + ["2024-01-03"] * 2,
        "g": [*"aabaa"],
        "y": [1.0, 3, -3, 5, 9],
    }
    panel = track(data, by="g").table
    assert panel["volume", "estimate", "sum"].rows() == [
        (2, 2, 4),
        (0, None, 0),
        (1, 5, 5),
        (1, -3, -3),
        (0, None, 0),
        (0, None, 0),
    ]
    assert panel["tone_x_attention"].to_list() == pytest.approx([4 / 3, None, 5, -1, None, 0])


def test_days_and_hours_follow_the_time_zone():
    data = {"t": ["x"] * 2, "date": ["2024-03-01T03:00:00Z", "2024-03-01T06:00:00Z"], "y": [1.0, 2]}
    assert track(data, zone="America/New_York").table["period"].to_list() == [
        dt.date(2024, 2, 29),
        dt.date(2024, 3, 1),
    ]
    fall_back = data | {"date": ["2024-11-03T05:30:00Z", "2024-11-03T06:30:00Z"]}
    assert track(fall_back, zone="America/New_York", period="hour").table["volume"].to_list() == [1, 1]
    with pytest.raises(tx.TextimateError, match="no time zone"):
        track(data, zone="Eastern Time")


def test_an_event_in_mid_week_gives_the_plain_difference_in_differences():
    data = series().with_columns(y=pl.col("y") + (pl.col("day") >= 17) * (1 + (pl.col("brand") == "a")))
    means = (
        data.group_by("brand", after=pl.col("day") >= 17).agg(pl.col("y").mean()).sort("brand", "after")["y"]
    )
    effects = track(data, by="brand", period="week", event=tx.Event("2024-01-18", control="B")).effects
    assert effects.table["estimate"][0] == pytest.approx(means[1] - means[0] - means[3] + means[2])
    assert effects.leads_and_lags["lag"].to_list() == [-3, -2, -1, 0, 1, 2, 3]
    assert effects.leads_and_lags["estimate"].round().to_list() == [0, 0, 0, 1, 1, 1, 1]
    assert track(data, by="brand", event="2024-01-18").effects.table["estimate"][1] == pytest.approx(
        means[3] - means[2]
    )


def test_intervals_cover_when_a_day_s_texts_share_a_shock():
    from textimate.studies.tracking.events import changes

    covered = 0
    for seed in range(60):
        rows = series(seed, days=16, shock=0.5).select(
            "y", text=0, moment=0, weight=1.0, group="brand", lag=pl.col("day") - 8, value="y"
        )
        covered += changes(rows, ["b"])["p_value"][0] > 0.05
    assert covered >= 53


def test_human_codes_undo_a_measure_that_drifts_at_the_event():
    data, chance = series(each=60), np.random.default_rng(1)
    drift = (pl.col("day") >= 20) & (pl.col("brand") == "a")
    data = data.with_columns(
        y=pl.col("y") + drift, code=pl.when(pl.Series(chance.random(data.height) < 0.2)).then("y")
    )
    event = tx.Event("2024-01-21", control="b", human="code")
    corrected, naive = track(data, by="brand", event=event).effects.table.rows(named=True)
    assert corrected["corrected"] and corrected["low"] < 0 < corrected["high"] < 0.5 < naive["low"]
    with pytest.warns(tx.TextimateWarning, match="coded texts on each side"):
        track(data.with_columns(code=pl.when(pl.col("day") < 20).then("code")), by="brand", event=event)


def test_scores_from_two_measures_are_refused(cli, tmp_path):
    parts = []
    for number, measure in enumerate([tx.Sentiment(), tx.Sentiment(other_languages="score")]):
        tx.write(series(days=2, each=2), tmp_path / "in.csv")
        tx.score(tmp_path / "in.csv", text="t", measures=measure, out=tmp_path / f"{number}.csv")
        parts.append(tx.read(tmp_path / f"{number}.csv"))
    assert track(parts[0], measure="sentiment").table.height == 2
    with pytest.raises(tx.TextimateError, match="different measures"):
        track(pl.concat(parts), measure="sentiment")


def test_the_index_gives_each_source_the_same_say():
    shares = {"big": (100, [0.1, 0.2, 0.3]), "small": (10, [0.6, 0.2, 0.4])}
    rows = [
        ("policy is uncertain" if n < share * size - 0.5 else "calm", f"2024-0{month + 1}-15", paper)
        for paper, (size, own) in shares.items()
        for month, share in enumerate(own)
        for n in range(size)
    ]
    data = pl.DataFrame(rows, ["t", "date", "paper"], orient="row")
    panel = track(data, measure=tx.Query("policy NEAR uncertain*"), source="paper", period="month").table
    assert panel["index"].to_list() == pytest.approx([100, 75, 125])


def test_fundamentals_are_partialled_out():
    prices = np.random.default_rng(3).normal(size=40)
    data = (
        series()
        .with_columns(price=pl.Series(prices).gather(series()["day"]))
        .with_columns(y=pl.col("y") + 2 * pl.col("price"))
    )
    found = track(data, fundamentals={"date": START + np.arange(40), "price": prices})
    means = found.table["estimate"].to_numpy()
    assert found.table["unexplained"].to_numpy() == pytest.approx(
        means - np.polyval(np.polyfit(prices, means, 1), prices)
    )
    assert track(data, fundamentals=["price"]).slopes["estimate"][0] == pytest.approx(
        found.slopes["estimate"][0]
    )
    shifted = data.with_columns(y=2 * pl.col("price") + (pl.col("brand") == "a") + (pl.col("day") == 0))
    rest = track(shifted, by="brand", fundamentals=["price"]).table["unexplained"].to_numpy()
    assert rest[:40] == pytest.approx(rest[40:]) and rest.argmax() % 40 == 0


def test_weights_remove_a_drift_in_who_writes():
    data = {
        "t": ["x"] * 20,
        "date": START + np.repeat([0, 1], 10),
        "age": ["young"] * 8 + ["old"] * 11 + ["young"],
    }
    data["y"] = [float(age == "old") for age in data["age"]]
    assert track(data, weights={"age": {"Young": 30, "old": 70}}).table[
        "estimate"
    ].to_list() == pytest.approx([0.7, 0.7])


def test_raking_meets_every_margin_or_refuses():
    chance = np.random.default_rng(0)
    data = pl.DataFrame(
        {"sex": chance.choice(["f", "m"], 300, p=[0.7, 0.3]), "band": chance.integers(3, size=300)}
    )
    weights = tx.population_weights(data, {"sex": {"f": 0.5, "m": 0.5}, "band": {0: 0.2, 1: 0.3, 2: 0.5}})
    assert (
        weights.filter(data["sex"] == "f").sum()
        == pytest.approx(150)
        == weights.filter(data["band"] == 2).sum()
    )
    with pytest.raises(tx.TextimateError, match="has no writer"):
        tx.population_weights(data, {"sex": {"f": 0.5, "m": 0.4, "x": 0.1}})


@pytest.mark.parametrize("shock", [0, 0.3])
def test_alerts_hold_their_rate_with_no_event(shock):
    chance = np.random.default_rng(0)
    sizes = chance.integers(5, 100, 20_000)
    values = chance.normal(0, sizes**-0.5) + chance.normal(0, shock, len(sizes))
    assert 0.003 < (surprises(values, 1 / sizes)[1] < 0.01).mean() < 0.013
    counts = chance.poisson(30 * np.exp(chance.normal(0, shock, len(sizes))))
    assert 0.002 < (count_surprises(counts.astype(float))[1] < 0.01).mean() < 0.013


def test_the_command_flags_a_bad_day_and_says_what_it_was_about(cli, tmp_path):
    chance, data = np.random.default_rng(0), series(days=20)
    texts = pl.Series(chance.choice(["good flight", "a flight", "bad seat", "lovely crew"], data.height))
    outage = (pl.col("day") == 12) & (pl.col("brand") == "b")
    tx.write(
        data.with_columns(t=pl.when(outage).then(pl.lit("awful outage")).otherwise(texts)), tmp_path / "a.csv"
    )
    run = cli(
        "track",
        tmp_path / "a.csv",
        "--text",
        "t",
        "--time",
        "date",
        "--by",
        "brand",
        "--period",
        "day",
        "--event",
        "2024-01-08",
        "--control",
        "a",
        "--out",
        tmp_path / "o",
    )
    assert "most unusual day was 2024-01-13: sentiment for b" in run.out and "relative to a" in run.out
    assert "outage" in tx.read(tmp_path / "o/tables/the_strongest_alerts.csv")["words"][0]
    assert tx.read(tmp_path / "o/panel.csv").height == 40


def test_a_date_kept_as_its_midnight_stays_on_its_day_in_any_zone():
    data = {"t": ["x"] * 2, "date": [dt.datetime(2024, 3, 1), dt.datetime(2024, 3, 2)], "y": [1.0, 2]}
    assert track(data, zone="America/New_York").table["period"][0] == dt.date(2024, 3, 1)
    with pytest.raises(tx.TextimateError, match="no time zone"):
        track(data, zone="Eastern Time")


def test_an_event_is_placed_on_the_clock_of_the_texts():
    data = series(days=6, each=3)
    lags = track(data, event=START + 2).effects.leads_and_lags["lag"]
    assert lags.to_list() == [-2, -1, 0, 1, 2, 3]
    with pytest.warns(tx.TextimateWarning, match="whole day of the event counts as before"):
        track(data, event="2024-01-03 09:00")
    with pytest.raises(tx.TextimateError, match="names a time zone"):
        track(data, event="2024-01-03T09:00-05:00")
    # That midnight never came in Sao Paulo.
    data = {"t": ["x"] * 4, "date": [f"2018-11-0{day}T15:00Z" for day in "3344"], "y": [1.0, 2, 4, 5]}
    assert track(data, zone="America/Sao_Paulo", event="2018-11-04").effects.table["estimate"][0] == 3


def test_a_shift_in_the_volumes_of_the_controls_is_no_effect():
    rows = [
        ("x", START + day, brand, level + n % 2)
        for day in range(8)
        for brand, level, count in (
            ("a", 0, 4),
            ("b", 5, 20 if day > 3 else 2),
            ("c", -5, 4),
            ("d", 9, 4 * (day > 3)),
        )
        for n in range(count)
    ]
    data = dict(zip(("t", "date", "brand", "y"), map(np.array, zip(*rows, strict=True)), strict=True))
    effects = track(data, by="brand", event=tx.Event("2024-01-05", control=["b", "c", "d"])).effects
    assert [*effects.table["estimate"], *effects.leads_and_lags["estimate"]] == pytest.approx([0] * 9)


def test_one_period_after_an_event_varies_as_much_as_those_before():
    from textimate.studies.tracking.events import changes

    covered = 0
    for seed in range(40):
        rows = series(seed, days=13, each=100, shock=0.5).filter(brand="a")
        rows = rows.select(text=0, moment=0, weight=1.0, group="brand", lag=pl.col("day") - 12, value="y")
        covered += changes(rows, [])["p_value"][0] > 0.05
    assert covered >= 36


def test_weights_remove_a_change_in_who_writes_in_mid_period():
    old = np.tile([1, 0, 0, 0], 28) ^ (np.arange(112) >= 40)
    data = {"t": ["x"] * 112, "date": START + np.arange(112) // 4, "old": old, "y": old * 1.0}
    found = track(data, period="week", event="2024-01-11", weights={"old": {0: 0.5, 1: 0.5}})
    assert found.effects.table["estimate"][0] == pytest.approx(0, abs=1e-6)


def test_scores_stay_scores_as_text_and_under_the_name_status():
    data = {"t": ["vip", "plain", "plain"], "date": ["2024-01-01"] * 3, "y": ["1", "4", "NA"]}
    assert track(data).table["score", "estimate"].rows() == [("y", 2.5)]
    words = tx.Dictionary({"status": ["vip"], "other": ["plain"]})
    assert track(data, measure=words).table["score"].to_list() == ["status", "other"]


def test_closed_weekends_raise_no_more_alerts_on_weekdays():
    from textimate.studies.tracking.unusual import _volume_surprises

    chance = np.random.default_rng(0)
    counts = chance.poisson(200 * np.exp(chance.normal(0, 0.3, 28_000))) * (np.arange(28_000) % 7 < 5)
    p_values = _volume_surprises(counts.astype(float), True)[1]
    assert (p_values[counts > 0] < 0.01).mean() < 0.011


def test_waves_may_come_as_text():
    data = {"t": ["x"] * 4, "date": ["9", "9", "10", "10"], "y": [1.0, 2, 4, 5]}
    effect = track(data, event=tx.Event("10", control=None)).effects.table.row(0, named=True)
    # Welch's test of two texts against two, whose t has 2 degrees of freedom.
    assert (effect["estimate"], effect["high"]) == pytest.approx((3, 3 + 4.3027 * 0.5**0.5), abs=1e-3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"text": "day", "measure": None}, "holds no words"),
        ({"measure": tx.Sentiment}, "not a measure"),
        ({"event": ""}, "needs a date"),
        ({"fundamentals": {"date": ["2020-01-01"], "price": [1.0]}}, "No period with texts"),
        ({"by": "brand", "weights": "nothing"}, "no text a weight"),
        ({"weights": {"variable": ["brand"] * 3, "level": [*"aba"], "share": [1, 2, 3]}}, "twice"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(options, cause):
    with pytest.raises(tx.TextimateError, match=cause):
        track(series(days=3, each=2).with_columns(nothing=0), **options)
