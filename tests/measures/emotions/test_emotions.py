import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import textimate as tx
from textimate.measures.emotions import bundled, passages
from textimate.measures.emotions.theory import DYADS, EMOJIS, EMOTIONS, WHEEL

OURS = pytest.mark.parametrize("model", ["fast", "accurate"])
CALM, FURIOUS = "The meeting is on the second floor.", "I am furious about this!"


def strongest(scores):
    return [max(EMOTIONS, key=row.get) for row in scores.iter_rows(named=True)]


@OURS
def test_plain_cases_put_their_emotion_on_top(model):
    cases = {
        "😡": "anger",
        "😍": "joy",
        "that's terrifying": "fear",
        "I am so happy today!": "joy",
        "I miss her so much, I feel lonely and depressed": "sadness",
        "this makes me so angry": "anger",
        "that is disgusting, gross": "disgust",
        "wow, I did not expect that, what a surprise": "surprise",
    }
    assert strongest(tx.Emotions(model).transform(list(cases))) == list(cases.values())


@OURS
def test_own_emojis_count_and_blank_texts_get_no_score(model):
    scores = tx.Emotions(model).transform(["I am here", "I am here 😡", "I am here 😍", ""])
    plain, angry, loving, blank = scores.iter_rows(named=True)
    assert angry["anger"] > angry["joy"] and angry["anger"] > plain["anger"] + 0.1
    assert loving["joy"] > plain["joy"] + 0.1
    assert set(blank.values()) == {None}


@OURS
def test_negation_and_tags_are_read(model):
    scores = tx.Emotions(model).transform(
        ["I am happy", "I am not happy", "on the bus", "on the bus #furious"]
    )
    assert scores["joy"][1] < scores["joy"][0] / 2
    assert scores["anger"][3] > scores["anger"][2] + 0.1


@pytest.mark.parametrize(
    ("typed", "same"),
    [
        ("I don’t like it", "I don't like it"),
        ("so good ❤️", "so good ❤"),
        ("nice 👍🏽", "nice 👍"),
        ("ugh 😡😡😡", "ugh 😡"),
        ("@angry_bob hello https://hate.example/x", "hello"),
        ("fine.<br />Next &amp; last", "fine. Next & last"),
    ],
)
def test_what_a_reader_would_not_weigh_changes_no_score(typed, same):
    first, second = tx.Emotions().transform([typed, same]).rows()
    assert first == pytest.approx(second, abs=1e-6)


def test_the_dyads_are_the_24_pairs_that_are_not_opposites_and_each_is_a_product():
    opposites = {frozenset((WHEEL[at], WHEEL[at + 4])) for at in range(4)}
    assert len({frozenset(pair) for pair in DYADS.values()} - opposites) == 24
    row = tx.Emotions(dyads=True, vad=True).transform(["I dread tomorrow"]).row(0, named=True)
    assert len(row) == 8 + 24 + 3
    assert row["anxiety"] == pytest.approx(row["anticipation"] * row["fear"])
    assert row["love"] == pytest.approx(row["joy"] * row["trust"])


@OURS
def test_valence_and_arousal_point_the_right_way(model):
    scores = tx.Emotions(model, vad=True).transform(["What a wonderful day!", CALM, "This is horrible!"])
    assert scores["valence"][0] > 0.6 > scores["valence"][1] > 0.4 > scores["valence"][2]
    assert scores["arousal"].arg_min() == 1


def test_the_top_emojis_are_the_best_of_all_151():
    text = ["I love you so much"]
    every = tx.Emotions(emojis="all").transform(text).drop(EMOTIONS).row(0, named=True)
    top = tx.Emotions(emojis=3).transform(text).row(0, named=True)
    assert len(every) == len(set(EMOJIS)) == 151 and sum(every.values()) == pytest.approx(1, abs=1e-5)
    assert [f"emoji_{top[f'emoji_{place}']}" for place in (1, 2, 3)] == sorted(every, key=every.get)[:-4:-1]
    assert top["emoji_1_score"] == max(every.values())
    assert top["emoji_1"] in "❤🥰😘💖💕💗💜💙😍💞💓💘"


