import io
import json
import shlex
import zipfile

import polars as pl
import pytest

import textimate as tx
from textimate.app import tasks
from textimate.app.preview import preview

ODD = "--out=$(x); 'é"


@pytest.fixture(scope="module")
def survey(app):
    table = tx.example().gather_every(4).rename({"branch": ODD})
    table = table.with_columns(pl.when(pl.int_range(300) % 2 == 0).then("complaint"), seen=5)
    return app.upload("survey.csv", table.write_csv().encode())["id"]


def test_each_form_runs_its_command_to_a_report(app, survey):
    forms = {
        "extend": {"labels": "complaint", "methods": "ridge"},
        "experiment": {"arm": "arm", "control": "control", "vectors": "tfidf"},
        "topics": {"k": "3", "by": ODD},
        "track": {"time": "date", "by": ODD, "measure": "sentiment", "period": "month"},
        "screen": {"outcome": "stars", "candidates": "Friendly staff\n\n-5\tcold coffee\n"},
    }
    started = [app.start(task, file=survey, text="answer", **values) for task, values in forms.items()]
    runs = {run["task"]: app.finished(run) for run in started}
    for task, run in runs.items():
        assert run["status"] == "done", run["problem"]
        assert run["tables"][0].endswith(tasks.TASKS[task].table)
        assert "sandbox" in app.ask("GET", f"/api/runs/{run['id']}/report").headers["Content-Security-Policy"]
    archive = zipfile.ZipFile(
        io.BytesIO(app.ask("GET", f"/api/runs/{runs['screen']['id']}/everything").content)
    )
    assert pl.read_csv(archive.read("candidates.csv")).height == 2
    assert f"The classifier of run {runs['extend']['id']}" in [
        one["label"] for one in app.api("GET", "measures")
    ]
    assert app.problem("GET", f"runs/{runs['topics']['id']}/table", name="../../project.sqlite", ending="csv")


def test_the_copied_command_repeats_the_run(app, survey, cli, tmp_path, monkeypatch):
    app.upload("my words.csv", b"category,word\nslow,slow*\nslow,wait*\n", kind="measure")
    (words,) = [one["value"] for one in app.api("GET", "measures") if one["label"] == "my words.csv"]
    run = app.start("regress", file=survey, text="answer", human="complaint", measure=words, by=ODD)
    monkeypatch.chdir(tmp_path)
    assert cli(*shlex.split(run["command"])[1:]).code == 0
    assert app.finished(run)["status"] == "done"
    folders = (tmp_path / f"run_{run['id']}_again", app.folder / "runs" / str(run["id"]))
    again, first = (json.loads((folder / "results.json").read_text())["results"] for folder in folders)
    assert again == first
    assert any(ODD in row["term"] for row in first["table"])


def test_a_refusal_names_the_file_as_the_user_knows_it(app, survey):
    run = app.finished(app.start("analyze", file=survey, text="anwser"))
    assert run["problem"] == 'No column "anwser" in survey.csv. Did you mean "answer"?'


def test_a_form_can_name_no_path_and_no_other_command(app, survey):
    before = app.api("GET", "runs")
    for task, values, words in (
        ("analyze", {"text": ["answer"], "measure": ["/some/file"]}, "not in this project"),
        ("app", {}, "task"),
        ("experiment", {"text": ["answer"]}, 'Fill in "Arm"'),
    ):
        assert words in app.problem("POST", "runs", {"task": task, "file": survey, "values": values})
    assert app.api("GET", "runs") == before
    assert tasks.filled_in(tasks.TASKS["analyze"], {"text": ["a"], "out": ["/"]}) == {"text": ["a"]}


def test_a_run_that_a_kill_cut_short_is_called_interrupted(app, survey):
    run = app.start("analyze", file=survey, text="no such column")
    app.killed_and_restarted()
    assert app.api("GET", f"runs/{run['id']}")["status"] == "interrupted"


def test_numbered_groups_enter_an_estimate_as_groups():
    values = {"human": ["is angry"], "by": ["arm"], "controls": ["age"], "predicted": ["score"]}
    assert tasks.arguments("regress", values, numeric=["arm", "age"]) == [
        "`is angry` ~ C(`arm`) + `age`",
        "--predicted=is angry=score",
    ]


def test_guesses_prefer_answers_to_ids_and_never_invent_an_arm():
    table = pl.DataFrame(
        {
            "id": [f"R_{row}" for row in range(40)],
            "UserLanguage": ["EN", "DE"] * 20,
            "notes": ["a long cell " * 9000] + [None] * 39,
            "brand": ["a", "b"] * 20,
            "said": [f"it was a fine day number {row}" for row in range(40)],
        }
    )
    guesses = preview(table, {})["guesses"]
    assert (guesses["text"], guesses["by"], guesses["arm"]) == ("said", "brand", None)


def test_a_message_calls_options_what_the_form_calls_them():
    message = 'Say which to use, as human={"angry": COLUMN} or --human angry=COLUMN.'
    assert tasks.with_labels(message, tasks.TASKS["validate"]) == (
        'Say which to use, under "Which of its scores".'
    )
