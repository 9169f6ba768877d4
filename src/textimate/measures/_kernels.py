"""The one step of VADER that cannot be done for all words at once."""

from __future__ import annotations

from textimate.core.compiled import kernel
from textimate.core.frames import Array

_LONGEST_SEARCH = 1_000


@kernel
def weigh_around_but(valences: Array, factors: Array, offsets: Array) -> None:
    """Multiply each text's valences by their factors, as vaderSentiment does.

    That package finds each valence again by its value, so where an earlier word has come to hold the same
    value, it weighs that word a second time instead. Published scores include this, so ours do too. The
    search looks back a bounded way, which keeps the time linear.
    """
    for row in range(len(offsets) - 1):
        for word in range(offsets[row], offsets[row + 1]):
            first = max(offsets[row], word - _LONGEST_SEARCH)
            while valences[first] != valences[word]:
                first += 1
            valences[first] *= factors[first]
