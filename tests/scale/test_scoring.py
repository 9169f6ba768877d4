import os
import signal
import subprocess
import sys
import threading
import time

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import textimate as tx
from textimate.scale import shards

MONEY = {"money": ["price*", "value for money"]}


@pytest.fixture
def survey(tmp_path):
    tx.write(tx.example(), tmp_path / "survey.csv")
    return tmp_path / "survey.csv"


def expected(*measures):
    data = tx.example()
    scores = pl.concat([data, *(measure.transform(data["answer"]) for measure in measures)], how="horizontal")
    return scores.with_columns(
        pl.lit(m.fingerprint).alias(f"{type(m).__name__.lower()}_fingerprint") for m in measures
    )


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "xlsx"])
def test_batches_give_the_same_rows_as_one_call(tmp_path, ending):
    source, out = tmp_path / f"in.{ending}", tmp_path / f"out.{ending}"
    tx.write(tx.example(), source)
    measures = [tx.Sentiment(), tx.Dictionary(MONEY)]
    run = tx.score(source, text="answer", measures=measures, out=out, batch_rows=250)
    assert_frame_equal(tx.read(out), expected(*measures), check_dtypes=False)
    assert (run.rows, run.missing) == (1200, tx.example()["answer"].null_count())
    assert {file.name for file in tmp_path.iterdir()} == {source.name, out.name}


def test_a_glob_is_read_in_order_and_names_each_rows_file(tmp_path, cli):
    for number, part in enumerate(tx.example().iter_slices(500)):
        tx.write(part.select(reversed(part.columns)) if number == 1 else part, tmp_path / f"part{number}.csv")
    assert cli("score", tmp_path / "part*.csv", "--text", "answer", "--out", tmp_path / "all.csv").code == 0
    scored = tx.read(tmp_path / "all.csv")
    assert_frame_equal(scored.drop("file"), expected(tx.Sentiment()))
    assert scored["file"].n_unique() == 3


def test_a_score_never_replaces_a_column_and_notices_are_summed(tmp_path):
    tx.write({"sentiment": ["mine"] * 5, "t": ["服务很差"] * 3 + ["good", "服务很差"]}, tmp_path / "in.csv")
    with pytest.warns(tx.TextimateWarning) as heard:
        tx.score(
            tmp_path / "in.csv", text="t", measures=tx.Sentiment(), out=tmp_path / "out.csv", batch_rows=2
        )
    assert tx.read(tmp_path / "out.csv").columns == [
        "sentiment",
        "t",
        "sentiment_score",
        "sentiment_fingerprint",
    ]
    assert len(heard) == 3 and any("4 texts not in English" in str(warning.message) for warning in heard)


def test_the_input_is_never_overwritten(survey, cli):
    before = survey.read_bytes()
    finished = cli("score", survey, "--text", "answer", "--out", survey)
    assert finished.code == 2 and "overwrite the input" in finished.err and survey.read_bytes() == before


def test_a_full_disk_is_named_and_the_next_run_resumes_with_only_unchanged_texts(survey, monkeypatch):
    out, store = survey.with_name("out.csv"), shards.Shards.store
    job = {"text": "answer", "measures": tx.Sentiment(), "out": out, "batch_rows": 100}

    def store_three(self, name, scored):
        if len(list(self.folder.glob("*.arrow"))) == 3:
            raise OSError(28, "No space left on device")
        store(self, name, scored)

    with monkeypatch.context() as patch, pytest.raises(tx.TextimateError, match="No space left"):
        patch.setattr(shards.Shards, "store", store_three)
        tx.score(survey, **job)
    assert not out.exists()
    edited = tx.example().with_columns(tx.example()["answer"].scatter(0, "awful"))
    tx.write(edited, survey)
    assert tx.score(survey, **job).resumed == 200
    assert_frame_equal(tx.read(out)[["sentiment"]], tx.Sentiment().transform(edited["answer"]))


def test_a_killed_run_leaves_no_output_and_resumes(tmp_path):
    tx.write(
        pl.concat([tx.example().with_columns(pl.col("answer") + f" {n}") for n in range(5)]),
        tmp_path / "in.csv",
    )
    command = [sys.executable, "-m", "textimate", "score", "in.csv", "--text", "answer", "--out", "out.csv"]
    command += ["--batch-rows", "40"]
    with subprocess.Popen(command, cwd=tmp_path) as running:
        while len(list(tmp_path.glob(".out.csv.unfinished/[!.]*.json"))) < 3 and running.poll() is None:
            time.sleep(0.01)
        running.kill()
    assert not (tmp_path / "out.csv").exists()
    assert "already scored" in subprocess.check_output(command, cwd=tmp_path, text=True)
    scored = tx.read(tmp_path / "out.csv")
    assert_frame_equal(
        scored[["sentiment"]], tx.Sentiment().transform(tx.read(tmp_path / "in.csv")["answer"])
    )
    assert {file.name for file in tmp_path.iterdir()} == {"in.csv", "out.csv"}


