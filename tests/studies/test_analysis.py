import datetime
import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import textimate as tx
from textimate.stats.differences import welch
from textimate.studies.breakdown import breakdown
from textimate.studies.estimation import estimate_means
from textimate.studies.periods import periods

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")


@pytest.fixture(scope="module")
def survey():
    return tx.example()


def means_of(values, **columns):
    data = pl.DataFrame(columns)
    return estimate_means(pl.Series("y", values), breakdown(data, **{name: name for name in columns}))


def test_group_tests_equal_statsmodels_and_scipys():
    chance = np.random.default_rng(0)
    samples = [
        chance.normal(mean, spread, size) for mean, spread, size in ((0, 1, 22), (1, 3, 30), (0.5, 2, 17))
    ]
    found = means_of(np.concatenate(samples), by=np.repeat(["a", "b", "c"], [22, 30, 17]))
    assert found.p_value == pytest.approx(0.005911109363793188)  # anova_oneway(samples, use_var="bf")
    pair, row = stats.ttest_ind(samples[1], samples[0], equal_var=False), found.differences.row(0, named=True)
    assert row["term"] == "b − a"
    assert (row["p_value"], row["low"], row["high"]) == pytest.approx(
        (pair.pvalue, *pair.confidence_interval())
    )


@pytest.mark.parametrize("sizes", [[3] * 50, [12] * 20, [80] * 20, [8, 400]], ids=len)
@pytest.mark.parametrize("shape", [0.15, 100], ids=["skewed", "symmetric"])
def test_small_or_skewed_groups_from_one_population_are_seldom_called_different(sizes, shape):
    chance, sizes, alarms = np.random.default_rng(2), np.array(sizes), []
    for _ in range(200):
        groups = [chance.gamma(shape, size=size) for size in sizes]
        means, errors = np.array([(group.mean(), group.std(ddof=1)) for group in groups]).T
        alarms.append(welch([""] * len(sizes), means, errors / np.sqrt(sizes), sizes)[0] < 0.05)
    assert np.mean(alarms) <= 0.085


@pytest.mark.parametrize("clustered", [False, True])
def test_one_group_that_differs_among_many_is_found(clustered):
    by = np.arange(600) % 10
    values = np.random.default_rng(3).normal(size=600) + (by == 0)
    clusters = {"cluster": np.arange(600) // 12} if clustered else {}
    assert means_of(values, by=by, **clusters).p_value < 0.001


@pytest.mark.parametrize("value", [0.0, 0.4404])
@pytest.mark.parametrize("clusters", [{}, {"cluster": range(50)}])
def test_a_score_that_never_varies_has_its_means_and_no_test(value, clusters):
    found = means_of([value] * 50, by=list("abccc") * 10, **clusters)
    assert found.p_value is None and found.by_group["estimate"].to_list() == pytest.approx([value] * 3)


def test_clusters_keep_false_alarms_near_five_percent():
    chance, cluster = np.random.default_rng(1), np.repeat(np.arange(40), 10)
    draws = (chance.normal(size=40)[cluster] + chance.normal(size=400) for _ in range(150))
    alarms = [means_of(values, by=cluster % 2, cluster=cluster).p_value < 0.05 for values in draws]
    assert 0.01 <= np.mean(alarms) <= 0.1


def test_a_period_without_texts_is_a_gap_and_not_a_zero():
    days = [datetime.date(2025, 3, day) for day in (3, 3, 6, 6)]
    trend = means_of([1.0, 2, 3, 5], time=days).over_time
    assert trend["n"].to_list() == [2, 0, 0, 2] and trend["estimate"].to_list() == [1.5, None, None, 4]


def test_periods_follow_the_local_day_the_dates_grain_and_plain_waves():
    late = pl.Series([datetime.datetime(2025, 1, 1, 23, 30)]).dt.replace_time_zone("America/New_York")
    assert periods(late, "day")[0].to_list() == [datetime.date(2025, 1, 1)]
    assert periods(pl.Series(["2024-01", "2024-02", "2024-03"] * 5000))[1] == "month"
    assert periods(pl.Series("wave", [1, 2]))[0].to_list() == [1, 2]


def test_the_command_writes_the_report_the_figures_and_every_row(cli, tmp_path, survey):
    evil = "<script>alert(1)</script>"
    data = survey.with_columns(pl.col("branch").replace("Campus", evil), sentiment=pl.lit("mine"))
    tx.write(data, tmp_path / "in.xlsx")
    (tmp_path / "waiting.txt").write_text("queue\nwait*\n")
    options = ["--text", "answer", "--by", "branch", "--time", "date", "--measure", tmp_path / "waiting.txt"]
    finished = cli("analyze", tmp_path / "in.xlsx", *options, "--out", tmp_path / "out")
    assert finished.code == 0 and "highest for Old Town" in finished.out

    scores = tx.read(tmp_path / "out/scores.csv")
    assert scores[data.columns].equals(data)
    expected = tx.Sentiment().transform(data["answer"])["sentiment"]
    assert scores["sentiment_score"].to_list() == expected.to_list()
    assert {"waiting", "anger"} <= set(scores.columns)
    record = json.loads((tmp_path / "out/results.json").read_text("utf-8"))
    station = next(
        r for r in record["results"]["table"] if (r["score"], r["group"]) == ("sentiment", "Station")
    )
    assert station["estimate"] == pytest.approx(expected.filter(data["branch"] == "Station").mean())
    assert (
        len(record["inputs"][0]["sha256"]) == 64 and record["results"]["measures"]["waiting"]["fingerprint"]
    )
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "<script" not in page and "not been checked against people" in page


def test_an_english_measure_is_not_applicable_to_a_group_in_another_language():
    spanish = [
        "El servicio fue muy lento y la comida fría",
        "Muy bien",
        "No me gusta nada el precio de la sopa",
    ]
    data = {"t": ["I love it", "It was awful", "ok", *spanish], "country": ["uk"] * 3 + ["es"] * 3}
    result = tx.analyze(data, text="t", by="country", measures=tx.Dictionary({"good": ["love", "nice"]}))
    for name in ("sentiment", "good", "joy"):
        assert result.scores[name].is_null().to_list() == [False] * 3 + [True] * 3
    assert "not applicable to: es" in repr(result)
    assert "Not applicable" in repr(tx.analyze({"t": spanish}, text="t"))
    insisted = tx.analyze(data, text="t", measures=tx.Sentiment(other_languages="score"))
    assert not insisted.scores["sentiment"].has_nulls()


def test_human_codes_give_corrected_shares_that_cover_the_truth(survey):
    survey = survey.drop_nulls("answer")
    coded = pl.when(pl.col("id") % 4 == 0).then(pl.col("complaint").replace_strict({0: "no", 1: "Yes "}))
    result = tx.analyze(survey.with_columns(code=coded), text="answer", by="branch", human="code")
    table = result.table.filter("corrected")
    truth = survey.group_by("branch").agg(pl.col("complaint").mean()).sort("branch")["complaint"]
    assert table["score"].unique().to_list() == ["code = Yes"]
    assert ((table["low"] < truth) & (truth < table["high"])).all()


def test_pandas_comes_back_with_its_index(survey):
    import pandas as pd

    data = pd.DataFrame(survey.head(4).to_dict(as_series=False), index=[7, 3, 3, 9])
    result = tx.analyze(data, text="answer")
    assert list(result.scores.index) == [7, 3, 3, 9] and isinstance(result.table, pd.DataFrame)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--text", "anwser"], 'No column "anwser" in scores.csv. Did you mean "answer"?'),
        (["--text", "stars"], "holds no words"),
        (["--text", "answer", "--by", "id"], "groups can be compared"),
        (["--text", "answer", "--time", "branch"], "branch"),
        (["--text", "answer", "--measure", "sentimnet"], 'Did you mean "sentiment"?'),
        (["--text", "answer"], "overwrite the input"),
    ],
)
def test_bad_input_is_one_message_and_exit_code_2(cli, tmp_path, survey, options, message):
    tx.write(survey, tmp_path / "scores.csv")
    finished = cli("analyze", tmp_path / "scores.csv", *options, "--out", tmp_path)
    assert finished.code == 2 and message in finished.err
    assert [file.name for file in tmp_path.iterdir()] == ["scores.csv"]


