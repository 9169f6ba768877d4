import json

import numpy as np
import polars as pl
import pytest
from scripted_server import embeddings, serving
from simulated_copy import Coordinates, as_texts

import textimate as tx
from textimate.core.frames import to_pandas

BLOCKS = {"factors": "z_*", "embedding": "e_*"}


def slogans(hidden=0.0, rows=240, seed=0):
    """Four factors drive the outcome, and `hidden` is the size of what only the embedding knows."""
    rng = np.random.default_rng(seed)
    z, e = rng.normal(size=(rows, 4)), rng.normal(size=(rows, 80))
    y = z @ [0.8, -0.5, 0.3, 0] + hidden * e.mean(axis=1) * 9 + rng.normal(0, 0.8, rows)
    hits = rng.binomial(100, 1 / (1 + np.exp(1 - y / 2)))
    columns = {f"z_{j}": z[:, j] for j in range(4)} | {f"e_{j}": e[:, j] for j in range(80)}
    return pl.DataFrame({"y": y, "hits": hits, "misses": 100 - hits, "n": 100, **columns})


def reviews(products, seed):
    rng = np.random.default_rng(seed)
    quality = rng.random(products).repeat(12)
    texts = np.where(rng.random(len(quality)) < quality, "A wonderful book", "A dreadful book")
    columns = {
        "stars": rng.integers(1, 6, len(quality)),
        "genre": rng.choice(["crime", "poetry"], products).repeat(12),
    }
    sales = np.exp(5 + 3 * quality + rng.normal(0, 0.2, products).repeat(12))
    return pl.DataFrame({"book": np.arange(products).repeat(12), "review": texts, "sales": sales, **columns})


def test_block_penalties_mend_the_drop_that_one_penalty_causes():
    scores = dict(
        tx.audit(slogans(), BLOCKS, outcome="y", penalty=["blocks", "ridge"]).table["model", "vecv"].rows()
    )
    assert scores["factors + embedding (ridge)"] < scores["factors (ridge)"] - 0.05
    assert scores["factors + embedding (blocks)"] > scores["factors (ridge)"] - 0.01


def test_the_margin_is_worded_as_a_bound_only_when_the_embedding_wins():
    wins, loses = (tx.audit(slogans(hidden), BLOCKS, outcome="y").sections()[1].finding for hidden in (3, 0))
    assert (
        "upper bound on what the theory misses, for this representation" in wins and "not redundant" in wins
    )
    assert "upper bound" not in loses and "no gain is shown" in loses


def test_metrics_follow_from_the_held_out_predictions_and_trials_equal_failures():
    data = slogans()
    result = tx.audit(data, {"f": "z_*"}, outcome="hits", trials="n")
    observed, predicted = result.predictions["hits", "hits from f"].to_numpy().T
    np.testing.assert_allclose(observed, data["hits"] / 100)
    assert result.table["r_squared"][0] == pytest.approx(np.corrcoef(observed, predicted)[0, 1] ** 2)
    assert result.table.equals(
        tx.audit(data, {"f": "z_*"}, outcome=tx.Outcome("hits", failures="misses")).table
    )
    assert result.features["feature"].to_list()[:3] == ["z_0", "z_1", "z_2"]


def test_a_held_out_outcome_never_reaches_its_own_prediction():
    data = slogans()
    spoiled = data.with_columns(y=data["y"].scatter(0, 99.0))
    first, second = (tx.audit(table, BLOCKS, outcome="y").predictions.row(0)[2:] for table in (data, spoiled))
    assert first == second


@pytest.mark.parametrize("options", [{"text": "key"}, {"folds": tx.Folds(group="key")}])
def test_copies_of_a_text_and_rows_of_a_group_stay_in_one_fold(options):
    data = pl.concat([slogans(rows=50).with_row_index("key").cast({"key": pl.String})] * 4)
    # Copies whose features differ a little can be told only by their text or group.
    data = data.with_columns(pl.col("e_0") + pl.int_range(pl.len()) / 1e6)
    assert tx.audit(data, {"noise": "e_*"}, outcome="y").table["vecv"][0] > 0.8
    assert tx.audit(data, {"noise": "e_*"}, outcome="y", **options).table["vecv"][0] < 0.1


def test_rolling_folds_never_learn_from_the_future():
    data = slogans().with_row_index("day")
    changed = data.with_columns(y=pl.when(pl.col("day") < 200).then("y").otherwise(0.0))
    first, second = (
        tx.audit(table, {"f": "z_*"}, outcome="y", folds=tx.Folds(time="day")).predictions["y from f"]
        for table in (data, changed)
    )
    assert first[:80].is_null().all() and first[80:].is_not_null().all()
    assert first[:200].equals(second[:200]) and not first.equals(second)


def test_reviews_are_averaged_to_products_and_the_saved_model_forecasts_new_ones(tmp_path):
    blocks = {"controls": ["stars", "genre"], "tone": tx.Sentiment()}
    options = {"text": "review", "unit": "book", "baseline": "controls", "penalty": "lasso"}
    result = tx.audit(reviews(150, 0), blocks, outcome=tx.Outcome("sales", log=True), **options)
    assert result.cases == 150 and result.table["model"].to_list() == ["controls", "controls + tone"]
    assert result.differences.filter(term="vecv")["low"][0] > 0.5
    assert "stars (sd)" in result.correlations["feature"]
    tx.write_report(result, tmp_path)
    new = reviews(300, 1)
    forecasts = tx.load(tmp_path / "forecaster.tx").predict(new.drop("sales").reverse()).sort("book")
    assert 0.9 <= new["sales"].gather_every(12).is_between(forecasts["low"], forecasts["high"]).mean() <= 0.99
    with pytest.raises(tx.TextimateError, match="Give a table"):
        result.forecaster.transform(["A wonderful book"])


