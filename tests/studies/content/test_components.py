import numpy as np
import polars as pl
import pytest

import textimate as tx


@pytest.fixture(scope="module")
def videos():
    rng = np.random.default_rng(0)
    channel = rng.integers(30, size=600)
    asks, counts = rng.random(600) < 0.2 + channel / 50, rng.random(600) < 0.4
    words = ["".join(rng.choice(list("abcdefgh"), 9)) for _ in range(600)]
    titles = [f"{'7 ' * int(c)}{word}{'?' * int(a)}" for word, a, c in zip(words, asks, counts, strict=True)]
    age = rng.normal(size=600) + 2 * asks
    views = np.exp(channel / 10 + 0.5 * asks + 0.1 * age + rng.normal(0, 0.2, 600))
    columns = {"channel": channel, "month": rng.integers(2, size=600), "asks": asks, "counts": counts}
    return pl.DataFrame({"title": titles, "views": views, "the `age`": age, **columns})


def fit(videos, components=("question", "number"), **options):
    options = {"outcome": tx.Outcome("views", log=True), "controls": "the `age`"} | options
    return tx.component_effects(videos, components, text="title", **options)


def test_estimates_and_vif_equal_least_squares_with_dummies_on_standardised_regressors(videos):
    table = fit(videos, fixed=[("channel", "month")]).table
    x = videos["asks", "counts", "the `age`"].cast(pl.Float64).to_numpy()
    cells = (videos["channel"] * 2 + videos["month"]).to_numpy()
    dummies = cells[:, None] == np.unique(cells)
    full = np.hstack([x / x.std(axis=0, ddof=1), dummies])
    np.testing.assert_allclose(
        table["estimate"], np.linalg.lstsq(full, np.log(videos["views"]))[0][:2], atol=1e-9
    )
    vif = np.linalg.lstsq(dummies, full[:, 0])[1] / np.linalg.lstsq(full[:, 1:], full[:, 0])[1]
    assert table["vif"][0] == pytest.approx(vif[0])


def test_it_says_effect_only_where_texts_were_randomized(videos):
    observed, randomized = fit(videos, fixed="channel"), fit(videos, randomized="channel")
    assert "effect" not in observed.sections()[0].finding and "association" in observed.sections()[0].finding
    assert "clear effect for question" in randomized.sections()[0].finding
    assert randomized.table.equals(observed.table)


def test_recipients_of_one_text_are_not_independent_evidence(videos):
    once, repeated = (fit(pl.concat([videos] * times)).table["std_error"] for times in (1, 20))
    np.testing.assert_allclose(repeated, once, rtol=0.02)


def test_counts_give_changes_in_the_log_rate(videos):
    clicks = np.random.default_rng(0).binomial(20_000, 0.02 * np.exp(0.3 * videos["asks"].to_numpy()))
    result = fit(videos.with_columns(clicks=clicks, n=20_000), outcome=tx.Outcome("clicks", "n"))
    assert result.table["estimate"][0] / result.standard_deviations["question"] == pytest.approx(
        0.3, abs=0.02
    )


@pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")
def test_emotions_stand_beside_valence_alone_on_the_same_rows():
    result = tx.component_effects(tx.example(), [tx.Emotions(), "complaint"], text="answer", outcome="stars")
    terms = dict(result.table.group_by("model").agg("term").rows())
    assert (
        terms["Valence"] == ["positive tone", "negative tone", "complaint"] and len(terms["Components"]) == 9
    )
    assert len({model.rows for model in result.regressions.models.values()}) == 1


def test_a_dictionary_category_may_share_a_name_with_a_column(videos):
    table = fit(videos, tx.Dictionary({"log views": ["7"]}, score="count")).table
    assert table["term"][0] == "log views_2" and abs(table["estimate"][0]) < 0.1


def test_a_zero_has_no_logarithm(videos):
    with pytest.raises(tx.TextimateError, match=r"row 1.*no logarithm"):
        fit(videos.with_columns(views=0))
