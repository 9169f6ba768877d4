import numpy as np

import textimate as tx


def themes(texts):
    return ["money", "sport"] * (len(texts) // 2)


def codes(texts):
    return {word: [int(word in text) for text in texts] for word in ("rent", "team")}


def example_classifier(texts):
    yield {"estimator": tx.Classifier(), "y": themes(texts)}


def example_classifier_of_a_scale_with_features(texts):
    estimator = tx.Classifier(settings={"vectors": False}, features=[tx.Sentiment()])
    yield {"estimator": estimator, "y": np.array([len(text) / 7 for text in texts])}


def example_classifier_forest(texts):
    yield {"estimator": tx.Classifier("forest", {"trees": 10}, folds=2), "y": codes(texts)}


def example_classifier_for_each_label(texts):
    methods = {"rent": ("lasso", {"stop_words": True}), "team": ("keyness", {"count": 1})}
    yield {"estimator": tx.Classifier("per_label", {"methods": methods}, folds=2), "y": codes(texts)}


def example_classifier_from_a_dictionary(texts):
    words = tx.Dictionary({"money": ["rent", "wage*", "loan"], "sport": ["team", "goal"]})
    yield {"estimator": tx.Classifier("dictionary", {"measure": words}), "y": themes(texts)}
