"""Campaigns whose texts are lists of numbers, so that the true response surface is known."""

import numpy as np
import polars as pl

import textimate as tx


class Coordinates:
    def transform(self, texts):
        return np.array([[float(part) for part in text.split()] for text in texts])


class Quadratic:
    def transform(self, texts):
        a, b = Coordinates().transform(texts).T
        return np.column_stack([a**i * b**j for i in range(3) for j in range(3) if i + j])


def as_texts(points):
    return [" ".join(f"{value:.5f}" for value in point) for point in points]


def numeric_model(**settings):
    return tx.ContentModel(encoder=Coordinates(), **{"features": []} | settings)


def support_screen(seed):
    """A firm that has written in one voice, and proposals from far wider: the share accepted, and the
    error among the rejected over that among the accepted."""
    rng = np.random.default_rng(seed)

    def truth(points):
        a, b = points.T
        return 0.9 * a - 0.4 * a**2 + 0.6 * a * b - 0.3 * b

    past, proposals = rng.normal((0.3, 0.2), (0.45, 0.4), (400, 2)), rng.uniform(-2.5, 2.5, (600, 2))
    model = numeric_model(features=[Quadratic()]).fit(as_texts(past), truth(past) + rng.normal(0, 0.25, 400))
    answers = model.predict(as_texts(proposals))
    errors = (answers["prediction"].to_numpy() - truth(proposals) + truth(past).mean()) ** 2
    accepted = answers["supported"].to_numpy()
    return accepted.mean(), np.sqrt(errors[~accepted].mean() / errors[accepted].mean())


def confounded(seed, texts, recipients, binary, controls):
    """Texts high on the first dimension went to loyal customers, who respond more, and not in a line.

    It gives the estimated slope on that dimension over the true one, the coverage and the intervals' width.
    """
    rng = np.random.default_rng(seed)
    scale, effects = (0.02 if binary else 1), np.array([0.5, -0.4, 0.2, 0.0])
    points, fresh = rng.normal(size=(texts, 4)), rng.normal(size=(200, 4))
    lifts, fresh_lifts = (p @ effects + rng.normal(0, 0.2, len(p)) for p in (points, fresh))
    sent = np.repeat(np.arange(texts), recipients)
    loyalty = 0.7 * points[sent, 0] + rng.normal(size=len(sent))
    winter = rng.random(len(sent)) < 1 / (1 + np.exp(-points[sent, 1]))
    mean = lifts[sent] + loyalty + 0.5 * np.abs(loyalty) + winter
    y = rng.random(len(sent)) < 0.15 + scale * mean if binary else mean + rng.normal(0, 0.5, len(sent))
    log = pl.DataFrame(
        {
            "text": pl.Series(as_texts(points)).gather(sent),
            "y": y,
            "loyalty": loyalty,
            "season": np.where(winter, "winter", "summer"),
        }
    )
    model = numeric_model().fit(log, controls=controls)
    slope = np.diff(model.predict(["0 0 0 0", "1 0 0 0"])["prediction"])[0] / (scale * effects[0])
    answers = model.predict(as_texts(fresh)).with_columns(truth=scale * (fresh_lifts - lifts.mean()))
    answers = answers.filter("supported")
    covered = answers["truth"].is_between(answers["low"], answers["high"]).mean()
    return slope, covered, (answers["high"] - answers["low"]).mean() / scale
