import textimate as tx
from textimate.represent.joined import JoinedEncoders, opinion_encoder


def example_glove(texts):
    yield {"estimator": tx.WordVectors(size=8, epochs=3)}


def example_word2vec(texts):
    yield {"estimator": tx.WordVectors("cbow", 8, epochs=2)}


def example_composite(texts):
    yield {"estimator": tx.Composite({"money": ["rent", "wage*"], "sport": ["team", "goal"]})}


def example_axis(texts):
    yield {"estimator": tx.SemanticAxis("It is about money", ["It is about sport", "We won the match"])}


def example_query(texts):
    yield {"estimator": tx.Query("rent NEAR/3 wage* OR team")}


def example_aspects(texts):
    yield {
        "estimator": tx.Aspects(["rent", "team"]),
        "y": ["negative", "positive"] * 6 + [None] * 68,
        "fit": {"aspects": ["rent", "team"] * 40},
    }


def example_stance(texts):
    # Unfitted, it would fetch a 1.6 GB model. tests/measures/test_aspects.py covers that with a tiny one.
    yield {
        "estimator": tx.Stance("the bank"),
        "y": ["against", "neither"] * 40,
        "tolerance": 1e-5,
        "unfitted": False,
    }


def example_joined_encoders(texts):
    yield {"estimator": JoinedEncoders([tx.Encoder(), opinion_encoder()])}
