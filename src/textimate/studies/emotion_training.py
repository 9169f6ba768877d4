"""Training the stages of `Emotions`: Stage I for a new language, Stage II for another theory of emotion."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from textimate.core.contract import DEFAULT_SEED, Estimator
from textimate.core.crossfit import stable_hashes
from textimate.core.disk import PathLike
from textimate.core.errors import TextimateError
from textimate.core.frames import Array, Frame, Texts, as_frame, as_texts, column
from textimate.core.notices import count_of, notice
from textimate.core.progress import progress
from textimate.core.results import keeps_frame_kind
from textimate.core.threads import parallel_map
from textimate.files.lexicons import read_lexicon
from textimate.measures.emotions.boosting import FOLDS, Boosted, Examples, boosted
from textimate.measures.emotions.emoji_labels import (
    TEST,
    VALIDATION,
    EmojiCorpus,
    balanced,
    ranks_of,
    twentieth,
)
from textimate.measures.emotions.forest import Forest
from textimate.measures.emotions.learning import Learner, Plan
from textimate.measures.emotions.measure import Emotions
from textimate.measures.emotions.models import Reading
from textimate.measures.emotions.network import EmojiNetwork, softmax
from textimate.measures.emotions.passages import Passages
from textimate.measures.emotions.rated import RatedEmotions
from textimate.measures.emotions.ratings import Scale, unit_ratings
from textimate.measures.emotions.theory import EMOJIS
from textimate.measures.emotions.wording import wording_of
from textimate.studies.emotion_stages import Calibrated, EmojiStage, EmotionStage

FEWEST_TEXTS = 200
MOST_PER_EMOJI = 250_000
_SHOWN_EMOJIS = 15


@keeps_frame_kind
def train_emojis(
    texts: Texts,
    *,
    per_emoji: int | None = None,
    passes: int = 4,
    single_sentence: bool = True,
    seed: int = DEFAULT_SEED,
) -> EmojiStage:
    """Train Stage I on texts with emojis, in any language. The result's `measure` scores emotions with it.

    per_emoji: how many texts to draw for each emoji. By default the mean count, and at most 250,000.
    passes: how often to go through them. The pass that does best on the validation texts is kept.
    single_sentence: whether to leave out texts of several sentences, as the paper does.
    """
    if passes < 1 or (per_emoji is not None and not 1 <= per_emoji <= MOST_PER_EMOJI):
        raise TextimateError(f"passes must be 1 or more, and per_emoji from 1 to {MOST_PER_EMOJI:,}.")
    corpus = EmojiCorpus.filtered(as_texts(texts), single_sentence=single_sentence)
    part = twentieth(corpus.texts)
    if len(part) < FEWEST_TEXTS or not {TEST, VALIDATION} <= set(part):
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in corpus.left_out.items() if count)
        raise TextimateError(
            f"Stage I needs at least {FEWEST_TEXTS} usable texts, and is good from about 100,000. "
            f"There are {len(part):,}." + (f" Left out: {reasons}." if reasons else "")
        )
    network, history, drawn = _best_network(corpus, part, per_emoji, passes, np.random.default_rng(seed))
    measure = Emotions(stage_one=network)
    return EmojiStage(
        measure=measure,
        counts={
            "training": int((part > VALIDATION).sum()),
            "validation": int((part == VALIDATION).sum()),
            "test": int((part == TEST).sum()),
        },
        left_out=corpus.left_out,
        history=history,
        emojis=pl.DataFrame({"emoji": EMOJIS, "texts": corpus.holds.sum(axis=0), "drawn": drawn}),
        test=measure.face_validity(corpus.texts.filter(part == TEST)),
    )


@keeps_frame_kind
def train_emotions(
    source: PathLike | Frame,
    *,
    text: str | None = None,
    ratings: Sequence[str] = (),
    scale: Scale | None = None,
    cluster: str | None = None,
    base: Estimator | None = None,
    seed: int = DEFAULT_SEED,
) -> EmotionStage:
    """Train Stage II on a lexicon file, or on a table with a `text` column and columns of `ratings`.

    scale: the lowest and highest possible rating, if those are not 0 and 1.
    cluster: a column, such as the author, whose rows must share a fold.
    base: the measure whose Stage I to build on: by default "fast", or "nade", or one from `train_emojis`.
    """
    base = _as_emotions(Emotions() if base is None else base)
    if base.model == "accurate":
        raise TextimateError('"accurate" has the same Stage I as "fast". Build on that one.')
    rated = _rated(source, text, ratings, cluster)
    targets = unit_ratings(rated.ratings, scale)
    passages = base.scorer().passages(rated.texts)
    fits = _boost_each(_examples(base, passages, rated.units, seed), targets, passages.rows, seed)

    held_out = passages.mean(np.column_stack([fit.held_out for fit in fits.values()]))
    forest = Forest.from_lightgbm({name: fit.model for name, fit in fits.items()})
    stages = {"model": base.model, "folder": base.folder, "stage_one": base.stage_one}
    if rated.is_lexicon:
        measure = Emotions(**stages, stage_two=forest)  # type: ignore[arg-type]
    else:
        forest = replace(forest, text_hashes=stable_hashes(rated.texts), held_out=held_out)
        measure = RatedEmotions(**stages, stage_two=forest)  # type: ignore[arg-type]
    return EmotionStage(
        measure=measure,
        learned_from=count_of(len(rated.texts), "word" if rated.is_lexicon else "rated text"),
        accuracy=pl.DataFrame(
            _accuracy(targets[name], held_out[:, at]) | fit.settings
            for at, (name, fit) in enumerate(fits.items())
        ).rename({"num_leaves": "leaves", "lambda_l2": "penalty", "num_iterations": "trees"}),
        importances=pl.concat(_importances(name, fit.splits) for name, fit in fits.items()),
    )


def calibrate(base: Estimator, texts: Texts, ratings: Frame, scale: Scale | None = None) -> Calibrated:
    """`Emotions.fit` on a copy of `base`, as a result that can be reported."""
    return Calibrated(_as_emotions(base).unfitted().fit(texts, ratings, scale=scale))


def _as_emotions(base: Estimator) -> Emotions:
    if not isinstance(base, Emotions):
        raise TextimateError(f"The base must be an emotions measure, but is a {type(base).__name__}.")
    return base


def _best_network(
    corpus: EmojiCorpus, part: Array, per_emoji: int | None, passes: int, random: np.random.Generator
) -> tuple[EmojiNetwork, pl.DataFrame, Array]:
    """The network after its best pass, each pass's validation rank, and how often each emoji was drawn."""
    training, validation = np.flatnonzero(part > VALIDATION), np.flatnonzero(part == VALIDATION)
    counts = corpus.holds[training].sum(axis=0)
    each = per_emoji or min(int(counts[counts > 0].mean()), MOST_PER_EMOJI)
    rows, emojis = balanced(corpus.holds[training], each, random)
    tokens = wording_of(corpus.texts.gather(training)).words
    learner = Learner(tokens, Plan(buckets=min(Plan.buckets, 5 * len(tokens.words))), random)

    def slopes(draws: Array, logits: Array) -> Array:
        """Of the cross-entropy with the emoji that each text was drawn for."""
        shares = softmax(logits)
        shares[np.arange(len(draws)), emojis[draws]] -= 1
        return shares

    checked = wording_of(corpus.texts.gather(validation)).words
    history, best = [], learner.network()
    for _ in learner.passes(rows, slopes, passes):
        network = learner.network()
        scores = network.emoji_scores(network.features(checked))
        history.append(ranks_of(scores, *np.nonzero(corpus.holds[validation])).mean())
        best = network if history[-1] == min(history) else best
    table = pl.DataFrame({"pass": range(1, passes + 1), "mean_validation_rank": history})
    return best, table, np.bincount(emojis, minlength=len(EMOJIS))


