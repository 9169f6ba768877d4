import json

import numpy as np
import polars as pl
import pytest

import textimate as tx


@pytest.fixture
def survey(tmp_path):
    random = np.random.default_rng(0)
    treated, school = random.integers(2, size=600), random.integers(40, size=600)
    angry = random.random(600) < 0.2 + 0.3 * treated
    data = pl.DataFrame(
        {
            "answer": np.where(angry ^ (random.random(600) < 0.1), "This is awful.", "This is great."),
            "angry": pl.Series(np.where(angry, "yes", "no")).set(pl.Series(random.random(600) > 0.3), None),
            "angry score": (angry + random.normal(size=600)).round(3),
            "treated": treated,
            "school": school,
            "spent": (10 - 2 * angry + random.normal(size=600)).round(2),
        }
    )
    data.write_csv(tmp_path / "survey.csv")
    return tmp_path / "survey.csv", data


def test_it_writes_the_librarys_estimates_with_a_report_and_tables(cli, survey, tmp_path):
    file, data = survey
    options = ["--predicted", "angry=angry score", "--cluster", "school", "--margins", "--equivalence", "0.1"]
    run = cli(
        "regress",
        file,
        "angry ~ treated",
        "spent ~ angry",
        "spent ~ treated",
        *options,
        "--out",
        tmp_path / "out",
    )
    assert run.code == 0 and "Benjamini" in run.out
    expected = tx.regress("spent ~ angry", data, cluster="school", predicted={"angry": "angry score"}).table
    written = pl.read_csv(tmp_path / "out" / "estimates.csv").filter(model="(2)")
    np.testing.assert_allclose(written["estimate", "std_error"], expected["estimate", "std_error"])
    results = json.loads((tmp_path / "out" / "results.json").read_text())["results"]
    assert set(results["marginal_effects"]) == set(results["equivalence"]) == {"(1)", "(2)", "(3)"}
    assert {"report.html", "table.tex", "table.md", "table.html"} <= {
        path.name for path in (tmp_path / "out").iterdir()
    }


def test_without_a_folder_it_prints_and_a_named_measure_scores_the_texts(cli, survey):
    file, data = survey
    run = cli("regress", file, "angry ~ treated", "--measure", "angry=sentiment", "--text", "answer")
    expected = tx.regress("angry ~ treated", data, predicted={"angry": tx.Sentiment()}, text="answer")
    assert f"treated is {expected.table['estimate'][1]:.3f}" in run.out and "coded only" in run.out


def test_a_caution_is_printed_once_and_an_error_exits_with_2(cli, survey):
    run = cli("regress", survey[0], "spent ~ school", "--cluster", "treated")
    assert (run.out + run.err).count("only 2 clusters") == 1
    run = cli("regress", survey[0], "spent ~ traeted")
    assert run.code == 2 and 'Did you mean "treated"' in run.err
