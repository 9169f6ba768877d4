"""People's ratings on the scale from 0 to 1, and the lines that carry a model's scores onto them."""

from __future__ import annotations

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.core.notices import count_of, notice
from textimate.files.numbers import as_numbers

FEWEST_RATINGS = 30
Scale = tuple[float, float]


def unit_ratings(ratings: pl.DataFrame, scale: Scale | None) -> pl.DataFrame:
    """Ratings from 0 to 1. Without a `scale`, those that lie outside that range are taken to span theirs."""
    numbers = pl.DataFrame([as_numbers(series).cast(pl.Float64).fill_nan(None) for series in ratings])
    for series in numbers:
        if series.count() < FEWEST_RATINGS or series.drop_nulls().n_unique() < 2:
            raise TextimateError(
                f'"{series.name}" has {count_of(series.count(), "rating")} with a text. '
                f"It needs at least {FEWEST_RATINGS} that are not all equal, and a few hundred are better."
            )
    lowest, highest = np.nanmin(numbers.to_numpy()), np.nanmax(numbers.to_numpy())
    if not np.isfinite([lowest, highest]).all():
        raise TextimateError("A rating is infinite. Mend it or leave it empty.")
    if scale is None and (lowest < 0 or highest > 1):
        scale = (lowest, highest)
        notice(
            f"The ratings run from {lowest:g} to {highest:g}, so those became 0 and 1. "
            "If the rating scale has other ends, give them as scale."
        )
    low, high = scale or (0, 1)
    if lowest < low or highest > high:
        raise TextimateError(
            f"The ratings run from {lowest:g} to {highest:g}, outside the scale from {low:g} to {high:g}. "
            "Give the lowest and the highest possible rating, and leave codes for no answer empty."
        )
    return numbers.select((pl.all() - low) / (high - low))


def calibration(scores: pl.DataFrame, ratings: pl.DataFrame) -> pl.DataFrame:
    """A least-squares line for each rated emotion, with its error beside a constant's, both left-one-out."""
    lines = pl.DataFrame([_line(scores[rated.name], rated) for rated in ratings])
    if flat := lines.filter(pl.col("slope") == 0)["emotion"].to_list():
        notice(
            f"The scores do not rise with the ratings of {', '.join(flat)}, so every text now gets the mean "
            "rating there. Check that the ratings are in the texts' order and that higher means stronger."
        )
    return lines


def _line(scores: pl.Series, ratings: pl.Series) -> dict[str, object]:
    rated = ratings.is_not_null()
    x, y = scores.filter(rated).to_numpy(), ratings.filter(rated).to_numpy()
    dx, dy, count = x - x.mean(), y - y.mean(), len(x)
    squares = max(dx @ dx, 1e-12)
    slope = max(dx @ dy / squares, 0.0)
    leverage = np.minimum(1 / count + dx**2 / squares, 1 - 1e-9)
    return {
        "emotion": ratings.name,
        "texts": count,
        "r": dx @ dy / np.sqrt(squares * (dy @ dy)),
        "intercept": y.mean() - slope * x.mean(),
        "slope": slope,
        "rmse_before": np.sqrt(np.mean((y - x) ** 2)),
        "rmse_after": np.sqrt(np.mean(((dy - slope * dx) / (1 - leverage)) ** 2)),
        "rmse_constant": np.sqrt(np.mean(dy**2)) * count / (count - 1),
    }
