"""From seed words to a dictionary of the corpus's own words (Li et al. 2021)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from textimate.core.contract import provenance
from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame, Texts, as_frame, as_texts, column
from textimate.core.labels import tidy_labels
from textimate.core.notices import count_of, notice
from textimate.core.results import Result, keeps_frame_kind
from textimate.core.sections import Section
from textimate.files.reading import read
from textimate.measures.dictionary import Dictionary
from textimate.measures.lexicon import entry_table
from textimate.represent.encoder import Encoder
from textimate.represent.encoder_chunks import unit_length
from textimate.represent.word_vectors import WordVectors, frequent, phrased
from textimate.stats.regression.model import yes_or_no
from textimate.text.language import likely_stop_words, mostly_other_language
from textimate.text.matching import Matcher
from textimate.text.tokenizer import Tokenizer
from textimate.text.tokens import Tokens, numbered
from textimate.validation.sheets import respelled

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHEET, OFFERED = "candidates.xlsx", "offered.csv"
_ENOUGH_TOKENS = 2_000_000
_MOST_ENCODED, _EXAMPLES, _CONTEXT = 30_000, 2, 7


@dataclass(frozen=True)
class Expansion(Result):
    """`table` is the sheet to prune: write "no" under `keep`, and why under `reason`."""

    candidates: pl.DataFrame = field(repr=False)
    texts: int
    vectors: Mapping[str, Any]

    def tidy(self) -> pl.DataFrame:
        return self.candidates

    def files(self) -> dict[str, pl.DataFrame]:
        return {SHEET: self.candidates, OFFERED: self.candidates}

    def dictionary(self, drop: Mapping[str, str] | None = None, **settings: Any) -> Dictionary:
        """Prune in code: `drop` gives each unwanted term its reason."""
        if unknown := set(drop or ()) - set(self.candidates["term"]):
            raise TextimateError(f'"{min(unknown)}" is not among the candidates.')
        reason = pl.col("term").replace_strict(drop or {}, default=None, return_dtype=pl.String)
        return pruned_dictionary(
            self.candidates.with_columns(reason=reason, keep=reason.is_null()), **settings
        )

    def sections(self) -> list[Section]:
        new = self.candidates.filter(pl.col("rank") > 0)
        nearest = new.group_by("category", maintain_order=True).agg(
            candidates=pl.len(), nearest=pl.col("term").head(20).str.join(", ")
        )
        return [
            Section(
                "Candidates",
                f"The seeds led to {count_of(new.height, 'candidate')} in "
                f"{count_of(self.texts, 'distinct text')}. "
                f'Read them in {SHEET}: write "no" under keep for each that is not the construct, and '
                "give the reason.",
                [self._chart] * bool(new.height),
                {"Nearest candidates": nearest},
                cautions=[
                    "This is not yet a dictionary. Near words include opposites, names, and the vocabulary "
                    "of the subjects that a seed tends to come with."
                ],
                notes=["A word goes only to the category whose seeds are nearest.", self.vectors["method"]],
            )
        ]

    def _chart(self) -> Figure:
        from textimate.core.charts import COLORS, chart, label_rows

        parts = self.candidates.filter(pl.col("rank").is_between(1, 12)).partition_by("category")[:12]
        down = -(-len(parts) // 3)
        with chart(height=0.3 + 2.5 * down) as figure:
            for number, part in enumerate(parts):
                axes = figure.add_subplot(down, min(len(parts), 3), number + 1)
                axes.barh(range(part.height), part["cosine"], color=COLORS[number % len(COLORS)], height=0.7)
                label_rows(axes, part["term"].to_list(), width=20)
                axes.set_title(part["category"][0][:20])
            figure.supxlabel("Cosine with the seeds", fontsize=9.5)
        return figure


@keeps_frame_kind
def expand(
    texts: Texts,
    seeds: Mapping[str, Sequence[str]] | Frame,
    *,
    n: int = 100,
    vectors: WordVectors | Encoder | None = None,
    min_count: int = 5,
) -> Expansion:
    """The `n` words and phrases nearest each category's seeds, with examples of their use.

    By default, GloVe is trained on the texts, or the sentence encoder is used for English texts of under two
    million words. Copies of a text count once.
    """
    if n < 1:
        raise TextimateError(f"n must be at least 1, not {n}.")
    distinct, given = as_texts(texts).drop_nulls().unique(maintain_order=True), entry_table(seeds)
    tokens, tokenizer = phrased(distinct, Tokenizer())
    if vectors is None:
        small = len(tokens.ids) < _ENOUGH_TOKENS and not mostly_other_language(distinct)
        vectors = Encoder() if small else WordVectors(min_count=min_count)
    if not vectors.__sklearn_is_fitted__():
        vectors = vectors.unfitted().fit(distinct)
    words = frequent(tokens, min_count).words
    words = words.filter(words.str.contains(r"^\p{L}[^/@]+$") & ~words.is_in(list(likely_stop_words(tokens))))
    if isinstance(vectors, Encoder) and len(words) > _MOST_ENCODED:
        notice(f"Only the commonest {_MOST_ENCODED:,} of {len(words):,} words were candidates.")
        words = words[:_MOST_ENCODED]
    ranked = _ranked(_seed_terms(given, tokens.words), words, vectors, n)
    sheet = ranked.hstack(_uses(tokenizer.unrefined()(distinct), ranked["term"]))
    sheet = sheet.select(
        "category",
        "term",
        pl.lit("yes").alias("keep"),
        pl.lit(None, pl.String).alias("reason"),
        pl.exclude("category", "term"),
    )
    return Expansion(sheet, len(distinct), provenance(vectors))


def pruned_dictionary(sheet: PathLike | Frame, **settings: Any) -> Dictionary:
    """The terms that a sheet keeps. Its `entries` record every candidate, whether it was kept, and why.

    Rows deleted from a file count as dropped, by the offered.csv beside it. The settings are `Dictionary`'s.
    """
    path = Path(sheet).expanduser() if isinstance(sheet, str | Path) else None
    table = respelled(read(path) if path else as_frame(sheet), ("category", "term", "keep", "reason"))
    category, term, marks = (
        as_texts(column(table, name, "the sheet")).str.strip_chars() for name in ("category", "term", "keep")
    )
    answers = {mark: {"keep": 1, "drop": 0}.get(mark.lower(), yes_or_no(mark)) for mark in marks.drop_nulls()}
    keep = marks.replace_strict(answers, default=None, return_dtype=pl.Int8).cast(pl.Boolean)
    if len(unclear := (term.is_not_null() & (keep.is_null() | category.is_null())).arg_true()):
        raise TextimateError(f'"{term[unclear[0]]}" needs a category, and yes or no under keep.')
    reason = as_texts(table["reason"] if "reason" in table.columns else [None] * table.height)
    record = pl.DataFrame(
        {"category": tidy_labels(category), "pattern": term, "keep": keep, "reason": reason}
    )
    record = record.drop_nulls("pattern").unique(["category", "pattern"], keep="last", maintain_order=True)
    if path and (offered := path.with_name(OFFERED)).exists():
        deleted = read(offered).select(
            pl.col("category").cast(pl.String), pattern=pl.col("term").cast(pl.String)
        )
        deleted = deleted.join(record, on=["category", "pattern"], how="anti")
        record = pl.concat(
            [record, deleted.with_columns(keep=False, reason=pl.lit("deleted from the sheet"))]
        )
    if silent := record.filter(~pl.col("keep"), pl.col("reason").is_null()).height:
        notice(f"No reason is recorded for {count_of(silent, 'dropped term')}.")
    settings.setdefault("score", "tfidf")
    return Dictionary(record, **settings)


def is_pruning_sheet(path: Path) -> bool:
    return (
        path.suffix.lower() in (".xlsx", ".ods", ".csv") and "keep" in respelled(read(path), ["keep"]).columns
    )


def _seed_terms(seeds: pl.DataFrame, words: pl.Series) -> pl.DataFrame:
    """A seed with a wildcard stands for the words of the corpus that it fits."""
    seeds = seeds.select("category", term=pl.col("pattern").str.to_lowercase().str.replace_all("_", " "))
    is_open = seeds["term"].str.contains(r"[*?]")
    each = Tokenizer()(words.filter(~words.str.contains(" ")))
    found = Matcher(seeds["term"].filter(is_open), Tokenizer()).find(each) if is_open.any() else None
    if found is not None:
        fitting = seeds.filter(is_open)[found.entries].with_columns(
            term=each.passages(found.starts, found.ends)
        )
        if lost := set(seeds["category"]) - set(pl.concat([seeds.filter(~is_open), fitting])["category"]):
            raise TextimateError(f'No seed of "{min(lost)}" fits any word of the texts.')
        seeds = pl.concat([seeds.filter(~is_open), fitting])
    return seeds.unique(maintain_order=True)


def _ranked(seeds: pl.DataFrame, words: pl.Series, vectors: WordVectors | Encoder, n: int) -> pl.DataFrame:
    def located(terms: pl.Series) -> Array:
        found = (
            vectors.vectors(terms.to_list()) if isinstance(vectors, WordVectors) else vectors.transform(terms)
        )
        return unit_length(found)

    owners, names = numbered(seeds["category"])
    words, places = words.filter(~words.is_in(seeds["term"].implode())), located(seeds["term"])
    known = np.isfinite(places[:, 0])
    if lost := set(names) - set(seeds["category"].filter(known)):
        raise TextimateError(
            f'No seed of "{min(lost)}" has a vector. Choose commoner words, or use the encoder.'
        )
    if not known.all():
        notice(f"These seeds are too rare to have a vector: {', '.join(seeds['term'].filter(~known))}.")
    centres = unit_length(
        np.array([places[known & (owners == owner)].mean(axis=0) for owner in range(len(names))])
    )
    cosines = located(words) @ centres.T
    found = pl.DataFrame(
        {"category": names.gather(cosines.argmax(axis=1)), "term": words, "cosine": cosines.max(axis=1)}
    )
    found = found.drop_nans().sort("cosine", "term", descending=[True, False])
    found = found.with_columns(rank=pl.int_range(1, pl.len() + 1).over("category")).filter(
        pl.col("rank") <= n
    )
    own = seeds.with_columns(cosine=pl.Series((places * centres[owners]).sum(axis=1)).fill_nan(None), rank=0)
    table = pl.concat([own, found], how="vertical_relaxed").with_columns(
        pl.col("cosine").cast(pl.Float64).round(3)
    )
    return table.sort(pl.col("category").cast(pl.Enum(names)), "rank", maintain_order=True)


def _uses(tokens: Tokens, terms: pl.Series) -> pl.DataFrame:
    """How often each term is used, in how many texts, and in what words at two evenly spaced uses."""
    found = Matcher(terms, Tokenizer(), wildcards=False).find(tokens, np.arange(len(terms)), nested=True)
    rows = tokens.rows_of(found.starts)
    uses = pl.DataFrame({"entry": found.entries, "row": rows}).with_row_index()
    picks = {f"example_{k + 1}": pl.col("index").get(pl.len() * k // _EXAMPLES) for k in range(_EXAMPLES)}
    table = uses.group_by("entry").agg(uses=pl.len(), texts=pl.col("row").n_unique(), **picks)
    for name in picks:
        use = table[name].to_numpy()
        starts = np.maximum(found.starts[use] - _CONTEXT, tokens.offsets[rows[use]])
        ends = np.minimum(found.ends[use] + _CONTEXT, tokens.offsets[rows[use] + 1])
        table = table.with_columns(tokens.passages(starts, ends).alias(name))
    every = pl.DataFrame({"entry": np.arange(len(terms))}).join(
        table, on="entry", how="left", maintain_order="left"
    )
    return every.drop("entry").with_columns(pl.col("uses", "texts").fill_null(0))
