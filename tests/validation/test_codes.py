import openpyxl
import polars as pl
import pytest

import textimate as tx

DATA = pl.DataFrame({"answer": [f"text number {i}" for i in range(100)]}).with_row_index("number")
CODES = {"even": "yes,no", "size": ["Small", "Large"], "digit": range(10)}


def truthful(number):
    return ["Yes " if number % 2 == 0 else "n", " small" if number < 50 else "LARGE", number % 10]


def fill(path, answer=truthful, first_column=2):
    """Code a sheet as a person might: sorted by text, with the labels retyped."""
    book = openpyxl.load_workbook(path)
    rows = sorted(
        (list(row) for row in book.active.iter_rows(min_row=2, values_only=True)), key=lambda r: r[1]
    )
    for line, row in enumerate(rows, 2):
        answers = answer(int(row[1].split()[-1]))
        row[first_column : first_column + len(answers)] = answers
        for place, value in enumerate(row, 1):
            book.active.cell(line, place).value = value
    book.save(path)


@pytest.fixture
def drawn(tmp_path):
    drawn = tx.sample(DATA, 40, text="answer", codes=CODES, coders=["ann", "bo"], overlap=0.5)
    for path in drawn.write_sheets(tmp_path):
        fill(path)
    return drawn.data


def test_sorted_and_retyped_sheets_land_on_the_right_rows(drawn, tmp_path):
    (tmp_path / "ann_wave1.xlsx").rename(tmp_path / "Copy of my sheet (done).xlsx")
    (tmp_path / "~$bo_wave1.xlsx").write_text("a lock file")
    coded = tx.read_codes(drawn, tmp_path, text="answer")
    rows = coded.data.drop_nulls("even")
    assert rows["number"].equals(drawn.drop_nulls("coding_id")["number"])
    expected = [(int(n % 2 == 0), "Small" if n < 50 else "Large", n % 10) for n in rows["number"]]
    assert rows["even", "size", "digit"].rows() == expected
    assert rows["even_coder_ann"].count() == 30
    assert coded.table["coded_twice", "alpha"].rows() == [(20, 1.0)] * 3
    assert coded.reliability["digit"].level == "interval"


def test_a_sheet_saved_as_csv_reads_the_same(drawn, tmp_path):
    expected = tx.read_codes(drawn, tmp_path, text="answer").data
    for path in list(tmp_path.iterdir()):
        tx.read(path, sheet=1).rename({"even": "Even ", "coding_id": "Coding ID"}).drop("coder").write_csv(
            path.with_suffix(".csv"), separator=";"
        )
        path.unlink()
    assert tx.read_codes(drawn, tmp_path, text="answer", codes=CODES).data.equals(expected)


def test_ties_keep_a_coders_label_until_they_are_settled(drawn, tmp_path):
    fill(tmp_path / "bo_wave1.xlsx", lambda number: ["no", *truthful(number)[1:]])
    coded = tx.read_codes(drawn, tmp_path, text="answer")
    tied = pl.col("even_coder_ann") != pl.col("even_coder_bo")
    assert set(coded.data.filter(tied)["even"]) == {0, 1}
    assert coded.reliability["even"].disagreements.height == coded.data.filter(tied).height

    coded.write_disagreements(tmp_path / "to_settle.xlsx")
    assert tx.read(tmp_path / "to_settle.xlsx", sheet=1)["codes given"][0] == "even (ann: 1; bo: 0)"
    fill(tmp_path / "to_settle.xlsx", lambda _: ["yes"], first_column=3)
    settled = tx.read_codes(drawn, tmp_path, text="answer")
    assert set(settled.data.filter(tied)["even"]) == {1}
    assert settled.unsettled.is_empty()
    assert settled.reliability["even"].alpha == coded.reliability["even"].alpha


def test_a_later_wave_keeps_earlier_codes_and_allows_for_skipped_texts(drawn, tmp_path):
    tx.write(tx.read_codes(drawn, tmp_path, text="answer").data, tmp_path / "out" / "coded.csv")
    second = tx.sample(
        tx.read(tmp_path / "out" / "coded.csv"), 20, text="answer", codes=CODES, coders=["ann"]
    )
    (path,) = second.write_sheets(tmp_path / "second")
    fill(path, lambda number: truthful(number) if number % 3 else [])
    answered = second.data.filter(pl.col("number") % 3 > 0, coding_wave=2).height
    with pytest.warns(tx.TextimateWarning, match=f"Nonresponse: {20 - answered} of the 60"):
        coded = tx.read_codes(second.data, path, text="answer")
    assert coded.data["size"].count() == 40 + answered
    assert coded.data["p_coded"].to_list() == pytest.approx([(40 + answered) / 100] * 100)
    assert coded.reliability["size"].texts == 20


@pytest.mark.parametrize(
    ("answers", "message"),
    [(["yse"], 'bo_wave1.xlsx.*"yse" for even.*Did you mean "yes"'), (["no", "small", 12], "scale is 0..9")],
)
def test_an_answer_outside_the_codebook_is_named(drawn, tmp_path, answers, message):
    fill(tmp_path / "bo_wave1.xlsx", lambda _: answers)
    with pytest.raises(tx.TextimateError, match=message):
        tx.read_codes(drawn, tmp_path, text="answer")


def test_ids_that_were_sorted_without_their_texts_are_caught(drawn, tmp_path):
    sheet = tx.read(tmp_path / "bo_wave1.xlsx", sheet=1)
    tx.write(sheet.with_columns(pl.col("coding_id").sort()), tmp_path / "bo_wave1.xlsx")
    with pytest.raises(tx.TextimateError, match="sorted without the others"):
        tx.read_codes(drawn, tmp_path, text="answer")


def test_sheets_of_another_draw_are_refused(drawn, tmp_path):
    with pytest.raises(tx.TextimateError, match="not in the data"):
        tx.read_codes(tx.sample(DATA, 40, text="answer", seed=5).data, tmp_path, text="answer")


def test_two_versions_of_a_coders_sheet_must_agree(drawn, tmp_path):
    (tmp_path / "bo_again.xlsx").write_bytes((tmp_path / "bo_wave1.xlsx").read_bytes())
    assert tx.read_codes(drawn, tmp_path, text="answer").table["coded_twice"][0] == 20
    fill(tmp_path / "bo_again.xlsx", lambda _: ["no"])
    with pytest.raises(tx.TextimateError, match=r"bo gave the text .* two different codes"):
        tx.read_codes(drawn, tmp_path, text="answer")


def test_sheets_of_ones_own_are_matched_by_ones_own_id(tmp_path):
    (tmp_path / "ann.csv").write_text("number,tone\n7,calm\n3,angry\n")
    (tmp_path / "bo.csv").write_text("number,tone\n3,angry\n9,Angry\n")
    with pytest.warns(tx.TextimateWarning, match="merged"):
        coded = tx.read_codes(DATA, tmp_path, text="answer", id="number").data
    assert coded.drop_nulls("tone")["number", "tone"].rows() == [(3, "angry"), (7, "calm"), (9, "angry")]
