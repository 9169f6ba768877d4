"""From a raw file to a corrected estimate, on the command line alone."""

import json

import openpyxl
import polars as pl
import pytest

import textimate as tx


def code_sheets(folder, answers):
    for path in folder.glob("*.xlsx"):
        book = openpyxl.load_workbook(path)
        for _, text, answer, *_ in book.active.iter_rows(min_row=2):
            answer.value = "Yes " if answers[text.value] else "no"
        book.save(path)


def results(folder):
    return json.loads((folder / "results.json").read_text("utf-8"))["results"]


def test_sample_codes_validate_plan_a_second_wave_and_regress(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = tx.example().drop_nulls("answer").unique("answer", maintain_order=True, keep="first")
    truth = dict(data["answer", "complaint"].rows())
    tx.write(data.drop("complaint").with_columns(unhappy=(5.5 - pl.col("stars")) / 5), "survey.csv")
    draw = ("--text", "answer", "--code", "complaint", "--coder", "ann", "--coder", "bo")

    assert (
        "Wave 1 drew 150" in cli("sample", "survey.csv", *draw, "--n", 150, "--by", "arm", "--out", "w1").out
    )
    assert cli("sample", "survey.csv", *draw, "--n", 9, "--out", "w1").code == 2
    assert (
        "No sheet holds an answer" in cli("codes", "w1/sample.csv", "w1/sheets", *draw[:2], "--out", "c1").err
    )
    code_sheets(tmp_path / "w1" / "sheets", truth)
    assert (
        "alpha (nominal) is 1.00" in cli("codes", "w1/sample.csv", "w1/sheets", *draw[:2], "--out", "c1").out
    )

    check = ("--human", "complaint", "--predicted", "unhappy", "--measure", "sentiment", "--text", "answer")
    said = cli("validate", "c1/coded.csv", *check, "--by", "arm", "--time", "date", "--out", "check").out
    assert "sentiment runs the wrong way" in said
    measures = {row["measure"] for row in results(tmp_path / "check")["table"]}
    assert measures == {"unhappy", "sentiment", "(a constant)", "(the coders)"}

    model = ("complaint ~ 1", "--predicted", "complaint=unhappy", "--probability", "p_coded")
    assert cli("plan", "c1/coded.csv", *model, "--width", 0.06, "--out", "plan").code == 0
    more = results(tmp_path / "plan")["more"]
    assert cli("sample", "c1/coded.csv", *draw, "--n", more, "--unsure", "unhappy", "--out", "w2").code == 0
    code_sheets(tmp_path / "w2" / "sheets", truth)
    assert cli("codes", "w2/sample.csv", "w2/sheets", *draw[:2], "--out", "c2").code == 0
    assert cli("regress", "c2/coded.csv", *model).code == 0

    coded = tx.read("c2/coded.csv")
    assert coded["complaint"].count() == 150 + more
    share = tx.regress(
        "complaint ~ 1", coded, predicted={"complaint": "unhappy"}, probability="p_coded"
    ).table
    low, high = share["low", "high"].row(0)
    assert low < data["complaint"].mean() < high
    assert high - low == pytest.approx(0.06, rel=0.2)


def test_validate_needs_something_to_check(cli, tmp_path):
    finished = cli("validate", tmp_path / "any.csv", "--human", "angry", "--out", tmp_path)
    assert (finished.code, "--predicted" in finished.err) == (2, True)
