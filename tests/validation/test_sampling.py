import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import textimate as tx
from textimate.validation.draws import draw_wave, unsure_sizes
from textimate.validation.waves import coding_probability


def table(rows=200):
    return pl.DataFrame(
        {
            "answer": [f"text number {i}" for i in range(rows)],
            "arm": ["small" if i < rows // 10 else "large" for i in range(rows)],
            "score": np.linspace(0.001, 0.999, rows) ** 4,
        }
    )


def test_a_simple_sample_has_n_texts_and_equal_chances():
    drawn = tx.sample(table(), 50, text="answer").data
    assert drawn["coding_wave"].count() == drawn["coding_id"].drop_nulls().n_unique() == 50
    assert drawn["p_coded"].to_list() == pytest.approx([0.25] * 200)
    assert drawn.select(table().columns).equals(table())
    assert drawn.equals(tx.sample(table(), 50, text="answer").data)
    assert not drawn.equals(tx.sample(table(), 50, text="answer", seed=1).data)


@pytest.mark.parametrize(
    ("n", "allocation", "counts"),
    [(30, "equal", [15, 15]), (60, "equal", [40, 20]), (30, "proportional", [27, 3])],
)
def test_strata_get_their_share_or_all_that_they_have(n, allocation, counts):
    strata = tx.sample(table(), n, text="answer", by="arm", allocation=allocation).table
    assert strata["drawn"].to_list() == counts
    assert strata["lowest_probability"].to_list() == pytest.approx([counts[0] / 180, counts[1] / 20])


def test_periods_are_strata():
    data = table(90).with_columns(
        day=pl.Series(["2024-01-15"] * 60 + ["2024-02-01"] * 15 + ["2024-02-20"] * 15)
    )
    strata = tx.sample(data, 20, text="answer", time="day", period="month").table
    assert strata["stratum", "texts", "drawn"].rows() == [("2024-01-01", 60, 10), ("2024-02-01", 30, 10)]


def test_unsure_texts_are_favoured_and_none_falls_under_a_fifth_of_the_mean():
    drawn = tx.sample(table(), 20, text="answer", unsure="score").data
    assert drawn["score"][drawn["p_coded"].arg_max()] == pytest.approx(0.5, abs=0.01)
    chances = tx.sample(table(), 20, text="answer", unsure="score", by="arm").data["p_coded"]
    assert chances.sum() == pytest.approx(20)
    assert chances.min() == pytest.approx(0.1 / 5)


def test_recorded_chances_are_how_often_rows_are_drawn_over_two_waves():
    sizes = unsure_sizes(table(60)["score"].to_numpy()[:, None], np.zeros(60, int))
    strata, random = (np.arange(60) < 10).astype(int), np.random.default_rng(0)
    drawn, recorded = np.zeros((2, 4000, 60))
    for replication in range(4000):
        first, p = draw_wave(1 + 3.0 * strata, strata, np.ones(60, bool), 15, random)
        second, q = draw_wave(sizes, strata * 0, ~np.isin(np.arange(60), first), 15, random)
        drawn[replication, np.r_[first, second]], recorded[replication] = 1, p + (1 - p) * q
    assert (drawn.sum(axis=1) == 30).all()
    assert (drawn / recorded).mean(axis=0) == pytest.approx(np.ones(60), abs=0.08)


def test_a_second_wave_draws_new_texts_and_adds_to_the_chances():
    first = tx.sample(table(), 50, text="answer").data
    second = tx.sample(first, 30, text="answer").data
    assert second["coding_wave"].drop_nulls().value_counts().sort("coding_wave").rows() == [(1, 50), (2, 30)]
    assert second.filter(coding_wave=1)["coding_id"].equals(first["coding_id"].drop_nulls())
    assert second["p_coded"].to_list() == pytest.approx([80 / 200] * 200)
    assert first["coding_id"].count() == 50


def test_nonresponse_scales_its_own_wave_and_handpicked_codes_are_set_aside():
    data = tx.sample(tx.sample(table(), 50, text="answer").data, 30, text="answer").data
    wave = data["coding_wave"].fill_null(0).to_numpy()
    coded = wave == 1
    coded[np.flatnonzero(wave == 2)[:10]] = coded[np.flatnonzero(wave == 0)[:3]] = True
    with pytest.warns(tx.TextimateWarning) as heard:
        chances, usable = coding_probability(data, "p_coded", coded)
    assert usable.sum() == 60
    assert chances == pytest.approx(60 / 200)
    assert "3 texts were set aside" in str(heard[0].message)
    assert "20 of the 80" in str(heard[1].message)


def test_a_sample_drawn_elsewhere_can_be_topped_up():
    data = table().with_columns(human=pl.Series([1, None, None, None] * 50))
    topped = tx.sample(tx.as_first_wave(data, text="answer", coded="human"), 25, text="answer").data
    assert topped.filter(coding_wave=2)["human"].null_count() == 25
    assert topped["p_coded"].to_list() == pytest.approx([75 / 200] * 200)


def test_blank_texts_are_never_drawn_and_pandas_keeps_its_index():
    data = pd.DataFrame({"answer": ["one", " ", None, "four"]}, index=[7, 3, 3, 9])
    with pytest.warns(tx.TextimateWarning, match="2 rows with no text"):
        drawn = tx.sample(data, 2, text="answer").data
    assert drawn.index.tolist() == [7, 3, 3, 9]
    np.testing.assert_array_equal(drawn["p_coded"], [1, np.nan, np.nan, 1])


def test_sheets_are_blind_shuffled_and_overlap_as_asked(tmp_path):
    drawn = tx.sample(table(), 100, text="answer", by="arm", codes="angry", coders=["ann", "bo"], overlap=0.3)
    ann, bo = (tx.read(path, sheet=1) for path in drawn.write_sheets(tmp_path))
    assert ann.columns == ["coding_id", "text", "angry", "notes", "coder"]
    assert (ann.height, bo.height, len(set(ann["coding_id"]) & set(bo["coding_id"]))) == (65, 65, 30)
    rows = ann["text"].str.extract(r"(\d+)").cast(int)
    assert abs(np.corrcoef(rows, range(65))[0, 1]) < 0.35
    with pytest.raises(tx.TextimateError, match="may hold someone's codes"):
        drawn.write_sheets(tmp_path)


def test_formulas_stay_text_and_a_long_text_is_whole(tmp_path):
    texts = ["=1+1", "😀" * 20_000]
    (path,) = tx.sample({"answer": texts}, 2, text="answer").write_sheets(tmp_path)
    rows = list(openpyxl.load_workbook(path).active.iter_rows(min_row=2))
    assert {row[1].data_type for row in rows} == {"s"}
    assert sorted(row[1].value + (row[2].value or "") for row in rows) == texts


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 201}, "from 1 to the 200"),
        ({"unsure": "arm"}, "must give probabilities"),
        ({"coders": ["ann", "Ann"]}, "distinct names"),
        ({"coders": ["../ann"]}, "distinct names"),
        ({"codes": "Notes"}, "cannot be named"),
        ({"overlap": 11}, "overlap must be"),
        ({"data": table().with_columns(p_coded=0.1)}, "no full record"),
        ({"data": table().with_columns(score_in_sample=True), "unsure": "score"}, "own training texts"),
    ],
)
def test_a_draw_that_cannot_be_right_is_refused(options, message):
    with pytest.raises(tx.TextimateError, match=message):
        tx.sample(**{"data": table(), "n": 10, "text": "answer", **options})
