"""What enters a comparison: families of methods, each with the variants that cross-validation picks from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any, TypeAlias

from textimate.core.errors import TextimateError, check_choice
from textimate.measures.classifiers.classifier import Classifier
from textimate.measures.classifiers.learner import Learner
from textimate.measures.classifiers.methods import LEARNERS, learner_named
from textimate.measures.classifiers.scheme import Scheme
from textimate.measures.dictionary import Dictionary

Methods: TypeAlias = Any
"""Names, measures and unfitted classifiers; or a dict from your own names to one or a list of those."""

CLASSICAL: dict[str, list[dict[str, Any]]] = {
    "ridge": [{"c": 10.0}, {"c": 1.0}],
    "naive_bayes": [{"alpha": 1.0}, {"alpha": 0.1}],
    "keyness": [{"statistic": "log_likelihood"}, {"statistic": "percent_diff"}],
    "svm": [{"c": 1.0}, {"c": 0.1}],
    "lasso": [{"c": 10.0}, {"c": 1.0}],
    "multilabel_forest": [{}],
    "forest": [{}],
}
_BUNDLES = {"classical": list(CLASSICAL), "default": ["blend", *CLASSICAL]}
_WITH_A_MODEL = ("transformer", "zero_shot", "pretrained")
NAMES = (*_BUNDLES, "blend", *CLASSICAL, *_WITH_A_MODEL)
PREPROCESSING = ("stop_words", "lemmas")


@dataclass(frozen=True, eq=False)
class Variant:
    family: str
    method: str
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def learner(self) -> Learner:
        return learner_named(self.method, self.settings)

    @property
    def name(self) -> str:
        """Its settings, as they read in a table."""
        if self.method == "per_label":
            return ", ".join(f"{label}: {method}" for label, (method, _) in self.settings["methods"].items())
        words = {"stop_words": "stop words dropped", "lemmas": "lemmas"}
        parts = [
            words[key] * bool(value)
            if key in words
            else f"{key}={value:g}"
            if isinstance(value, float)
            else f"{key}={value}"
            for key, value in self.settings.items()
            if isinstance(value, bool | int | float | str) and key != "language"
        ]
        return ", ".join(filter(None, parts))


def variants_of(methods: Methods, scheme: Scheme, *, by_count: bool, language: str) -> list[Variant]:
    """In the order to run them: every family's first variant, then the others, and the slow ones last."""
    found: dict[str, list[Variant]] = {}
    for family, entry in _entries(methods):
        for method, settings in _expanded(entry, scheme, language):
            if by_count and method in ("keyness", "dictionary") and scheme.kind != "continuous":
                settings = {"count": 1} | settings
            variant = Variant(family or _family(method, settings, found), method, settings)
            same = found.setdefault(variant.family, [])
            if not any((other.method, other.settings) == (method, settings) for other in same):
                same.append(variant)
    ranked = [
        ((variant.learner.costly, turn), variant)
        for same in found.values()
        for turn, variant in enumerate(same)
    ]
    if not ranked:
        raise TextimateError("None of the methods suits these labels. Try the default ones.")
    return [variant for _, variant in sorted(ranked, key=lambda pair: pair[0])]


def _entries(methods: Methods) -> Iterator[tuple[str, Any]]:
    named = methods.items() if isinstance(methods, Mapping) else [("", methods)]
    for family, entries in named:
        for entry in entries if isinstance(entries, list | tuple) else [entries]:
            yield from _entries(entry) if isinstance(entry, Mapping) else [(str(family), entry)]


def _expanded(entry: Any, scheme: Scheme, language: str) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(entry, Classifier) and not entry.__sklearn_is_fitted__():
        yield entry.method, entry.method_settings()
    elif not isinstance(entry, str):
        if not hasattr(entry, "transform"):
            raise TextimateError(f"A method is a name or a measure, not a {type(entry).__name__}.")
        yield "dictionary" if isinstance(entry, Dictionary) else "measure", {"measure": entry}
    elif entry in _BUNDLES:
        several = scheme.kind != "classes" and len(scheme.values) > 1
        for name in _BUNDLES[entry]:
            if scheme.kind in LEARNERS[name].kinds and (several or name != "multilabel_forest"):
                yield from _expanded(name, scheme, language)
    else:
        method, _, model = entry.partition(":")
        check_choice("A method", method if method in _WITH_A_MODEL else entry, NAMES)
        if method in _WITH_A_MODEL:
            yield method, {"model": model} if model else {}
        elif method == "blend":
            yield from ((method, {"c": c}) for c in (0.7, 3.0))
        for settings, lemmas, stops in product(CLASSICAL.get(method, ()), (False, True), (False, True)):
            yield method, settings | {"stop_words": stops, "lemmas": lemmas, "language": language}


def _family(method: str, settings: Mapping[str, Any], taken: Mapping[str, Any]) -> str:
    """Each measure is a family of its own."""
    if "measure" not in settings:
        return method
    name = type(settings["measure"]).__name__.lower()
    return next(each for each in (name, *(f"{name} {n + 2}" for n in range(len(taken)))) if each not in taken)
