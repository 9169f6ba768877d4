import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest

import textimate as tx
from textimate.core import saving
from textimate.core.contract import proper_scores, scores_of
from textimate.core.disk import atomic
from textimate.core.frames import as_frame, as_texts, column, to_pandas
from textimate.core.labels import tidy_labels
from textimate.core.sections import Section, table_text
from textimate.report.page import render_page


def test_importing_the_package_loads_nothing_heavy():
    program = "import sys, textimate; print({'polars', 'numpy', 'numba', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_every_public_name_loads():
    assert all(getattr(tx, name) is not None for name in tx.__all__)


@pytest.mark.parametrize("kind", [list, tuple, iter, pd.Series, lambda v: np.array(v, object), pd.DataFrame])
def test_any_column_becomes_texts_with_nulls_for_blanks(kind):
    assert as_texts(kind(["NA", float("nan"), None, " \u200b"])).to_list() == ["NA", None, None, None]


def test_pandas_types_survive_the_round_trip():
    data = pd.DataFrame(
        {
            "level": pd.Categorical(["low", None], ["low", "high"]),
            "when": pd.to_datetime(["2024-03-01 09:00", None]).tz_localize("Europe/Paris").as_unit("us"),
            "flag": pd.array([True, None]),
        }
    )
    pd.testing.assert_frame_equal(to_pandas(as_frame(data)), data)


def test_a_misspelt_column_gets_a_suggestion():
    with pytest.raises(
        tx.TextimateError, match=r'No column "reveiw" in survey\.csv\. Did you mean "review"\?'
    ):
        column(pl.DataFrame({"review": ["a"]}), "reveiw", "survey.csv")


def test_labels_that_differ_in_case_or_spaces_merge_and_say_so():
    with pytest.warns(tx.TextimateWarning, match='"control " as "Control"'):
        labels = tidy_labels(pl.Series(["Control", "control ", "Treated", "Control", " "]))
    assert labels.to_list() == ["Control", "Control", "Treated", "Control", None]


def test_a_users_own_measure_needs_only_transform_and_must_keep_rows():
    class Length:
        def transform(self, texts):
            return [len(text) for text in texts if text != "drop"]

    assert scores_of(Length(), pl.Series(["ab", None, "c"]))["length"].to_list() == [2, None, 1]
    with pytest.raises(tx.TextimateError, match="1 rows for 2 texts"):
        scores_of(Length(), pl.Series(["ab", "drop"]))


def test_a_failed_write_leaves_the_old_file_and_no_scrap(tmp_path):
    (tmp_path / "out.txt").write_text("old")
    with pytest.raises(tx.TextimateError, match="No space"), atomic(tmp_path / "out.txt") as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.txt", "old")]


def test_the_fingerprint_follows_settings_and_state():
    measures = [tx.Terms().fit(["a"]), tx.Terms().fit(["b"]), tx.Terms(2).fit(["a"]), tx.Terms().fit(["a"])]
    assert len({measure.fingerprint for measure in measures}) == 3


def test_code_is_never_saved(tmp_path):
    with pytest.raises(tx.TextimateError, match="never code"):
        tx.Terms(tokenizer=tx.Tokenizer(lemmas=str.upper)).fit(["a"]).save(tmp_path / "terms.tx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"format": saving.FORMAT_VERSION + 1, "textimate": "9.0"}, "Upgrade textimate"),
        ({"format": 1, "content": {"kind": "object", "class": "Popen"}}, 'no measure "Popen"'),
        ({"format": 1, "content": {"kind": "array", "number": 0}}, "damaged"),
        ({"format": 1, "content": 3}, "not a measure"),
    ],
)
def test_a_file_that_is_not_ours_is_refused(tmp_path, document, message):
    with zipfile.ZipFile(tmp_path / "odd.tx", "w") as file:
        file.writestr("measure.json", json.dumps(document))
        with file.open("0.npy", "w") as member:
            np.save(member, np.array([print]))
    with pytest.raises(tx.TextimateError, match=message):
        tx.load(tmp_path / "odd.tx")


def test_users_text_stays_text_in_a_page_and_a_terminal():
    evil = "<script>alert(1)</script>\x1b[2J"
    table = pl.DataFrame({evil: [evil]})
    section = Section(evil, evil, tables={evil: table}, notes=[evil], cautions=[evil], verbatim={evil: evil})
    assert "<script" not in render_page(evil, [section], subtitle=evil)
    assert "\x1b" not in table_text(table)


def test_pandas_bins_and_periods_become_labels_and_dates():
    data = as_frame(
        pd.DataFrame(
            {"age": pd.cut([25], [20, 30]), "month": pd.period_range("2024-03", periods=1, freq="M")}
        )
    )
    assert (data["age"][0], str(data["month"][0])) == ("(20, 30]", "2024-03-01 00:00:00")


def test_terms_as_scores_are_named_and_limited():
    assert scores_of(tx.Terms().fit(["a b"]), pl.Series(["b b"])).to_dicts() == [{"a": 0, "b": 2}]
    with pytest.raises(tx.TextimateError, match="over the limit"):
        scores_of(tx.Terms().fit([f"w{n}" for n in range(1001)]), pl.Series(["a"]))


def test_categories_named_status_and_coverage_are_scores():
    scores = tx.Dictionary({"status": ["rank"], "coverage": ["insured"]}).transform(["rank"])
    assert proper_scores(scores).columns == ["status", "coverage"]
    assert proper_scores(pl.DataFrame({"topic": ["a"], "status": ["ok"]})).columns == ["topic"]
