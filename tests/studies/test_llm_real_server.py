"""A short whole run against llama.cpp's server. It checks the plumbing: the model is too weak to be right."""

import json

import polars as pl
from llama_server import MODEL, PROGRAM, llama_serving

import textimate as tx

CODEBOOK = """
instructions: Does the customer complain?
fields:
  complains: yes_no
"""


def test_texts_become_codes_a_validation_and_a_corrected_estimate(cli, needs, tmp_path):
    needs(PROGRAM, "llama-server")
    data = tx.example().drop_nulls("answer").unique("answer", maintain_order=True).head(42)
    data.with_columns(pl.when(pl.col("id").rank() % 3 > 0).then("complaint")).write_csv(tmp_path / "in.csv")
    (tmp_path / "book.yaml").write_text(CODEBOOK)
    with llama_serving(tmp_path / "server.log") as url:
        command = ["extract", tmp_path / "in.csv", "--text", "answer", "--codebook", tmp_path / "book.yaml"]
        command += ["--model", MODEL, "--base-url", url, "--human", "complains=complaint", "--shots", "4"]
        finished = cli(*command, "--set", "timeout=900", "--set", "max_tokens=40", "--out", tmp_path / "out")
        short = tx.LLMCoder("aspects", model=MODEL, base_url=url, generation=tx.Generation(max_tokens=3))
        assert short.code(["Cold soup.", "word " * 4200]).table["status"].to_list() == [
            "truncated",
            "too_long",
        ]
    assert finished.code == 0, finished.err
    results = json.loads((tmp_path / "out/results.json").read_text())["results"]
    assert tx.read(tmp_path / "out/scores.csv")["status"].to_list() == ["ok"] * 42
    assert results["run"]["reported_models"] == [MODEL] and results["run"]["usage"]["input_tokens"] > 6000
    assert {row["texts"] for row in results["validations"]["complaint"]["table"]} == {24}
    (estimate,) = results["estimates"]["complaint"]["table"]
    assert estimate["low"] < data["complaint"].mean() < estimate["high"]