def test_two_outcomes_get_the_factor_chart_and_pandas_gives_pandas():
    data = slogans()
    result = tx.audit(
        to_pandas(data), BLOCKS, outcome=["y", tx.Outcome("hits", "n")], folds=tx.Folds(count=3, repeats=2)
    )
    assert result.table.loc[0, "outcome"] == "y" and json.dumps(result.to_dict())
    points = result.factor_chart().axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(
        points[1], [np.corrcoef(data["z_1"], data[name])[0, 1] for name in ("y", "hits")]
    )


def test_missing_outcomes_and_features_are_counted():
    data = slogans()
    data = data.with_columns(y=data["y"].scatter([0, 1], None), z_0=data["z_0"].scatter(5, None))
    with pytest.warns(tx.TextimateWarning) as heard:
        assert tx.audit(data, {"f": "z_*"}, outcome="y").cases == 238
    assert '2 rows with no "y"' in str(heard[0].message) and "1 case lacked" in str(heard[1].message)


def test_noise_is_reported_as_no_prediction():
    assert "No model predicts" in repr(tx.audit(slogans(), {"noise": "e_1*"}, outcome="y"))


@pytest.mark.parametrize(
    ("blocks", "options", "message"),
    [
        ({"all": "*"}, {}, 'holds the outcome "y"'),
        ({"f": "q_*"}, {}, 'No column "q_'),
        ({"f": tx.Sentiment()}, {}, "name the column of texts"),
        ({"f": "typed"}, {}, "row 8"),
        (BLOCKS, {"baseline": "factor"}, 'Did you mean "factors"'),
        (BLOCKS, {"penalty": "elastic"}, "penalty cannot be"),
        (BLOCKS, {"folds": tx.Folds(time="n")}, "three periods"),
        (BLOCKS, {"unit": "n"}, "at least 20"),
    ],
)
@pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")
def test_a_design_that_cannot_work_is_refused(blocks, options, message):
    data = slogans().with_columns(typed=pl.Series([str(row) for row in range(240)]).scatter(7, "1O"))
    with pytest.raises(tx.TextimateError, match=message):
        tx.audit(data.drop("typed") if "all" in blocks else data, blocks, outcome="y", **options)


def test_numbers_typed_as_in_accounts_are_numbers_and_bands_are_labels():
    data = slogans().with_columns(pl.col("z_0").round(2), age=pl.Series(["18-24", "25-34"] * 120))
    typed = data.with_columns(z_0=pl.Series([f"{abs(z):.2f}{'-' * (z < 0)} €" for z in data["z_0"]]))
    plain, read = (tx.audit(table, {"f": ["z_0", "age"]}, outcome="y") for table in (data, typed))
    assert read.table.equals(plain.table) and "age: 18-24" in read.correlations["feature"]


@pytest.mark.parametrize("block", [(Coordinates(), "copy"), "e_*"])
def test_copies_stay_in_one_fold_even_where_no_text_is_named(block):
    """The outcome is noise that belongs to a text, so only a memory of its copies could predict it."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(30, 25))
    data = pl.DataFrame({"copy": as_texts(points), "y": rng.normal(size=30)})
    data = pl.concat([data.hstack(pl.DataFrame({f"e_{j}": points[:, j] for j in range(25)}))] * 4)
    assert tx.audit(data, {"embedding": block}, outcome="y", folds=3).table["vecv"][0] < 0.2


def test_a_block_takes_a_pandas_index_of_names_but_no_values():
    data = to_pandas(slogans(rows=30))
    assert tx.audit(data, {"f": data.filter(like="z_").columns}, outcome="y", folds=3).features.height == 4
    for blocks in ({"f": data[["z_0"]]}, {"f": data["z_0"]}, {"f": np.ones((30, 2))}, {1: "z_0"}):
        with pytest.raises(tx.TextimateError, match=r"names of columns|takes a dict"):
            tx.audit(data, blocks, outcome="y")


def test_forecasts_count_their_gaps_and_take_no_rows_or_numbers_as_categories():
    data = slogans(rows=30)
    forecaster = tx.audit(data, {"f": "z_*"}, outcome="y", folds=3).forecaster
    assert forecaster.predict(data[:0]).shape == (0, 3)
    labelled = data.with_columns(pl.col("z_0").cast(pl.String).cast(pl.Categorical))
    assert np.allclose(forecaster.predict(labelled), forecaster.predict(data))
    with pytest.warns(tx.TextimateWarning, match="2 forecasts lacked a feature"):
        forecaster.predict(data[:2].with_columns(z_0=None))


def test_a_loaded_forecaster_reaches_its_server_once_that_is_named_again(tmp_path):
    data = reviews(20, 0)
    with serving(embeddings) as server:
        blocks = {"embedding": [(tx.Encoder("m", base_url=server.url), "review")]}
        forecaster = tx.audit(data, blocks, outcome="sales", unit="book", folds=3).forecaster
        forecaster.save(tmp_path / "saved.tx")
        loaded = tx.load(tmp_path / "saved.tx")
        with pytest.raises(tx.TextimateError, match="No server"):
            loaded.predict(data)
        loaded.blocks["embedding"][0][0].set_params(base_url=server.url)
        assert loaded.predict(data).equals(forecaster.predict(data))
