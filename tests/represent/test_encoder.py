import json
import os
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scripted_server import Raw, embeddings, error, serving

import textimate as tx
from textimate.represent import encoder as module
from textimate.represent.encoder import adapted_model, embed_column
from textimate.represent.encoder_files import DEFAULT_MODEL, DEFAULT_REVISION, locate
from textimate.represent.encoder_onnx import OnnxModel

TEXTS = [
    "The refund took three weeks.",
    "  Café naïve — I don’t like it 😡<br />",
    "我喜欢这个 product, 2.5% [SEP] off",
    "ok",
    "word " * 254,
]


@pytest.fixture(scope="module")
def reference():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(DEFAULT_MODEL, revision=DEFAULT_REVISION, device="cpu")


@pytest.fixture
def folder(tmp_path):
    """The default model's files in a folder of the user's."""
    tx.Encoder(cache=False).transform(["a"])
    return shutil.copytree(locate(DEFAULT_MODEL).path("config.json").parent, tmp_path / "my model")


def python(program, **environment):
    command = [sys.executable, "-c", f"import sys, textimate as tx\n{program}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, env=os.environ | environment, **pipes)


def test_texts_within_the_window_equal_sentence_transformers(reference):
    vectors = tx.Encoder(cache=False).transform(TEXTS)
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, reference.encode(TEXTS), atol=2e-6)


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_a_long_text_is_the_mean_of_equal_chunks(reference, backend):
    encoder = tx.Encoder(cache=False, backend=backend)
    texts = ["fine " * 150 + "money " * 150, None, "word " * 254, "word " * 255]
    embedded = encoder.embed(texts)
    mean = reference.encode(["fine " * 150, "money " * 150]).mean(axis=0)
    assert embedded.chunks.tolist() == [2, 0, 1, 2] and np.linalg.norm(mean) < 0.9
    np.testing.assert_allclose(embedded.vectors[0], mean, atol=2e-6)
    np.testing.assert_allclose(encoder.transform(texts)[0], mean / np.linalg.norm(mean), atol=2e-6)


def test_the_end_of_a_long_text_counts():
    refund, thanks = tx.Encoder().transform(["fine " * 600 + "refund", "fine " * 600 + "thanks"])
    assert np.abs(refund - thanks).max() > 1e-3


def test_another_model_gets_its_own_prefix_on_either_back_end():
    from sentence_transformers import SentenceTransformer

    name = "intfloat/e5-small-v2"
    expected = SentenceTransformer(name).encode(TEXTS[:4], prompt="query: ")
    for backend in ("auto", "torch"):
        encoder = tx.Encoder(name, backend=backend, cache=False)
        np.testing.assert_allclose(encoder.transform(TEXTS[:4]), expected, atol=2e-6)
    assert '"query: "' in encoder.describe()


@pytest.mark.parametrize("pooling", ["cls_token", "max_tokens"])
def test_a_models_own_pooling_and_prompt_are_used(folder, pooling):
    from sentence_transformers import SentenceTransformer

    modes = {
        "word_embedding_dimension": 384,
        "pooling_mode_mean_tokens": False,
        f"pooling_mode_{pooling}": True,
    }
    (folder / "1_Pooling/config.json").write_text(json.dumps(modes))
    prompts = {"prompts": {"review": "A review: "}, "default_prompt_name": "review"}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    (folder / "modules.json").write_text(json.dumps(json.loads((folder / "modules.json").read_text())[:2]))
    expected = SentenceTransformer(str(folder)).encode(TEXTS[:4])
    np.testing.assert_allclose(tx.Encoder(folder).transform(TEXTS[:4]), expected, atol=2e-5)


def test_int8_is_close_and_has_a_cache_of_its_own():
    texts = tx.example()["answer"].drop_nulls().head(40)
    exact, rounded = tx.Encoder().transform(texts), tx.Encoder(precision="int8").transform(texts)
    assert 0.99 < (exact * rounded).sum(axis=1).mean() < 0.99999


def test_deltas_change_the_weights_as_they_would_in_torch(reference):
    import copy

    import torch

    name = "encoder.layer.2.intermediate.dense.weight"
    delta = np.random.default_rng(0).normal(0, 0.03, (1536, 384)).astype(np.float32)
    changed = copy.deepcopy(reference[0].auto_model)
    with torch.no_grad():
        changed.get_parameter(name).add_(torch.from_numpy(delta))
        expected = changed(**reference.tokenizer(TEXTS[:1], return_tensors="pt")).last_hidden_state.mean(
            dim=1
        )
    vectors = embed_column(pl.Series(TEXTS[:1]), adapted_model({name: delta})).vectors
    np.testing.assert_allclose(vectors, expected.numpy(), atol=1e-5)


def test_an_interrupted_run_keeps_its_vectors_and_no_text_is_encoded_twice(monkeypatch, tmp_path):
    monkeypatch.setenv("TEXTIMATE_CACHE", str(tmp_path))
    monkeypatch.setattr(module, "_BYTES_A_CORE", 5)
    texts, seen, embed = [f"text number {n % 30}" for n in range(60)], [], OnnxModel.embed
    expected = tx.Encoder(cache=False).transform(texts)
    assert not list(tmp_path.iterdir())

    def interrupted(model, batch):
        if len(seen) >= 10 and not resumed:
            raise KeyboardInterrupt
        seen.extend(batch)
        return embed(model, batch)

    monkeypatch.setattr(OnnxModel, "embed", interrupted)
    resumed = False
    with pytest.raises(KeyboardInterrupt):
        tx.Encoder().transform(texts)
    resumed = True
    np.testing.assert_allclose(tx.Encoder().transform(texts), expected, atol=1e-6)
    assert sorted(seen) == sorted(set(texts))


