import gzip
import random
from collections import Counter

import numpy as np
import pytest
from gensim.models import KeyedVectors

import textimate as tx
from textimate.represent._kernels import count_neighbours

THEMES = [["rent", "wages", "prices", "loan", "bank"], ["goal", "match", "team", "coach", "league"]]
chance = random.Random(2)
TEXTS = [" ".join(chance.choices(THEMES[n % 2], k=12)) + ", new york" * (n % 5 == 0) for n in range(600)]
ROYALS = {"King": [1, 1, 0], "queen": [1, 0, 1], "man": [0, 1, 0], "woman": [0, 0, 1], "New_York": [2, 2, 2]}


@pytest.mark.parametrize("method", ["glove", "skipgram", "cbow"])
def test_words_of_one_theme_become_neighbours_and_a_seed_repeats(method):
    one, again, other = (tx.WordVectors(method, 16, epochs=30, seed=seed).fit(TEXTS) for seed in (1, 1, 2))
    assert set(one.neighbours("rent", 3)["word"]) <= set(THEMES[0])
    assert one.fingerprint == again.fingerprint and not np.array_equal(one.vectors_, other.vectors_)
    assert "new york" in one.words_


def test_neighbour_counts_match_a_plain_loop():
    ids = np.array([-1, *np.random.default_rng(0).integers(-1, 6, 200), -1], np.int32)
    expected = Counter()
    for a in range(len(ids)):
        for b in range(max(a - 3, 0), min(a + 4, len(ids))):
            if a != b and ids[min(a, b) : max(a, b) + 1].min() >= 0:
                expected[ids[a], ids[b]] += 1 / abs(a - b)
    places = np.argsort(ids, kind="stable")[(ids < 0).sum() :]
    rows, columns, counts = np.zeros(36, np.int32), np.zeros(36, np.int32), np.zeros(36, np.float32)
    used = count_neighbours(ids, places, 3, np.zeros(6), rows, columns, counts)
    assert {(rows[n], columns[n]): counts[n] for n in range(used)} == pytest.approx(dict(expected))


@pytest.mark.parametrize("name", ["v.bin", "v.bin.gz", "v.vec", "glove.txt"])
def test_files_that_gensim_wrote_give_analogies_and_averages(tmp_path, name):
    theirs = KeyedVectors(3)
    theirs.add_vectors(list(ROYALS), np.array([*ROYALS.values()], np.float32))
    theirs.save_word2vec_format(str(tmp_path / name), binary="bin" in name, write_header=name != "glove.txt")
    vectors = tx.WordVectors.from_file(tmp_path / name)
    assert vectors.analogy("man", "king", "woman")["word"][0] == "queen"
    assert vectors.vectors(["new york"]).tolist() == [[2, 2, 2]]
    means = vectors.transform(["The king, the man, the man", "unknown"])
    assert means[0] == pytest.approx([1 / 3, 1, 0]) and np.isnan(means[1]).all()
    assert len(tx.WordVectors.from_file(tmp_path / name, max_words=2).words_) == 2


@pytest.mark.parametrize(
    "content", [b"", b"a 1 2\nb 1\n", b"3 2\na 1 2\n", b"word,1,2\n", gzip.compress(b"a 1")]
)
def test_a_malformed_file_is_refused(tmp_path, content):
    (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(tx.TextimateError, match="malformed"):
        tx.WordVectors.from_file(tmp_path / "v.txt")


def test_the_command_writes_a_file_that_gensim_reads(cli, tmp_path):
    tx.write({"t": TEXTS}, tmp_path / "a.csv")
    run = cli(
        "vectors",
        tmp_path / "a.csv",
        "--text",
        "t",
        "--size",
        8,
        "--near",
        "goal",
        "--out",
        tmp_path / "v.txt",
    )
    assert run.code == 0 and "goal: " in run.out
    theirs = KeyedVectors.load_word2vec_format(str(tmp_path / "v.txt"))
    assert theirs["new_york"] == pytest.approx(tx.WordVectors(size=8).fit(TEXTS).vectors(["new york"])[0])


def test_an_unknown_word_gets_a_suggestion():
    with pytest.raises(tx.TextimateError, match='Did you mean "coach"'):
        tx.WordVectors(size=4, epochs=1).fit(TEXTS).neighbours("coatch")
