"""The LLM coder against a loopback server that takes 100 ms to answer, and a rerun from the cache."""

from __future__ import annotations

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from harness import arguments

import textimate as tx
from textimate.core.store import key_of, opened
from textimate.measures.llm.codebook import fenced

LATENCY, IN_FLIGHT, SENT, CACHED = 0.1, 32, 3_200, 100_000
CODEBOOK = {
    "fields": {
        "tone": {"type": "category", "choices": ["warm", "cold"]},
        "topics": {"type": "labels", "choices": ["delay", "staff"]},
    }
}
ANSWER = json.dumps({"tone": "warm", "topics": ["delay"]})


async def serve() -> None:
    choice = {"message": {"content": ANSWER}, "finish_reason": "stop"}
    body = json.dumps({"model": "m", "choices": [choice], "usage": {"prompt_tokens": 200}}).encode()
    reply = (
        b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n" % len(body) + body
    )

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while line := await reader.readline():
            head = (line + await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
            await asyncio.sleep(LATENCY)
            writer.write(reply)

    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


def timed(coder: tx.LLMCoder, texts: list[str], requests: int) -> float:
    started = time.perf_counter()
    coding = coder.code(texts)
    seconds = time.perf_counter() - started
    assert coding.usage.requests == requests and set(coding.table["status"]) == {"ok"}
    return seconds


def copy_answers(coder: tx.LLMCoder, answered: str, texts: list[str]) -> None:
    """Fill the cache as a long run would have, without waiting five minutes for it."""
    identity = coder.instrument().chat.identity
    with opened(coder.cache) as store:
        (reply,) = store.get([key_of(f"{identity} 0 {fenced(answered)}")])
        store.put((key_of(f"{identity} 0 {fenced(text)}"), reply) for text in texts)


def main() -> None:
    data = arguments(__doc__).parse_args().data
    tweets = pl.read_parquet(data / "airline_tweets.parquet")["text"].to_list()
    texts = [f"{tweets[row % len(tweets)]} ({row})" for row in range(CACHED)]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([sys.executable, __file__, "serve"], stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            url = f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
            limits = tx.Limits(concurrency=IN_FLIGHT)
            coder = tx.LLMCoder(
                CODEBOOK, model="m", base_url=url, limits=limits, cache=Path(folder, "a.sqlite")
            )
            print(f"First request, with the SDK's import: {timed(coder, ['first'], 1):.2f} s")
            for rows in (slice(0, 320), slice(320, 320 + SENT)):
                count = len(texts[rows])
                seconds, ideal = timed(coder, texts[rows], count), count * LATENCY / IN_FLIGHT
                print(f"{count:,} requests: {seconds:.2f} s, {ideal / seconds:.1%} of the ideal throughput")
            copy_answers(coder, texts[0], texts)
            print(f"{CACHED:,} distinct rows from the cache: {timed(coder, texts, 0):.2f} s")
        finally:
            server.kill()


if __name__ == "__main__":
    asyncio.run(serve()) if sys.argv[1:] == ["serve"] else main()