@pytest.mark.parametrize(
    ("values", "role", "message"),
    [
        ([None, None, "a"], "by", "No row has both"),
        ([datetime.timedelta(1)] * 3, "by", "texts or numbers"),
        ([None] * 3, "cluster", "is empty"),
        ([float("nan")] * 3, "time", "no dates"),
    ],
)
def test_a_column_that_divides_nothing_is_refused(values, role, message):
    with pytest.raises(tx.TextimateError, match=message):
        tx.analyze({"t": ["good", "bad", None], "x": values}, text="t", **{role: "x"})


def test_categories_may_be_named_like_other_scores():
    themes = tx.Dictionary({"status": ["boss"], "joy": ["glad"]}, score="count")
    result = tx.analyze({"t": ["the boss", "glad boss"]}, text="t", measures={"themes": themes})
    assert result.table.filter(measure="themes")["score", "estimate"].rows() == [("status", 1), ("joy", 0.5)]
    assert "failed" not in repr(result)


def test_pandas_columns_come_back_untouched():
    import pandas as pd

    data = pd.DataFrame({"t": ["good", "bad"], 7: pd.array([2**60 + 1, None], dtype="Int64")})
    pd.testing.assert_frame_equal(tx.analyze(data, text="t").scores.iloc[:, :2], data)


def test_a_drawn_sample_corrects_a_column_with_an_equals_sign_in_its_name(cli, tmp_path, survey):
    tx.write(survey, tmp_path / "in.csv")
    cli("sample", tmp_path / "in.csv", "--text", "answer", "--n", 300, "--by", "stars", "--out", tmp_path)
    coded = pl.when(pl.col("coding_wave").is_not_null()).then("stars").alias("Stars (1 = bad)")
    tx.write(tx.read(tmp_path / "sample.csv").with_columns(coded), tmp_path / "coded.csv")
    options = ["--text", "answer", "--human", "Stars (1 = bad)", "--topics", 0, "--out", tmp_path / "out"]
    assert cli("analyze", tmp_path / "coded.csv", *options).code == 0
    mean = json.loads((tmp_path / "out/results.json").read_text("utf-8"))["results"]["table"][0]
    assert mean["corrected"] and mean["low"] < survey.drop_nulls("answer")["stars"].mean() < mean["high"]


def test_the_demo_says_that_it_is_synthetic(cli, tmp_path):
    assert "synthetic" in cli("demo", "--out", tmp_path).out
    assert "synthetic" in (tmp_path / "report.html").read_text("utf-8")


def test_topics_and_author_segments_join_the_report(survey):
    data = survey.with_columns(writer=pl.col("id") % 150)
    result = tx.analyze(data, text="answer", by="branch", author="writer", topics=5)
    shares = (
        result.scores.select(pl.sum_horizontal("^topic_.*$", ignore_nulls=False)).to_series().drop_nulls()
    )
    assert len(shares) == survey["answer"].count() and np.allclose(shares, 1)
    assert result.table.filter(pl.col("score").str.starts_with("5: ")).height == 4
    assert result.files()["authors.csv"].height == 150
