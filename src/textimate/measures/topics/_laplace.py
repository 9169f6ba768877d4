"""The E-step of the structural topic model: Laplace's approximation to each text's posterior.

A text's shares are the softmax of its log odds against the last topic, which are normal a priori. With
n the text's expected counts by topic and N their sum, the log posterior has the gradient
n - N shares - precision (odds - mean). Square matrices have one row a topic, padded to `LANES`.
"""

from __future__ import annotations

import numpy as np

from textimate.core.compiled import kernel
from textimate.core.frames import Array
from textimate.measures.topics._kernels import Rows
from textimate.measures.topics._lanes import LANES, load, splat, store, total

_MOST_STEPS = 60
_LONGEST_STEP = 2.5


@kernel
def posteriors(
    rows: Rows,
    term_topics: Array,
    prior: tuple[Array, Array],
    tolerance: float,
    found: tuple[Array, Array, Array],
) -> float:
    """Move each text's log odds to their mode by Newton's method. Returns the bound, less its constant.

    `prior` holds each text's mean and the precision. `found` holds the log odds to start from, and receives
    the covariances (one for each text, or their sum) and, unless it is empty, the counts of terms by topics.
    """
    indptr, indices, counts = rows
    means, precision = prior
    all_odds, covariances, term_counts = found
    free, width = precision.shape
    longest = 0
    for text in range(len(means)):
        longest = max(longest, indptr[text + 1] - indptr[text])
    chances, inverse = np.zeros((longest, width), np.float32), np.zeros((free, width), np.float32)
    work = np.zeros((5, width), np.float32)
    shares, expected, gradient, step, trial = work[0], work[1], work[2], work[3], work[4]
    bound = 0.0
    for text in range(len(means)):
        terms, uses = indices[indptr[text] : indptr[text + 1]], counts[indptr[text] : indptr[text + 1]]
        odds, mean = all_odds[text], means[text]
        value = _evaluate(odds, mean, precision, terms, uses, term_topics, chances, work)
        for _ in range(_MOST_STEPS):
            log_determinant = _invert_curvature(precision, uses, chances, shares, expected, inverse)
            # The same curvature serves for up to three steps, which cost far less than it does.
            moved = False
            for _ in range(3):
                gain, size = 0.0, 0.0
                for topic in range(free):
                    sums = splat(0)
                    for k in range(0, width, LANES):
                        sums = sums + load(inverse, topic * width + k) * load(gradient, k)
                    step[topic] = total(sums)
                    gain, size = gain + step[topic] * gradient[topic], max(size, abs(step[topic]))
                if gain < tolerance:
                    break
                length = min(1.0, _LONGEST_STEP / size)
                for _ in range(12):
                    for topic in range(free):
                        trial[topic] = odds[topic] + length * step[topic]
                    reached = _evaluate(trial, mean, precision, terms, uses, term_topics, chances, work)
                    if reached >= value + 2e-7 * value:  # Rounding can hide so much.
                        break
                    length /= 3
                value, moved = reached, True
                for topic in range(free):
                    odds[topic] = trial[topic]
            if not moved:
                break
        bound += value - log_determinant / 2
        covariance = covariances[text % len(covariances)]
        for topic in range(free):
            for other in range(free):
                covariance[topic, other] += inverse[topic, other]
        for entry in range(len(terms) if len(term_counts) else 0):
            for k in range(0, width, LANES):
                place = terms[entry] * width + k
                store(
                    term_counts,
                    place,
                    load(term_counts, place) + load(chances, entry * width + k) * splat(uses[entry]),
                )
    return bound


@kernel
def _evaluate(
    odds: Array,
    mean: Array,
    precision: Array,
    terms: Array,
    uses: Array,
    topics: Array,
    chances: Array,
    work: Array,
) -> float:
    """The log posterior. Leaves the chances, and in `work` the shares, expected counts and gradient."""
    free, width = precision.shape
    highest, mass, value, length = np.float32(0), np.float32(0), 0.0, np.float32(0)
    for topic in range(free):
        highest = max(highest, odds[topic])
    for topic in range(free + 1):
        work[0, topic] = np.exp(max(odds[topic] - highest, np.float32(-30)))
        mass += work[0, topic]
    for k in range(0, width, LANES):
        store(work, k, load(work, k) / splat(mass))
        store(work, width + k, splat(0))
    for entry in range(len(terms)):
        sums = splat(0)
        for k in range(0, width, LANES):
            sums = sums + store(
                chances, entry * width + k, load(topics, terms[entry] * width + k) * load(work, k)
            )
        chance = total(sums)
        value, length = value + uses[entry] * np.log(chance), length + uses[entry]
        scale, times = splat(np.float32(1) / chance), splat(uses[entry])
        for k in range(0, width, LANES):
            own = store(chances, entry * width + k, load(chances, entry * width + k) * scale)
            store(work, width + k, load(work, width + k) + own * times)
    for topic in range(free):
        sums = splat(0)
        for k in range(0, width, LANES):
            sums = sums + load(precision, topic * width + k) * (load(odds, k) - load(mean, k))
        pull = total(sums)
        work[2, topic] = work[1, topic] - length * work[0, topic] - pull
        value -= pull * (odds[topic] - mean[topic]) / 2
    return value


@kernel
def _invert_curvature(
    precision: Array, uses: Array, chances: Array, shares: Array, expected: Array, out: Array
) -> float:
    """Invert the negative Hessian by Gauss-Jordan elimination, and return its log determinant.

    Far from the mode it may not be positive definite. Its diagonal is then raised until it is.
    """
    free, width = precision.shape
    length = np.float32(0)
    for entry in range(len(uses)):
        length += uses[entry]
    for attempt in range(40):
        for first in range(0, free, 4):
            for k in range(0, width, LANES):
                a = b = c = d = splat(0)
                for entry in range(len(uses)):
                    own = load(chances, entry * width + k) * splat(uses[entry])
                    a, b = a + own * splat(chances[entry, first]), b + own * splat(chances[entry, first + 1])
                    c, d = (
                        c + own * splat(chances[entry, first + 2]),
                        d + own * splat(chances[entry, first + 3]),
                    )
                for topic, sums in ((first, a), (first + 1, b), (first + 2, c), (first + 3, d)):
                    if topic < free:
                        together = load(shares, k) * splat(length * shares[topic])
                        store(out, topic * width + k, sums + load(precision, topic * width + k) - together)
        for topic in range(free):
            shortfall = length * shares[topic] - expected[topic]
            out[topic, free] = 0
            out[topic, topic] += shortfall if attempt == 0 else max(shortfall, 0) + 0.01 * (4.0**attempt - 4)
        log_determinant = 0.0
        for pivot in range(free):
            size = out[pivot, pivot]
            if not size > 0.02 * precision[pivot, pivot] / free:
                break
            log_determinant += np.log(size)
            out[pivot, pivot] = 1
            for k in range(0, width, LANES):
                store(out, pivot * width + k, load(out, pivot * width + k) * splat(np.float32(1) / size))
            # Taking `times` off the pivot's column as well leaves there what the inverse needs.
            kept = out[pivot, pivot]
            out[pivot, pivot] += 1
            for topic in range(free):
                times = splat(out[topic, pivot])
                for k in range(0, width if topic != pivot else 0, LANES):
                    place = topic * width + k
                    store(out, place, load(out, place) - times * load(out, pivot * width + k))
            out[pivot, pivot] = kept
        else:
            break
    return log_determinant
