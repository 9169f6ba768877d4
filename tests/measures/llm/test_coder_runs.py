"""Statuses, resuming, limits and budgets, against a scripted server."""

import asyncio
import copy
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import polars as pl
import pytest
from pydantic import BaseModel, Field
from scripted_server import Raw, anthropic_message, completion, error, serving

import textimate as tx

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")


class Review(BaseModel):
    """Code the review."""

    stars: int = Field(ge=1, le=5)
    topics: list[Literal["price", "staff"]] = []


GOOD = {"stars": 4, "topics": []}
TEXTS = [f"text {number}" for number in range(12)]


def coder(server, *, cache=True, **limits):
    return tx.LLMCoder(Review, model="m", base_url=server.url, limits=tx.Limits(**limits), cache=cache)


FINISHED = {
    "empty list": (GOOD, "ok"),
    "fenced": (completion('```json\n{"stars": 4, "topics": []}\n```'), "ok"),
    "after its reasoning": (completion('<think>Hm.</think>\n{"stars": 4, "topics": []}'), "ok"),
    "cut off": (completion('{"stars": 4, "to', finish="length"), "truncated"),
    "whole, yet cut off": (completion(GOOD, finish="length"), "truncated"),
    "refusal": (completion(None, refusal="I cannot help."), "refused"),
    "filtered": (completion(None, finish="content_filter"), "refused"),
    "filtered prompt": (error(400, "Filtered.", "content_filter"), "refused"),
    "broken JSON": ('{"stars": 4,', "invalid"),
    "no content": (completion(None), "invalid"),
    "out of range": ({"stars": 9, "topics": []}, "invalid"),
    "yes for a number": ({"stars": True, "topics": []}, "invalid"),
    "unknown label": ({"stars": 2, "topics": ["parking"]}, "invalid"),
    "a list left out": ({"stars": 2}, "invalid"),
}


def test_each_reply_gets_its_status_and_a_rerun_sends_no_finished_row():
    with serving(lambda request: FINISHED[request.text][0]) as server:
        codes = coder(server).transform([*FINISHED, None, "empty list"])
        assert codes.columns == ["stars", "topics", "status"]
        assert codes["status"].to_list() == [status for _, status in FINISHED.values()] + ["missing", "ok"]
        for stars, topics, status in codes.rows():
            assert (stars, topics) == ((4, []) if status == "ok" else (None, None))
        assert coder(server).transform([*FINISHED, None, "empty list"]).equals(codes)
        assert sorted(server.texts) == sorted(FINISHED)


def test_lost_rows_are_announced_once_with_their_cause():
    with serving(lambda request: "nonsense") as server, pytest.warns(tx.TextimateWarning) as heard:
        coder(server).transform(TEXTS)
    assert len(heard) == 1 and "12 texts got no codes (12 invalid)" in str(heard[0].message)


def test_a_429_is_tried_again_after_the_wait_that_it_asks_for():
    busy = error(429, "Slow down.", retry_after="0.7")
    with serving(lambda request: GOOD if request.attempt else busy) as server:
        coding = coder(server).code(["a"])
    assert coding.table["status"].to_list() == ["ok"]
    assert server.requests[1].time - server.requests[0].time >= 0.7
    assert (coding.usage.requests, coding.usage.failed_requests) == (2, 1)


@pytest.mark.parametrize(
    "fault",
    [error(500, "Oops."), error(529, "Overloaded."), Raw(0), Raw(200, "<html>"), Raw(200, {"choices": []})],
)
def test_a_passing_fault_is_tried_again_and_a_failed_row_is_asked_on_the_next_run(fault):
    with serving(lambda request: fault if request.text == "b" and request.attempt < 2 else GOOD) as server:
        assert coder(server, retries=1).transform(["a", "b"]).rows() == [
            (4, [], "ok"),
            (None, None, "failed"),
        ]
        assert coder(server).transform(["a", "b"])["status"].to_list() == ["ok", "ok"]
    assert sorted(server.texts) == ["a", "b", "b", "b"]


