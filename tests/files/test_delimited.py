import csv
import gzip
import io
import warnings

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textimate import TextimateError, TextimateWarning
from textimate.files import decoding
from textimate.files.reading import questions, read

pytestmark = pytest.mark.filterwarnings("error::textimate.TextimateWarning")

PLAIN = 'id,score,answer\n1,1.5,"Rents rose, sadly"\n2,-0.25,"She said ""no""\nand left"\n3,,Café\n'
ROWS = [(1, 1.5, "Rents rose, sadly"), (2, -0.25, 'She said "no"\nand left'), (3, None, "Café")]


@pytest.fixture
def load(tmp_path):
    def write_and_read(content, name="survey.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read(tmp_path / name, **options)

    return write_and_read


def spelled(separator=",", line_end="\n", decimal=".", **dialect):
    stream = io.StringIO()
    rows = [(a, b and str(b).replace(".", decimal), c) for a, b, c in ROWS]
    for row in [("id", "score", "answer"), *rows]:
        line = io.StringIO()
        csv.writer(line, delimiter=separator, **dialect).writerow(row)
        stream.write(line.getvalue()[:-2] + line_end)
    return stream.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        *(spelled(separator) for separator in ";\t|"),
        *(spelled(line_end=end) for end in ("\r\n", "\r", "\n\n", ",\n", "\n,,\n", "\n  \n")),
        spelled(";", decimal=","),
        spelled(quoting=csv.QUOTE_ALL) + '"","",""\n',
        "sep=;\n" + spelled(";"),
        "\n\n" + PLAIN.rstrip(),
        'id, score, answer\n1, 1.5, "Rents rose, sadly"\n2, -0.25, "She said ""no""\nand left"\n3, , Café\n',
        *(PLAIN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le")),
    ],
)
def test_every_usual_layout_gives_the_same_table(load, content):
    data = load(content)
    assert data.schema == {"id": pl.Int64, "score": pl.Float64, "answer": pl.String}
    assert data.rows() == ROWS


def test_a_compressed_file_and_an_ending_in_capitals_are_read(load):
    assert load(gzip.compress(PLAIN.encode()), "survey.CSV.gz").rows() == ROWS


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Je n’ai pas aimé le café, très amer"),
        ("mac_roman", "Die Bedienung war höflich, aber das Frühstück kam zu spät"),
        ("cp1251", "Цены выросли, а зарплата осталась прежней"),
        ("gb18030", "房租上涨了，但是工资没有变化，我们都很担心"),
    ],
)
def test_an_older_encoding_is_decoded_and_named(load, encoding, text):
    content = f'id,answer\n1,"{text}"\n'.encode(encoding)
    with pytest.warns(TextimateWarning, match="was read as"):
        assert load(content)["answer"][0] == text
    assert load(content, encoding=encoding)["answer"][0] == text


def test_accents_long_after_a_plain_start_are_decoded(load, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 200)
    text = "Je n’ai pas aimé le café très amer"
    with pytest.warns(TextimateWarning, match="was read as"):
        assert load(("answer\n" + "fine\n" * 500 + text).encode("cp1252"))["answer"][-1] == text


def test_bytes_that_break_the_named_encoding_are_refused_with_their_line(load):
    with pytest.raises(TextimateError, match=r"Line 3 of survey\.csv is not valid utf-8"):
        load(b"id,answer\n1,fine\n2,caf\xe9\n", encoding="utf-8")


@pytest.mark.parametrize(
    "above", ["Wave 3\n", "Wave 3,,\n,,\n", "# Exported 2024\n# By the panel\n", "Exported by,Panel\n\n"]
)
def test_rows_above_the_header_are_skipped_with_a_notice(load, above):
    with pytest.warns(TextimateWarning, match="above the column names"):
        assert load(above + PLAIN).rows() == ROWS
    assert load(above + PLAIN, header=above.count("\n") + 1).rows() == ROWS