@dataclass(frozen=True)
class _Rated:
    texts: pl.Series
    ratings: pl.DataFrame
    units: pl.Series
    """Rows with the same value share a fold."""
    is_lexicon: bool = False


def _rated(source: PathLike | Frame, text: str | None, ratings: Sequence[str], cluster: str | None) -> _Rated:
    names = list(dict.fromkeys([ratings] if isinstance(ratings, str) else ratings))
    if isinstance(source, str | os.PathLike):
        if text or cluster:
            raise TextimateError("A file's path is read as a lexicon. For rated texts, pass tx.read(path).")
        return _lexicon(source, names)
    if text is None or not names:
        raise TextimateError('Name the columns, as in text="answer", ratings=["pride", "shame"].')
    data = as_frame(source)
    texts = as_texts(column(data, text))
    table = pl.DataFrame([column(data, name) for name in names])
    kept = texts.is_not_null() & table.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if not kept.all():
        notice(f"Training left out {count_of(int((~kept).sum()), 'row')} without a text or any rating.")
    units = texts if cluster is None else column(data, cluster).cast(pl.String).fill_null(texts)
    # Copies of a text go with its first row, or one would be scored by trees that learned from the other.
    keys = pl.DataFrame({"text": stable_hashes(texts), "unit": units}).filter(kept)
    return _Rated(
        texts.filter(kept), table.filter(kept), keys.select(pl.col("unit").first().over("text"))["unit"]
    )


