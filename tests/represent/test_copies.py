import random
from itertools import pairwise

import pandas as pd

import textimate as tx

STORY = "The council voted last night to close the old library on Mill Street after forty years of service"
LEGAL = "We are an equal opportunity employer and welcome every applicant."


def test_copies_are_flagged_and_every_row_stays():
    texts = [
        STORY,
        None,
        STORY.upper(),
        f"RT @news: {STORY} https://t.co/x",
        f"{STORY} today",
        "ok",
        "OK",
        "Rents rose",
    ]
    flags = tx.duplicates(pd.Series(texts, index=[*"abcdefgh"])).table
    assert list(flags.index) == [*"abcdefgh"]
    assert flags["original"].fillna(-1).tolist() == [0, -1, 0, 0, 0, 5, 5, 7]
    assert flags["duplicate"].fillna("").tolist() == ["", "", "exact", "near", "near", "", "exact", ""]
    assert flags["retweet"].fillna(False).sum() == 1 and flags["copies"]["a"] == 4


def test_the_pairs_are_those_of_an_exact_jaccard():
    chance, texts, expected = random.Random(0), [], []
    for _ in range(150):
        words = [f"w{chance.randrange(9999)}" for _ in range(40)]
        edited = [f"x{chance.randrange(9999)}" if chance.random() < 0.06 else word for word in words]
        one, other = set(pairwise(words)), set(pairwise(edited))
        texts += [" ".join(words), " ".join(edited)]
        expected += [False, len(one & other) / len(one | other) >= 0.8]
    assert 30 < sum(expected) < 120
    assert tx.duplicates(texts).table["duplicate"].is_not_null().to_list() == expected


def test_boilerplate_needs_unrelated_texts(cli, tmp_path):
    own = [" ".join(f"job{n}{k}" for k in "abcdefghijkl") + "." for n in "vwxyz"]
    tx.write({"t": [*(f"{text} {LEGAL}" for text in own), *[STORY] * 6]}, tmp_path / "a.csv")
    assert cli("duplicates", tmp_path / "a.csv", "--text", "t", "--out", tmp_path / "b.csv").code == 0
    flagged = tx.read(tmp_path / "b.csv")
    assert flagged["own_text"].to_list() == [*own, *[STORY] * 6]
    assert flagged["boilerplate_share"][0] == len(LEGAL) / (len(LEGAL) + len(own[0]))


def test_no_texts_and_lone_words_work():
    assert tx.duplicates([]).table.height == 0
    assert tx.duplicates([None, "a", "b"]).table["original"].to_list() == [None, 1, 2]
