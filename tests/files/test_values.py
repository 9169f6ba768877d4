from datetime import UTC, date, datetime

import polars as pl
import pytest

from textimate import TextimateError, TextimateWarning
from textimate.files.dates import as_dates
from textimate.files.numbers import as_numbers
from textimate.files.reading import read

pytestmark = pytest.mark.filterwarnings("error::textimate.TextimateWarning")


@pytest.fixture
def column(tmp_path):
    def write_and_read(*cells, separator=",", beside="x", **options):
        rows = [f'"{beside}"{separator}"{cell}"' for cell in cells]
        (tmp_path / "a.csv").write_text("\n".join([f"other{separator}value", *rows]), encoding="utf-8")
        return read(tmp_path / "a.csv", **options)["value"]

    return write_and_read


@pytest.mark.parametrize(
    "cells",
    [
        ("NA", "None", "null"),
        ("NA", "NA"),
        ("007", "12345678901234567890"),
        ("007", "12"),
        ("12345678901234567890", "12"),
        ("1234567890123456789", "1.5"),
        ("+4915112345678", "+12025550123"),
        ("612 345 678", "699 000 111"),
        ("1.2.10", "1.3.11"),
        ("Marketing 2024", "Outlook 2016"),
        ("10:30", "11:45"),
    ],
)
def test_texts_and_identifiers_come_back_unchanged(column, cells):
    assert column(*cells).to_list() == list(cells)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (("1234567890123456789", " 2 "), [1234567890123456789, 2]),
        (("1,234.5", "−2"), [1234.5, -2]),
        (("1.234,5", "0,25"), [1234.5, 0.25]),
        (("1\u00a0234,5", "3"), [1234.5, 3]),
        (("1'234.5", "1e-3"), [1234.5, 0.001]),
        (("1,234,567", "12,34,567"), [1234567, 1234567]),
        (("TRUE", "false"), [True, False]),
    ],
)
def test_numbers_are_read_in_every_usual_spelling(column, cells, numbers):
    assert column(*cells, separator=";").to_list() == numbers


def test_marks_for_missing_count_among_numbers_only(column):
    with pytest.warns(TextimateWarning, match="2 cells"):
        assert column("1", "NA", "#DIV/0!").to_list() == [1, None, None]


def test_a_stray_word_keeps_a_column_text_and_is_named(column):
    with pytest.warns(TextimateWarning, match='row 4 holds "about 4"'):
        values = column("1", "2", "3", "about 4")
    with pytest.raises(TextimateError, match='row 4 holds "about 4"'):
        as_numbers(values)


@pytest.mark.parametrize(("cell", "separator"), [("1,234", ","), ("1,234", ";"), ("1.234", ";")])
def test_an_ambiguous_number_is_never_guessed(column, cell, separator):
    with pytest.warns(TextimateWarning, match="--read decimal=,"):
        values = column(cell, "5", separator=separator)
    with pytest.raises(TextimateError, match=r'decimal="\."'):
        as_numbers(values)
    assert column(cell, "5", separator=separator, decimal=cell[1])[0] == 1.234


def test_the_rest_of_the_file_settles_the_decimal_mark(column):
    assert column("1.234", separator=";", beside="0,5")[0] == 1234
    assert column("1,234", beside="0.5")[0] == 1234
    assert column("1.234")[0] == 1.234


