import json

import numpy as np
import polars as pl
import pytest

import textimate as tx

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")

THEMES = {
    "rent": "rent wages prices bank loan cost debt bills",
    "goal": "goal match team coach league season fans score",
    "vote": "vote party law senate ballot mayor poll reform",
    "rain": "rain storm cloud wind frost snow heat flood",
}


@pytest.fixture(scope="module")
def survey():
    """In the north, half of the answers are about rent; in the south, a tenth."""
    chance, words = np.random.default_rng(0), [theme.split() for theme in THEMES.values()]
    north = np.arange(300) % 2 == 0
    themes = [chance.choice(4, p=[0.5, 0.2, 0.15, 0.15] if one else [0.1, 0.3, 0.3, 0.3]) for one in north]
    return pl.DataFrame(
        {
            "my text": [None, *(" ".join(chance.choice(words[theme], 8)) for theme in themes[1:])],
            "the region": np.where(north, "North", "South"),
            "date": pl.date_range(pl.date(2024, 1, 1), pl.date(2024, 10, 26), eager=True),
            "stars": 4 - 2 * (np.array(themes) == 0) + chance.integers(2, size=300),
            "topic_1": np.arange(300) // 10,
        }
    )


@pytest.fixture(scope="module")
def search(survey):
    return tx.search_topics(survey["my text"], [2, 3, 4, 6], runs=2)


def rent_label(study):
    return next(label for label in study.summary.labels.values() if label.split()[1][:-1] in THEMES["rent"])


def test_the_search_finds_the_planted_number(search):
    assert search.k == 4 and search.table["k"].to_list() == [2, 3, 4, 6]
    planted = search.table.row(2, named=True)
    # Eight equally likely words, less the doubt over which theme a text has.
    assert 8 < planted["perplexity"] < 9 and planted["stability"] > 0.97 and planted["exclusivity"] > 0.97


def test_the_lineage_shows_one_topic_splitting_from_three_to_four(search):
    step = search.lineage.filter(k=4)
    assert sorted(step["change"]) == ["same", "same", "split", "split"]
    assert step.filter(change="split")["parent"].n_unique() == 1


def test_a_search_needs_enough_different_texts():
    with pytest.raises(tx.TextimateError, match="at least 30 different texts"):
        tx.search_topics(["goal match team", "vote party law"] * 50, [2, 3])
    assert tx.topics({"text": ["goal match team", "vote party law"] * 50}, text="text").table.height == 2


@pytest.mark.parametrize("model", [tx.LDA(), tx.STM(), tx.SentenceLDA()], ids=repr)
def test_every_model_finds_the_planted_difference(model, survey):
    study = tx.topics(
        survey, text="my text", k=4, model=model, by="the region", time="date", cluster="topic_1"
    )
    means = study.findings["by_group"].table
    rent = means.filter(pl.nth(0) == rent_label(study))["estimate"]
    np.testing.assert_allclose(rent, [0.5, 0.1], atol=0.08)
    assert study.findings["over_time"].table["topic"].n_unique() == 4
    assert study.shares[survey.columns].equals(survey) and study.shares["topic_2"].null_count() == 1
    assert not model.__sklearn_is_fitted__()


def test_a_search_passes_on_covariates_and_outcomes(survey):
    model = tx.STM(prevalence="~ `the region`", iterations=3)
    assert tx.search_topics(survey["my text"], [2, 4], model=model, data=survey, runs=2).k == 4
    study = tx.topics(survey, text="my text", k=[2, 4], outcome="stars")
    weights = study.findings["weights"].table
    assert study.search.k == 4 and weights.sort("estimate")["term"][0] == rent_label(study)


def test_the_command_writes_a_report_and_a_model_that_can_be_used_again(cli, survey, tmp_path):
    file, out = tmp_path / "survey.csv", tmp_path / "out"
    tx.write(survey.with_columns(pl.col("my text") + " <script>"), file)
    given = ["topics", file, "--text", "my text"]
    done = cli(
        *given,
        "--k",
        "3,4",
        "--by",
        "the region",
        "--time",
        "date",
        "--seed-words",
        "Money=rent,pric*",
        "--name",
        "2=Second",
        "--drop",
        "flood",
        "--out",
        out,
    )
    assert done.code == 0 and "The mean share of topic Money" in done.out
    page = (out / "report.html").read_text()
    assert page.count("<details>") > 4 and "<script>" not in page
    results = json.loads((out / "results.json").read_text())["results"]
    assert results["search"]["k"] == 4 and "flood" not in (out / "topic_terms.csv").read_text()
    shares = tx.read(out / "shares.csv")
    np.testing.assert_allclose(
        shares["Second"], tx.load(out / "model.tx").transform(shares["my text"])["Second"]
    )

    sheet, key = tx.read(out / "intrusion_sheet.csv"), tx.read(out / "intrusion_key.csv")
    tx.write(sheet.with_columns(answer=key.sort("question")["intruder"]), tmp_path / "reader.csv")
    again = cli(
        *given, "--model", out / "model.tx", "--intrusion", tmp_path / "reader.csv", "--out", tmp_path / "b"
    )
    assert "found the intruder in 100%" in again.out


def test_the_command_fits_a_structural_model(cli, survey, tmp_path):
    tx.write(survey, tmp_path / "survey.csv")
    done = cli(
        "topics",
        tmp_path / "survey.csv",
        "--text",
        "my text",
        "--k",
        4,
        "--prevalence",
        "~ stars",
        "--content",
        "the region",
        "--by",
        "the region",
        "--out",
        tmp_path / "out",
    )
    assert done.code == 0
    terms = tx.read(tmp_path / "out/tables/effects_on_topic_shares.csv")["term"]
    assert terms.n_unique() == 3 and "stars" in terms


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--k", "many"], "--k takes"),
        (["--k", "40"], "Too few terms for 40 topics"),
        (["--model", "stn"], 'Did you mean "stm"'),
        (["--model", "stm", "--method", "gibbs"], "--method does not apply"),
        (["--model", "supervised"], "needs the column of an outcome"),
        (["--model", "lda", "--outcome", "stars"], "Only supervised LDA"),
    ],
)
def test_the_command_explains_bad_options(options, message, cli, survey, tmp_path):
    tx.write(survey, tmp_path / "survey.csv")
    done = cli("topics", tmp_path / "survey.csv", "--text", "my text", "--out", tmp_path / "out", *options)
    assert done.code == 2 and message in done.err and not (tmp_path / "out").exists()


def test_a_structural_model_names_the_users_own_column_where_a_date_is_missing(survey):
    gappy = survey.with_columns(survey["date"].clone().scatter(4, None))
    with pytest.raises(tx.TextimateError, match='"date" is missing in 1 row, the first being row 5'):
        tx.topics(gappy, text="my text", k=2, time="date", model=tx.STM())