def test_a_long_text_gets_the_mean_maximum_and_variance_of_its_sentences():
    sentences = [CALM] * 9 + [FURIOUS]
    each = tx.Emotions().transform(sentences)["anger"].to_numpy()
    row = tx.Emotions(spread=True).transform([" ".join(sentences)]).row(0, named=True)
    assert (row["anger"], row["anger_max"], row["anger_variance"]) == pytest.approx(
        (each.mean(), each.max(), each.var())
    )


def test_asking_for_the_spread_of_a_short_text_leaves_its_score_alone():
    text = [f"{CALM} {FURIOUS}"]
    spread = tx.Emotions(spread=True).transform(text)
    assert spread.select(EMOTIONS).equals(tx.Emotions().transform(text))
    assert spread["anger_max"][0] == pytest.approx(tx.Emotions().transform([FURIOUS])["anger"][0])


def test_texts_without_words_or_sentences_keep_their_rows():
    texts = ["<br />" * 100, "@someone", "...", "🦖", "x" * 5_000]
    scores = tx.Emotions(spread=True).transform(texts).to_numpy()
    assert scores.shape[0] == 5 and ((scores >= 0) & (scores <= 1)).all()


def test_batches_change_no_score(monkeypatch):
    texts = [FURIOUS, CALM * 20, "yay 😍", None] * 5
    whole = tx.Emotions(emojis=1).transform(texts)
    monkeypatch.setattr(passages, "_BATCH_BYTES", 300)
    monkeypatch.setattr(passages, "_SMALLEST_BATCH", 300)
    assert tx.Emotions(emojis=1).transform(texts).equals(whole)


def test_a_corpus_in_another_language_gets_a_notice():
    with pytest.warns(tx.TextimateWarning, match="English"):
        tx.Emotions().transform(["Ich bin mit der Lieferung nicht zufrieden und sehr wütend"] * 3)


def reviews():
    return tx.example()["answer"].drop_nulls().head(200)


def test_fit_recovers_a_known_line_and_leaves_other_emotions_alone():
    before = tx.Emotions().transform(reviews())
    ratings = pd.DataFrame({"Anger": 1 + 4 * (0.2 + 0.5 * before["anger"].to_numpy())})
    ratings.iloc[:20] = np.nan
    fitted = tx.Emotions().fit(reviews(), ratings, scale=(1, 5))
    after = pickle.loads(pickle.dumps(fitted)).transform(reviews())
    np.testing.assert_allclose(after["anger"], 0.2 + 0.5 * before["anger"], atol=1e-9)
    assert after["joy"].equals(before["joy"]) and "180 texts" in fitted.describe()
    assert fitted.fit(reviews(), ratings, scale=(1, 5)).calibration_["slope"][0] == pytest.approx(0.5)


def test_calibration_errors_are_those_of_leaving_each_text_out():
    x = tx.Emotions().transform(reviews())["joy"].to_numpy()
    y = np.clip(x + np.random.default_rng(0).normal(0, 0.1, len(x)), 0, 1)
    misses = [y[i] - np.polyval(np.polyfit(np.delete(x, i), np.delete(y, i), 1), x[i]) for i in range(len(x))]
    constant = [y[i] - np.delete(y, i).mean() for i in range(len(x))]
    line = tx.Emotions().fit(reviews(), {"joy": y}).calibration_.row(0, named=True)
    assert line["rmse_after"] == pytest.approx(np.sqrt(np.mean(np.square(misses))))
    assert line["rmse_constant"] == pytest.approx(np.sqrt(np.mean(np.square(constant))))


def test_calibration_says_what_it_assumed_and_never_turns_a_scale_upside_down():
    joy = tx.Emotions().transform(reviews())["joy"]
    with pytest.warns(tx.TextimateWarning) as heard:
        fitted = tx.Emotions().fit(reviews(), {"joy": 100 - 100 * joy})
    assert "became 0 and 1" in str(heard[0].message) and "do not rise" in str(heard[1].message)
    assert fitted.transform(reviews())["joy"].n_unique() == 1


