import json
import re

import numpy as np
import polars as pl
import pytest

import textimate as tx

QUICK = ("--vectors", "tfidf", "--set", "splits=3", "--set", "shuffles=19")
PLAN = r"""
keywords:
  discount:
    include: {"discount*": the advice}
    exclude: [no]
    regex: '\d{1,2}% off'
placebo: [weather]
treatment_words: [discount]
bounds: {words: 2, discount: [-5, 5]}
filter: {min_words: 2}
input: asked
delivered: sent
"""


def everything_in(folder):
    return "".join(file.read_text(errors="replace") for file in folder.rglob("*") if file.is_file())


def test_the_command_writes_five_exhibits_in_order_with_latex_and_a_record(survey, cli, tmp_path):
    data = survey().with_columns(
        pl.col("answer") + " <b 50% _", asked=survey(seed=1)["answer"], sent=survey(seed=2)["answer"]
    )
    tx.write(data.rename({"answer": "y", "party": 'a "b" {c}'}), tmp_path / "survey.csv")
    (tmp_path / "plan.yaml").write_text(PLAN)
    out, design = tmp_path / "out", ("--text", "y", "--arm", "arm", "--subgroup", 'a "b" {c}', "--seed", 7)
    done = cli(
        "experiment", tmp_path / "survey.csv", *design, "--plan", tmp_path / "plan.yaml", "--out", out, *QUICK
    )
    assert done.code == 0, done.err
    assert done.out.startswith('In short: The arms wrote different things in "y"')
    page = (out / "report.html").read_text()
    assert "".join(dict.fromkeys(re.findall(r"<h2>(\d)", page))) == "12345"
    assert "not counterfactuals" in page and "<b 50" not in page
    assert {file.stem for file in out.glob("tables/*.csv")} == {
        file.stem for file in out.glob("tables/*.tex")
    }
    assert r"50\% \_" in next(out.glob("tables/example_pairs*.tex")).read_text()
    record = json.loads((out / "results.json").read_text())
    assert record["settings"]["seed"] == 7 and len(record["inputs"]) == 2
    assert record["results"]["detection"]["p_value"] < 0.001
    assert [row["entry"] for row in record["results"]["effects"][0]["keywords"]] == [
        "discount*",
        r"\d{1,2}% off",
        "no",
        "weather",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--cluster", "party"), "pass this column as block"),
        (("--set", "lerner=forest"), 'Did you mean "learner"'),
        (("--set", "splits=many"), "\"splits\" cannot be 'many'"),
        (("--set", "bounds=[1"), "not valid YAML"),
        (("--set", "input=answer"), "needs both columns"),
        (("--vectors", "absent.npy"), "Cannot read vectors"),
        (("--export", "."), "would land inside"),
    ],
)
def test_the_command_refuses_bad_input_in_one_message(survey, cli, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    tx.write(survey(), "survey.csv")
    done = cli("experiment", "survey.csv", "--text", "answer", "--arm", "arm", "--out", "out", *options)
    assert done.code == 2 and message in done.err and not (tmp_path / "out").exists()


def test_a_replication_package_holds_no_text_and_vectors_only_when_asked(survey, tmp_path):
    data, vectors = survey(), np.random.default_rng(0).normal(size=(240, 4)).astype(np.float32)
    study = tx.Experiment(data, text="answer", arm="arm", vectors=vectors)
    quick = {"splits": 2, "shuffles": 0, "measures": tx.Keywords("discount", ["discount"])}
    folder = study.export(tmp_path / "plain", **quick)
    shared = everything_in(folder)
    assert not any(text in shared for text in data["answer"]) and not list(folder.glob("*.npy"))
    assert pl.read_csv(folder / "units.csv")["answer: discount"].to_list() == data["says"].to_list()
    with pytest.raises(tx.TextimateError, match="not an empty folder"):
        study.export(folder)
    with pytest.warns(tx.TextimateWarning, match="can be recovered"):
        np.testing.assert_array_equal(
            np.load(study.export(tmp_path / "full", vectors=True, **quick) / "vectors_1.npy"), vectors
        )


def test_pandas_data_gives_pandas_tables_and_the_encoder_is_recorded():
    import pandas as pd

    frame = pd.DataFrame(tx.example().head(120).to_dict(as_series=False), index=[7] * 120)
    study = tx.Experiment(frame, text="answer", arm="arm")
    findings = study.run(splits=2, shuffles=0)
    assert all(
        isinstance(table, pd.DataFrame)
        for table in (study.detect().table, findings.table, findings.effects[0].table)
    )
    assert "revision" in findings.settings["representation"]["method"]
    assert findings.selection.lengths["chunked_percent"].to_list() == [0, 0]
    assert all(result.plot() for result in (findings.selection, findings.detection, *findings.effects))


def test_a_null_is_defended_and_its_examples_are_folded_away(survey):
    findings = tx.Experiment(survey(effect=0), text="answer", arm="arm", vectors="tfidf").run(
        splits=2, shuffles=0
    )
    sections = {section.title.split(". ")[-1]: section for section in findings.sections()}
    assert "would have found a shift" in sections["What could have been missed"].finding
    described = sections["What the difference looks like"]
    assert "none to describe" in described.finding and not described.tables and described.details
