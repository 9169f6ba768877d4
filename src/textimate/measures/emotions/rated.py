"""Emotions whose Stage II learned from rated texts, which must not vouch for it."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from textimate.core.crossfit import stable_hashes
from textimate.core.frames import Array, Texts, as_texts
from textimate.measures.emotions.measure import Emotions
from textimate.measures.emotions.scoring import with_dyads


class RatedEmotions(Emotions):
    """What `tx.train_emotions` gives for rated texts. Validation and `regress` use its held-out scores."""

    def trained_on(self, texts: Texts) -> pl.Series:
        return pl.Series(self._training_rows(as_texts(texts)) >= 0)

    def held_out(self, texts: Texts, groups: Any = None) -> pl.DataFrame:
        """A training text's intensities come from the trees that left its fold out.

        The folds were fixed at training, by the `cluster` given there, so `groups` changes nothing.
        """
        strings = as_texts(texts)
        scores, scorer, rows = self.transform(strings), self.scorer(), self._training_rows(strings)
        seen = np.flatnonzero(rows >= 0)
        if self.stage_two is None or not len(seen):
            return scores
        honest = (scorer.intercepts + scorer.slopes * self.stage_two.held_out[rows[seen]]).clip(0, 1)
        scores = scores.with_columns(
            scores[name].scatter(seen, honest[:, at]) for at, name in enumerate(scorer.names)
        )
        return with_dyads(scores) if self.dyads else scores

    def _training_rows(self, texts: pl.Series) -> Array:
        hashes = self.stage_two.text_hashes.tolist() if self.stage_two else []
        row_of = {text_hash: row for row, text_hash in enumerate(hashes)}
        return np.array([row_of.get(text_hash, -1) for text_hash in stable_hashes(texts).tolist()], np.int64)
