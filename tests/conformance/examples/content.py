import textimate as tx


def outcomes(texts):
    return [text.count("great") - text.count("terrible") + row % 3 / 4 for row, text in enumerate(texts)]


def example_content_model(texts):
    yield {"estimator": tx.ContentModel(), "y": outcomes(texts)}


def example_style(texts):
    yield {"estimator": tx.Style()}


def example_forecaster(texts):
    blocks = {"words": tx.Terms(), "tone": [tx.Sentiment(other_languages="score"), tx.Style()]}
    yield {"estimator": tx.Forecaster(blocks), "y": outcomes(texts)}
