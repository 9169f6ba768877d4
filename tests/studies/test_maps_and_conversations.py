import numpy as np
import polars as pl
import pytest

import textimate as tx

CALL = """[00:01] Agent: Hello.
Customer: This is awful.
The problem is: it broke at 10:30.
AGENT (00:20): Let me look.
Customer: Terrible, I hate it.
Agent: One moment.
Customer: Awful, bad service.
Agent: The refund is sent.
Customer: Great, thanks!
Agent: Anything else?
Customer: Wonderful, I love it.
Agent: Bye.
Customer: Great, lovely."""


def test_lift_counts_aliases_once_a_text(cli, tmp_path):
    kinds = {
        "VW or Volkswagen, then Audi": 10,
        "my vw has quiet diesel power": 10,
        "Audi: quiet diesel power": 20,
        "Kia sells cheap tiny vans": 40,
        "a bus": 20,
    }
    texts = [f"{text} {n}" for text, count in kinds.items() for n in range(count)]
    found = tx.brand_map(
        {"t": texts + texts[:5]}, text="t", brands={"Volkswagen": ["vw"], "Audi": [], "Kia": []}
    )
    top = found.table.row(0, named=True)
    assert (top["brand"], top["other"], top["together"]) == ("Volkswagen", "Audi", 10)
    assert top["lift"] == pytest.approx(0.1 / (0.2 * 0.3)) and top["low"] == pytest.approx(
        4.7954 / 6, abs=1e-4
    )
    assert found.table["similarity"].to_list() == pytest.approx([1, 0, 0])
    tx.write({"t": texts}, tmp_path / "a.csv")
    run = cli(
        "brands",
        tmp_path / "a.csv",
        "--text",
        "t",
        "--brand",
        "Volkswagen=vw",
        "--brand",
        "Audi",
        "--brand",
        "Kia",
        "--out",
        tmp_path / "o",
    )
    assert "Volkswagen and Audi are the closest pair" in run.out


@pytest.mark.filterwarnings("ignore::textimate.TextimateWarning")
def test_a_transcript_is_cut_into_turns_and_its_turning_point_found(cli, tmp_path):
    found = tx.conversations({"call": [CALL, None]}, text="call", follow="customer")
    assert found.turns["speaker"][:12].to_list() == ["Agent", "Customer"] * 6
    assert found.turns["text"][1] == "This is awful.\nThe problem is: it broke at 10:30."
    own = tx.Sentiment().transform(found.turns["text"][1:12:2])["sentiment"].to_numpy()
    row = found.table.row(0, named=True)
    assert (row["turns"], row["turning_turn"], found.table["turns"][1]) == (12, 8, 0)
    # Two of the twenty ways to divide six turns in half are this clean.
    assert row["p_value"] == pytest.approx(0.1, abs=0.03)
    assert row["shift"] == pytest.approx(own[3:].mean() - own[:3].mean())
    assert row["slope"] == pytest.approx(np.polyfit(range(2, 13, 2), own, 1)[0])
    tx.write(found.turns[:12].reverse().select("text", "turn", who="speaker"), tmp_path / "a.csv")
    run = cli(
        "conversations",
        tmp_path / "a.csv",
        "--text",
        "text",
        "--speaker",
        "who",
        "--order",
        "turn",
        "--follow",
        "Customer",
        "--out",
        tmp_path / "o",
    )
    assert run.code == 0 and tx.read(tmp_path / "o/conversations.csv")["turning_turn"].to_list() == [8]


def test_the_range_shows_a_difference_that_copies_made(cli, tmp_path):
    moods = ["good", "bad", "nice", "poor", "calm"]
    texts = [f"Visit {arm}{n} was {moods[n % 5]} on day {n}{arm}" for arm in "ab" for n in range(20)] + [
        "We love this great place!"
    ] * 40
    data = pl.DataFrame({"t": texts, "arm": ["a"] * 20 + ["b"] * 60})
    table = tx.preprocessing_range(data, text="t", by="arm").table
    scores = tx.Sentiment().transform(texts)["sentiment"]
    assert table["difference"][0] == pytest.approx(scores[20:].mean() - scores[:20].mean())
    assert (table["p_value"] < 0.05).to_list() == (~table["drop duplicates"]).to_list()
    words = tx.preprocessing_range(
        data, text="t", by="arm", measure=tx.Dictionary({"x": ["loving", "good"]}), groups=["a", "b"]
    ).table
    assert (
        words.filter(~pl.col("drop duplicates"))
        .select(((pl.col("estimate") < 0) == pl.col("stems")).all())
        .item()
    )
    tx.write(data, tmp_path / "a.csv")
    assert (
        "b − a on sentiment"
        in cli("robustness", tmp_path / "a.csv", "--text", "t", "--by", "arm", "--out", tmp_path / "o").out
    )


def test_tags_handles_and_possessives_name_a_brand():
    texts = ["Audi's boot beats #Kia", "@audi or @LandRover?", "Land Rover's seats", "audio"]
    found = tx.brand_map({"t": texts}, text="t", brands=["Audi", "Kia", "Land Rover"])
    assert dict(found.brands["brand", "texts"].rows()) == {"Audi": 2, "Kia": 1, "Land Rover": 2}


def test_a_brand_is_never_named_together_with_itself_or_with_a_code():
    data = {"t": ["my vw is 2 years old", "a Kia", "a van"], "make": ["VW", "Kia", "Kia"], "code": [*"A2A"]}
    found = tx.brand_map(data, text="t", brands={"Volkswagen": ["vw"]}, by="make")
    assert found.table["brand", "other", "together"].rows() == [("Volkswagen", "Kia", 0)]
    assert tx.brand_map(data, text="t", by="code").table["together"].to_list() == [0]
    with pytest.raises(tx.TextimateError, match="stands for both"):
        tx.brand_map(data, text="t", brands={"Volkswagen": ["vw"], "VW": []})


@pytest.mark.parametrize(
    "keys",
    [["10", "9", "02"], ["1:00:00", "10:00", "9:30"], ["01.03.2024", "28.02.2024", "31.01.2024"]],
)
def test_turns_follow_an_order_that_comes_as_text(keys):
    data = {"t": ["Ann:third", "Bo: second", "Ann: first"], "id": [1] * 3, "at": keys}
    turns = tx.conversations(data, text="t", id="id", order="at").turns
    assert turns["speaker", "text"].rows() == [("Ann", "first"), ("Bo", "second"), ("Ann", "third")]
    with pytest.raises(tx.TextimateError, match='Row 2 has no "at"'):
        tx.conversations(data | {"at": [keys[0], None, keys[2]]}, text="t", id="id", order="at")


def test_rare_words_at_random_make_few_turning_points():
    said = np.random.default_rng(0).choice(["vip", "plain"], 4000, p=[0.15, 0.85])
    data = {"t": said, "id": np.arange(4000) // 10, "who": ["a"] * 4000}
    found = tx.conversations(
        data, text="t", id="id", speaker="who", measure=tx.Dictionary({"status": ["vip"]})
    )
    assert found.score == "status" and (found.table["p_value"] < 0.05).sum() <= 20


def test_a_map_of_brands_that_nobody_names_is_refused():
    with pytest.raises(tx.TextimateError, match="names any of the brands"):
        tx.brand_map({"t": ["a bus", None]}, text="t", brands=["Audi", "Kia"])
