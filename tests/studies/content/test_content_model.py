import numpy as np
import pandas as pd
import polars as pl
import pytest
from scripted_server import embeddings, serving
from simulated_copy import as_texts, confounded, numeric_model, support_screen

import textimate as tx

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")
CLICKS = {"outcome": "clicks", "trials": "views", "group": "test"}


def campaigns(seed=0, tests=60):
    """Within a test the first number helps. Between tests, it goes with a low base rate."""
    rng = np.random.default_rng(seed)
    level = rng.normal(size=tests).repeat(4)
    points = rng.normal(size=(len(level), 2)) * 0.7 + level[:, None] * [1, 0]
    rate = 1 / (1 + np.exp(3 + 0.8 * level - 0.2 * points[:, 0]))
    columns = {"test": np.arange(len(level)) // 4, "clicks": rng.binomial(5000, rate), "views": 5000}
    return pl.DataFrame({"text": as_texts(points), **columns})


@pytest.fixture(scope="module")
def model():
    return numeric_model().fit(campaigns(), **CLICKS)


def slope(model):
    return np.diff(model.predict(["0 0", "1 0"])["prediction"])[0]


def test_the_screen_accepts_few_wide_proposals_and_errs_far_more_on_the_rest():
    accepted, ratios = np.array([support_screen(seed) for seed in range(7)]).T
    assert 0.09 <= np.median(accepted) <= 0.17 and np.median(ratios) > 10


@pytest.mark.parametrize(("texts", "recipients"), [(300, 1), (40, 100)])
def test_controls_remove_the_bias_of_the_naive_fit_and_intervals_cover(texts, recipients):
    naive = confounded(0, texts, recipients, False, None)
    runs = [confounded(seed, texts, recipients, False, ["loyalty", "season"]) for seed in range(12)]
    ratio, covered, _ = np.mean(runs, axis=0)
    assert naive[0] > 2 and ratio == pytest.approx(1, abs=0.08) and covered >= 0.9


def test_a_group_compares_only_within_a_test(model):
    assert slope(model) == pytest.approx(0.2 * model.mean_ * (1 - model.mean_), rel=0.15)
    assert slope(numeric_model().fit(campaigns(), outcome="clicks", trials="views")) < 0


def test_more_recipients_of_the_same_texts_do_not_shrink_the_interval_away():
    few, many = (
        np.mean([confounded(s, 30, n, False, ["loyalty", "season"])[2] for s in range(3)])
        for n in (100, 3000)
    )
    assert many > 0.75 * few and many > 2 * 1.96 * 0.2 * 0.85


def test_a_text_that_ran_in_every_group_counts_once():
    rng = np.random.default_rng(0)
    texts, lifts = as_texts(rng.normal(size=(30, 2))), rng.normal(size=30)

    def width(days):
        log = {"text": texts * days, "day": np.arange(days).repeat(30), "y": np.tile(lifts, days)}
        log["y"] = log["y"] + rng.normal(0, 0.01, 30 * days)
        answer = numeric_model().fit(log, group="day").predict(["8 8"])
        return (answer["high"] - answer["low"])[0]

    assert width(40) == pytest.approx(width(1), rel=0.2)


def test_a_row_for_each_recipient_gives_the_same_lifts_as_counts():
    log = campaigns().with_columns(clicks=pl.col("clicks") // 25, views=200)
    rows = log.with_columns(y=pl.int_ranges(200)).explode("y").with_columns(y=pl.col("y") < pl.col("clicks"))
    by_recipient, by_text = numeric_model().fit(rows, group="test"), numeric_model().fit(log, **CLICKS)
    assert slope(by_recipient) == pytest.approx(slope(by_text), rel=0.02)


def test_repeats_siblings_and_variants_do_not_shrink_the_threshold():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(60, 8))

    def threshold(points, **options):
        log = {
            "text": as_texts(points),
            "y": rng.normal(size=len(points)),
            "test": np.arange(len(points)) % 60,
        }
        return numeric_model(neighbours=1).fit(log, **options).threshold_

    copies = np.tile(points, (12, 1))
    siblings, variants = copies + rng.normal(0, 0.001, copies.shape), copies.copy()
    variants[:, 0] = siblings[:, 0]
    for found in (threshold(copies), threshold(siblings, group="test"), threshold(variants)):
        assert found == pytest.approx(threshold(points), rel=0.05)


def test_validation_on_later_periods_sees_a_reversal_that_random_folds_hide():
    rng = np.random.default_rng(0)
    points, week = rng.normal(size=(300, 2)), np.arange(300) // 10
    log = {"text": as_texts(points), "week": week, "y": points[:, 0] * np.where(week < 18, 3, -1)}
    later, random = (
        numeric_model().fit(log, time=time).validation_["estimate"][0] for time in ("week", None)
    )
    assert later < 0.55 < random


def test_noise_is_not_validated_and_the_report_says_so():
    rng = np.random.default_rng(1)
    model = numeric_model().fit(as_texts(rng.normal(size=(80, 30))), rng.normal(size=80))
    assert "did not clearly beat a coin" in repr(model.screen(as_texts(np.zeros((1, 30)))))


def test_each_candidate_gets_a_lift_or_a_referral_and_its_nearest_texts(model):
    past = campaigns()["text"][5]
    table = model.screen([past, "40 40", None]).table
    assert table["answer"].to_list() == ["predicted", "test this one", None]
    assert table["lift"].is_null().to_list() == [False, True, True]
    assert table["nearest_1"][0] == past and table["nearest_1_outcome"][0] == campaigns()["clicks"][5] / 5000


def test_sample_sizes_match_the_published_formula():
    """R's power.prop.test(p1 = 0.5, p2 = 0.75, power = 0.8) gives n = 57.67."""
    log = {"text": as_texts(np.arange(40)[:, None] / [9, 7]), "hits": [40, 60] * 20, "n": [100] * 40}
    model = numeric_model().fit(log, outcome="hits", trials="n")
    assert model.screen(["1 1"], detect=0.25).table["test_size"][0] == 58


def test_the_short_list_passes_over_near_copies_of_the_best(model):
    screening = model.screen(pd.Series(["1.001 0", "1 0", "1.002 0", "0.8 0.9", "-1 0", "9 9"]), shortlist=2)
    assert list(screening.shortlist["text"]) == ["1.002 0", "0.8 0.9"]
    assert list(screening.to_test["text"]) == ["9 9"]


def test_generation_climbs_but_learns_only_from_supported_texts(model):
    shown = []

    def step_right(best, number):
        shown.extend(best)
        return ["0 0", "50 0"] if number == 1 else as_texts([[float(best[0].split()[0]) + 0.5, 0]]) * 2

    table = model.generate(step_right, rounds=4).table
    assert table["round"].to_list() == [1, 1, 2, 3, 4] and "50 0" not in shown
    assert table["lift"].drop_nulls().is_sorted() and table["text"][-1] == "1.50000 0.00000"


def test_a_language_model_can_be_the_generator(model):
    with serving(lambda request: 'Here they are:\n1. 0.5 0\n- "1 0"\n\n') as server:
        writer = tx.LLMWriter(brief="Sell tea.", model="m", base_url=server.url, cache=False)
        assert model.generate(writer, rounds=2).table["text"].to_list() == ["0.5 0", "1 0"]
        assert "Sell tea." in server.requests[1].text and '"1 0"' in server.requests[1].text


def test_rows_that_cannot_be_used_are_counted():
    log = campaigns().with_row_index()
    log = log.with_columns(text=pl.when(pl.col("index") > 2).then("text"))
    with pytest.warns(tx.TextimateWarning, match="3 rows with no text; 1 row with no other text"):
        numeric_model().fit(log, **CLICKS)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"views": 1}, {}, "not a count"),
        ({"clicks": pl.col("clicks") / 5000}, {}, "holds rates"),
        ({"clicks": 7}, {}, "same in every row"),
        ({"test": pl.col("text")}, {}, "at least 15 distinct texts"),
        ({"week": 1}, {"time": "week"}, "too few distinct values"),
        ({}, {"controls": "clicks"}, "cannot be a control"),
        ({}, {"controls": "sesaon"}, 'No column "sesaon"'),
    ],
)
def test_a_history_that_cannot_teach_is_refused(change, options, message):
    with pytest.raises(tx.TextimateError, match=message):
        numeric_model().fit(campaigns().with_columns(**change), **CLICKS, **options)


