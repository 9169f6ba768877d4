import json
import random

import numpy as np
import polars as pl
import pytest

import textimate as tx
from textimate.core.contract import scores_of
from textimate.core.crossfit import CrossFitted, honest_scores

GERMAN = {
    "😡": "wütend sauer ärgerlich frechheit unverschämt",
    "😍": "liebe wunderschön traumhaft herrlich süß",
    "😢": "traurig weinen vermisse einsam schade",
}
FILLER = [
    "ich",
    "das",
    "ist",
    "so",
    "heute",
    "wieder",
    "mal",
    "der",
    "zug",
    "hund",
    "essen",
    "wetter",
    "arbeit",
    "wirklich",
    "ganz",
]
WARM = [
    "love",
    "lovely",
    "adore",
    "happy",
    "wonderful",
    "sweet",
    "beautiful",
    "delighted",
    "joy",
    "hug",
    "kiss",
    "darling",
    "amazing",
    "glad",
    "cute",
]
COLD = [
    "hate",
    "angry",
    "furious",
    "awful",
    "disgusting",
    "vile",
    "rage",
    "horrible",
    "idiot",
    "stupid",
    "nasty",
    "liar",
    "worst",
    "annoying",
    "evil",
]
PLAIN = ["table", "floor", "paper", "road", "window", "monday", "number", "door", "list", "chair"]


def german_posts(count=1_500):
    chance = random.Random(0)
    emojis = chance.choices(list(GERMAN), weights=[6, 3, 1], k=count)
    words = ([*chance.sample(FILLER, 4), chance.choice(GERMAN[emoji].split())] for emoji in emojis)
    return [f"{' '.join(chance.sample(some, 5))} {emoji}" for some, emoji in zip(words, emojis, strict=True)]


@pytest.fixture(scope="module")
def german():
    return tx.train_emojis(german_posts())


@pytest.fixture
def lexicon(tmp_path):
    rows = [(word, "warmth", 0.9) for word in WARM] + [(word, "spite", 0.8) for word in COLD]
    rows += [(word, "spite", 0.1) for word in PLAIN]
    path = tmp_path / "lexicon.txt"
    path.write_text("".join(f"{word}\t{name}\t{score}\n" for word, name, score in rows))
    return path


def test_stage_one_learns_a_language_from_its_emojis(german, recwarn):
    scores = german.measure.transform(
        ["das ist so unverschämt", "der hund ist wunderschön", "ich bin so einsam"]
    )
    assert [scores[name].arg_max() for name in ("anger", "joy", "sadness")] == [0, 1, 2]
    assert german.test.median_rank == 1 and not german.measure.english_only and not recwarn.list


def test_stage_one_splits_90_5_5_and_balances_the_classes(german):
    shares = np.array(list(german.counts.values())) / sum(german.counts.values())
    assert shares == pytest.approx([0.9, 0.05, 0.05], abs=0.02)
    assert sum(german.counts.values()) + sum(german.left_out.values()) == 1_500
    assert german.table.filter(pl.col("texts") > 0)["drawn"].n_unique() == 1
    assert "148 of the 151 emojis" in repr(german)


def test_the_seed_and_not_the_thread_count_decides_stage_one(german, monkeypatch):
    monkeypatch.setenv("TEXTIMATE_THREADS", "1")
    assert tx.train_emojis(german_posts()).measure.fingerprint == german.measure.fingerprint
    assert tx.train_emojis(german_posts(), seed=1).measure.fingerprint != german.measure.fingerprint


@pytest.mark.parametrize("texts", [[], ["no emojis here"] * 500, german_posts(50)])
def test_too_few_usable_texts_are_refused(texts):
    with pytest.raises(tx.TextimateError, match="at least 200"):
        tx.train_emojis(texts)


