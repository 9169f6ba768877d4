import zipfile

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_matrix
from scipy.special import softmax

import textimate as tx
from textimate.measures.topics.quality import cosines, matched

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")

ROWS = 600
DATA = pl.DataFrame(
    {"party": ["left", "right"] * (ROWS // 2), "day": np.arange(ROWS) // 6, "school": np.arange(ROWS) % 40}
)
RIGHT = (DATA["party"] == "right").to_numpy()


def draw_shares(first, second=0.0, seed=0):
    logs = np.random.default_rng(seed).normal(size=(len(first), 3))
    return softmax(logs + np.column_stack([first, second + 0 * first, 0 * first]), axis=1)


@pytest.fixture(scope="module")
def study(planted):
    corpus = planted(shares=draw_shares(RIGHT * 1.0, 1.5 * np.sin(DATA["day"].to_numpy() / 32)))
    corpus.model = tx.STM(3, prevalence="~ party + bs(day, 4)").fit(corpus.counts, data=DATA)
    corpus.order, corpus.cosines = matched(corpus.topics, corpus.model.topic_terms_)
    return corpus


def test_planted_topics_and_effects_are_recovered(study):
    assert study.cosines.min() > 0.98
    table = study.model.effects().table
    assert table.columns[:7] == ["topic", "term", "estimate", "std_error", "low", "high", "p_value"]
    found = table.filter(term="party[T.right]")["estimate"].to_numpy()[study.order]
    np.testing.assert_allclose(
        found, study.shares[RIGHT].mean(axis=0) - study.shares[~RIGHT].mean(axis=0), atol=0.025
    )


def test_a_spline_follows_a_planted_curve(study):
    days = np.array([5, 50, 95])
    curve = study.model.effects().expected({"party": ["left"] * 3, "day": days})
    truth = [draw_shares(np.zeros(20_000), 1.5 * np.sin(day / 32))[:, 1].mean() for day in days]
    np.testing.assert_allclose(
        curve.filter(topic=f"topic_{study.order[1] + 1}")["estimate"], truth, atol=0.07
    )


def test_a_difference_between_parties_is_the_coefficient(study):
    effects = study.model.effects()
    gap = effects.difference(*(DATA.with_columns(party=pl.lit(party)) for party in ("right", "left")))
    columns = ["estimate", "std_error"]
    np.testing.assert_allclose(gap[columns], effects.table.filter(term="party[T.right]")[columns])


def test_intervals_cover_for_short_texts_where_plain_least_squares_does_not(planted):
    treated, covered, plainly_covered = np.arange(300) % 2, [], []
    for seed in range(30):
        counts = planted(
            words=5, terms=40, shares=draw_shares(0.0 * treated, seed=seed + 1), seed=seed
        ).counts
        model = tx.STM(3, prevalence="~ treated").fit(counts, data={"treated": treated})
        covered += list(model.effects().table.filter(term="treated")["p_value"] > 0.05)
        shares = model.shares(counts, {"treated": treated}).reshape(150, 2, 3)
        gap, error = np.diff(shares.mean(axis=0), axis=0)[0], np.sqrt(shares.var(axis=0).sum(axis=0) / 150)
        plainly_covered += list(np.abs(gap) < 1.96 * error)
    assert np.mean(covered) >= 0.9 > np.mean(plainly_covered)


def test_clustering_copies_of_texts_gives_back_the_errors_of_the_originals(planted):
    counts = planted(shares=draw_shares(RIGHT[:150] * 1.0)).counts
    once = tx.STM(3, prevalence="~ party").fit(counts, data=DATA[:150])
    rows = np.repeat(np.arange(150), 4)
    copied = tx.STM(3, prevalence="~ party", start=once.topic_terms_).fit(counts[rows], data=DATA[rows])
    errors = once.effects().table["std_error"]
    np.testing.assert_allclose(copied.effects(cluster=rows).table["std_error"], errors, rtol=0.1)
    np.testing.assert_allclose(copied.effects().table["std_error"], errors / 2, rtol=0.1)


def test_covariates_move_a_short_text_and_the_average_prior_lies_between(study):
    text = csr_matrix(([1], ([0], [study.topics.min(axis=0).argmax()])), shape=(1, 200))
    left, right = (
        study.model.shares(text, {"party": [p], "day": [20]})[0, study.order[0]] for p in ("left", "RIGHT")
    )
    assert left + 0.1 < right and left - 0.05 < study.model.shares(text)[0, study.order[0]] < right
    with_data = study.model.transform(study.counts, data=DATA)
    assert study.model.unfitted().fit_transform(study.counts, data=DATA).equals(with_data)


def test_a_saved_model_keeps_its_effects_but_not_the_data(study, tmp_path):
    study.model.save(tmp_path / "stm.tx")
    loaded = tx.load(tmp_path / "stm.tx")
    assert loaded.effects().table.equals(study.model.effects().table)
    with zipfile.ZipFile(tmp_path / "stm.tx") as file:
        assert b"school" not in file.read("measure.json")
    with pytest.raises(tx.TextimateError, match="pass the texts="):
        loaded.effects(cluster="school")
    again = loaded.effects(cluster="school", texts=study.counts, data=DATA)
    assert again.table.equals(study.model.effects(cluster="school").table) and again.df == 39
    with pytest.raises(tx.TextimateError, match="fitted on"):
        loaded.effects(texts=study.counts[:50], data=DATA[:50])


def test_content_finds_the_word_that_a_group_swaps_in(planted):
    corpus = planted(shares=draw_shares(np.zeros(ROWS)))
    usual = (corpus.topics[0] ** 2 / corpus.topics.sum(axis=0)).argmax()
    counts = np.pad(corpus.counts.toarray(), ((0, 0), (0, 1)))
    counts[RIGHT, -1], counts[RIGHT, usual] = counts[RIGHT, usual], 0
    model = tx.STM(3, content="party").fit(counts, data=DATA)
    name = model.names_[matched(np.pad(corpus.topics, ((0, 0), (0, 1))), model.topic_terms_)[0][0]]
    first = model.group_terms(1).filter(topic=name)
    assert first["group", "term"].rows() == [("left", f"term_{usual + 1}"), ("right", "term_201")]
    assert np.sort(np.diag(cosines(*model.group_topic_terms_)))[1] > 0.99


def test_planted_correlations_are_recovered(planted):
    logs = np.random.default_rng(1).normal(size=(ROWS, 4))
    logs[:, 1] = 0.9 * logs[:, 0] + 0.44 * logs[:, 1]
    corpus = planted(words=100, shares=softmax(1.3 * logs, axis=1))
    model = tx.STM(4).fit(corpus.counts)
    order = matched(corpus.topics, model.topic_terms_)[0]
    truth = np.corrcoef((logs - logs.mean(axis=1, keepdims=True)).T)
    np.testing.assert_allclose(model.correlations()[order][:, order], truth, atol=0.2)


def test_a_given_start_keeps_its_order(study):
    model = tx.STM(3, start=study.topics).fit(study.counts)
    assert np.diag(cosines(study.topics, model.topic_terms_)).min() > 0.98


def test_a_sharded_fit_is_the_same_on_any_number_of_threads(planted, monkeypatch):
    counts, prints = planted(texts=2500).counts, set()
    for threads in "13":
        monkeypatch.setenv("TEXTIMATE_THREADS", threads)
        prints.add(tx.STM(4, iterations=3).fit(counts).fingerprint)
    assert len(prints) == 1


def test_an_empty_text_needs_no_covariates_and_pandas_comes_back():
    import pandas as pd

    data = pd.DataFrame(
        {"text": ["goal match team", "vote party law"] * 8 + [None], "my side": [*"aabb" * 4, None]}
    )
    model = tx.STM(2, prevalence="~ `my side`").fit(data["text"], data=data)
    assert model.transform(data["text"], data=data)["topic_1"].isna().sum() == 1
    assert isinstance(model.effects().table, pd.DataFrame)


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({"prevalence": "~ party"}, None, "data="),
        ({"prevalence": "~ party"}, DATA[:5], "one row for each text"),
        ({"prevalence": "~ partie"}, DATA, 'Did you mean "party"'),
        (
            {"prevalence": "~ day"},
            DATA.with_columns(pl.col("day").replace(3, None)),
            "missing in 6 rows.*row 19",
        ),
        (
            {"content": "party"},
            DATA.with_columns(pl.col("party").replace("left", " ")),
            "missing in 300 rows",
        ),
        ({"prevalence": "~ log(day)"}, DATA, "finite"),
        ({"prevalence": "~ day + I(2 * day)"}, DATA, "follow from the others"),
        ({"content": "school"}, DATA, "2 to 20 groups"),
        ({"start": np.ones((3, 5))}, DATA, "3 topics by 200 terms"),
    ],
)
def test_bad_input_gets_a_message(settings, data, message, study):
    with pytest.raises(tx.TextimateError, match=message):
        tx.STM(3, **settings).fit(study.counts, data=data)
