import numpy as np
import pandas as pd
import polars as pl
import pytest
import transformers

import textimate as tx

MIXED = "The camera is superb but the battery is hopeless."


def test_each_aspect_takes_the_opinion_of_its_own_clause():
    pairs = [
        (MIXED, "camera", "positive"),
        (MIXED, "Battery", "negative"),
        ("Great rooms, rude staff.", "room", "positive"),
        ("Great rooms, rude staff.", "staff", "negative"),
        ("The keyboard and screen are excellent.", "keyboard", "positive"),
        ("The wifi was not good.", "wifi", "negative"),
        ("We went there for lunch on Monday.", "lunch", "neutral"),
        ("Lovely view, but it costs far too much money.", "price", "negative"),
        (None, "price", None),
        (MIXED, None, None),
    ]
    texts, aspects, expected = zip(*pairs, strict=True)
    assert tx.Aspects().polarity(texts, aspects).to_list() == list(expected)
    assert list(tx.Aspects().polarity(pd.Series([MIXED] * 2, [7, 3]), "camera").index) == [7, 3]


def test_listed_aspects_give_columns_and_clauses():
    aspects = tx.Aspects({"power": ["batter*", "charger"], "photos": ["camera"], "price": ["price"]})
    scores = aspects.transform([MIXED]).row(0, named=True)
    assert scores["power"] < 0 < scores["photos"] and scores["price"] is None
    found = aspects.mentions([None, MIXED], measure=tx.Sentiment())
    assert found["row", "clause"].rows() == [(1, "The camera is superb"), (1, "the battery is hopeless.")]
    assert found["clause_sentiment"].sign().to_list() == [1, -1]
    assert aspects.polarity([MIXED], ["power"]).to_list() == ["negative"]


def test_fit_learns_a_domain_s_own_words():
    things = ["board", "deck", "ramp", "rail", "wheel", "shoe", "helmet", "park"]
    texts = [f"The {thing} is {word}." for thing in things for word in ("sick", "great", "soft", "awful")]
    labels = ["Positive", "positive", "NEG", "negative"] * len(things)
    trained = tx.Aspects().fit(texts, labels, aspects=np.repeat(things, 4))
    assert tx.Aspects().polarity(["The trick is sick."], ["trick"])[0] == "negative"
    assert trained.polarity(["The trick is sick.", MIXED], ["trick", "battery"]).to_list() == [
        "positive",
        "negative",
    ]
    with pytest.raises(tx.TextimateError, match='not "board"'):
        tx.Aspects().fit(texts, np.repeat(things, 4), aspects=labels)


def test_the_scorecard_finds_the_aspects_and_the_costly_one(cli, tmp_path):
    chance = np.random.default_rng(0)
    battery, screen = chance.random((2, 120)) < [[0.3], [0.5]]
    texts = [
        (
            f"The battery is {'terrible' if b else 'fine'}. The screen is "
            f"{'awful' if s else 'lovely'}. Order {n}."
        )
        for n, (b, s) in enumerate(zip(battery, screen, strict=True))
    ]
    texts[:40] = [f"It came in week {n}." for n in range(40)]
    battery[:40] = screen[:40] = False
    stars = 5 - 3 * battery - 0.5 * screen + chance.normal(0, 0.1, 120)
    tx.write(pl.DataFrame({"t": texts, "stars": stars, "shop": ["a", "b"] * 60}), tmp_path / "a.csv")
    run = cli(
        "aspects",
        tmp_path / "a.csv",
        "--text",
        "t",
        "--stars",
        "stars",
        "--by",
        "shop",
        "--out",
        tmp_path / "o",
    )
    assert '"battery" costs the most' in run.out
    card = tx.read(tmp_path / "o/tables/scorecard.csv")
    assert card["aspect", "texts"].rows() == [("battery", 80), ("screen", 80)]
    assert card["negative"][0] == pytest.approx(battery.sum() / 80)
    again = cli(
        "aspects",
        tmp_path / "a.csv",
        "--text",
        "t",
        "--aspect",
        tmp_path / "o/aspects.csv",
        "--out",
        tmp_path / "p",
    )
    assert again.code == 0 and tx.read(tmp_path / "p/tables/scorecard.csv").equals(card)


