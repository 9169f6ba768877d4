"""The one contract that every representation and measure obeys. docs/architecture.md lists its rules."""

from __future__ import annotations

import inspect
import reprlib
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import polars as pl

from textimate.core import saving
from textimate.core.disk import PathLike
from textimate.core.errors import NotFittedError, TextimateError, suggest
from textimate.core.frames import Frame, Texts, as_frame, as_series, as_texts, like

DEFAULT_SEED = 0
MAX_SPARSE_COLUMNS = 1_000


class Transformer(Protocol):
    """All that a user's own measure needs."""

    def transform(self, texts: Texts, /) -> Any: ...


class Estimator(ABC):
    """scikit-learn's conventions without its import time, and a saved form without pickle.

    The constructor only stores its arguments. What `fit` learns goes into attributes that end in "_";
    those and the settings are what `save` writes and `fingerprint` hashes.
    """

    learns: ClassVar[bool] = True
    """Whether `transform` needs a `fit` before it."""

    def fit(self, texts: Texts, y: Any = None) -> Self:
        return self

    @abstractmethod
    def transform(self, texts: Texts) -> Any: ...

    @abstractmethod
    def describe(self) -> str:
        """A paragraph for the methods section of a paper, with citations."""

    def fit_transform(self, texts: Texts, y: Any = None, **fit_options: Any) -> Any:
        texts = texts if hasattr(texts, "__len__") or hasattr(texts, "shape") else list(texts)
        return self.fit(texts, y, **fit_options).transform(texts)

    def save(self, path: PathLike) -> None:
        """Freeze the settings and what was learned into one file, which `tx.load` restores."""
        self._check_fitted()
        saving.save(self, path)

    @property
    def fingerprint(self) -> str:
        """Equal for two measures exactly when their settings, learned state and model revision are."""
        return saving.fingerprint(self)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in self._parameters()}
        for name, value in list(settings.items()):
            if deep and isinstance(value, Estimator):
                settings |= {f"{name}__{inner}": setting for inner, setting in value.get_params().items()}
        return settings

    def set_params(self, **settings: Any) -> Self:
        for key, value in sorted(settings.items()):
            name, _, inner = key.partition("__")
            if name not in self._parameters():
                hint = suggest(name, self._parameters())
                raise TextimateError(f'{type(self).__name__} has no setting "{name}". {hint}')
            if inner:
                getattr(self, name).set_params(**{inner: value})
            else:
                setattr(self, name, value)
        return self

    def unfitted(self) -> Self:
        """A new one with the same settings."""
        return type(self)(**self.get_params(deep=False))

    def __repr__(self) -> str:
        brief = reprlib.Repr()
        brief.maxstring = brief.maxother = 80
        changed = (
            f"{name}={brief.repr(value)}"
            for name, parameter in self._parameters().items()
            if type(value := getattr(self, name)) is not type(parameter.default) or value != parameter.default
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return not self.learns or bool(Estimator._saved_state(self))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=[]),
            input_tags=InputTags(one_d_array=True, two_d_array=False, string=True, allow_nan=True),
            requires_fit=self.learns,
        )

    @classmethod
    def _parameters(cls) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(cls).parameters)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} has learned nothing yet. Call fit first.")

    def _saved_settings(self) -> dict[str, Any]:
        return self.get_params(deep=False)

    def _saved_state(self) -> dict[str, Any]:
        return _learned(vars(self))

    def _restore(self, state: dict[str, Any]) -> None:
        vars(self).update(_learned(state))
        self._restored()

    def _restored(self) -> None:  # noqa: B027
        """Called after loading, to drop or check what a file must not decide."""


def _learned(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if name[-1] == "_" and name[0] != "_"}


class Measure(Estimator):
    """Texts to named columns. A subclass writes `_score`; the rules on rows and frames are kept here."""

    english_only: ClassVar[bool] = False
    """Whether its scores mean nothing for texts in other languages."""

    def transform(self, texts: Texts) -> Frame:
        """One row of scores for each text, with nulls for a missing or blank one."""
        self._check_fitted()
        strings = as_texts(texts)
        return like(spread(self._score(strings.drop_nulls()), strings.is_not_null()), texts)

    @abstractmethod
    def _score(self, texts: pl.Series) -> pl.DataFrame:
        """One row for each of `texts`, which may be empty but holds no null."""


def spread(scores: pl.DataFrame, present: pl.Series) -> pl.DataFrame:
    """Put the rows of `scores` where `present` is true, and nulls elsewhere."""
    if present.all():
        return scores
    rows = (present.cum_sum().cast(pl.Int64) - 1).set(~present, None)
    return scores.select(pl.all().gather(rows))


def scores_of(measure: Transformer, texts: pl.Series) -> pl.DataFrame:
    """The columns that any measure gives, a user's own included, checked to have one row a text."""
    if isinstance(measure, Measure):
        return measure.transform(texts)
    present = texts.is_not_null()
    answer = measure.transform(texts.filter(present).to_list())
    answer = _dense(answer, measure) if hasattr(answer, "toarray") else answer
    name = type(measure).__name__.lower()
    if hasattr(answer, "columns") or isinstance(answer, dict):
        scores = as_frame(answer)
    elif np.ndim(answer) == 2:
        matrix = np.asarray(answer)
        scores = pl.DataFrame({f"{name}_{j + 1}": matrix[:, j] for j in range(matrix.shape[1])})
    else:
        series = as_series(answer)
        scores = series.alias(series.name or name).to_frame()
    if scores.height != present.sum():
        raise TextimateError(
            f"{type(measure).__name__}.transform gave {scores.height:,} rows for {present.sum():,} texts. "
            "A measure must give one row for each text."
        )
    return spread(scores.fill_nan(None), present)


def without_status(scores: pl.DataFrame) -> pl.DataFrame:
    """A coder's `status` is no score, but a dictionary's category of that name is."""
    return scores.drop([one.name for one in scores if one.name == "status" and not one.dtype.is_numeric()])


def proper_scores(scores: pl.DataFrame) -> pl.DataFrame:
    """Also without a dictionary's coverage, which is its last column."""
    has_coverage = scores.width > 1 and scores.columns[-1] in ("coverage", "dictionary_coverage")
    return without_status(scores[:, :-1] if has_coverage else scores)


def _dense(matrix: Any, measure: Any) -> Any:
    if matrix.shape[1] > MAX_SPARSE_COLUMNS:
        raise TextimateError(
            f"{type(measure).__name__} gives {matrix.shape[1]:,} sparse columns, over the limit of "
            f"{MAX_SPARSE_COLUMNS:,} for a table of scores. Prune it, or call its transform yourself."
        )
    if hasattr(measure, "get_feature_names_out"):
        return dict(zip(measure.get_feature_names_out(), matrix.toarray().T, strict=True))
    return matrix.toarray()


def provenance(measure: Transformer) -> dict[str, Any]:
    """What a report records about a measure."""
    if not isinstance(measure, Estimator):
        name = type(measure).__name__
        return {"measure": name, "fingerprint": None, "method": f"{name} is the user's own measure."}
    try:
        fingerprint = measure.fingerprint
    except TextimateError:  # It holds the user's own code, such as a lemmatiser.
        fingerprint = None
    return {"measure": repr(measure), "fingerprint": fingerprint, "method": measure.describe()}
