from datetime import date, datetime

import polars as pl
import pyreadstat
import pytest
import xlsxwriter

from textimate import TextimateError, TextimateWarning
from textimate.files.reading import questions, read

pytestmark = pytest.mark.filterwarnings("error::textimate.TextimateWarning")


def workbook(path, **sheets):
    settings = {"default_date_format": "yyyy-mm-dd hh:mm", "strings_to_formulas": False}
    with xlsxwriter.Workbook(path, settings) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return path


def test_a_workbook_keeps_texts_identifiers_and_every_digit(tmp_path):
    rows = [
        ("NA", "007", 1.23456789012345, 1e-12, 1.234, 3, date(2024, 1, 2), datetime(2024, 1, 2, 3, 4), True),
        ("None", "12345678901234567890", None, 0.0, 2.345, 4, None, datetime(2024, 1, 3), False),
    ]
    file = workbook(tmp_path / "a.xlsx", data=[list("abcdefghi"), rows[0], [], rows[1]])
    assert read(file).rows() == rows
    assert read(file, decimal=",")["e"][0] == 1.234


def test_a_table_is_found_under_a_title_and_beside_empty_columns(tmp_path):
    rows = [["Wave 3"], [], [None, None, "score", "answer"], [None, None, 0.1234567890123, "fine"]]
    file = workbook(tmp_path / "a.xlsx", data=rows)
    with pytest.warns(TextimateWarning, match="Wave 3"):
        assert read(file).to_dicts() == [{"score": 0.1234567890123, "answer": "fine"}]
    assert read(file, header=3).height == 1
    assert read(workbook(tmp_path / "b.xlsx", data=rows[1:]))["score"][0] == 0.1234567890123


def test_a_sheet_of_notes_is_passed_over_and_any_sheet_can_be_named(tmp_path):
    file = workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=[["id", "answer"], [1, "fine"]])
    with pytest.warns(TextimateWarning, match='"data" was read'):
        assert read(file).rows() == [(1, "fine")]
    assert read(file, sheet="notes").columns == read(file, sheet="1").columns == ["Read me"]
    with pytest.raises(TextimateError, match='Did you mean "data"'):
        read(file, sheet="date")


def test_a_surveymonkey_workbook_has_two_header_rows(tmp_path):
    rows = [["Respondent ID", "Team", None], [None, "Response", "Other (please specify)"], [5, "Sales", None]]
    data = read(workbook(tmp_path / "a.xlsx", data=rows))
    assert data.to_dicts() == [{"Respondent ID": 5, "Team": "Sales", "Team - Other (please specify)": None}]


@pytest.fixture(params=["sav", "dta"])
def labelled(request, tmp_path):
    write = pyreadstat.write_sav if request.param == "sav" else pyreadstat.write_dta
    write(
        pl.DataFrame(
            {"agree": [3.0, 1.0, None], "scale": [1.0, 4.0, 7.0], "answer": ["Très bien", "", "NA"]}
        ),
        path := tmp_path / f"a.{request.param}",
        column_labels={"agree": "Êtes-vous d'accord?"},
        variable_value_labels={"agree": {3: "yes", 1: "no", 2: "unsure"}, "scale": {1: "low", 7: "high"}},
    )
    return path


def test_value_labels_become_categories_in_code_order(labelled):
    with pytest.warns(TextimateWarning, match=r'kept the codes.*"scale" \(1 = low, 7 = high\)'):
        data = read(labelled)
    assert data["agree"].dtype == pl.Enum(["no", "unsure", "yes"])
    assert data.rows() == [("yes", 1, "Très bien"), ("no", 4, None), (None, 7, "NA")]


def test_labels_can_be_used_everywhere_or_nowhere(labelled):
    assert read(labelled, labels="all")["scale"].to_list() == ["low", "4", "high"]
    assert read(labelled, labels="none")["agree"].to_list() == [3, 1, None]
    assert questions(labelled, labels="none") == {"agree": "Êtes-vous d'accord?"}


