import csv
import json
from datetime import UTC, date, datetime

import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textimate import TextimateError, TextimateWarning
from textimate.files import decoding, xlsx
from textimate.files.batches import read_batches
from textimate.files.reading import read
from textimate.files.writing import write, write_batches

pytestmark = pytest.mark.filterwarnings("error::textimate.TextimateWarning")

ENDINGS = ["csv", "tsv", "csv.gz", "xlsx", "parquet", "json", "jsonl", "dta", "sav"]
FORMULAS = ["=1+1", "+1", "- item", "@shop", " =A1", "\t=A1"]

PIECES = st.sampled_from([*'=+-@,;|"\t\r\n <&é😀\x01', "_x0041_", "NA", "007"]) | st.characters(
    codec="utf-8", exclude_characters="\0"
)
# A letter keeps a text from spelling a number, and SPSS pads its texts with spaces.
TEXTS = st.lists(PIECES, max_size=6).map(lambda pieces: "".join(pieces) + "k")
CELLS = {
    pl.String: TEXTS,
    pl.Int64: st.integers(-(10**14), 10**14),
    pl.Float64: st.floats(-1e14, 1e14),
    pl.Boolean: st.booleans(),
    pl.Date: st.dates(date(1800, 1, 1), date(2200, 1, 1)),
    pl.Datetime("us"): st.datetimes(datetime(1950, 1, 1), datetime(2200, 1, 1)).map(
        lambda moment: moment.replace(second=7, microsecond=0)
    ),
}


@st.composite
def tables(draw):
    height = draw(st.integers(1, 5))
    dtypes = draw(st.lists(st.sampled_from([pl.String, *CELLS]), min_size=1, max_size=4))
    cells = (st.lists(CELLS[dtype] | st.none(), min_size=height, max_size=height) for dtype in dtypes)
    return pl.DataFrame([pl.Series(f"c{at}", draw(column), dtypes[at]) for at, column in enumerate(cells)])


@pytest.mark.parametrize("ending", ENDINGS)
@settings(max_examples=30)
@given(data=tables())
def test_what_is_written_reads_back(tmp_path_factory, ending, data):
    file = tmp_path_factory.getbasetemp() / f"table.{ending}"
    write(data, file)
    assert read(file).to_dict(as_series=False) == data.to_dict(as_series=False)


@pytest.mark.parametrize("ending", ENDINGS)
def test_answers_like_na_and_identifiers_survive(tmp_path, ending):
    data = {"id": ["007", "12345678901234567890", "1"], "answer": ["NA", "None", "null"]}
    write(data | {"post": [1234567890123456789, 2, 3]}, tmp_path / f"a.{ending}")
    back = read(tmp_path / f"a.{ending}").cast(pl.String).to_dict(as_series=False)
    assert back == data | {"post": ["1234567890123456789", "2", "3"]}


@pytest.mark.parametrize("ending", ENDINGS[:-2])
def test_columns_may_have_any_name(tmp_path, ending):
    names = ["=sum", 'a "b", c', "^.*$", "*", "0", "cell", "é\n<x>"]
    values = ["-x", 1.5, "text", 2, True, date(2024, 1, 2), None]
    write({name: [value] for name, value in zip(names, values, strict=True)}, tmp_path / f"a.{ending}")
    data = read(tmp_path / f"a.{ending}")
    assert (data.columns, data.rows()) == (names, [tuple(values)])