def _lexicon(path: PathLike, wanted: list[str]) -> _Rated:
    """A word that a lexicon does not list under an emotion has none of it, as in the paper."""
    entries = read_lexicon(path).with_columns(pl.col("pattern").str.replace_all("*", "", literal=True))
    words = entries["pattern"].unique(maintain_order=True)
    by_name = entries.partition_by("category", as_dict=True)
    table = pl.DataFrame({name: _weights_of(words, part) for (name,), part in by_name.items()})
    table = table.select(column(table, name, "the lexicon") for name in wanted or sorted(table.columns))
    return _Rated(words, table, words, is_lexicon=True)


def _weights_of(words: pl.Series, entries: pl.DataFrame) -> pl.Series:
    means = entries.group_by("pattern").agg(pl.col("weight").mean())
    return words.replace_strict(means["pattern"], means["weight"], default=0.0)


def _examples(base: Emotions, passages: Passages, units: pl.Series, seed: int) -> Examples:
    """Each sentence of a long text carries that text's ratings, and a share of its weight."""
    scores = base.scorer().each(passages.texts, Reading.scores_with_own)
    distinct, unit = np.unique(stable_hashes(units), return_inverse=True)
    if len(distinct) < 2 * FOLDS:
        raise TextimateError(
            f"Cross-validation needs {2 * FOLDS} distinct texts or clusters, not {len(distinct)}."
        )
    folds = (np.random.default_rng(seed).permutation(len(distinct)) % FOLDS)[unit]
    return Examples(scores, 1 / passages.counts[passages.rows], folds[passages.rows])


def _boost_each(examples: Examples, targets: pl.DataFrame, rows: Array, seed: int) -> dict[str, Boosted]:
    with progress("Training Stage II", targets.width) as advance:

        def boost(ratings: pl.Series) -> Boosted:
            values = ratings.to_numpy()[rows]
            if len(np.unique(examples.folds[~np.isnan(values)])) < 2:
                raise TextimateError(f'All ratings of "{ratings.name}" fall in one fold. Rate more clusters.')
            fit = boosted(examples, values, seed)
            advance(1)
            return fit

        return dict(zip(targets.columns, parallel_map(boost, targets.get_columns()), strict=True))


def _accuracy(ratings: pl.Series, held_out: Array) -> dict[str, object]:
    truth, predicted = ratings.drop_nulls().to_numpy(), held_out[ratings.is_not_null().to_numpy()]
    return {
        "emotion": ratings.name,
        "ratings": len(truth),
        "r": np.corrcoef(truth, predicted)[0, 1] if predicted.std() else 0.0,
        "rmse": np.sqrt(np.mean((truth - predicted) ** 2)),
        "rmse_constant": truth.std(),
    }


def _importances(name: str, splits: Array) -> pl.DataFrame:
    table = pl.DataFrame({"emotion": name, "emoji": EMOJIS, "splits": splits}).filter(pl.col("splits") > 0)
    return table.sort("splits", descending=True, maintain_order=True).head(_SHOWN_EMOJIS)
