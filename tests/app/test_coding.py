import io
import json

import polars as pl
import pytest

TEXTS = pl.DataFrame({"arm": ["placebo", "therapy"] * 10, "said": [f"Answer number {n}" for n in range(20)]})
CODEBOOK = [{"name": "tone", "labels": "01,NA,=1+1"}, {"name": "anger", "labels": "0..100"}]


@pytest.fixture
def design(app):
    file = app.upload("texts.csv", TEXTS.write_csv().encode())
    wave = {"n": 4, "coders": ["Ann", "Bo"], "overlap": 1}
    return {"file": file["id"], "text": "said", "by": ["arm"], "codebook": CODEBOOK, "wave": wave}


def code_all(app, coder, tone, anger):
    desk = app.api("GET", "desk", token=coder["token"])
    while desk["next"]:
        assert not any(word in json.dumps(desk) for word in ("placebo", "therapy", "p_coded"))
        text = {"text_id": desk["next"]["text_id"]}
        for code, answer in (("tone", tone), ("anger", anger)):
            desk = app.api(
                "POST", "desk/answer", text | {"code": code, "answer": answer}, token=coder["token"]
            )
    return desk


def coded_table(app, coding):
    sent = app.ask("GET", f"/api/codings/{coding['id']}/table", ending="csv").content
    return pl.read_csv(io.BytesIO(sent), infer_schema=False)


def test_codes_rulings_and_later_waves_reach_the_table(app, design):
    coding = app.api("POST", "codings", design)
    here, (ann, bo) = f"codings/{coding['id']}", coding["coders"]
    assert "Nobody has coded" in app.problem("GET", f"{here}/agreement")
    code_all(app, ann, "01", "10")
    code_all(app, bo, "NA", "30")
    ties = [one for one in app.api("GET", f"{here}/agreement")["disputes"] if one["tied"]]
    assert [one["given"] for one in ties] == [{"Ann": "01", "Bo": "NA"}] * 4
    for tie in ties:
        app.api("POST", f"{here}/settle", tie | {"answer": "NA"})
    coding = app.api("POST", f"{here}/waves", {"n": 6, "coders": ["ann "]})
    assert [(one["name"], one["done"], one["texts"]) for one in coding["coders"]] == [
        ("Ann", 4, 10),
        ("Bo", 4, 4),
    ]
    code_all(app, ann, "=1+1", "50")

    table = coded_table(app, coding).drop_nulls("tone")
    found = table.group_by("coding_wave", "tone", pl.col("anger").cast(float)).len().sort("coding_wave")
    assert found.rows() == [("1", "NA", 20.0, 4), ("2", "\t=1+1", 50.0, 6)]
    assert table["p_coded"].cast(float).to_list() == pytest.approx([0.5] * 10)


def test_a_coder_can_give_only_the_codebooks_answers_to_their_own_texts(app, design):
    design["wave"]["overlap"] = 0
    ann, bo = (coder["token"] for coder in app.api("POST", "codings", design)["coders"])
    own = {"text_id": app.api("GET", "desk", token=ann)["next"]["text_id"], "code": "anger", "answer": "5"}
    assert app.problem("POST", "desk/answer", own, token=bo)
    for wrong in ({"answer": "101"}, {"answer": " "}, {"code": "arm"}):
        assert app.problem("POST", "desk/answer", own | wrong, token=ann)
    assert app.api("GET", "desk", token=ann)["last"] is None


def test_an_undo_sent_twice_takes_back_one_answer(app, design):
    ann = app.api("POST", "codings", design)["coders"][0]
    last = code_all(app, ann, "01", None)["last"]
    for _ in range(2):
        desk = app.api("POST", "desk/undo", last, token=ann["token"])
    assert (desk["done"], desk["next"]["answers"]) == (3, [{"code": "tone", "answer": "01"}])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"codebook": [{"name": "Arm", "labels": "yes,no"}]}, "already named"),
        ({"codebook": [{"name": "tone", "labels": ""}]}, "needs labels"),
        ({"wave": {"n": 21, "coders": ["Ann"]}}, "Cannot draw 21"),
        ({"wave": {"n": 2, "coders": ["settled"]}}, "distinct names"),
    ],
)
def test_a_bad_design_is_refused_before_anyone_codes(app, design, change, words):
    before = app.api("GET", "codings")
    assert words in app.problem("POST", "codings", design | change)
    assert app.api("GET", "codings") == before
