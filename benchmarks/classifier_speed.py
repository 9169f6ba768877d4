"""The classifier and the comparison against scikit-learn, and fine-tuning against Trainer."""

from __future__ import annotations

import os
import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import simplemma
from classifier_accuracy import EKMAN, split
from harness import arguments, race
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import textimate as tx
from textimate.validation.comparison.variants import CLASSICAL

LINEAR, FORESTS = ["ridge", "lasso", "svm", "naive_bayes"], ["forest", "multilabel_forest"]
STOPS, SPLIT = tx.stop_words(), CountVectorizer().build_analyzer()
MODEL = "distilbert/distilroberta-base"


def analyzed(text: str, stops: bool, lemmas: bool) -> list[str]:
    words = [word for word in SPLIT(text) if not (stops and word in STOPS)]
    return [simplemma.lemmatize(word, lang="en") for word in words] if lemmas else words


def grid_search(data: pl.DataFrame, families: list[str]) -> None:
    """The same variants, folds and holdout. It tunes no thresholds and draws no intervals or curve."""
    rest = OneVsRestClassifier
    counts, presence, tfidf = (
        CountVectorizer(),
        CountVectorizer(binary=True),
        TfidfVectorizer(sublinear_tf=True),
    )
    pipelines = {
        "ridge": (tfidf, rest(LogisticRegression(solver="liblinear"))),
        "lasso": (tfidf, rest(LogisticRegression(solver="liblinear", l1_ratio=1))),
        "svm": (tfidf, rest(LinearSVC())),
        "naive_bayes": (counts, rest(MultinomialNB())),
        "forest": (presence, rest(RandomForestClassifier())),
        "multilabel_forest": (presence, RandomForestClassifier()),
    }
    analyzers = [
        partial(analyzed, stops=stops, lemmas=lemmas) for stops in (False, True) for lemmas in (False, True)
    ]
    train, test, y, _ = train_test_split(
        data["text"].to_list(), data[EKMAN].to_numpy(), test_size=0.2, random_state=0
    )
    for family in families:
        grid = [
            {"terms__analyzer": analyzers}
            | {f"model__estimator__{'C' if key == 'c' else key}": [value] for key, value in settings.items()}
            for settings in CLASSICAL[family]
        ]
        pipeline = Pipeline(list(zip(("terms", "model"), pipelines[family], strict=True)))
        search = GridSearchCV(
            pipeline, grid, scoring="f1_micro", cv=KFold(10, shuffle=True, random_state=0), n_jobs=-1
        )
        search.fit(train, y).predict(test)


def time_grid(folder: Path) -> None:
    data = split(folder, "goemotions")[0].head(1_000)
    grid_search(data.head(300), ["naive_bayes"])  # Neither side pays for its imports or its workers.
    tx.compare(data.head(100), text="text", labels=EKMAN, methods="classical", folds=2, cache=False)
    totals = np.zeros(2)
    for families in (LINEAR, FORESTS):
        runners = {
            "textimate": partial(tx.compare, data, text="text", labels=EKMAN, methods=families, cache=False),
            "scikit-learn": partial(grid_search, data, families),
        }
        totals += list(race(f"1,000 texts, 6 codes, {', '.join(families)}", runners, rounds=1).values())
    print(f"The whole grid: {totals[0]:.1f} s against {totals[1]:.1f} s ({totals[1] / totals[0]:.2f}x)")


def time_fit(folder: Path) -> None:
    from sentence_transformers import SentenceTransformer

    data = pl.read_parquet(folder / "airline_tweets.parquet").sample(3_000, seed=0, shuffle=True)
    texts, labels = data["text"].to_list(), data["sentiment"].to_list()
    terms = [
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    ]
    encoder, accuracy = SentenceTransformer("all-MiniLM-L6-v2"), {}
    vectors = FunctionTransformer(lambda some: encoder.encode(some))
    logistic = LogisticRegression(C=3, max_iter=1_000)

    def run(name: str, model: Any) -> None:
        with tempfile.TemporaryDirectory() as os.environ["TEXTIMATE_CACHE"]:
            called = clone(model).fit(texts[:2_000], labels[:2_000]).predict(texts[2_000:])
        accuracy[name] = round(float(np.mean(np.asarray(called) == labels[2_000:])), 3)

    jobs = {
        "words, characters and vectors": (tx.Classifier(), make_union(*terms, vectors)),
        "words and characters": (tx.Classifier(settings={"vectors": False}), make_union(*terms)),
        "words": (tx.Classifier("ridge"), TfidfVectorizer(sublinear_tf=True)),
    }
    for job, (ours, features) in jobs.items():
        models = {
            "textimate": ours,
            "folds=1": clone(ours).set_params(folds=1),
            "scikit-learn": make_pipeline(features, logistic),
        }
        race(
            f"Fit 2,000, predict 1,000, {job}",
            {name: partial(run, name, model) for name, model in models.items()},
            2,
        )
        print(f"  accuracy: {accuracy}", flush=True)


def with_trainer(texts: list[str], y: np.ndarray) -> Any:
    import transformers as library

    tokenizer = library.AutoTokenizer.from_pretrained(MODEL)
    model = library.AutoModelForSequenceClassification.from_pretrained(
        MODEL, num_labels=y.shape[1], problem_type="multi_label_classification"
    )
    rows = [
        dict(tokenizer(text, truncation=True), labels=codes)
        for text, codes in zip(texts, (1.0 * y).tolist(), strict=True)
    ]
    with tempfile.TemporaryDirectory() as folder:
        settings = library.TrainingArguments(folder, save_strategy="no", disable_tqdm=True)
        library.Trainer(model, settings, train_dataset=rows, processing_class=tokenizer).train()
    return library.pipeline("text-classification", model.eval(), tokenizer=tokenizer, top_k=None)


def time_tuning(folder: Path, size: int) -> None:
    import transformers  # noqa: F401  (imported before the clock starts)

    train, test, _ = split(folder, "goemotions")
    train, test, fitted = train.head(size), test.head(1_000), {}
    runners = {
        "textimate": lambda: fitted.update(
            ours=tx.Classifier("transformer", folds=1).fit(train["text"], train[EKMAN])
        ),
        "Trainer": lambda: fitted.update(peer=with_trainer(train["text"].to_list(), train[EKMAN].to_numpy())),
    }
    race(f"Fine-tuning on {size:,} texts", runners, rounds=1)
    answers = fitted["peer"](test["text"].to_list(), batch_size=16)
    scores = np.array(
        [[each["score"] for each in sorted(row, key=lambda each: each["label"])] for row in answers]
    )
    calls = {"textimate": fitted["ours"].predict(test["text"]).to_numpy()}
    calls |= {f"Trainer at {cut}": scores > cut for cut in (0.5, 0.3)}
    for name, called in calls.items():
        micro, macro = (f1_score(test[EKMAN].to_numpy(), called, average=kind) for kind in ("micro", "macro"))
        print(f"  {name}: micro F1 {micro:.3f}, macro F1 {macro:.3f}", flush=True)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", default=["fit", "grid", "tuning"])
    parser.add_argument("--tuning-texts", type=int, default=1_000)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    jobs = {"fit": time_fit, "grid": time_grid, "tuning": partial(time_tuning, size=options.tuning_texts)}
    for job in options.only:
        jobs[job](options.data)


if __name__ == "__main__":
    main()
