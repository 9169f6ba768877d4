"""The "nade" model against the authors' own package."""

import importlib.util
import random
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import textimate as tx

pytestmark = pytest.mark.filterwarnings("ignore:unpack", "ignore::textimate.core.notices.TextimateWarning")

ODD = [
    "that's terrifying",
    "I don’t LIKE it!!! ...or do I?!",
    "@user #blessed https://t.co/x 😍😍 so good",
    "İstanbul ΟΔΟΣ café naïve 我喜欢 ß",
    "tabs\tand\nlines\r\nand\u00a0hard\u2003spaces\u00a0",
    "a<br />b &amp; c $5 + 3 = <3 </s> __label__1",
    "Long and sad. " * 200,
]


@pytest.fixture(scope="module")
def package(needs):
    needs(importlib.util.find_spec("nade"), "the nade package")
    import nade

    return nade


def test_scores_equal_the_authors_package(package):
    chance, words = (
        random.Random(0),
        " ".join([*ODD[:-1], *tx.example()["answer"].drop_nulls()[:200]]).split(),
    )
    texts = ODD + [" ".join(chance.choices(words, k=chance.randint(1, 30))) for _ in range(300)]
    theirs = pl.DataFrame(package.Nade().predict(texts))
    ours = tx.Emotions("nade").transform(texts)
    gaps = np.abs(ours.to_numpy() - theirs.to_numpy()).max(axis=1)
    assert ours.columns == theirs.columns and gaps[: len(ODD)].max() < 1e-9 and np.mean(gaps < 1e-9) > 0.99


def test_emoji_scores_equal_the_authors_package(package):
    ((scores, emojis),) = package.Nade().predict_emojis(ODD[:1], k=151)
    ours = tx.Emotions("nade", emojis="all").transform(ODD[:1]).row(0, named=True)
    for emoji, score in zip(emojis.to_pylist(), scores.to_pylist(), strict=True):
        assert ours["emoji_" + emoji.replace("\ufe0f", "")] == pytest.approx(score, abs=1e-6)


def test_a_folder_serves_without_the_package_and_a_damaged_one_is_named(package, tmp_path, monkeypatch):
    expected = tx.Emotions("nade").transform(ODD)
    for name in ("whole", "cut"):
        source = Path(package.__file__).parent / "data"
        shutil.copytree(source, tmp_path / name / "nade" / "data", ignore=shutil.ignore_patterns("*.txt"))
    model = next((tmp_path / "cut").rglob("*.ftz"))
    model.write_bytes(model.read_bytes()[:3_000_000])
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert tx.Emotions("nade", folder=tmp_path / "whole").transform(ODD).equals(expected)
    for folder, message in (
        (None, r"pip install"),
        (tmp_path, "No nade_250k"),
        (tmp_path / "cut", "Cannot read"),
    ):
        with pytest.raises(tx.TextimateError, match=message):
            tx.Emotions("nade", folder=folder).transform(ODD)