def test_csv_guards_formulas_with_a_tab_inside_the_quotes(tmp_path):
    write({"answer": FORMULAS, "change": [-1.5] * 6, "passed": ["-2"] * 6}, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines()[1:] == [f'"\t{text}",-1.5,-2' for text in FORMULAS]
    assert read(tmp_path / "a.csv")["answer"].to_list() == FORMULAS


def test_verbatim_leaves_the_guard_out(tmp_path):
    write({"answer": FORMULAS}, tmp_path / "a.csv", verbatim=True)
    with (tmp_path / "a.csv").open() as stream:
        assert [row["answer"] for row in csv.DictReader(stream)] == FORMULAS


def test_another_program_finds_string_cells_numbers_and_dates_in_a_workbook(tmp_path):
    texts = [*FORMULAS, "<script>alert(1)</script>", "https://example.org", "two\r\nlines"]
    moment = datetime(2024, 3, 25, 14, 5, 6)
    write(pl.DataFrame({"answer": texts, "change": -1.5, "at": moment, "ok": True}), tmp_path / "a.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert list(sheet.values) == [("answer", "change", "at", "ok"), *((t, -1.5, moment, True) for t in texts)]
    assert {cell.data_type for cell in sheet["A"]} == {"s"}


@pytest.mark.parametrize("ending", ["csv", "xlsx", "json", "parquet"])
def test_a_time_with_a_zone_keeps_its_instant(tmp_path, ending):
    moment = datetime(2024, 3, 25, 14, 5, 6, tzinfo=UTC)
    write({"at": pl.Series([moment]).dt.convert_time_zone("Asia/Kolkata")}, tmp_path / f"a.{ending}")
    assert read(tmp_path / f"a.{ending}")["at"][0] == moment


@pytest.mark.parametrize(
    ("ending", "text"),
    [("xlsx", "a" * 32_768), ("xlsx", "😀" * 16_384), ("sav", "é" * 17_000)],
    ids=["letters", "emojis", "bytes"],
)
def test_a_text_that_the_format_would_cut_is_refused_and_the_old_file_stays(tmp_path, ending, text):
    write({"answer": ["a" * 32_767]}, file := tmp_path / f"a.{ending}")
    with pytest.raises(TextimateError, match=r'Row 2 of "answer".*32,767'):
        write({"answer": ["fine", text]}, file)
    assert read(file)["answer"].to_list() == ["a" * 32_767]
    assert list(tmp_path.iterdir()) == [file]


def test_more_rows_than_a_sheet_holds_are_refused(tmp_path):
    with pytest.raises(TextimateError, match="1,048,576 rows"):
        write(pl.DataFrame({"id": pl.arange(xlsx.MAX_ROWS, eager=True)}), tmp_path / "a.xlsx")


@pytest.mark.parametrize("ending", ["csv", "xlsx", "dta"])
def test_lists_and_records_go_to_flat_formats_as_json(tmp_path, ending):
    data = {"words": [["a", 'b"'], None, []], "span": [{"from": 1}, None, {"from": None}]}
    write(pl.DataFrame(data), tmp_path / f"a.{ending}")
    back = read(tmp_path / f"a.{ending}")
    assert {series.name: [cell and json.loads(cell) for cell in series] for series in back} == data


@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_pandas_categories_become_value_labels_and_names_are_made_legal(tmp_path, ending):
    data = pd.DataFrame(
        {"care.virtue": [0.5, float("nan")], "to": pd.Categorical(["hi", None], ["lo", "hi"])}
    )
    with pytest.warns(TextimateWarning, match=r'"care\.virtue" as "care_virtue"'):
        write(data, tmp_path / f"a.{ending}")
    back = read(tmp_path / f"a.{ending}")
    assert back.to_dict(as_series=False) == {"care_virtue": [0.5, None], "v_to": ["hi", None]}
    assert back["v_to"].dtype == pl.Enum(["lo", "hi"])


def test_texts_go_to_a_text_file_or_a_folder(tmp_path):
    write({"text": ["Rents rose", "Café"]}, tmp_path / "a.txt")
    assert read(tmp_path / "a.txt")["text"].to_list() == ["Rents rose", "Café"]
    write({"file": ["a", "b.txt"], "text": ["Two\nlines", None]}, tmp_path / "texts")
    assert read(tmp_path / "texts").rows() == [("a.txt", "Two\nlines"), ("b.txt", None)]


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        ({"text": ["two\nlines"]}, "a.txt", "line break"),
        ({"file": ["../a"], "text": ["x"]}, "texts", "inside the folder"),
        ({"text": ["x"]}, "scores", "names no format"),
        ({"text": ["x"]}, "a.docx", "names no format"),
        ({"raw": [b"x"]}, "a.json", "bytes"),
        ({}, "a.csv", "at least one column"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, data, name, message):
    with pytest.raises(TextimateError, match=message):
        write(data, tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", ENDINGS)
def test_batches_give_the_rows_of_the_whole_in_order(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 200)
    data = pl.DataFrame({"id": [f"r{n}" for n in range(50)], "answer": ['=a,\n"é"', None] * 25})
    write_batches(data.iter_slices(7), file := tmp_path / f"a.{ending}")
    batches = list(read_batches(file, 20))
    assert [batch.height for batch in batches] == [20, 20, 10]
    assert pl.concat(batches).rows() == read(file).rows() == data.rows()


def test_csv_cells_pass_through_batches_unchanged(tmp_path):
    content = "id,score,day\n007,-1.50,01/02/2024\n8,NA,\n"
    (tmp_path / "a.csv").write_text(content)
    write_batches(read_batches(tmp_path / "a.csv", 1), tmp_path / "b.csv")
    assert (tmp_path / "b.csv").read_text() == content


def test_a_key_that_appears_late_is_in_every_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 100)
    (tmp_path / "a.jsonl").write_text('{"n": 1}\n' * 50 + '{"n": 1.5, "text": "late"}\n')
    batches = list(read_batches(tmp_path / "a.jsonl", 10))
    assert all(batch.schema == {"n": pl.Float64, "text": pl.String} for batch in batches)
    assert batches[-1].rows() == [(1.5, "late")]


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_a_table_with_no_rows_keeps_its_columns(tmp_path, ending):
    write(pl.DataFrame(schema={"id": pl.Int64, "answer": pl.String}), file := tmp_path / f"a.{ending}")
    assert [(batch.columns, batch.height) for batch in read_batches(file, 5)] == [(["id", "answer"], 0)]


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_a_failure_midway_leaves_no_file(tmp_path, ending):
    with pytest.raises(TextimateError, match="same ones in every batch"):
        write_batches([pl.DataFrame({name: [1]}) for name in "aab"], tmp_path / f"a.{ending}")
    assert not list(tmp_path.iterdir())