def test_the_cost_is_the_share_of_complaints_times_their_slope():
    texts = [
        f"The {thing} is terrible, item {n}."
        for thing, count in (("lid", 10), ("cord", 30))
        for n in range(count)
    ]
    data = {"t": texts + [f"Item {n}." for n in range(60)], "s": [1, 3] * 5 + [4] * 30 + [5] * 60}
    costs = tx.scorecard(data, text="t", aspects=["lid", "cord", "box"], stars="s").costs
    assert dict(costs["aspect", "stars_a_complaint"].rows()) == pytest.approx({"lid": 3, "cord": 1})
    assert costs["estimate"].to_list() == pytest.approx([0.3, 0.3])


def test_trained_stance_is_not_sentiment(cli, tmp_path):
    frames = {
        "FAVOR": "Furious that we still lack a rent cap, {}",
        "against": "Happy to scrap the cap, {}",
        "none": "Nice weather, {}",
    }
    rows = [
        (frame.format(f"day {n}"), label if n < 25 else None)
        for n in range(30)
        for label, frame in frames.items()
    ]
    tx.write(pl.DataFrame(rows, ["t", "code"], orient="row"), tmp_path / "a.csv")
    run = cli(
        "stance",
        tmp_path / "a.csv",
        "--text",
        "t",
        "--target",
        "the cap",
        "--human",
        "code",
        "--out",
        tmp_path / "b.csv",
        "--save",
        tmp_path / "s.tx",
    )
    scores = tx.read(tmp_path / "b.csv")[-3:]
    assert run.code == 0 and not scores["for_in_sample"].any()
    assert tx.load(tmp_path / "s.tx").decide(scores).to_list() == ["for", "against", "neither"]


def test_zero_shot_stance_matches_the_transformers_pipeline(tmp_path):
    verbs = ["supports", "opposes", "says nothing about"]
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cap", "rent", *" ".join(verbs).split()]
    transformers.BertTokenizer(vocab={word: n for n, word in enumerate(words)}).save_pretrained(tmp_path)
    labels = dict(enumerate(["contradiction", "neutral", "entailment"]))
    config = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.5,
        id2label=labels,
        label2id={label: n for n, label in labels.items()},
    )
    transformers.BertForSequenceClassification(config).save_pretrained(tmp_path)
    answer = transformers.pipeline("zero-shot-classification", str(tmp_path))(
        "cap the rent", verbs, hypothesis_template="The author {} the cap."
    )
    found = tx.Stance("the cap", model=str(tmp_path)).transform(["cap the rent", None])
    assert found.row(0) == pytest.approx(
        [answer["scores"][answer["labels"].index(verb)] for verb in verbs], abs=1e-5
    )


def test_an_axis_puts_its_anchors_at_the_ends_and_checks_their_wording(cli, tmp_path):
    texts = [
        "It is cheap",
        "A real bargain",
        "It arrived on Monday",
        "Pure elegance and prestige",
        "It is luxurious",
    ]
    axis = tx.SemanticAxis(texts[0], texts[-1], name="luxury")
    scores = axis.transform(texts)["luxury"]
    assert scores[[0, -1]].to_list() == pytest.approx([-1, 1]) and scores[1] < scores[3]
    assert axis.check(texts, [(texts[-1], texts[0])]).table["rank_correlation"][0] == pytest.approx(-1)
    tx.write({"t": texts}, tmp_path / "a.csv")
    run = cli(
        "axis",
        tmp_path / "a.csv",
        "--text",
        "t",
        "--low",
        texts[0],
        "--high",
        texts[-1],
        "--out",
        tmp_path / "o",
    )
    assert "weak test" in run.out and '"It is cheap" (-1)' in tx.load(tmp_path / "o/axis.tx").describe()
    with pytest.raises(tx.TextimateError, match="must differ"):
        tx.SemanticAxis("a", "a").transform(texts)
