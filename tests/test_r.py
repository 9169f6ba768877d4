import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

import textimate as tx

PACKAGE = Path(__file__).parents[1] / "r"
SCRIPT = """
library(textimate, lib.loc = "textimate.Rcheck")
keep <- function(table, name) write.csv(table, paste0(name, ".csv"), row.names = FALSE, na = "")
survey <- tx_read("survey.parquet")
keep(tx_sentiment(survey$answer), "sentiment")
keep(tx_emotions(survey$answer, vad = TRUE), "emotions")
keep(tx_dictionary(survey$answer, list(slow = c("slow*", "wait*"))), "dictionary")
topics <- tx_topics(survey, "answer", k = 3, settings = list(seed = 2))
keep(tx_score(tx_save(topics$model, "model.tx"), survey$answer), "topics")
mood <- list(complaint = tx_load("mood.tx"))
keep(tx_regress(complaint ~ arm, survey, predicted = mood, text = "answer")$table, "regression")
found <- tx_experiment(survey, "answer", "arm", vectors = "tfidf", plan = list(splits = 10))
keep(cbind(found$table, overall = found$p_value), "experiment")
"""


def run(folder, *command):
    settings = os.environ | {"RETICULATE_PYTHON": sys.executable, "LC_ALL": "C.UTF-8", "TZ": "UTC"}
    done = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_r_package_passes_its_check_and_gives_pythons_numbers(needs, tmp_path):
    asked = ["Rscript", "-e", "library(reticulate); library(testthat)"]
    needs(
        shutil.which("Rscript") and subprocess.run(asked, capture_output=True).returncode == 0,
        "R with reticulate and testthat",
    )
    run(tmp_path, "R", "CMD", "build", PACKAGE)
    # Without a repository, the check looks nothing up on the internet.
    (tmp_path / ".Rprofile").write_text(f'options(repos = c(CRAN = "{tmp_path.as_uri()}"))\n')
    (tmp_path / "src/contrib").mkdir(parents=True)
    (tmp_path / "src/contrib/PACKAGES").touch()
    log = run(tmp_path, "R", "CMD", "check", "--no-manual", f"textimate_{tx.__version__}.tar.gz")
    assert "Status: OK" in log, log

    survey = tx.example().head(300).with_columns(pl.when(pl.int_range(300) % 2 == 0).then("complaint"))
    tx.write(survey, tmp_path / "survey.parquet")
    tx.Sentiment().save(tmp_path / "mood.tx")
    (tmp_path / "same.R").write_text(SCRIPT)
    run(tmp_path, "Rscript", "same.R")
    for name, expected in in_python(survey).items():
        found = pl.read_csv(tmp_path / f"{name}.csv", schema=expected.schema)
        assert_frame_equal(found, expected, rel_tol=1e-9, abs_tol=1e-12)


def in_python(survey):
    texts = survey["answer"]
    with warnings.catch_warnings(action="ignore", category=tx.TextimateWarning):
        study = tx.Experiment(survey, "answer", "arm", vectors="tfidf").run(splits=10)
        fit = tx.regress("complaint ~ arm", survey, predicted={"complaint": tx.Sentiment()}, text="answer")
        return {
            "sentiment": tx.Sentiment().transform(texts),
            "emotions": tx.Emotions(vad=True).transform(texts),
            "dictionary": tx.Dictionary({"slow": ["slow*", "wait*"]}).transform(texts),
            "topics": tx.topics(survey, text="answer", k=3, model=tx.LDA(seed=2)).model.transform(texts),
            "regression": fit.table,
            "experiment": study.table.with_columns(overall=study.detection.p_value),
        }