def test_a_file_without_a_header_keeps_its_first_row_on_request(load):
    with pytest.warns(TextimateWarning, match="header=0"):
        load("fine,1\nbad,0\n")
    assert load("fine,1\nbad,0\n", header=0).to_dict(as_series=False) == {
        "column_1": ["fine", "bad"],
        "column_2": [1, 0],
    }


@pytest.mark.parametrize("row", ["4,2,too,many", "4,2", '4,2,"open', '4,2,"a" b "c"', '4,2,"a"b'])
@pytest.mark.parametrize("after", ["", "5,1,fine\n", '5,1,"fine"\n'])
def test_a_malformed_row_is_an_error_with_its_line(load, row, after):
    with pytest.raises(TextimateError, match=r"Line 6 of survey\.csv"):
        load(f"{PLAIN}{row}\n{after}")


def test_line_numbers_carry_across_blocks(load, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 100)
    with pytest.raises(TextimateError, match="Line 102 of"):
        load("id,answer\n" + '1,"two\nlines"\n' * 50 + "2,too,many\n")


def test_an_open_quote_in_the_header_swallows_no_rows(load):
    with pytest.raises(TextimateError, match="Line 1 of"):
        load('id,"answer\n1,fine\n2,bad\n')


def test_rows_that_are_all_too_long_do_not_pass_for_a_header(load):
    with pytest.raises(TextimateError, match="Line 2 of"):
        load("id,answer\n1,a,b,c\n2,d,e,f\n")


def test_decimal_commas_do_not_pass_for_separators(load):
    content = "name;score\n" + "ann;1,5\n" * 9
    assert load(content).row(0) == ("ann", 1.5)
    with pytest.raises(TextimateError, match="Line 11 of"):
        load(content + "bob;2,5;x\n")


def test_quotes_inside_an_unquoted_cell_are_text(load):
    assert load('id,answer\n1,a 5" nail\n2,a 6" nail\n')["answer"].to_list() == ['a 5" nail', 'a 6" nail']


def test_a_tab_separated_file_needs_no_quoting(load):
    texts = ['"Great" film', '"open', "fine"]
    content = "id\tanswer\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts))
    assert load(content, "survey.tsv")["answer"].to_list() == texts
    assert load("id\tanswer\n1\tfine\n", "survey.txt").columns == ["id", "answer"]


@pytest.mark.parametrize("texts", [["Yes, please", "No", "Well; maybe"], ["Yes, please", "No, thanks"]])
def test_a_single_column_may_hold_unquoted_commas(load, texts):
    assert load("answer\n" + "\n".join(texts)).to_dict(as_series=False) == {"answer": texts}


def test_empty_and_repeated_names_are_made_distinct(load):
    assert load(",q,q ,q_2\na,b,c,d\n").columns == ["column_1", "q", "q_3", "q_2"]
    assert load(",answer\nann,fine\nbob,bad\n").rows() == [("ann", "fine"), ("bob", "bad")]


def test_a_row_of_totals_is_kept_and_pointed_out(load):
    with pytest.warns(TextimateWarning, match="last row"):
        assert load("shop,sales,answer\nNorth,2,fine\nSouth,3,bad\nTotal,5,\n").height == 3


QUALTRICS = [
    "StartDate,EndDate,Q1,Q2",
    'Start Date,End Date,"Which apply?\nTick all.",Why?',
    '"{""ImportId"":""startDate""}","{""ImportId"":""endDate""}","{""ImportId"":""QID1""}",x',
    '2024-01-05 10:00:00,2024-01-05 10:05:00,"1,3",NA',
]


@pytest.mark.parametrize("rows", [(0, 1, 2, 3), (0, 1, 3)])
@pytest.mark.parametrize("line_end", ["\n", "\r\r\n"])
def test_qualtrics_loses_its_extra_headers_and_keeps_the_wording(load, tmp_path, rows, line_end):
    data = load(line_end.join(QUALTRICS[row] for row in rows))
    assert data.select("Q1", "Q2").rows() == [("1,3", "NA")]
    assert data["StartDate"].dtype == pl.Datetime
    assert questions(tmp_path / "survey.csv")["Q1"] == "Which apply?\nTick all."