def test_terms_can_be_fitted_from_a_stream_of_files(survey):
    streamed = tx.Terms(weighting="tfidf").fit_batches(tx.text_batches(survey, text="answer", rows=300))
    assert streamed.fingerprint == tx.Terms(weighting="tfidf").fit(tx.example()["answer"]).fingerprint


def test_dask_workers_give_the_same_rows_even_if_one_is_killed(survey, monkeypatch):
    from distributed import Client, LocalCluster

    out, store = survey.with_name("out.parquet"), shards.Shards.store
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        victims = list(client.run(os.getpid).values())[:1]
        stored = []

        def store_and_kill(self, name, scored):
            stored.append(name)
            if len(stored) == 3:
                os.kill(victims.pop(), getattr(signal, "SIGKILL", signal.SIGTERM))
            store(self, name, scored)

        monkeypatch.setattr(shards.Shards, "store", store_and_kill)
        measures = [tx.Sentiment(), tx.Dictionary(MONEY)]
        tx.score(
            survey,
            text="answer",
            measures=measures,
            out=out,
            batch_rows=60,
            scheduler=cluster.scheduler_address,
        )
    assert_frame_equal(tx.read(out), expected(*measures))
    assert not victims and len(stored) == len(set(stored)) == 20


@pytest.mark.parametrize(
    ("text", "out", "message"),
    [
        ("stars", "out.csv", "holds no words"),
        ("answer", "", "needs a name such as"),
        ("answer", "scored", "needs a name such as"),
        ("answer", "words.txt", "overwrite the input"),
    ],
)
def test_a_wrong_column_or_output_is_refused_before_any_work(survey, cli, text, out, message):
    (words := survey.with_name("words.txt")).write_text("queue\n")
    finished = cli("score", survey, "--text", text, "--measure", words, "--out", survey.parent / out)
    assert finished.code == 2 and message in finished.err
    assert set(survey.parent.iterdir()) == {survey, words} and words.read_text() == "queue\n"


def test_an_english_dictionary_on_another_language_is_noticed(tmp_path):
    tx.write({"t": ["El servicio fue muy lento y la comida fría"] * 4}, tmp_path / "in.csv")
    job = {"measures": {"waiting": tx.Dictionary({"w": ["queue*", "wait*"]})}, "out": tmp_path / "out.csv"}
    with pytest.warns(tx.TextimateWarning, match='do not apply: "waiting"'):
        assert tx.score(tmp_path / "in.csv", text="t", batch_rows=1, **job).resumed == 0


def test_files_whose_columns_differ_in_type_make_one_stata_file(tmp_path):
    for name, age in (("a", 30), ("b", 30.5)):
        tx.write({"t": ["good"], "age": [age]}, tmp_path / f"{name}.parquet")
    tx.score(tmp_path / "*.parquet", text="t", measures=tx.Sentiment(), out=tmp_path / "out.dta")
    assert tx.read(tmp_path / "out.dta")["age"].to_list() == [30, 30.5]


def test_a_remote_measure_runs_on_the_calling_thread_and_never_on_a_cluster(survey):
    caller = threading.current_thread()

    class Remote:
        def get_params(self):
            return {"base_url": "http://127.0.0.1/v1"}

        def transform(self, texts):
            return [threading.current_thread() is caller] * len(texts)

    job = {"text": "answer", "measures": Remote(), "out": survey.with_name("out.csv"), "batch_rows": 400}
    tx.score(survey, **job)
    assert tx.read(job["out"])["remote"].all()
    with pytest.raises(tx.TextimateError, match="whole budget"):
        tx.score(survey, scheduler="tcp://127.0.0.1:1", **job)


def test_a_damaged_measure_is_not_taken_for_a_word_list(survey, cli):
    survey.with_name("m.tx").write_text("good\nbad\n")
    options = [
        "--text",
        "answer",
        "--measure",
        survey.with_name("m.tx"),
        "--out",
        survey.with_name("out.csv"),
    ]
    assert "damaged" in cli("score", survey, *options).err