def test_a_time_out_is_a_failed_row():
    over = threading.Event()
    with serving(lambda request: over.wait(30) and GOOD) as server:
        coding = coder(server, timeout=0.2, retries=0).code(["a"])
        over.set()
    assert coding.table["status"].to_list() == ["failed"] and "timeout" in coding.details[0]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (error(429, "You exceeded your current quota.", "insufficient_quota"), "no credit"),
        (error(401, "Incorrect API key."), "did not accept the key"),
        (error(404, "No such model."), "model's name"),
        (error(400, "Unsupported value: 'temperature'."), "temperature=None"),
        (error(429, "Come back tomorrow.", retry_after="86400"), "1,440 minutes"),
        (completion(GOOD, model="scripted-2"), 'now reports "scripted-2"'),
    ],
)
def test_a_lasting_fault_stops_at_once_and_keeps_the_finished_rows(fault, cause):
    with serving(
        lambda request: fault if request.text == "text 3" and not request.attempt else GOOD
    ) as server:
        with pytest.raises(tx.RunStopped, match=cause) as stop:
            coder(server, concurrency=1).transform(TEXTS)
        assert server.texts == TEXTS[:4] and "3 of 12" in str(stop.value)
        assert stop.value.partial.table["status"].to_list() == ["ok"] * 3 + ["failed"] * 9
        assert set(coder(server, concurrency=1).transform(TEXTS)["status"]) == {"ok"}
        assert server.texts[4:] == TEXTS[3:]


def test_a_model_that_changed_between_runs_stops_the_second(tmp_path):
    with serving(lambda request: completion(GOOD, model=f"model-{request.text}")) as server:
        coder(server).transform(["a"])
        with pytest.raises(tx.RunStopped, match="model changed"):
            coder(server).transform(["a", "b"])
        assert coder(server, cache=tmp_path / "new.sqlite").transform(["b"])["status"][0] == "ok"


def test_a_server_that_fails_on_everything_stops_the_run_but_bad_texts_never_block_it():
    texts = [f"bad {number}" for number in range(30)] + ["good"]
    with serving(lambda request: GOOD if request.text == "good" else error(500, "Oops.")) as server:
        with pytest.raises(tx.RunStopped, match="20 texts in a row failed"):
            coder(server, concurrency=1, retries=0).transform(texts)
        assert len(server.requests) == 20
        assert coder(server, concurrency=1, retries=0).transform(texts)["status"][-1] == "ok"


def test_a_server_that_is_gone_is_named():
    with serving(lambda request: GOOD) as server:
        server.shutdown()
        server.socket.shutdown(2)  # The port stays ours, and refuses connections.
        with pytest.raises(tx.RunStopped, match=r"Cannot reach http://127\.0\.0\.1"):
            coder(server, retries=0).transform(TEXTS)


def test_a_killed_run_loses_no_answer_and_repeats_no_finished_row(tmp_path):
    program = """
import sys, textimate as tx
limits = tx.Limits(concurrency=4)
book = {"fields": {"n": "number"}}
coder = tx.LLMCoder(book, model="m", base_url=sys.argv[1], limits=limits, cache=sys.argv[2])
print(coder.transform([str(n) for n in range(40)])["n"].to_list())
"""
    stuck, killed = threading.Semaphore(0), threading.Event()

    def script(request):
        if int(request.text) >= 17 and not killed.is_set():
            stuck.release()
            killed.wait(600)
        return {"n": int(request.text)}

    with serving(script) as server:
        command = [sys.executable, "-c", program, server.url, tmp_path / "answers.sqlite"]
        with subprocess.Popen(command) as first:
            all_stuck = all(stuck.acquire(timeout=300) for _ in range(4))
            first.kill()
        killed.set()
        assert all_stuck
        before = len(server.requests)
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert output.strip() == str([float(n) for n in range(40)])
    assert sorted(map(int, server.texts[before:])) == list(range(17, 40))


def test_concurrency_is_reached_and_never_passed():
    together, flying, most = threading.Barrier(4), [], []

    def script(request):
        flying.append(1)
        together.wait(300)
        most.append(len(flying))
        time.sleep(0.02)
        flying.pop()
        return GOOD

    with serving(script) as server:
        coder(server, concurrency=4).transform(TEXTS)
    assert max(most) == 4


