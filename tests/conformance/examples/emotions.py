import textimate as tx

_RATINGS = {"joy": [row % 2 * 0.6 + row % 5 / 20 for row in range(80)]}


def example_emotions(texts):
    yield {"estimator": tx.Emotions(dyads=True, vad=True, spread=True, emojis=2), "y": _RATINGS}


def example_emotions_accurate(texts):
    yield {"estimator": tx.Emotions("accurate")}


def example_emotions_nade(texts):
    yield {"estimator": tx.Emotions("nade", emojis="all")}


def example_emotions_own_stages(texts):
    posts = [
        f"{text.replace('.', '')} {number} {'😟😀'[row % 2]}"
        for row, text in enumerate(texts)
        for number in range(4)
    ]
    base = tx.train_emojis(posts, passes=1).measure
    yield {
        "estimator": tx.train_emotions(
            {"text": texts} | _RATINGS, text="text", ratings=["joy"], base=base
        ).measure
    }
