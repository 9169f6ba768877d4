import warnings

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from textimate import TextimateError, TextimateWarning
from textimate.files import lexicons
from textimate.files.lexicons import read_lexicon

pytestmark = pytest.mark.filterwarnings("error::textimate.TextimateWarning")

ENTRIES = {("money", "interest rate*", 1), ("money", "tax", 1), ("mood", "no", 1), ("mood", "null", 1)}


@pytest.fixture
def load(tmp_path):
    def write_and_read(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return set(read_lexicon(tmp_path / name, **options).rows())

    return write_and_read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.dic", "%\n1\tmoney\n2\tmood\n%\ninterest rate*\t1\ntax\t1\nno\t2\nnull\t2\n"),
        (
            "a.dic",
            "%\r01  money (Money)\r\t2\t\tmood\r%\t\r\rinterest rate* 1\rtax\t\t1\rtax\t1\rno 02\rnull\t2\t",
        ),
        ("a.csv", "word,category\ninterest rate*,money\ntax,money\nno,mood\nnull,mood\n"),
        ("a.csv", "Category;Term;Note\nmoney;interest rate*;\nmoney;tax;a levy\nmood;no;\nmood;null;\n"),
        ("a.csv", "money,interest rate*\nmoney,tax\nmood,no\nmood,null\n"),
        ("a.tsv", "interest rate*\tmoney\ntax\tmoney\nno\tmood\nnull\tmood\n"),
        ("a.csv", "money,mood\ninterest rate*,no\ntax,\n,null\n"),
        ("a.csv", "word,money,mood\ninterest rate*,1,0\ntax,1,0\nno,0,1\nnull,0,1\n"),
        ("a.dicx", "DicTerm,money,mood\ninterest rate*,X,\ntax,X,\nno,,X\nnull,,X\n"),
        ("a.yaml", "money:\n  - interest rate*\nmood: [no, null]\nmoney: tax\n"),
        ("a.json", '{"money": ["interest rate*", "tax"], "mood": ["no", "null"]}'),
    ],
)
def test_every_format_gives_the_same_entries(load, name, content):
    assert load(name, content) == ENTRIES


def test_a_workbook_has_one_column_a_category(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["money", "interest rate*", "tax"])
        sheet.write_column(0, 1, ["mood", "no", "null"])
    assert set(read_lexicon(tmp_path / "a.xlsx", format="wide").rows()) == ENTRIES
    with pytest.warns(TextimateWarning, match="two columns of words"):
        assert set(read_lexicon(tmp_path / "a.xlsx").rows()) == ENTRIES


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mood.txt", "glad\t3\ncan't stand\t-2.5\nsome kind\t0\n"),
        ("mood.csv", "score;word\n+3;glad\n-2,5;can't stand\n0;some kind\n"),
        ("a.csv", "weight,category,word\n3,mood,glad\n-2.5,mood,can't stand\n0,mood,some kind\n"),
        ("a.yml", "mood: {glad: 3, can't stand: -2.5, some kind: 0}"),
        ("mood.json", '{"glad": 3, "can\'t stand": -2.5, "some kind": 0}'),
        (
            "mood.json",
            '[{"word": "glad", "score": 3}, {"word": "can\'t stand", "score": -2.5},'
            '{"word": "some kind", "score": 0}]',
        ),
    ],
)
def test_weights_are_kept(load, name, content):
    assert load(name, content) == {
        ("mood", "glad", 3),
        ("mood", "can't stand", -2.5),
        ("mood", "some kind", 0),
    }


def test_a_comment_above_a_table_with_no_header_takes_no_entry_with_it(load):
    with pytest.warns(TextimateWarning, match="skipped 1 row"):
        assert load("mood.txt", "# By the team\nglad\t3\nsad\t-2\n") == {
            ("mood", "glad", 3),
            ("mood", "sad", -2),
        }


def test_liwc_keeps_the_order_of_categories_and_numbers_in_phrases(tmp_path):
    (tmp_path / "a.dic").write_text("%\n22\tfirst\n2\tsecond\n%\ncatch 22\t2\n(:\t2\t22\n")
    assert read_lexicon(tmp_path / "a.dic").rows() == [
        ("first", "(:", 1),
        ("second", "catch 22", 1),
        ("second", "(:", 1),
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("like\t(01 2)1/2\t1", "conditional"),
        ("kind\t<of>1/2", "conditional"),
        ("(i) like*\t1", "conditional"),
        ("tax\t9", '"9", which is not'),
        ("tax", "no category"),
    ],
)
def test_a_liwc_line_that_cannot_be_followed_is_refused_with_its_number(load, line, message):
    with pytest.raises(TextimateError, match=rf"Line 7 of a\.dic.*{message}"):
        load("a.dic", f"%\r1\tmoney\r2\tmood\r%\r\rfine\t1\t2\r{line}\r")


def test_nested_categories_are_joined_with_dots(load):
    content = "mood:\n  good: [glad]\n  bad:\n    - sad\n    - angry: [irate]\n"
    assert load("a.yaml", content) == {
        ("mood.good", "glad", 1),
        ("mood.bad", "sad", 1),
        ("mood.bad.angry", "irate", 1),
    }