@pytest.mark.parametrize("limit", [{"requests_per_minute": 1200}, {"tokens_per_minute": 2048 * 1200}])
def test_a_rate_limit_spaces_the_requests(limit):
    with serving(lambda request: GOOD) as server:
        started = time.monotonic()
        coder(server, **limit).transform(TEXTS)
    assert max(request.time for request in server.requests) - started >= 11 * 0.05


@pytest.mark.parametrize("purse", [{"tokens": 1000}, {"money": 0.001, "prices": (1, 1)}])
def test_a_budget_is_never_overdrawn_and_spans_calls(purse):
    budget = tx.Budget(**purse)
    with serving(lambda request: completion(GOOD, tokens=(140, 10))) as server:
        measure = coder(server, budget=budget).set_params(generation=tx.Generation(max_tokens=10))
        measure.transform(TEXTS[:2])
        with pytest.raises(tx.RunStopped, match="budget"):
            measure.transform(TEXTS)
    assert len(server.requests) in (5, 6)
    assert budget.spent.input_tokens + budget.spent.output_tokens == 150 * len(server.requests)


def test_usage_counts_the_answers_that_could_not_be_used():
    def script(request):
        return completion(GOOD, finish="length" if request.text == "b" else "stop", tokens=(100, 20))

    with serving(script) as server:
        coding = coder(server, budget=tx.Budget(prices=(2, 10))).code(["a", "b", "a", None])
    assert (coding.usage.input_tokens, coding.usage.output_tokens) == (200, 40)
    assert coding.cost == pytest.approx(0.0008)
    counted = coding.statuses.drop("meaning").rows()
    assert counted == [("ok", 2, 100, 20), ("missing", 1, 0, 0), ("truncated", 1, 100, 20)]


def test_a_dry_run_sends_nothing_and_leaves_out_what_is_cached():
    with serving(lambda request: GOOD) as server:
        coder(server).transform(["a"])
        plan = coder(server, budget=tx.Budget(prices=(0, 1e6))).dry_run(["a", "b", "b", "word " * 1000, None])
        assert server.texts == ["a"]
    assert (plan.texts, plan.cached, plan.requests, plan.cost_at_most) == (4, 1, 2, 4096)
    assert 1000 < plan.input_tokens < 2200


def test_a_prompt_that_the_server_rejects_or_cuts_in_silence_is_too_long():
    def script(request):
        if request.text.startswith("reject"):
            return error(400, "The request exceeds the available context size.", "exceed_context_size_error")
        return completion(GOOD, tokens=(min(2048, 150 + len(request.text.split())), 7))

    with serving(script) as server:
        texts = ["reject " * 50, "word " * 5000, "word " * 2000, "word " * 1500, "word"]
        assert coder(server).transform(texts)["status"].to_list() == ["too_long"] * 3 + ["ok"] * 2


def test_openai_gets_a_strict_schema_and_the_length_field_that_it_knows():
    rejection = error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    with serving(lambda request: rejection if "max_tokens" in request.body else GOOD) as server:
        assert set(coder(server, concurrency=1).transform(["a", "b"])["status"]) == {"ok"}
    assert ["max_tokens" in request.body for request in server.requests] == [True, False, False]
    body = server.requests[-1].body
    form = body["response_format"]["json_schema"]
    assert form["strict"] and form["schema"]["required"] == ["stars", "topics"]
    assert form["schema"]["additionalProperties"] is False and body["temperature"] == 0
    assert (
        "Code the review." in body["messages"][0]["content"]
        and '"maximum":5' in body["messages"][0]["content"]
    )