def test_codes_declared_missing_are_null_and_equal_labels_stay_apart(tmp_path):
    pyreadstat.write_sav(
        pl.DataFrame({"party": [1.0, 2.0, 98.0, 99.0]}),
        tmp_path / "a.sav",
        variable_value_labels={"party": {1: "other", 2: "other", 99: "refused"}},
        missing_ranges={"party": [{"lo": 98, "hi": 99}]},
    )
    with pytest.warns(TextimateWarning, match="2 values that the file declares missing"):
        party = read(tmp_path / "a.sav")["party"]
    assert party.to_list() == ["other (1)", "other (2)", None, None]
    assert party.dtype == pl.Enum(["other (1)", "other (2)"])


def test_windows_text_in_a_stata_file_that_promises_unicode_is_decoded(tmp_path):
    file = tmp_path / "a.dta"
    pyreadstat.write_dta(pl.DataFrame({"answer": ["I don#t know why they came"]}), file)
    file.write_bytes(file.read_bytes().replace(b"don#t", b"don\x92t"))
    with pytest.warns(TextimateWarning, match="1252"):
        assert read(file)["answer"][0] == "I don’t know why they came"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", '[{"id": 1, "text": "NA"}, {"id": 2}]'),
        ("a.json", '{"meta": {"page": 1}, "data": [{"id": 1, "text": "NA"}, {"id": 2, "text": NaN}]}'),
        ("a.json", '{"data": [{"id": 1, "text": "NA"}, {"id": 2}]}'),
        ("a.json", '{"id": [1, 2], "text": ["NA", null]}'),
        ("a.json", '{"id": {"0": 1, "1": 2}, "text": {"0": "NA", "1": null}}'),
        ("a.json", '{"id": 1, "text": "NA"}\n{"id": 2}\n'),
        ("a.jsonl", '{"id": 1, "text": "NA"}\r\n\r\n{"id": 2}'),
        ("a.json", '{"columns": ["id", "text"], "index": [0, 1], "data": [[1, "NA"], [2, null]]}'),
        ("a.jsonl", '[{"id": 1, "text": "NA"},\n{"id": 2}]'),
    ],
)
def test_json_is_read_in_every_usual_shape(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert read(tmp_path / name).to_dict(as_series=False) == {"id": [1, 2], "text": ["NA", None]}


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    "values", [("12345678901234567890", "1"), ("1234567890123456789", "1.5"), ("[1]", "true")]
)
def test_json_values_that_no_type_holds_become_text(tmp_path, name, values):
    records = [f'{{"id": {value}}}' for value in values]
    (tmp_path / name).write_text("\n".join(records) if name == "a.jsonl" else f"[{','.join(records)}]")
    assert read(tmp_path / name)["id"].to_list() == list(values)


def test_a_broken_json_line_is_an_error_with_its_number(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"id": 1}\n\n{"id": 2\n{"id": 3}\n')
    with pytest.raises(TextimateError, match=r"Line 3 of a\.jsonl"):
        read(tmp_path / "a.jsonl")


def test_half_an_emoji_in_json_is_replaced_with_a_notice(tmp_path):
    (tmp_path / "a.jsonl").write_text(r'{"text": "\ud83d\ude00 \\ud83d cut \ud83d"}')
    with pytest.warns(TextimateWarning, match="halves"):
        assert read(tmp_path / "a.jsonl")["text"][0] == "😀 \\ud83d cut \ufffd"


def test_a_text_file_gives_one_text_a_line(tmp_path):
    (tmp_path / "a.txt").write_bytes(b'Rents, "sadly", rose\r\n\r\n12\r\n2024-01-02')
    assert read(tmp_path / "a.txt")["text"].to_list() == ['Rents, "sadly", rose', "12", "2024-01-02"]


def test_a_folder_gives_one_text_a_file(tmp_path):
    for name, text in {"b.TXT": "", "pos/a.txt": "Two\nlines\n", ".hidden.txt": "x", "c.png": "x"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    with pytest.warns(TextimateWarning, match="left out 1 file"):
        assert read(tmp_path).rows() == [("b.TXT", None, None), ("pos/a.txt", "pos", "Two\nlines")]
