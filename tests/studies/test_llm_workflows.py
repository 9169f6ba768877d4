"""Extraction, judging, the filter and the taxonomy, through the library and the command line."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scripted_server import completion, error, serving

import textimate as tx

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")

ANGRY = {"fields": {"angry": "yes_no"}}


@pytest.fixture(scope="module")
def survey():
    """Every fifth text is angry, and a random third is coded."""
    rows = np.arange(600)
    angry = (rows % 5 == 0).astype(float)
    coded = np.random.default_rng(3).permutation(600) < 200
    columns = {
        "answer": [f"text {row}" for row in rows],
        "angry": np.where(coded, angry, np.nan),
        "shop": np.where(rows < 300, "a", "b"),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def overcounting(request):
    """It refuses half of the angry texts, and calls three calm texts in eight angry."""
    row = int(request.text.split()[1])
    return completion(None, refusal="No.") if row % 10 == 0 else {"angry": row % 10 in (1, 2, 3, 5)}


def test_errors_and_refusals_are_carried_into_the_estimate(survey):
    with serving(overcounting) as server:
        coder = tx.LLMCoder(ANGRY, model="m", base_url=server.url)
        result = tx.extract(survey, coder, text="answer", human={"angry": "angry"})
        direct = tx.regress("angry ~ 1", survey, predicted={"angry": coder}, text="answer").table
        assert tx.validate(survey, "angry", coder, text="answer").unscored["reason"].to_list() == ["refused"]
    assert len(server.requests) == 600
    assert result.data["angry_llm"].mean() == pytest.approx(4 / 9) and result.data["angry"].equals(
        survey["angry"]
    )
    assert result.validations["angry"].value("recall") == 1
    for table in (result.estimates["angry"].table, direct):
        assert table["low"][0] < 0.2 < table["high"][0] < 0.3


def test_a_mistyped_field_or_column_is_caught_before_anything_is_sent(survey):
    with serving(overcounting) as server:
        coder = tx.LLMCoder(ANGRY, model="m", base_url=server.url)
        for human in ({"angyr": "angry"}, {"angry": "angyr"}):
            with pytest.raises(tx.TextimateError, match='Did you mean "angry"'):
                tx.extract(survey, coder, text="answer", human=human)
    assert not server.requests


def test_extract_writes_plain_columns_records_and_the_prompt(cli, tmp_path):
    (tmp_path / "book.yaml").write_text(
        "instructions: Find <b>gripes</b>.\nfields:\n  about: {type: labels, choices: [price, staff]}\n"
        "  gripes: {type: records, fields: {said: quote}}\n"
    )
    pl.DataFrame({"my text": ["Too dear!", "Fine.", None, "=broken"], "status": [1, 2, 3, 4]}).write_csv(
        tmp_path / "in.csv"
    )
    replies = {
        "Too dear!": {"about": ["price"], "gripes": [{"said": "dear"}, {"said": "rude"}]},
        "Fine.": {"about": [], "gripes": []},
    }
    with serving(lambda request: replies.get(request.text, "{")) as server:
        common = ["extract", tmp_path / "in.csv", "--text", "my text", "--base-url", server.url]
        first = [*common, "--codebook", tmp_path / "book.yaml", "--model", "m", "--out", tmp_path / "out"]
        assert "3 requests" in cli(*first, "--dry-run").out and not server.requests
        finished = cli(*first)
        assert cli(*common, "--codebook", tmp_path / "out/coder.tx", "--out", tmp_path / "again").code == 0
    assert finished.code == 0 and "1 of 2 quotations" in finished.out and len(server.requests) == 3
    scores = tx.read(tmp_path / "out/scores.csv").select(
        "about_price", "about_staff", "gripes_count", "status_llm"
    )
    assert scores.rows() == [
        (1, 0, 2, "ok"),
        (0, 0, 0, "ok"),
        (None, None, None, "missing"),
        (None, None, None, "invalid"),
    ]
    assert pl.read_csv(tmp_path / "out/records_1_gripes.csv").rows() == [
        (1, "dear", True, 4, 8),
        (1, "rude", False, None, None),
    ]
    record = json.loads((tmp_path / "out/results.json").read_text())["results"]["run"]
    assert record["archive"]["prompt"] == server.requests[0].body["messages"][0]["content"]
    assert "Find &lt;b&gt;gripes&lt;/b&gt;." in (tmp_path / "out/report.html").read_text()


def test_a_stopped_command_keeps_its_rows_and_then_resumes(cli, tmp_path, survey):
    survey.head(10).write_csv(tmp_path / "in.csv")
    broke = error(429, "No credit.", "insufficient_quota")
    with serving(
        lambda request: broke if request.text == "text 4" and not request.attempt else {"substantive": True}
    ) as server:
        command = [
            "extract",
            tmp_path / "in.csv",
            "--text",
            "answer",
            "--codebook",
            "substantive",
            "--model",
            "m",
        ]
        command += ["--base-url", server.url, "--set", "concurrency=1", "--out", tmp_path / "out"]
        stopped = cli(*command)
        assert stopped.code == 2 and "no credit" in stopped.err
        assert tx.read(tmp_path / "out/scores.csv")["status"].to_list() == ["ok"] * 4 + ["failed"] * 6
        assert cli(*command).code == 0 and len(server.requests) == 11
        for setting, complaint in (
            ("concurency=2", "Did you mean"),
            ("timeout=soon", "cannot be"),
            ("budget_money=1", "prices"),
        ):
            assert complaint in cli(*command, "--set", setting).err


def test_the_filter_is_checked_without_its_examples_and_filters_an_experiment():
    texts = [f"ok {row}" if row % 4 == 0 else f"the rent rose by {row} again" for row in range(80)]
    labels = [("no" if row % 4 == 0 else "Yes") if row < 40 else None for row in range(80)]
    data = pl.DataFrame({"answer": texts, "good": labels, "arm": ["a"] * 40 + ["b"] * 40})
    with serving(lambda request: {"substantive": "rent" in request.text}) as server:
        made = tx.substantive_filter(
            data, text="answer", label="good", shots=6, model="m", base_url=server.url
        )
        shown = dict(made.coder.examples)
        assert sorted(answer["substantive"] for answer in shown.values()) == [0] * 3 + [1] * 3
        assert len(server.texts) == 34 and not set(server.texts) & set(shown)
        assert made.validation.value("kappa") == 1 and set(made.table["texts"]) == {34}
        kept = tx.TextFilter(measure=made.coder).passes(data["answer"], data)
    assert kept.tolist() == [row % 4 != 0 for row in range(80)]


def test_repeats_and_wordings_give_krippendorffs_published_alpha():
    """Krippendorff (2011), example C, whose interval alpha is 0.849. A gap there is a refusal here."""
    observers = ["12332141 2...", "12332241 25.3", ".3332342 251.", "12332441 251."]
    observers = [ratings.replace(" ", "") for ratings in observers]

    def script(request):
        rating = observers[request.attempt % 4][int(request.text)]
        return completion(None, refusal="No.") if rating == "." else {"score": int(rating)}

    texts, book = (
        [str(row) for row in range(12)],
        {"fields": {"score": {"type": "rating", "min": 1, "max": 5}}},
    )
    with serving(script) as server:
        settings = {"model": "m", "base_url": server.url}
        repeated = tx.judge(
            pd.Series([*texts, "1"], index=range(5, 18)), tx.LLMCoder(book, **settings), repeats=4
        )
        wordings = {name: tx.LLMCoder(book, instructions=name, **settings) for name in "ABCD"}
        across = tx.judge(texts, wordings, repeats=1)
    assert repeated.table["estimate"].tolist() == [pytest.approx(0.849, abs=5e-4)]
    assert across.table.select("term", "estimate").rows() == [
        ("across judges", pytest.approx(0.849, abs=5e-4))
    ]
    assert repeated.scores.loc[6].tolist() == [2.25, 4, 1]
    assert across.distribution.filter(judge="A")["ratings"].to_list() == [3, 3, 2, 1]
    assert "temperature 0" in repeated.cautions[0] and "7 ratings" in repeated.cautions[1]


def test_judge_blinds_the_texts_and_samples_its_repeats(cli, tmp_path):
    pl.DataFrame({"essay": [f"The AI helped {row}" for row in range(8)]}).write_csv(tmp_path / "in.csv")
    with serving(lambda request: {"substantive": int(request.text[-1]) > 3 - request.attempt % 2}) as server:
        command = [
            "judge",
            tmp_path / "in.csv",
            "--text",
            "essay",
            "--codebook",
            "substantive",
            "--model",
            "m",
            "--model",
            "n",
        ]
        finished = cli(
            *command, "--base-url", server.url, "--blind", "the AI=Someone", "--out", tmp_path / "out"
        )
    assert finished.code == 0 and "across judges" in finished.out
    assert len(server.texts) == 48 and all(text.startswith("Someone helped") for text in server.texts)
    assert {request.body["temperature"] for request in server.requests} == {1}
    assert tx.read(tmp_path / "out/ratings.csv").height == 48


def topics_script(request):
    prompt = request.body["messages"][0]["content"]
    if "Give the text the one topic" in prompt:
        return {"topic": "Rents, high" if "rent" in request.text else "other"}
    names = (
        ["Housing", "null", "no", "housing ", "Other"]
        if "Merge those" in prompt
        else ["Rent", prompt.split("about ")[1][:2]]
    )
    return {"topics": [{"name": name, "definition": f"On: {name}"} for name in names]}


def test_a_taxonomy_is_proposed_edited_assigned_and_drawn_for_review(cli, tmp_path):
    pl.DataFrame(
        {"answer": [f"{'rent' if row % 2 else 'hello'} {row}" for row in range(50)] + [None]}
    ).write_csv(tmp_path / "in.csv")
    with serving(topics_script) as server:
        common = [
            "taxonomy",
            tmp_path / "in.csv",
            "--text",
            "answer",
            "--model",
            "m",
            "--base-url",
            server.url,
        ]
        assert "proposed 6 topics and merged them into 3" in cli(*common, "--out", tmp_path / "a").out
        assert all(f"{size}: On: {size}" in server.texts[3] for size in (5, 10, 20))
        file = tmp_path / "a/topics.yaml"
        file.write_text(edited := file.read_text().replace("Housing:", "Rents, high:"))
        assert cli(*common, "--out", tmp_path / "a").code == 2 and file.read_text() == edited
        finished = cli(*common, "--assign", file, "--out", tmp_path / "b")
    assert finished.code == 0 and "model-labelled" in finished.out
    assert '["Rents, high","null","no","other"]' in server.requests[-1].body["messages"][0]["content"]
    scores = tx.read(tmp_path / "b/scores.csv")
    assert scores["topic"][:2].to_list() == ["other", "Rents, high"] and scores["coding_wave"].count() == 5
    sheet = tx.read(next((tmp_path / "b/sheets").iterdir()))
    assert sheet.height == 5 and "topic" not in sheet.columns
