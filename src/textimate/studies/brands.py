"""Which brands people name together (Netzer et al. 2012), and which they describe alike."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from scipy import sparse, special

from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame, as_frame, as_texts, column
from textimate.core.labels import label_key
from textimate.core.notices import count_of, notice
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.measures.dictionary import Dictionary
from textimate.measures.lexicon import entry_table
from textimate.represent.keyness import keyness_scores
from textimate.represent.terms import Terms
from textimate.studies.breakdown import breakdown
from textimate.studies.tracking.unusual import content_words
from textimate.text.matching import Matcher
from textimate.text.tokenizer import Tokenizer
from textimate.text.tokens import positions_in

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_BRANDS = 500
_FEWEST, _MAPPED = 5, 30


@dataclass(frozen=True)
class BrandMap(Result):
    """`table` has a row for each pair of brands."""

    pairs: pl.DataFrame = field(repr=False)
    brands: pl.DataFrame
    texts: int

    def tidy(self) -> pl.DataFrame:
        return self.pairs

    def sections(self) -> list[Section]:
        often = self.pairs.filter(pl.col("together") >= _FEWEST).sort("low", descending=True)
        together = f"No two brands are named together in {_FEWEST} texts, so lift says little here."
        if often.height:
            top = often.row(0, named=True)
            together = (
                f"{top['brand']} and {top['other']} are the closest pair: "
                f"{count_of(top['together'], 'text')} name both, "
                f"{top['lift']:.2f} times what chance would give (95% interval {top['low']:.2f} to "
                f"{top['high']:.2f})."
            )
        alike = self.pairs.drop_nulls("similarity").sort("similarity", descending=True)
        described = f"Too few brands have {_FEWEST} texts of their own to compare their words."
        if alike.height:
            described = "{} and {} are described most alike (cosine {:.2f}).".format(
                *alike["brand", "other", "similarity"].row(0)
            )
        lift_note = (
            "Lift is P(both) / (P(one) P(other)) over distinct texts. Where most texts name one brand, all "
            "lifts lie under 1: compare them with each other."
        )
        word_note = (
            "Similarity is the cosine of mean TF-IDF vectors, from texts about one brand alone, without "
            "the brands' names, and corrected for the number of texts."
        )
        return [
            Section(
                "Named together",
                together,
                [partial(self._map, "lift")] * bool(often.height),
                {"Pairs of brands": self.pairs},
                [lift_note],
            ),
            Section(
                "Described alike",
                described,
                [partial(self._map, "similarity")] * bool(alike.height),
                {"Brands": self.brands},
                [word_note],
            ),
        ]

    def _map(self, measure: str) -> Figure:
        """Classical scaling (Torgerson 1952)."""
        from textimate.core.charts import COLORS, MUTED, chart

        pairs = self.pairs.drop_nulls(measure)
        shown = self.brands.filter(pl.col("brand").is_in(pl.concat(pairs["brand", "other"]).implode())).head(
            _MAPPED
        )
        one, other = (positions_in(shown["brand"], pairs[name]) for name in ("brand", "other"))
        kept = (one >= 0) & (other >= 0)
        # Half a text more on each side keeps a pair that never met at a finite distance.
        near = (
            np.log((pairs["together"] + 0.5) / (pairs["expected"] + 0.5))
            if measure == "lift"
            else pairs[measure].to_numpy()
        )
        one, other, near = one[kept], other[kept], np.asarray(near)[kept]
        squares, centring = np.zeros((shown.height,) * 2), np.eye(shown.height) - 1 / shown.height
        squares[one, other] = squares[other, one] = (
            (near.max() + 0.5 - near) ** 2 if measure == "lift" else 2 - 2 * near
        )
        values, vectors = np.linalg.eigh(-centring @ squares @ centring / 2)
        values = values.clip(1e-12)
        x, y = (vectors * values**0.5).T[[-1, -2]]
        with chart(height=4.6) as figure:
            axes = figure.subplots()
            for pair in np.argsort(-near)[: min(shown.height, len(near) // 3 + 1)]:
                axes.plot(
                    x[[one[pair], other[pair]]], y[[one[pair], other[pair]]], color=MUTED, lw=0.7, zorder=1
                )
            sizes = shown["texts"].to_numpy()
            axes.scatter(x, y, 30 + 500 * sizes / sizes.max(), COLORS[0], alpha=0.6, lw=0)
            for turn, brand in enumerate(np.argsort(x).tolist()):
                shift = (0, -20 if turn % 2 else 13)
                axes.annotate(
                    shown["brand"][brand][:30],
                    (x[brand], y[brand]),
                    shift,
                    textcoords="offset points",
                    ha="center",
                )
            axes.set(xticks=[], yticks=[])
            axes.set_aspect("equal", "datalim")
            axes.margins(0.15)
            axes.set_xlabel(
                f"Near brands have a high {measure}, and lines join the closest. The map holds "
                f"{values[-2:].sum() / values.sum():.0%} of the variation."
            )
        return figure


@keeps_frame_kind
def brand_map(
    data: Frame,
    *,
    text: str,
    brands: Mapping[str, Sequence[str]] | Sequence[str] | Frame | None = None,
    by: str | None = None,
) -> BrandMap:
    """`brands` lists names, or gives each its aliases. The column `by` says which one a text is about."""
    table = as_frame(data)
    groups = breakdown(table, by=by).groups
    rows = pl.DataFrame({"text": as_texts(column(table, text))}).with_columns(
        group=pl.lit(None, pl.String) if groups is None else groups.cast(pl.String)
    )
    rows = rows.drop_nulls("text").unique(maintain_order=True)
    entries, rows = _entries(brands, rows)
    names = entries["category"].unique(maintain_order=True)
    entries = _spellings(entries.drop_nulls())
    if not 2 <= len(names) <= MAX_BRANDS:
        raise TextimateError(
            f"A map needs from 2 to {MAX_BRANDS} brands: give their names, or a column of them."
        )
    named = _mentions(rows, entries, names)
    counts, both = np.asarray(named.sum(axis=0)).ravel(), (named.T @ named).toarray()
    if not counts.any():
        raise TextimateError(f'No text in "{text}" names any of the brands. Add the aliases that people use.')
    if (counts == 0).any():
        notice(f"No text names: {', '.join(names.filter(counts == 0))}.")
    similarity, words = _descriptions(rows["text"], named, entries["pattern"])
    one, other = np.triu_indices(len(names), 1)
    together, expected = (
        both[one, other],
        np.where(counts[one] * counts[other], counts[one] * counts[other] / rows.height, np.nan),
    )
    # Garwood's (1936) exact interval for a Poisson count.
    low, high = np.nan_to_num(special.gammaincinv(together, 0.025)), special.gammaincinv(together + 1, 0.975)
    pairs = {
        "brand": names.gather(one),
        "other": names.gather(other),
        "together": together.astype(np.int64),
        "expected": expected,
    }
    pairs |= {
        "lift": together / expected,
        "low": low / expected,
        "high": high / expected,
        "similarity": similarity[one, other],
    }
    summary = pl.DataFrame({"brand": names, "texts": counts.astype(np.int64), "distinctive_words": words})
    return BrandMap(
        pl.DataFrame(pairs, nan_to_null=True).sort(
            "lift", descending=True, nulls_last=True, maintain_order=True
        ),
        summary.sort("texts", descending=True, maintain_order=True),
        rows.height,
    )


def _entries(brands: Any, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each brand's aliases, its own name among them; and the rows, with a group's alias as its brand."""
    if isinstance(brands, Mapping):
        brands = {
            name: [
                str(name),
                *([aliases] if isinstance(aliases, str) else () if aliases is None else aliases),
            ]
            for name, aliases in brands.items()
        }
    elif not hasattr(brands, "columns"):
        brands = {
            name: [name]
            for name in ([brands] if isinstance(brands, str) else () if brands is None else brands)
        }
    given = entry_table(brands)["category", "pattern"].rows() if len(brands) else []
    given += [(name, name) for name in dict(given)]
    owners: dict[str, str] = {}
    for name, alias in given:
        if (other := owners.setdefault(label_key(alias), name)) != name:
            raise TextimateError(
                f'"{alias}" stands for both {other} and {name}, who would seem to be named together. '
                "Give it to one of them."
            )
    about = {
        label: owners.get(label_key(label), label) for label in rows["group"].drop_nulls().unique().sort()
    }
    # A code such as "2" or "A" says whom a text is about, but in a text it is an ordinary word.
    found = [
        (label, label if len(label) > 1 and any(map(str.isalpha, label)) else None)
        for label in about
        if label_key(label) not in owners
    ]
    table = pl.DataFrame([*given, *found], {"category": pl.String, "pattern": pl.String}, orient="row")
    return table, rows.with_columns(pl.col("group").replace(about))