def test_anthropic_gets_no_bounds_and_is_parsed_only_at_the_end_of_a_turn():
    def script(request):
        if request.text == "wild":
            return anthropic_message({"stars": 11, "topics": []})
        return anthropic_message(GOOD, stop=request.text)

    with serving(script) as server:
        measure = tx.LLMCoder(Review, model="m", base_url=tx.Endpoint(server.url, api="anthropic"))
        coding = measure.code(["end_turn", "refusal", "max_tokens", "pause_turn", "wild"])
    assert coding.table["status"].to_list() == ["ok", "refused", "truncated", "invalid", "invalid"]
    assert coding.usage.input_tokens == 5 * 120
    request = server.requests[0]
    assert request.path.endswith("/v1/messages") and "/v1/v1" not in request.path
    assert "maximum" not in request.body["output_config"]["format"]["schema"]["properties"]["stars"]
    assert "Code the review." in request.body["system"] and "anthropic-version" in request.headers


def test_it_runs_inside_an_event_loop_and_survives_copying():
    async def cell(measure):
        return measure.transform(["a"])["stars"][0]

    with serving(lambda request: {"n": 1, "stars": 4}) as server:
        measure = tx.LLMCoder(
            {"fields": {"stars": "number"}}, model="m", base_url=server.url, limits=tx.Limits()
        )
        assert asyncio.run(cell(measure)) == 4
        assert asyncio.run(cell(copy.deepcopy(pickle.loads(pickle.dumps(measure))))) == 4


def side_by_side(measure, batches):
    """As `tx.score` calls a measure."""
    with ThreadPoolExecutor(len(batches)) as pool:
        return [pool.submit(measure.transform, batch) for batch in batches]


def test_calls_on_several_threads_share_the_concurrency_and_ask_a_duplicate_once():
    flying, most = [], []

    def script(request):
        flying.append(1)
        time.sleep(0.05)
        most.append(len(flying))
        flying.pop()
        return GOOD

    with serving(script) as server:
        runs = side_by_side(coder(server, concurrency=2), [["same", text] for text in TEXTS[:4]])
    assert all(run.result()["status"].to_list() == ["ok", "ok"] for run in runs)
    assert max(most) <= 2 and sorted(server.texts) == ["same", *TEXTS[:4]]


def test_calls_on_several_threads_never_overdraw_one_budget():
    budget = tx.Budget(tokens=500)
    with serving(lambda request: time.sleep(0.1) or completion(GOOD, tokens=(140, 10))) as server:
        measure = coder(server, budget=budget).set_params(generation=tx.Generation(max_tokens=10))
        runs = side_by_side(measure, [TEXTS[start::4] for start in range(4)])
    assert any(isinstance(run.exception(), tx.RunStopped) for run in runs)
    assert 0 < budget.spent.input_tokens + budget.spent.output_tokens <= 500


def test_a_rate_limit_holds_across_the_batches_of_a_file(tmp_path):
    tx.write({"text": TEXTS[:4]}, tmp_path / "in.csv")
    with serving(lambda request: GOOD) as server:
        measure = coder(server, requests_per_minute=200)
        measure.transform(["first"])
        started = time.monotonic()
        tx.score(tmp_path / "in.csv", text="text", measures=measure, out=tmp_path / "out.csv", batch_rows=1)
    assert server.requests[-1].time - started >= 3 * 0.3


@pytest.mark.parametrize(
    "call",
    [
        lambda measure: measure.set_params(limits={"concurrency": 2}).transform(TEXTS),
        lambda measure: measure.set_params(limits=tx.Limits(budget=5)).transform(TEXTS),
        lambda measure: measure.set_params(generation={"temp": 1}).transform(TEXTS),
        lambda measure: measure.set_params(generation={"options": {"stop": {"a"}}}).transform(TEXTS),
        lambda measure: measure.set_params(examples=pl.DataFrame({"text": ["a"]})).transform(TEXTS),
        lambda measure: measure.set_params(codebook={"fields": {"*": "number"}}).transform(TEXTS),
        lambda measure: tx.judge(TEXTS, [measure, measure]),
        lambda measure: tx.extract({"text": TEXTS}, measure, text="text", human="text"),
        lambda measure: tx.extract({"text": TEXTS}, "intent", text="text"),
    ],
)
def test_a_setting_of_the_wrong_kind_is_explained_before_anything_is_sent(call):
    with serving(lambda request: GOOD) as server, pytest.raises(tx.TextimateError):
        call(coder(server))
    assert not server.requests