@pytest.mark.parametrize(
    ("ratings", "message"),
    [
        ({"rage": [0.5] * 200}, "named after an emotion"),
        ({"joy": [0.1, 0.9] * 5}, "10 rows of ratings"),
        ({"joy": [0.1, 0.9] + [None] * 198}, "at least 30"),
        ({"joy": [1, 99] * 100}, "outside the scale"),
        (np.ones((200, 8)), "need names"),
    ],
)
def test_unusable_ratings_are_refused(ratings, message):
    with pytest.raises(tx.TextimateError, match=message):
        tx.Emotions().fit(reviews(), ratings, scale=(0, 5))


def test_a_pipelines_outcome_is_not_taken_for_ratings():
    pipeline = make_pipeline(tx.Emotions(), LogisticRegression()).fit(
        [FURIOUS, CALM] * 5, ["mad", "calm"] * 5
    )
    assert pipeline.predict(["so angry and furious"])[0] == "mad" and not hasattr(pipeline[0], "calibration_")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "acurate"}, 'Did you mean "accurate"'),
        ({"emojis": 152}, "0 to 151"),
        ({"emojis": True}, "0 to 151"),
        ({"model": "nade", "vad": True}, "no VAD"),
        ({"folder": "somewhere"}, "folder is for"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(tx.TextimateError, match=message):
        tx.Emotions(**settings).transform(["hello"])


def test_a_measure_saved_with_other_weights_is_refused(tmp_path, monkeypatch):
    tx.Emotions().save(tmp_path / "emotions.tx")
    monkeypatch.setattr(bundled, "revision", lambda name: "another")
    with pytest.raises(tx.TextimateError, match="other weights"):
        tx.load(tmp_path / "emotions.tx").transform(["hello"])


def test_the_bundled_weights_stay_under_15_megabytes():
    assert sum(file.stat().st_size for file in bundled.WEIGHTS.iterdir()) < 15_000_000


@pytest.mark.parametrize("model", ["fast", "accurate", "nade"])
def test_a_words_effect_is_the_fall_in_the_score_without_it(model):
    measure = tx.Emotions(model)
    explained = measure.explain([None, "the storm is terrifying today"])
    with_it, without = measure.transform(["the storm is terrifying today", "the storm is today"])["fear"]
    top = explained.table.sort("fear").row(-1, named=True)
    assert (top["row"], top["word"]) == (1, "terrifying") and top["fear"] == pytest.approx(with_it - without)
    assert 'fear, driven most by "terrifying"' in repr(explained) and explained.plot().axes


def test_in_a_long_text_a_word_moves_only_its_sentences_share():
    text = " ".join([CALM] * 9 + [FURIOUS])
    with_it, without = tx.Emotions().transform([text, text.replace("furious", "")])["anger"]
    effects = tx.Emotions().explain(pd.Series([text])).table
    assert effects.set_index("word").loc["furious", "anger"] == pytest.approx(with_it - without)


def test_explaining_too_much_is_refused_quickly():
    with pytest.raises(tx.TextimateError, match="200 MB"):
        tx.Emotions().explain(["word " * 10_000])


def test_face_validity_ranks_own_emojis_among_those_predicted_without_them():
    check = tx.Emotions().face_validity(["no emoji", None, "😡", "I hate this so much 😡 🥳"])
    scores = tx.Emotions(emojis="all").transform(["I hate this so much"]).drop(EMOTIONS).row(0, named=True)
    order = sorted(scores, key=scores.get, reverse=True)
    expected = [(3, emoji, order.index(f"emoji_{emoji}") + 1) for emoji in "😡🥳"]
    assert check.table.select("row", "emoji", "rank").rows() == expected and expected[0][2] < expected[1][2]
    assert (check.texts, check.unchecked) == (1, 3) and "Only 1 text" in repr(check) and check.plot().axes
    with pytest.raises(tx.TextimateError, match="nothing to check"):
        tx.Emotions().face_validity(pl.Series(["no emoji"]))
