"""The things that a corpus gives opinions on, found without a list."""

from __future__ import annotations

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError
from textimate.measures import vader
from textimate.measures.aspects.clauses import COPULAS, Clauses
from textimate.represent.encoder import Encoder
from textimate.text.forms import stop_words

_DETERMINERS = "the their its your our my this"
_NOT_ASPECTS = """thing things time times day days week weeks month months year years night way lot bit one
ones fact reason rest kind sort end part point first last next second whole entire only best worst past
friend friends new old other same wife husband son daughter mom dad kids family life people
product products item items device devices unit units purchase"""
_SAME_ASPECT = 0.55
_CANDIDATES_AN_ASPECT = 6


def aspect_terms(clauses: Clauses) -> pl.DataFrame:
    """Words and pairs used as things, the most judged first: `term`, `texts` and `judged`.

    After Hu and Liu (2004), with a noun told by its frame: "the X was", "the X." or "lovely X,".
    """
    tokens = clauses.lower
    is_plain = tokens.words.str.contains(r"^\p{L}[\p{L}-]+$") & ~tokens.words.is_in(
        [*stop_words(), *_NOT_ASPECTS.split()]
    )
    valences = vader.compound(vader.vader_tokens(tokens.words))[tokens.ids]
    plain = is_plain.to_numpy()[tokens.ids] & (np.abs(valences) < 0.2)
    opening = np.zeros(len(plain) + 1, bool)
    opening[tokens.offsets] = True
    determined, praised = (
        np.roll(marked, 1) & ~opening[:-1]
        for marked in (clauses.among(_DETERMINERS), np.abs(valences) > 0.35)
    )
    copula = np.roll(clauses.among(COPULAS), -1) & ~opening[1:]
    closed = ~np.roll(plain, -1) | opening[1:]
    found = []
    for size in (1, 2):
        starts = np.flatnonzero(plain if size == 1 else plain & ~closed)
        last = starts + size - 1
        before = (determined | praised)[starts]
        uses = {
            "term": tokens.passages(starts, last + 1),
            "row": clauses.rows[tokens.rows_of(starts)],
            "named": (determined[starts] & closed[last]) | ((before | opening[starts]) & copula[last]),
            "judged": ((before | opening[starts]) & copula[last]) | (praised[starts] & closed[last]),
        }
        found.append(pl.DataFrame(uses))
    table = pl.concat(found)
    singular = pl.col("term").str.strip_suffix("s")
    table = table.with_columns(
        term=pl.when(singular.is_in(table["term"].implode())).then(singular).otherwise("term")
    )
    table = table.group_by("term").agg(
        texts=pl.col("row").n_unique(), named=pl.col("named").mean(), judged=pl.col("judged").sum()
    )
    table = table.filter(pl.col("texts") >= 2, pl.col("named") >= 0.15, pl.col("judged") > 0)
    return table.sort("judged", "texts", "term", descending=[True, True, False]).drop("named")


def discover(texts: pl.Series, most: int) -> dict[str, list[str]]:
    """The leading terms name the aspects, and each lesser term joins the one that it resembles."""
    terms = aspect_terms(Clauses.of(texts.unique(maintain_order=True)))["term"].head(
        most * _CANDIDATES_AN_ASPECT
    )
    if not len(terms):
        raise TextimateError('These texts show no recurring aspect. List your own, as in Aspects(["price"]).')
    vectors, groups = Encoder().transform(terms), dict[int, list[str]]()
    for number, term in enumerate(terms):
        likeness = {head: vectors[head] @ vectors[number] for head in groups}
        if likeness and likeness[head := max(likeness, key=likeness.__getitem__)] >= _SAME_ASPECT:
            groups[head].append(term)
        elif len(groups) < most:
            groups[number] = [term]
    return {group[0]: group for group in groups.values()}
