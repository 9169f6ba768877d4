"""The inner loops of sentence-level LDA."""

from __future__ import annotations

import numpy as np

from textimate.core.compiled import vectorized_kernel
from textimate.core.frames import Array
from textimate.measures.topics._kernels import Rows


@vectorized_kernel
def emissions(rows: Rows, by_term: Array, by_topic: Array, eta: float, own: Array, out: Array) -> None:
    """How likely each sentence is under each topic, up to a factor, once its `own` chances are taken out.

    Each word of a sentence joins the counts before the next is drawn, as the Dirichlet-multinomial has it.
    """
    indptr, indices, counts = rows
    k = len(by_topic)
    for sentence in range(len(out)):
        length, done = 0.0, 0
        for entry in range(indptr[sentence], indptr[sentence + 1]):
            length += counts[entry]
        chances, weights = own[sentence], out[sentence]
        for topic in range(k):
            weights[topic] = 1
        for entry in range(indptr[sentence], indptr[sentence + 1]):
            term, count = by_term[indices[entry]], counts[entry]
            for repeat in range(int(count)):
                highest = 0.0
                for topic in range(k):
                    rest = max(0.0, term[topic] - count * chances[topic]) + eta + repeat
                    size = max(0.0, by_topic[topic] - length * chances[topic]) + eta * len(by_term) + done
                    weights[topic] *= rest / size
                done += 1
                if done % 8 == 0 or done == length:
                    for topic in range(k):
                        highest = max(highest, weights[topic])
                    for topic in range(k):
                        weights[topic] = max(weights[topic] / highest, 1e-150)


@vectorized_kernel
def chains(
    offsets: Array, likely: Array, alpha: Array, stickiness: float, rounds: int, found: tuple[Array, Array]
) -> None:
    """Forward-backward over each text's sentences.

    A sentence keeps the last one's topic with the chance `stickiness`, or else draws afresh in proportion to
    alpha plus the text's other fresh draws. `found` holds each sentence's chances of being in each topic,
    and of having drawn it afresh. A text is gone over until those settle, `rounds` times at most.
    """
    chances, fresh = found
    k = len(alpha)
    draws, after = np.zeros(k), np.zeros(k)
    for text in range(len(offsets) - 1):
        first, last = offsets[text], offsets[text + 1]
        starts = np.zeros((last - first, k))
        for _ in range(rounds):
            for topic in range(k):
                draws[topic] = alpha[topic]
            for sentence in range(first, last):
                for topic in range(k):
                    draws[topic] += fresh[sentence, topic]
            moved = 0.0
            for sentence in range(first, last):
                stay, others, mass = stickiness if sentence > first else 0.0, 0.0, 0.0
                for topic in range(k):
                    others += draws[topic] - fresh[sentence, topic]
                for topic in range(k):
                    start = (1 - stay) * (draws[topic] - fresh[sentence, topic]) / others
                    starts[sentence - first, topic] = start
                    kept = stay * chances[max(sentence - 1, first), topic]
                    chances[sentence, topic] = (start + kept) * likely[sentence, topic]
                    mass += chances[sentence, topic]
                for topic in range(k):
                    chances[sentence, topic] /= mass
            for topic in range(k):
                after[topic] = 1
            for sentence in range(last - 1, first - 1, -1):
                stay, mass, afresh = stickiness if sentence > first else 0.0, 0.0, 0.0
                for topic in range(k):
                    mass += chances[sentence, topic] * after[topic]
                for topic in range(k):
                    chances[sentence, topic] *= after[topic] / mass
                    start = starts[sentence - first, topic]
                    drawn = (
                        chances[sentence, topic]
                        * start
                        / (start + stay * chances[max(sentence - 1, first), topic])
                    )
                    # Half a step, or two sentences that follow each other's last move would swap for ever.
                    step = (drawn - fresh[sentence, topic]) / 2
                    fresh[sentence, topic] += step
                    moved += abs(step)
                    after[topic] *= likely[sentence, topic]
                    afresh += start * after[topic]
                for topic in range(k):
                    after[topic] = 1 + stay * after[topic] / afresh
            if moved < 1e-4 * (last - first):
                break