def test_a_word_list_drops_comments_and_keeps_hashtags_and_faces(load):
    entries = load(
        "sale.txt", "# Words for sales\n;;;;\n; by the team\n#WinterSale\n;)\n\n half price \nNA\n"
    )
    assert entries == {("sale", word, 1) for word in ("#WinterSale", ";)", "half price", "NA")}


def test_a_folder_with_the_two_bing_lists_gives_positive_and_negative(tmp_path):
    (tmp_path / "positive-words.txt").write_bytes(b";;;\r\n; Opinion lexicon\r\n\r\na+\r\n")
    (tmp_path / "negative-words.txt").write_bytes(b";\r\n2-faced\r\nna\xefve\r\n")
    assert read_lexicon(tmp_path, encoding="latin-1").rows() == [
        ("negative", "2-faced", 1),
        ("negative", "naïve", 1),
        ("positive", "a+", 1),
    ]


@pytest.mark.parametrize("header", ["", "word\temotion\temotion-intensity-score\n"])
def test_nrc_intensity(load, header):
    content = header + "irate\tanger\t0.875\ncalm\tanger\t0.000\nirate\tdisgust\t0.5\n"
    expected = {("anger", "irate", 0.875), ("anger", "calm", 0), ("disgust", "irate", 0.5)}
    assert load("nrc.txt", content) == expected


def test_nrc_emolex_keeps_only_the_ones(load):
    content = "\nirate\tanger\t1\nirate\tjoy\t0\nglad\tanger\t0\nglad\tjoy\t1\n"
    assert load("nrc.txt", content) == {("anger", "irate", 1), ("joy", "glad", 1)}


@pytest.mark.parametrize("header", ["", "word\tvalence\tarousal\tdominance\n"])
def test_nrc_vad(load, header):
    entries = load("vad.txt", header + "calm\t0.875\t0.100\t0.282\nnull\t0.2\t0.3\t1.000\n")
    assert len(entries) == 6
    assert {("valence", "calm", 0.875), ("arousal", "calm", 0.1), ("dominance", "null", 1)} <= entries


def test_loughran_mcdonald_keeps_the_words_that_are_still_in_a_category(load):
    content = (
        "Word,Seq_num,Word Count,Negative,Positive,Uncertainty,Litigious,Strong_Modal,Syllables,Source\n"
        "LOSS,1,500,2009,0,0,0,0,1,list\nGREAT,2,40,0,-2020,0,0,0,1,list\nNULL,3,9,0,0,2011,2009,0,1,list\n"
    )
    assert load("lm.csv", content) == {
        ("negative", "LOSS", 1),
        ("uncertainty", "NULL", 1),
        ("litigious", "NULL", 1),
    }


def test_a_word_with_two_weights_keeps_the_last_with_a_notice(load):
    with pytest.warns(TextimateWarning, match='"glad"'):
        assert load("mood.txt", "glad\t2\nglad\t3\n") == {("mood", "glad", 3)}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "# Only a comment\n", "no entries"),
        ("a.dic", "tax\nrent\n", "not a LIWC dictionary"),
        ("a.yaml", "money:\n  - tax\n  - *ing\n", r"Line 3 .*quotes"),
        ("a.json", '{"money":\n["tax",]}', "Line 2"),
        ("a.csv", "word,category\ntax,money\nrent,\n", '"rent" has no category'),
        ("a.csv", "word,weight\ntax,1\nfee,2\nrent,high\n", '"high"'),
        ("a.tsv", "tax\tn/a\nfee\t3\nrent\t2\n", "not clear which columns"),
        ("a.txt", "tax\nfee\t3\nrent\n", "Only some lines"),
        ("a.yaml", "mood: {glad: 3, sad: n/a}", '"sad" .* needs a number'),
        ("a.tsv", "tax\t1\t2\nfee\t3\t4\n", "not clear which columns"),
    ],
)
def test_a_broken_lexicon_gets_a_clear_error(load, name, content, message):
    with pytest.raises(TextimateError, match=message):
        load(name, content)


def test_a_lexicon_past_the_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(lexicons, "MAX_ENTRIES", 2)
    with pytest.raises(TextimateError, match="limit of 2 entries"):
        load("a.txt", "tax\nfee\nrent\n")


@given(
    st.sampled_from(["dic", "txt", "csv", "yaml", "json"]),
    st.lists(
        st.sampled_from([*'a1x\t\n ,:[]{}"*-', "%\n", "1\ta\n", "word", "category", "weight"]), max_size=16
    ),
)
def test_any_text_gives_entries_or_a_clear_error(tmp_path_factory, ending, pieces):
    file = tmp_path_factory.getbasetemp() / f"noise.{ending}"
    file.write_text("".join(pieces))
    with warnings.catch_warnings(action="ignore"):
        try:
            entries = read_lexicon(file)
        except TextimateError:
            return
    assert entries.height > 0
    assert not any(entries.null_count().row(0))
