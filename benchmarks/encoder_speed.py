"""The sentence encoder against sentence-transformers and fastembed, from raw strings, with no cache.

Needs `pip install fastembed`. It gets the float ONNX export of the same model, Xenova/all-MiniLM-L6-v2.
Every peer runs at its default batch size and at 32, and the faster run counts.
"""

from __future__ import annotations

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from fastembed import TextEmbedding
from harness import arguments, race
from huggingface_hub import hf_hub_download
from sentence_transformers import SentenceTransformer

import textimate as tx
from textimate.represent.encoder_files import DEFAULT_MODEL


def fast_embedding(folder: Path) -> TextEmbedding:
    for file in ("config.json", "special_tokens_map.json", "onnx/model.onnx"):
        shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", file), folder)
    # The published tokenizer pads every text to 128, which would slow the peer down, and cuts it there.
    tokenizer = json.loads(Path(hf_hub_download(DEFAULT_MODEL, "tokenizer.json")).read_bytes())
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer | {"padding": None, "truncation": None}))
    (folder / "tokenizer_config.json").write_text(json.dumps({"model_max_length": 256, "pad_token": "[PAD]"}))
    return TextEmbedding(DEFAULT_MODEL, specific_model_path=str(folder))


def compare(job: str, texts: list[str], torch_model: SentenceTransformer, fast: TextEmbedding) -> None:
    vectors = {}
    encoders = {
        "float32": tx.Encoder(cache=False).transform,
        "int8": tx.Encoder(precision="int8", cache=False).transform,
        "sentence-transformers": torch_model.encode,
        "fastembed": lambda texts: np.array(list(fast.embed(texts))),
        "fastembed-32": lambda texts: np.array(list(fast.embed(texts, batch_size=32))),
    }
    for encode in encoders.values():
        encode(texts[:4])
    runners = {name: lambda name=name: vectors.update({name: encoders[name](texts)}) for name in encoders}
    best = race(f"{len(texts):,} {job}", runners, rounds=2)
    print(f"  int8 is {min(best['fastembed'], best['fastembed-32']) / best['int8']:.2f}x fastembed")
    for name in ("float32", "int8", "fastembed"):
        cosines = (vectors[name] * vectors["sentence-transformers"]).sum(axis=1)
        print(
            f"  {name} to sentence-transformers: mean cosine {cosines.mean():.6f}, least {cosines.min():.6f}"
        )


def main() -> None:
    data = arguments(__doc__).parse_args().data
    torch_model = SentenceTransformer(DEFAULT_MODEL, device="cpu")

    def distinct(name: str, count: int) -> list[str]:
        """Texts that fit the window, so that all do the same work."""
        texts = pl.read_parquet(data / f"{name}.parquet")["text"].unique(maintain_order=True)
        drawn = texts.sample(3 * count, seed=1).to_list()
        return [text for text in drawn if len(torch_model.tokenizer.tokenize(text)) <= 254][:count]

    with tempfile.TemporaryDirectory() as folder:
        fast = fast_embedding(Path(folder))
        for name, count in (("airline_tweets", 100), ("airline_tweets", 1500), ("imdb", 160)):
            compare(name, distinct(name, count), torch_model, fast)


if __name__ == "__main__":
    main()