def test_amounts_become_numbers_when_a_job_needs_them(column):
    assert as_numbers(["$1,200.50", "(3)", "4-", "12%", "１．５", None]).to_list() == [
        1200.5,
        -3,
        -4,
        12,
        1.5,
        None,
    ]
    assert as_numbers([True, False]).to_list() == [1, 0]
    assert column("$1,200", decimal=".")[0] == 1200


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-25", "2024/3/25", "25/03/2024", "3/25/24", "25.03.2024", "25.03.24", "25-03-2024"),
        *("25 Mar 2024", "25-Mar-24", "25mar2024", "March 25th, 2024", "Monday, 25 March 2024"),
        *("25. März 2024", "25 de marzo de 2024", "2024年3月25日"),
    ],
)
def test_dates_are_read_in_every_usual_spelling(column, cell):
    assert column(cell, "").to_list() == [date(2024, 3, 25), None]


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("2024-03-25T14:05:06.25", datetime(2024, 3, 25, 14, 5, 6, 250000)),
        ("2024-03-25 14:05", datetime(2024, 3, 25, 14, 5)),
        ("3/25/2024 12:05 AM", datetime(2024, 3, 25, 0, 5)),
        ("March 25, 2024 at 2:05 p.m.", datetime(2024, 3, 25, 14, 5)),
        ("2024-03-25T14:05:06Z", datetime(2024, 3, 25, 14, 5, 6, tzinfo=UTC)),
        ("2024-03-25 20:05:06 -0800", datetime(2024, 3, 26, 4, 5, 6, tzinfo=UTC)),
        ("2024-03-25T14:05:06+05:30", datetime(2024, 3, 25, 8, 35, 6, tzinfo=UTC)),
        ("Mon Mar 25 14:05:06 +0000 2024", datetime(2024, 3, 25, 14, 5, 6, tzinfo=UTC)),
        ("2024/03/25 2:05:06 PM EST", datetime(2024, 3, 25, 19, 5, 6, tzinfo=UTC)),
        ("2024/03/25 2:05:06 PM GMT+1", datetime(2024, 3, 25, 13, 5, 6, tzinfo=UTC)),
    ],
)
def test_times_and_zones_are_kept(column, cell, moment):
    assert column(cell).to_list() == [moment]


def test_an_ambiguous_date_names_the_option_and_stops_only_the_job_that_uses_it(column):
    with pytest.warns(TextimateWarning, match='dates="dmy" or dates="mdy"'):
        values = column("01/02/2024", "03/04/2024")
    assert values.to_list() == ["01/02/2024", "03/04/2024"]
    with pytest.raises(TextimateError, match="--read dates=dmy or --read dates=mdy"):
        as_dates(values)
    assert as_dates(values, "mdy")[0] == date(2024, 1, 2)
    assert column("01/02/2024", dates="dmy")[0] == date(2024, 2, 1)


def test_one_day_past_the_twelfth_settles_the_whole_column(column):
    assert column(*["01/02/2024"] * 500, "13/02/2024")[0] == date(2024, 2, 1)


def test_the_option_settles_dates_that_another_format_stores_as_text(tmp_path):
    pl.DataFrame({"day": ["01/02/2024"]}).write_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet")["day"][0] == "01/02/2024"
    assert read(tmp_path / "a.parquet", dates="dmy")["day"][0] == date(2024, 2, 1)


@pytest.mark.parametrize(
    "cells",
    [
        ("13/02/2024", "02/13/2024"),
        ("2024-02-28", "2024-02-30"),
        ("2024-02-28", "soon"),
        ("2024-02-28 10:00Z", "2024-02-28 10:00"),
        ("2024-02-28 10:00", "2024-02-28 10:00 AEST"),
    ],
)
def test_a_value_that_does_not_fit_the_others_is_named(cells):
    with pytest.raises(TextimateError, match=f'row 2 holds "{cells[1]}"'):
        as_dates(cells)


@pytest.mark.parametrize("value", ["2024-04", "April 2024", "4/2024", "2024Q2", "Q2 2024", 20240401])
def test_a_period_stands_for_its_first_day(value):
    assert as_dates([value, None]).to_list() == [date(2024, 4, 1), None]


@pytest.mark.parametrize(
    ("value", "meaning"),
    [(45383, date(2024, 4, 1)), (1711929600, datetime(2024, 4, 1)), ("1711929600000", datetime(2024, 4, 1))],
)
def test_counts_of_days_and_seconds_are_read_with_a_notice(value, meaning):
    with pytest.warns(TextimateWarning, match="starting on 2024-04-01"):
        assert as_dates([value])[0] == meaning


def test_years_are_dates_and_other_numbers_are_not():
    assert as_dates([1999])[0] == date(1999, 1, 1)
    with pytest.raises(TextimateError, match="numbers from 1 to 3"):
        as_dates([1, 2, 3])