def test_a_cleaned_qualtrics_export_keeps_its_first_response(load):
    assert load("\n".join(QUALTRICS[row] for row in (0, 3, 3)), decimal=".").height == 2


def test_a_survey_header_is_found_under_a_title(load):
    with pytest.warns(TextimateWarning, match="Wave 3"):
        data = load("Wave 3,,,\nRespondentID,Pets,,\n,Cat,Dog,Fish\n17,Cat,Dog,Fish\n")
    assert data.to_dicts() == [
        {"RespondentID": 17, "Pets - Cat": "Cat", "Pets - Dog": "Dog", "Pets - Fish": "Fish"}
    ]


def test_old_qualtrics_columns_get_their_real_names(load, tmp_path):
    data = load("V1,V2,Q1,\nResponseID,Finished,Why?,\nR_1,1,Because,\n")
    assert data.to_dicts() == [{"ResponseID": "R_1", "Finished": 1, "Q1": "Because"}]
    assert questions(tmp_path / "survey.csv")["Q1"] == "Why?"


def test_surveymonkey_joins_each_question_to_its_choices(load, tmp_path):
    data = load("RespondentID,Why?,Pets,,,\n,Open-Ended Response,Cat,Dog,Fish,Bird\n17,Because,,Dog,,\n")
    assert data.columns == ["RespondentID", "Why?", "Pets - Cat", "Pets - Dog", "Pets - Fish", "Pets - Bird"]
    assert data.rows() == [(17, "Because", None, "Dog", None, None)]
    assert questions(tmp_path / "survey.csv")["Pets - Dog"] == "Pets - Dog"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("survey.docx", {}, "names no format"),
        ("survey.csv", {"dates": "day"}, "dates cannot be"),
        ("survey.csv", {"header": "first"}, "header is the number"),
        ("survey.csv", {"header": 40}, "Line 40"),
        ("survey.csv", {"separator": "::"}, "one ASCII character"),
        ("survey.csv", {"encoding": "klingon"}, "no encoding"),
        ("survey.csv.gz", {}, "Cannot read"),
        *(
            (f"survey.{ending}", {}, r"survey\.")
            for ending in ("xlsx", "parquet", "json", "jsonl", "dta", "sav")
        ),
    ],
)
def test_a_wrong_option_or_ending_gets_a_clear_error(load, name, options, message):
    with pytest.raises(TextimateError, match=message):
        load(PLAIN, name, **options)


@pytest.mark.parametrize("ending", ["csv", "txt", "json", "jsonl"])
def test_an_empty_file_is_called_empty(load, ending):
    with pytest.raises(TextimateError, match="is empty"):
        load("", f"survey.{ending}")


def test_a_missing_file_suggests_its_neighbour(load, tmp_path):
    load(PLAIN)
    with pytest.raises(TextimateError, match=r'Did you mean "survey\.csv"'):
        read(tmp_path / "survy.csv")


@given(
    rows=st.lists(st.tuples(*[st.text('a,;"\r\n é', max_size=6).map("x{}".format)] * 3), max_size=12),
    dialect=st.sampled_from(["excel", "unix"]),
    block=st.integers(40, 200),
)
def test_any_quoted_cells_read_as_the_standard_library_wrote_them(tmp_path_factory, rows, dialect, block):
    file = tmp_path_factory.getbasetemp() / "cells.csv"
    with file.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, dialect).writerows([("a", "b", "c"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", block)
        assert read(file).rows() == rows


@given(st.lists(st.sampled_from([*'a1,;\t"\n\r .-\0é', "sep=", "2024-01-02", "1,5"]), max_size=30))
def test_any_text_gives_a_table_or_a_clear_error(tmp_path_factory, pieces):
    file = tmp_path_factory.getbasetemp() / "noise.csv"
    file.write_bytes("".join(pieces).encode())
    with warnings.catch_warnings(action="ignore"):
        try:
            assert read(file).width > 0
        except TextimateError as error:
            assert "noise.csv" in str(error)
