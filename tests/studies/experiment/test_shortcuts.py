"""Common shortcuts that mislead, each beside what the study does instead."""

import numpy as np
import pytest
from scipy import stats

import textimate as tx
from textimate.stats.accuracy import Splits, held_out_accuracy
from textimate.stats.pairs import aligned_pairs, pair_cosines
from textimate.stats.permutation import Randomization


def study(vectors, **options):
    rows = np.arange(len(vectors))
    data = {"arm": rows % 2, "party": rows // 2 % 2, "answer": ["text"] * len(rows)}
    return tx.Experiment(data, text="answer", arm="arm", vectors=vectors, **options)


def test_a_t_test_over_splits_rejects_a_true_null_and_shuffled_labels_do_not():
    rng, arms = np.random.default_rng(0), np.arange(80) % 2
    design, settings = Randomization(np.arange(80), np.zeros(80, int)), Splits(splits=25, shuffles=39)
    runs = [held_out_accuracy(rng.normal(size=(80, 10)), arms, design, settings) for _ in range(60)]
    over_splits = [stats.ttest_1samp(run.by_split, 0.5).pvalue for run in runs]
    assert np.mean(np.array(over_splits) <= 0.05) > 0.3
    assert np.mean([run.p_value <= 0.05 for run in runs]) < 0.12


def test_noise_alone_parts_the_subgroups_directions_so_their_cosine_waits_for_the_test():
    vectors = np.random.default_rng(0).normal(size=(200, 60)) + 0.4 * (np.arange(200) % 2)[:, None]
    first, second = (
        vectors[start + 1 :: 4].mean(axis=0) - vectors[start::4].mean(axis=0) for start in (0, 2)
    )
    assert first @ second / np.linalg.norm(first) / np.linalg.norm(second) < 0.8  # The truth is 1.
    interaction = study(vectors, subgroup="party").interaction()
    assert interaction.p_value > 0.05
    assert list(interaction.sections()[0].tables) == ["Test of the interaction"]


def test_a_z_above_2_33_is_not_the_top_percent_of_pairs_so_they_are_ranked():
    rng, direction = np.random.default_rng(0), np.eye(8)[0]
    treated, control = rng.normal(size=(2, 150, 8))
    cosines = pair_cosines(treated + direction, control, direction)
    assert np.mean(stats.zscore(cosines, axis=None) > 2.33) < 0.002
    pairs = aligned_pairs(treated + direction, control, direction, count=5)
    assert len(pairs) == 5
    assert min(pair.cosine for pair in pairs) >= np.quantile(cosines, 0.99)


@pytest.mark.parametrize(("kept", "found"), [(None, True), (200, False)])
def test_an_effect_late_in_a_long_text_is_found_unless_the_text_is_cut(kept, found):
    rng = np.random.default_rng(0)
    openings = [list(rng.choice(["and", "then", "we", "went", "home"], 260)) for _ in range(6)]
    endings = [["thanks", "lovely"] * 20, ["refund", "broken"] * 20]
    texts = [" ".join((opening + ending)[:kept]) for opening in openings for ending in endings]
    experiment = tx.Experiment({"arm": [0, 1] * 6, "answer": texts}, text="answer", arm="arm")
    assert (experiment.detect().p_value <= 0.05) == found
