import textimate as tx


def example_keywords(texts):
    yield {
        "estimator": tx.Keywords(
            "money", {"rate*": "the subject", "tax": ""}, exclude=["rated"], regex=[r"\d+%"]
        )
    }