def test_processes_share_the_cache_with_no_network_and_no_torch(monkeypatch, tmp_path):
    monkeypatch.setenv("TEXTIMATE_CACHE", str(tmp_path))
    texts = [f"text {n}" for n in range(40)]
    expected = tx.Encoder(cache=False).transform(texts)
    program = f"[tx.Encoder().transform([t]) for t in {texts}]; assert 'torch' not in sys.modules"
    with serving(lambda request: Raw(500)) as hub:
        runs = [python(program, HF_ENDPOINT=hub.url) for _ in range(2)]
        assert [(run.communicate()[0], run.returncode) for run in runs] == [("", 0)] * 2
    assert not hub.connections
    monkeypatch.setattr(OnnxModel, "embed", None)
    np.testing.assert_allclose(tx.Encoder().transform(texts), expected, atol=1e-6)


def test_with_no_network_and_no_model_the_ways_out_are_named(tmp_path):
    program = "try: tx.Encoder().transform(['a'])\nexcept tx.TextimateError as error: print(error)"
    message = python(program, HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1").communicate()[0]
    assert "not on this machine" in message and "HF_ENDPOINT" in message and "folder" in message


def test_a_damaged_cache_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("TEXTIMATE_CACHE", str(tmp_path))
    tx.Encoder().transform(["a"])
    next(tmp_path.rglob("*.sqlite")).write_bytes(b"rubbish" * 1000)
    with pytest.raises(tx.TextimateError, match="damaged"):
        tx.Encoder().transform(["a"])


def test_the_revision_is_recorded_and_a_changed_model_is_refused(folder, tmp_path):
    tx.Encoder().save(tmp_path / "hub.tx")
    assert tx.load(tmp_path / "hub.tx").revision == DEFAULT_REVISION
    tx.Encoder(folder).save(tmp_path / "folder.tx")
    np.testing.assert_array_equal(
        tx.load(tmp_path / "folder.tx").transform(["a"]), tx.Encoder().transform(["a"])
    )
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 64}')
    with pytest.raises(tx.TextimateError, match="has changed"):
        tx.load(tmp_path / "folder.tx")


def test_an_api_gets_each_text_once_masked_and_within_its_limits():
    texts = [f"a {'e' * (n % 7)} {n}" for n in range(3000)] + ["", None, "a  0", "mail a@b.org"]
    with serving(embeddings) as server:
        encoder = tx.Encoder("m", base_url=server.url, mask=True)
        vectors = encoder.transform(texts)
        np.testing.assert_array_equal(encoder.transform(texts), vectors)
    sent = [text for request in server.requests for text in request.body["input"]]
    assert len(sent) == len(set(sent)) == 3001 and "mail [email]" in sent and all(sent)
    assert max(len(request.body["input"]) for request in server.requests) <= 2048
    np.testing.assert_array_equal(vectors[:3000, 1], np.arange(3000) % 7)


@pytest.mark.parametrize("fault", ["rejects", "cuts"])
def test_an_api_reads_all_of_a_text_that_is_over_its_window(fault):
    def script(request):
        if fault == "rejects" and any(len(text.split()) > 256 for text in request.body["input"]):
            return error(400, "This model's maximum context length is 256 tokens.")
        return embeddings(request, read_at_most=256)

    with serving(script) as server:
        embedded = tx.Encoder("m", base_url=server.url).embed(["a", "oak " * 900 + "elm " * 100])
    assert embedded.chunks[0] == 1
    np.testing.assert_allclose(embedded.vectors[1] * embedded.chunks[1], [900, 100, 1000], rtol=1e-6)


def test_an_api_that_fails_or_changes_its_model_stops_the_run():
    def script(request):
        text = request.body["input"][0]
        return error(500, "Oops.") if text == "bad" else embeddings(request, model=f"model-{text}")

    with serving(script) as server:
        encoder = tx.Encoder("m", base_url=server.url, limits=tx.Limits(retries=0))
        encoder.transform(["a"])
        for text, cause in (("b", "model changed"), ("bad", "Oops")):
            with pytest.raises(tx.RunStopped, match=cause):
                encoder.transform([text])
        assert encoder.set_params(revision="second").transform(["b"]).shape == (1, 3)


@pytest.mark.parametrize("fault", [error(401, "No."), error(400, "Bad input.")])
def test_an_api_run_that_stops_keeps_the_vectors_that_were_paid_for(fault):
    texts, answered = [f"text {number:03}" for number in range(600)], []

    def script(request):
        if len(server.requests) == 3:
            return fault
        answered.extend(request.body["input"])
        return embeddings(request)

    with serving(script) as server:
        encoder = tx.Encoder("m", base_url=server.url, limits=tx.Limits(concurrency=1))
        with pytest.raises(tx.RunStopped):
            encoder.transform(texts)
        assert (encoder.transform(texts) == [0, 1, 2]).all()
    assert sorted(answered) == texts
