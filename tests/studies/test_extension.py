import numpy as np
import pandas as pd
import polars as pl
import pytest

import textimate as tx

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")

QUICK = {"methods": tx.Classifier("naive_bayes"), "folds": 2}


def survey(n=600, seed=0, chances=(0.3, 0.3)):
    """A quarter say "mad". 70% of those are angry and 10% of the others, so the true share is a quarter."""
    random = np.random.default_rng(seed)
    mad = random.random(n) < 0.25
    angry, chance = 1 * (random.random(n) < np.where(mad, 0.7, 0.1)), np.where(mad, *chances)
    texts = [
        f"w{random.integers(30)} w{random.integers(30)} own{row} {'mad' * int(m)}"
        for row, m in enumerate(mad)
    ]
    codes = pl.Series(angry).set(pl.Series(random.random(n) > chance), None)
    return pl.DataFrame(
        {"text": texts, "angry": codes, "truth": angry, "p": chance, "arm": ["a", "b"] * (n // 2)}
    )


def extended(data, labels="angry", **settings):
    return tx.extend(data, text="text", labels=labels, **QUICK | settings)


def test_human_codes_are_kept_and_marked_and_the_rest_get_the_classifiers():
    data = survey()
    data[0, "text"] = data[1, "text"] = None
    data[0, "angry"], data[1, "angry"] = 1, None
    found = extended(data)
    rows, human = found.data, data["angry"].is_not_null()
    assert rows[data.columns].equals(data)
    assert rows.filter(human)["angry_code"].to_list() == data["angry"].drop_nulls().to_list()
    assert rows["angry_source"].to_list() == ["human", None, *np.where(human[2:], "human", "model")]
    assert rows.filter(~human)["angry_code"].equals(
        found.classifier.predict(data["text"].filter(~human))["angry"]
    )
    assert rows["angry_held_out"].equals(found.classifier.held_out(data["text"])["angry"])


def test_shares_cover_the_truth_under_unequal_chances():
    tables = [
        extended(survey(seed=seed, chances=(0.5, 0.2)), probability="p", next_wave=0, cache=False).table
        for seed in range(40)
    ]
    runs = pl.concat(tables)
    assert ((runs["low"] <= 0.25) & (runs["high"] >= 0.25)).sum() >= 35
    assert runs["estimate"].mean() == pytest.approx(0.25, abs=0.015)
    assert runs["std_error"].mean() == pytest.approx(runs["estimate"].std(), rel=0.25)


def test_the_promised_interval_width_is_the_one_delivered():
    found = extended(survey(2000))
    width = (found.table["high"] - found.table["low"]).item()
    assert found.comparison.intervals["width_corrected"].item() == pytest.approx(width, rel=0.1)


def test_coded_rows_that_are_no_random_sample_are_pointed_out():
    for chances, suspect in (((0.8, 0.15), True), ((0.3, 0.3), False)):
        found = extended(survey(chances=chances), methods=tx.Classifier("keyness"))
        assert ("do not look like" in repr(found)) == suspect


def test_the_next_wave_joins_the_estimate_and_handpicked_codes_only_train():
    first = extended(survey(), next_wave=100)
    drawn = first.next_wave.data
    new = drawn["coding_wave"].eq_missing(2)
    assert new.sum() == 100 and drawn.filter(new)["angry"].is_null().all() and drawn["p_coded"].min() > 0.3
    handpicked = drawn["coding_wave"].is_null() & (drawn["truth"] == 1)
    second = extended(drawn.with_columns(angry=pl.when(new | handpicked).then("truth").otherwise("angry")))
    assert second.table["coded"].item() == first.table["coded"].item() + 100
    assert second.classifier.n_texts_ == second.table["coded"].item() + handpicked.sum()
    assert second.table["low"].item() < 0.25 < second.table["high"].item()


def test_questions_of_different_kinds_run_apart_and_a_hopeless_one_is_named():
    angry = pl.col("angry")
    data = survey().with_columns(
        tone=angry.replace_strict({0: "calm", 1: "hot"}),
        heat=angry * 2.5,
        same=angry.replace_strict({0: "x", 1: "x"}),
    )
    with pytest.warns(tx.TextimateWarning, match="same could not be extended"):
        found = extended(data, ["tone", "angry", "heat", "same"], methods=tx.Classifier("ridge"), by="arm")
    overall = found.table.filter(pl.col("group").is_null())
    assert overall["code", "label"].rows() == [
        ("angry", "angry"),
        ("tone", "calm"),
        ("tone", "hot"),
        ("heat", "heat"),
    ]
    assert found.table.height == 12 and overall["estimate"][3] == pytest.approx(
        2.5 * overall["estimate"][0], abs=0.05
    )
    assert {"classifier_1_angry.tx", "classifier_2_tone.tx", "classifier_3_heat.tx"} <= set(found.files())


def test_pandas_keeps_its_index_and_no_column_is_overwritten():
    data = pd.DataFrame(survey().to_dict(as_series=False), index=np.arange(600) * 2).assign(angry_code="mine")
    found = extended(data, group="text")
    assert found.data.index.equals(data.index) and set(found.data["angry_code"]) == {"mine"}
    assert "angry_code_2" in found.data and isinstance(found.comparison.table, pd.DataFrame)


def test_the_command_writes_every_file_and_never_replaces_a_draw(cli, tmp_path):
    tx.write(survey().with_columns(calm=1 - pl.col("angry")), tmp_path / "in.csv")
    (tmp_path / "words.csv").write_text("category,word\nangry,mad\n")
    arguments = ["extend", tmp_path / "in.csv", "--text", "text", "--labels", "angry", "calm", "--folds", 2]
    out = tmp_path / "out"
    arguments += ["--methods", "keyness", "--measure", tmp_path / "words.csv", "--out", out]
    done = cli(*arguments, "--by", "arm")
    assert done.code == 0 and "Cross-validation chose" in done.out
    codes, saved = tx.read(out / "codes.csv").filter(angry_source="model"), tx.load(out / "classifier.tx")
    assert saved.predict(codes["text"]).rows() == codes["angry_code", "calm_code"].rows()
    assert "words" in tx.read(out / "tables/leaderboard.csv")["method"]
    assert tx.Dictionary.from_file(out / "dictionary.csv").transform(["mad"])["angry"][0] > 0
    assert tx.read(out / "next_wave/sheets/coder1_wave2.xlsx").height == 200

    record = (out / "next_wave/sample.csv").read_bytes()
    assert "It was kept" in cli(*arguments, "--seed", 1).err
    assert (out / "next_wave/sample.csv").read_bytes() == record


def test_the_command_refuses_too_few_codes_in_one_message(cli, tmp_path):
    tx.write(survey(40), tmp_path / "in.csv")
    done = cli(
        "extend", tmp_path / "in.csv", "--text", "text", "--labels", "angry", "--out", tmp_path / "out"
    )
    assert done.code == 2 and "needs 30 coded texts" in done.err and not (tmp_path / "out").exists()


def test_a_column_of_ticks_or_of_blanks_is_named_and_gives_no_codes():
    data = survey().with_columns(ticked=pl.col("angry").replace(0, None), blank=pl.lit(None, pl.Float64))
    with pytest.warns(tx.TextimateWarning) as heard:
        found = extended(data, ["ticked", "angry", "blank"])
    told = [str(each.message) for each in heard if "write 0" in str(each.message)]
    assert [message.split()[0] for message in told] == ["ticked", "blank"]
    assert found.table["code"].to_list() == ["angry"]
    assert not {"ticked_code", "blank_code"} & set(found.data.columns)


def test_the_shares_of_two_classes_add_up():
    for seed in range(4):
        data = survey(seed=seed).with_columns(tone=pl.col("angry").replace_strict({0: "calm", 1: "hot"}))
        assert extended(data, "tone").table["estimate"].sum() == pytest.approx(1)


def test_the_first_waves_chances_do_not_weight_a_later_wave():
    drawn = extended(survey(chances=(0.5, 0.2)), probability="p").next_wave.data
    data = drawn.with_columns(angry=pl.when(pl.col("coding_wave").is_not_null()).then("truth"))
    assert extended(data, probability="p").table.equals(extended(data).table)


def test_codes_that_do_not_fit_the_assumed_draw_are_pointed_out():
    data, row = survey(), pl.int_range(pl.len())
    assert "unbroken run" in repr(extended(data.with_columns(angry=pl.when(row < 200).then("truth"))))
    lopsided = data.with_columns(angry=pl.when((row % 2 == 0) | (row % 10 == 1)).then("truth"))
    assert 'differ from the rest in "arm"' in " ".join(extended(lopsided, by="arm").cautions)
    assert "stand for" in " ".join(extended(data.with_columns(p=0.9), probability="p").cautions)
    assert not extended(data, probability="p").cautions
