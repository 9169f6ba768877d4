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
    assert (row["turns"], row["turning_turn"], found.table["turns"][1]) == (12, 8, 0) and row[
        "p_value"
    ] < 0.05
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
