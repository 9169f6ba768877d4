"""Test F1 of the default and the fine-tuned classifier, beside a balanced TF-IDF logistic regression."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import polars as pl
from harness import arguments
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

import textimate as tx

EKMAN = [f"ekman_{name}" for name in ("anger", "disgust", "fear", "joy", "sadness", "surprise")]


def split(folder: Path, name: str) -> tuple[pl.DataFrame, pl.DataFrame, list[str] | str]:
    data = pl.read_parquet(folder / f"{name}.parquet")
    if name == "goemotions":
        return data.filter(split="train").head(8_000), data.filter(split="test"), EKMAN
    train, test = train_test_split(
        np.arange(data.height), test_size=0.2, stratify=data["label"], random_state=0
    )
    return data[train], data[test], "label_name"


def predictions(method: str, train: pl.DataFrame, test: pl.DataFrame, labels: list[str] | str) -> np.ndarray:
    if method != "baseline":
        classifier = tx.Classifier() if method == "default" else tx.Classifier("transformer", folds=1)
        return classifier.fit(train["text"], train[labels]).predict(test["text"]).to_numpy()
    logistic = LogisticRegression(class_weight="balanced", max_iter=1_000)
    model = make_pipeline(
        TfidfVectorizer(), logistic if isinstance(labels, str) else OneVsRestClassifier(logistic)
    )
    return model.fit(train["text"], train[labels].to_numpy()).predict(test["text"])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", default=["goemotions", "davidson_hate"])
    parser.add_argument("--methods", nargs="+", default=["baseline", "default", "transformer"])
    options = parser.parse_args()
    for name in options.sets:
        train, test, labels = split(options.data, name)
        for method in options.methods:
            truth, called = test[labels].to_numpy(), predictions(method, train, test, labels)
            micro, macro, each = (f1_score(truth, called, average=kind) for kind in ("micro", "macro", None))
            print(
                f"{name}, {method}: micro F1 {micro:.3f}, macro F1 {macro:.3f}, each {each.round(2)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
