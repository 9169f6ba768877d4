"""The rules of docs/architecture.md, checked on every representation and measure.

Each `example_*` function in examples/ takes the texts to fit on, and yields a dict with an unfitted
`estimator` and, where needed: `y`; `fit` (more arguments of fit); `tolerance`; `reconnect` (called on a
loaded measure before it is used); `unfitted` (False if it must not score before `fit` here).
"""

import random
import runpy
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import textimate as tx
from textimate import catalog
from textimate.core.contract import Estimator

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")

THEMES = (
    "rent wages prices rose fell bank loan terrible worried cost",
    "goal match team coach league won great happy season fans",
)
chance = random.Random(1)
TRAINING = [
    ". ".join(" ".join(chance.choices(THEMES[row % 2].split(), k=5)) for _ in range(2)) for row in range(80)
]
TEXTS = [
    "Rent rose and wages fell. Terrible!",
    "the of",
    None,
    "Our team won a great match 😍",
    "  \t",
    "Café prices? I don’t like the bank.",
    "我喜欢 team",
    "The coach was happy. " * 150 + "Then the loan cost rose.",
    "Rent rose and wages fell. Terrible!",
]
MISSING = [2, 4]
EXAMPLES = {
    name.removeprefix("example_"): function
    for file in sorted(Path(__file__).with_name("examples").glob("*.py"))
    for name, function in runpy.run_path(str(file)).items()
    if name.startswith("example_")
}


@pytest.fixture(scope="module", params=sorted(EXAMPLES))
def example(request):
    for given in EXAMPLES[request.param](TRAINING):
        case = SimpleNamespace(
            **{"y": None, "fit": {}, "tolerance": 1e-6, "reconnect": lambda _: None} | given
        )
        case.refit = lambda case=case: clone(case.estimator).fit(TRAINING, case.y, **case.fit)
        case.fitted = case.refit()
        case.scores = case.fitted.transform(TEXTS)
        yield case


def rows(scores):
    """Any output as a polars frame."""
    if isinstance(scores, pl.DataFrame):
        return scores
    return pl.DataFrame(scores.toarray() if sparse.issparse(scores) else scores, orient="row")


def assert_same(left, right, tolerance):
    left, right = rows(left), rows(right)
    assert left.schema == right.schema
    numbers = [name for name, dtype in left.schema.items() if dtype.is_numeric()]
    np.testing.assert_allclose(left[numbers].to_numpy(), right[numbers].to_numpy(), atol=tolerance, rtol=0)
    assert left.drop(numbers).to_dicts() == right.drop(numbers).to_dicts()


def test_every_class_in_the_catalog_has_an_example():
    shown = {type(given["estimator"]) for example in EXAMPLES.values() for given in example(TRAINING)}
    classes = {catalog.class_named(name) for name in catalog.CLASSES}
    assert {cls for cls in classes if issubclass(cls, Estimator)} <= shown


def test_rows_are_kept_and_missing_texts_give_nulls(example):
    scores = example.scores
    assert scores.shape[0] == len(TEXTS)
    if sparse.issparse(scores):
        assert scores[MISSING].nnz == 0 and scores[0].nnz > 0
    elif isinstance(scores, np.ndarray):
        assert np.isnan(scores[MISSING]).all() and np.isfinite(scores[0]).all()
    else:
        values = scores.drop("status", strict=False)
        assert all(value is None for row in MISSING for value in values.row(row))
        assert any(value is not None for value in values.row(0))
        assert not any(series.is_nan().any() for series in values if series.dtype.is_float())


def test_no_texts_and_only_missing_texts_keep_the_columns(example):
    width = example.scores.shape[1]
    assert example.fitted.transform([]).shape == (0, width)
    assert example.fitted.transform([None, float("nan"), ""]).shape == (3, width)


def test_a_text_scores_the_same_alone_and_in_any_order(example):
    alone = pl.concat([rows(example.fitted.transform([text])) for text in TEXTS])
    assert_same(alone, example.scores, example.tolerance)
    assert_same(rows(example.fitted.transform(TEXTS[::-1])).reverse(), example.scores, example.tolerance)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_the_thread_count_changes_neither_fit_nor_scores(example, threads, monkeypatch):
    monkeypatch.setenv("TEXTIMATE_THREADS", threads)
    assert_same(example.refit().transform(TEXTS), example.scores, example.tolerance)


def test_pandas_gives_pandas_with_its_index(example):
    texts = pd.Series(TEXTS[:4], index=[7, 3, 3, 9])
    scores = example.fitted.transform(texts)
    if isinstance(example.scores, pl.DataFrame):
        assert list(scores.index) == [7, 3, 3, 9] and list(scores.columns) == example.scores.columns
        assert isinstance(example.fitted.transform(pl.Series(TEXTS[:4])), pl.DataFrame)
    else:
        assert_same(scores, example.scores[:4], example.tolerance)


def test_a_saved_measure_loads_whole_and_holds_no_pickle(example, tmp_path):
    example.fitted.save(tmp_path / "measure.tx")
    loaded = tx.load(tmp_path / "measure.tx")
    example.reconnect(loaded)
    assert_same(loaded.transform(TEXTS), example.scores, example.tolerance)
    assert loaded.fingerprint == example.fitted.fingerprint
    assert loaded.describe() == example.fitted.describe()
    with zipfile.ZipFile(tmp_path / "measure.tx") as file:
        assert {Path(name).suffix for name in file.namelist()} <= {".json", ".npy"}


def test_scoring_changes_no_fingerprint(example):
    fitted = example.refit()
    before = fitted.fingerprint
    fitted.transform(TEXTS)
    assert fitted.fingerprint == before


def test_it_is_a_step_of_a_pipeline(example):
    steps = [("first", FunctionTransformer(list)), ("measure", clone(example.estimator))]
    options = {f"measure__{name}": value for name, value in example.fit.items()}
    pipeline = Pipeline(steps).fit(TRAINING, example.y, **options)
    assert_same(pipeline.transform(TEXTS), example.scores, example.tolerance)


def test_what_learns_refuses_to_score_before_fit(example):
    unfitted = clone(example.estimator)
    if unfitted.learns:
        with pytest.raises(tx.TextimateError, match="fit"):
            unfitted.transform(TEXTS)
    elif getattr(example, "unfitted", True):
        assert unfitted.transform(TEXTS).shape[0] == len(TEXTS)


def test_a_bare_string_and_an_oversized_text_are_refused(example):
    with pytest.raises(tx.TextimateError, match="list"):
        example.fitted.transform("one text")
    with pytest.raises(tx.TextimateError, match="10 MB"):
        example.fitted.transform(["a " * 5_000_001])


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).parent.glob("format_*/*.tx")), ids=lambda file: file.stem
)
def test_files_saved_by_earlier_releases_still_give_their_scores(file):
    """These files stay as they are. A new format adds a folder, and a migration for the old ones."""
    for given in EXAMPLES[file.stem](TRAINING):
        loaded = tx.load(file)
        given.get("reconnect", lambda _: None)(loaded)
        scores = rows(loaded.transform(TEXTS[:4]))[:, :12]
        assert_same(scores, pl.read_json(file.with_suffix(".json"), schema=scores.schema), 1e-3)
