import itertools
import json

import numpy as np
import polars as pl
import pytest

import textimate as tx


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    parts = (
        ("Free", "New", "Fresh"),
        ("coffee", "cake", "tea", "soup", "bread"),
        ("today", "for you", "now?"),
    )
    texts = [" ".join(words) for words in itertools.product(*parts)]
    rng = np.random.default_rng(0)
    clicks = rng.binomial(9000, [0.06 if "Free" in text else 0.03 for text in texts])
    table = pl.DataFrame({"line": texts, "clicks": clicks, "sent": 9000, "test": rng.permutation(45) // 3})
    tx.write(table, path := tmp_path_factory.mktemp("history") / "past.csv")
    return path


COUNTS = ("--text", "line", "--outcome", "clicks", "--trials", "sent")


def test_screen_ranks_candidates_and_its_saved_model_gives_the_same_answers(cli, history, tmp_path):
    new = tmp_path / "new.txt"
    new.write_text(
        "New cake for you today\nFree cake for you today\n<script>The tribunal adjourned sine die\n"
    )
    first = cli("screen", history, new, *COUNTS, "--group", "test", "--out", tmp_path / "a")
    assert 'The best is "Free cake for you today"' in first.out
    assert tx.read(tmp_path / "a/candidates.csv")["answer"][2] == "test this one"
    assert "<script>The" not in (tmp_path / "a/report.html").read_text()
    assert (
        cli("screen", tmp_path / "a/content_model.tx", new, "--text", "line", "--out", tmp_path / "b").code
        == 0
    )
    assert (tmp_path / "a/candidates.csv").read_text() == (tmp_path / "b/candidates.csv").read_text()


def test_screen_has_a_language_model_write_the_candidates(cli, history, tmp_path):
    from scripted_server import serving

    assert "file of candidates" in cli("screen", history, *COUNTS, "--out", tmp_path).err
    with serving(lambda request: "Free tea for you today") as server:
        writing = ("--brief", "Cafe offers", "--model", "m", "--base-url", server.url)
        assert cli("screen", history, *COUNTS, *writing, "--out", tmp_path).code == 0
    assert tx.read(tmp_path / "candidates.csv")["text", "round"].rows() == [("Free tea for you today", 1)]


def test_components_reports_a_dictionary_category(cli, history, tmp_path):
    (tmp_path / "offer.dic").write_text("%\n1\tfree\n%\nfree\t1\n")
    chosen = ("--measure", tmp_path / "offer.dic", "--component", "question", "--randomized-within", "test")
    finished = cli("components", history, *COUNTS, *chosen, "--out", tmp_path)
    assert "clear effect for free" in finished.out and (tmp_path / "table.tex").exists()


def test_audit_saves_a_model_that_forecast_uses(cli, history, tmp_path):
    blocks = ("--block", "style=statistics,test", "--block", "embedding=vectors@line")
    finished = cli(
        "audit", history, "--text", "line", "--outcome", "rate=clicks/sent", *blocks, "--out", tmp_path
    )
    assert "On rate, the margin" in finished.out
    assert json.loads((tmp_path / "results.json").read_text())["results"]["cases"] == 45
    tx.write(
        pl.DataFrame({"line": ["Free pie today", "New pie today", None], "test": 1}), tmp_path / "new.csv"
    )
    assert (
        cli("forecast", tmp_path / "forecaster.tx", tmp_path / "new.csv", "--out", tmp_path / "f.csv").code
        == 0
    )
    free, new, missing = tx.read(tmp_path / "f.csv")["prediction"]
    assert free > 0.045 > new and missing is None