@pytest.mark.parametrize("model", ["fast", "nade"])
def test_stage_two_carries_a_lexicon_to_words_that_it_lacks(lexicon, model):
    stage = tx.train_emotions(lexicon, base=tx.Emotions(model))
    scores = stage.measure.transform(["gorgeous sweetheart", "despicable scum"])
    assert scores.columns == ["spite", "warmth"] and stage.learned_from == "40 words"
    assert scores["warmth"][0] > scores["warmth"][1] + 0.3 and scores["spite"][1] > scores["spite"][0] + 0.3
    assert (stage.table["rmse"] < stage.table["rmse_constant"]).all() and stage.importances[
        "splits"
    ].min() > 0
    assert not isinstance(stage.measure, CrossFitted)
    with pytest.raises(tx.TextimateError, match="Dyads need"):
        stage.measure.set_params(dyads=True).transform(["hello"])


def test_rated_texts_do_not_vouch_for_the_trees_that_learned_from_them():
    chance = random.Random(0)
    texts = [" ".join(chance.sample(WARM + COLD + PLAIN, 4)) for _ in range(150)]
    noise = [chance.random() for _ in texts]
    data = pl.DataFrame({"said": texts * 2, "noise": noise * 2})
    stage = tx.train_emotions(data, text="said", ratings=["noise"])
    asked = pl.Series([*texts, "a new text", None])
    inside, honest = (how(stage.measure, asked)["noise"] for how in (scores_of, honest_scores))
    assert np.corrcoef(honest[:150], noise)[0, 1] < 0.2 < np.corrcoef(inside[:150], noise)[0, 1]
    assert honest[150:].equals(inside[150:]) and "say little about noise" in repr(stage)
    assert stage.measure.trained_on(asked).to_list() == [True] * 150 + [False, False]


def test_the_command_trains_a_language_and_then_a_theory_on_it(cli, tmp_path):
    posts = pl.DataFrame({"post": german_posts()})
    posts = posts.with_columns(Wut=pl.when(pl.col("post").str.contains("😡")).then(5).otherwise(1))
    tx.write(posts, tmp_path / "posts.csv")
    tx.write(posts.head(200).with_columns(pl.col("post").str.head(-2)), tmp_path / "rated.csv")
    first = cli("train", "emojis", tmp_path / "posts.csv", "--text", "post", "--out", tmp_path / "one")
    second = cli(
        *("train", "emotions", tmp_path / "rated.csv", "--text", "post", "--rating", "Wut", "--scale", 1, 5),
        *("--base", tmp_path / "one" / "emotions.tx", "--out", tmp_path / "two"),
    )
    assert (first.code, second.code) == (0, 0) and "median rank of 1 " in first.out
    angry, fond = tx.load(tmp_path / "two" / "emotions.tx").transform(
        ["ich so sauer heute wieder", "ich so süß heute wieder"]
    )["Wut"]
    assert angry > 0.7 and fond < 0.3
    assert json.loads((tmp_path / "two" / "results.json").read_text())["results"]["accuracy"][0]["r"] > 0.9


def test_the_command_trains_on_a_lexicon_and_calibrates(cli, lexicon, tmp_path):
    assert cli("train", "emotions", lexicon, "--rating", "spite", "--out", tmp_path / "a").code == 0
    assert tx.load(tmp_path / "a" / "emotions.tx").transform(["hi"]).columns == ["spite"]
    tx.write({"text": WARM + COLD, "anger": [1] * 15 + [4] * 15}, tmp_path / "rated.csv")
    arguments = ("train", "scale", tmp_path / "rated.csv", "--text", "text", "--out", tmp_path / "b")
    assert "Calibration took" in cli(*arguments, "--rating", "anger", "--scale", 1, 5).out
    calibrated = tx.load(tmp_path / "b" / "emotions.tx").transform(WARM + COLD)["anger"]
    assert calibrated.mean() == pytest.approx(0.375, abs=0.02)
    assert "--rating" in cli(*arguments).err and "does not go with" in cli(*arguments, "--per-emoji", 5).err