def _spellings(entries: pl.DataFrame) -> pl.DataFrame:
    """ "Audi's", "#Audi" and "@Audi" name Audi too."""
    alias, plain = pl.col("pattern"), entries.filter(pl.col("pattern").str.contains(r"^\w.*[\w*]$"))
    joined = alias.str.replace_all(r"[^\w*?]", "")
    forms = (alias + "'s", "#" + joined, "@" + joined)
    return pl.concat([entries, *(plain.with_columns(pattern=form) for form in forms)]).unique(
        maintain_order=True
    )


def _mentions(rows: pl.DataFrame, entries: pl.DataFrame, names: pl.Series) -> Any:
    """Texts by brands, as 0 and 1."""
    found = pl.DataFrame(schema={"row": pl.Int64, "category": pl.String})
    found = Dictionary(entries).explain(rows["text"]) if entries.height else found
    keys = {label_key(name): number for number, name in enumerate(names)}
    about = rows.with_row_index().drop_nulls("group")
    places = (
        np.append(found["row"], about["index"]),
        np.append(
            positions_in(names, found["category"]), [keys[label_key(name)] for name in about["group"]]
        ).astype(int),
    )
    return sparse.csr_matrix((np.ones(len(places[0])), places), (rows.height, len(names))).sign()


def _descriptions(texts: pl.Series, named: Any, aliases: pl.Series) -> tuple[Array, list[str]]:
    tokens = content_words(texts)
    parts = aliases.str.strip_chars_start("#").str.split(" ").explode().drop_nulls()
    each = Tokenizer()(tokens.words.str.strip_chars_start("#").str.strip_suffix("'s"))
    if len(parts):
        naming = each.rows_of(Matcher(parts, Tokenizer()).find(each).starts)
        tokens = tokens.keep(~np.isin(tokens.ids, naming))
    alone = sparse.diags((np.asarray(named.sum(axis=1)).ravel() == 1) * 1.0) @ named
    if not len(tokens.ids):
        return np.full((named.shape[1],) * 2, np.nan), [""] * named.shape[1]
    terms = Terms(weighting="tfidf", tf="log", normalize=True)
    vectors = terms.fit_transform(tokens)
    sums, sizes = alone.T @ vectors, alone.T @ (vectors.getnnz(axis=1) > 0)
    products = (sums @ sums.T).toarray()
    with np.errstate(divide="ignore", invalid="ignore"):
        # A text's product with itself is left out, or few texts would make a brand look unlike all others.
        lengths = np.sqrt((products.diagonal() - sizes) * sizes / (sizes - 1))
        lengths[(sizes < _FEWEST) | ~(lengths > 1e-6)] = np.nan
    uses, words = alone.T @ vectors.sign(), []
    totals = np.asarray(uses.sum(axis=0)).ravel()
    for own in (row.toarray().ravel() for row in uses):
        keyness = np.nan_to_num(keyness_scores(own, totals - own)["log_odds"])
        top = np.argsort(-keyness, kind="stable")[:8]
        words.append(", ".join(terms.terms_.gather(top[keyness[top] > 0])))
    return (products / np.outer(lengths, lengths)).clip(max=1), words
