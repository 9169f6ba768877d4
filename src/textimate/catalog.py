"""Measures by name, and `load`. A saved file can name only the classes in this table."""

from __future__ import annotations

import importlib
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from textimate.core import saving
from textimate.core.contract import Estimator
from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError, suggest
from textimate.scale.columns import free_name

CLASSES = {
    "Aspects": "measures.aspects.measure",
    "Classifier": "measures.classifiers.classifier",
    "Composite": "measures.composite",
    "ContentModel": "studies.content.model",
    "Dictionary": "measures.dictionary",
    "EmojiNetwork": "measures.emotions.network",
    "Emotions": "measures.emotions.measure",
    "Encoder": "represent.encoder",
    "Folds": "studies.auditing.cases",
    "Forecaster": "studies.auditing.forecaster",
    "Forest": "measures.emotions.forest",
    "JoinedEncoders": "represent.joined",
    "Keywords": "studies.experiment.keywords",
    "LDA": "measures.topics.lda",
    "LLMCoder": "measures.llm.coder",
    "LSA": "represent.lsa",
    "Outcome": "studies.predictors",
    "Query": "measures.query",
    "RatedEmotions": "measures.emotions.rated",
    "STM": "measures.topics.stm",
    "SemanticAxis": "measures.axis",
    "SentenceLDA": "measures.topics.sentence",
    "Sentiment": "measures.sentiment",
    "Stance": "measures.stance",
    "Statistics": "measures.statistics",
    "Style": "studies.content.wording",
    "SupervisedLDA": "measures.topics.supervised",
    "Terms": "represent.terms",
    "Tokenizer": "text.tokenizer",
    "WordVectors": "represent.word_vectors",
}

READY_MEASURES: dict[str, tuple[str, dict[str, Any]]] = {
    "sentiment": ("Sentiment", {}),
    "statistics": ("Statistics", {}),
    "emotions": ("Emotions", {}),
    "emotions-accurate": ("Emotions", {"model": "accurate"}),
    "emotions-nade": ("Emotions", {"model": "nade"}),
    "vectors": ("Encoder", {}),
}


def load(path: PathLike) -> Any:
    """Restore a measure or representation from the file that its `save` wrote."""
    measure = saving.load(path, class_named)
    if not isinstance(measure, Estimator):
        raise TextimateError(f"{path} is not a measure saved by textimate.")
    return measure


def class_named(name: str) -> Any:
    if name not in CLASSES:
        raise TextimateError(f'This version of textimate has no measure "{name}". Upgrade textimate.')
    return getattr(importlib.import_module(f"textimate.{CLASSES[name]}"), name)


def measure_named(name_or_file: str) -> Estimator:
    """What `--measure` means: a ready measure's name, a saved measure or a dictionary file."""
    if ready := READY_MEASURES.get(name_or_file.lower()):
        return class_named(ready[0])(**ready[1])
    path = Path(name_or_file).expanduser()
    if not path.is_file():
        hint = suggest(name_or_file, READY_MEASURES)
        raise TextimateError(f'"{name_or_file}" is neither a file nor the name of a measure. {hint}')
    if path.suffix.lower() == ".tx" or (zipfile.is_zipfile(path) and path.suffix.lower() != ".xlsx"):
        return load(path)
    return class_named("Dictionary").from_file(path)


def measures_named(names_or_files: Iterable[str]) -> dict[str, Estimator]:
    """A repeated `--measure`, each under its name or its file's."""
    measures: dict[str, Estimator] = {}
    for given in dict.fromkeys(names_or_files):
        name = given.lower() if given.lower() in READY_MEASURES else Path(given).stem
        measures[free_name(name, list(measures))] = measure_named(given)
    return measures