def test_an_encoder_can_stop_early():
    texts = ["The queue was long.", "Long was the queue."]
    early, whole, default = (tx.Encoder(layers=layers).transform(texts) for layers in (0, 6, None))
    np.testing.assert_allclose(whole, default, atol=1e-6)
    assert early[0] @ early[1] > 0.99 and abs(early - whole).max() > 0.05
    with pytest.raises(tx.TextimateError, match="from 0 to 6"):
        tx.Encoder(layers=7).transform(texts)


def test_candidates_may_be_a_table_or_hold_nothing_to_judge(model):
    table = pd.DataFrame({"id": [1, 2], "text": ["0 0", "1 0"]}, index=[7, 3])
    assert model.predict(table).equals(model.predict(table["text"]))
    for nothing in ([], [None]):
        assert "0 of 0 candidates" in repr(model.screen(nothing))


def test_percentages_are_not_taken_for_counts_in_silence():
    log = campaigns().with_columns(clicks=100 * pl.col("clicks") / pl.col("views"))
    with pytest.warns(tx.TextimateWarning, match="percentages"):
        numeric_model().fit(log, **CLICKS)


def test_candidates_may_be_a_dict_and_a_table_without_the_text_is_named(model):
    assert model.predict({"text": ["0 0"]}).equals(model.predict(["0 0"]))
    with pytest.raises(tx.TextimateError, match='no column "text"'):
        model.predict(pl.DataFrame({"id": [1], "texts": ["0 0"]}))


def test_a_loaded_model_reaches_its_server_once_that_is_named_again(tmp_path):
    texts = [f"{'a' * (n % 7 + 1)} {'e' * (n // 7 + 1)}" for n in range(42)]
    with serving(embeddings) as server:
        fitted = tx.ContentModel(encoder=tx.Encoder("m", base_url=server.url), features=[])
        fitted.fit(texts, np.arange(42) % 7 + np.sin(np.arange(42))).save(tmp_path / "saved.tx")
        loaded = tx.load(tmp_path / "saved.tx")
        with pytest.raises(tx.TextimateError, match="No server"):
            loaded.predict(["aa"])
        assert loaded.set_params(encoder__base_url=server.url).predict(["aa"]).equals(fitted.predict(["aa"]))
