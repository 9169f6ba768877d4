"""`regress` with each kind of measure, and with a table that records its own draws."""

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import textimate as tx
from textimate.core.contract import Measure

pytestmark = pytest.mark.filterwarnings("ignore::textimate.core.notices.TextimateWarning")

ROWS = 900
random = np.random.default_rng(0)
ANGRY = random.random(ROWS) < 0.3
HINT = np.where(random.random(ROWS) < 0.85, ANGRY, ~ANGRY)
FULL = pl.DataFrame(
    {
        "text": [f"{'furious' if hint else 'calm'} case{row}" for row, hint in enumerate(HINT)],
        "hint": HINT,
        "angry": np.where(ANGRY, "yes", "no"),
        "x": random.normal(size=ROWS),
    }
)
DATA = FULL.with_columns(angry=pl.when(pl.Series(random.permutation(ROWS) < 200)).then("angry"))
BY_HINT = tx.regress("angry ~ 1", DATA, predicted={"angry": "hint"}).table


class Hint:
    def transform(self, texts):
        return [float("furious" in text) for text in texts]


class Memoriser(Measure):
    """Perfect on its training texts, unless it is asked for held-out scores."""

    def fit(self, texts, y=None):
        self.seen_ = dict(zip(texts, (label == "yes" for label in y), strict=True))
        return self

    def _score(self, texts):
        return self._columns([self.seen_.get(text, "furious" in text) for text in texts])

    def held_out(self, texts, groups=None):
        return self._columns(["furious" in text for text in texts])

    def trained_on(self, texts):
        return pl.Series([text in self.seen_ for text in texts])

    def describe(self):
        return "It memorises."

    def _columns(self, calls):
        return pl.DataFrame({"no": 1.0 - np.array(calls), "yes": 1.0 * np.array(calls)})


@pytest.mark.parametrize(
    "make", [Hint, Memoriser, lambda: Memoriser().fit(*DATA.drop_nulls()["text", "angry"].get_columns())]
)
def test_a_measure_scores_the_texts_and_never_its_own_training_rows(make):
    result = tx.regress("angry ~ 1", DATA, predicted={"angry": make()}, text="text")
    np.testing.assert_allclose(result.table[:, 1:5], BY_HINT[:, 1:5], atol=1e-3)
    assert result.methods["uncorrected"].values[0] == pytest.approx(HINT.mean())


def test_the_users_unfitted_measure_stays_unfitted():
    tx.regress("angry ~ 1", DATA, predicted={"angry": (measure := Memoriser())}, text="text")
    assert not hasattr(measure, "seen_")


def test_a_scikit_learn_pipeline_is_cross_fitted():
    memorising = make_pipeline(CountVectorizer(), KNeighborsClassifier(1)).fit(
        *DATA.drop_nulls()["text", "angry"].to_numpy().T
    )
    result = tx.regress("angry ~ 1", DATA, predicted={"angry": memorising}, text="text")
    assert result.table["std_error"][0] == pytest.approx(BY_HINT["std_error"][0], rel=0.25)


def test_scores_of_training_rows_are_refused_only_where_those_rows_are_the_coded_ones():
    with pytest.raises(tx.TextimateError, match="trained on 200 coded rows"):
        tx.regress(
            "angry ~ 1",
            DATA.with_columns(hint_in_sample=pl.col("angry").is_not_null()),
            predicted={"angry": "hint"},
        )
    elsewhere = DATA.with_columns(hint_in_sample=pl.col("angry").is_null())
    assert tx.regress("angry ~ 1", elsewhere, predicted={"angry": "hint"}).table.equals(BY_HINT)


def test_several_columns_serve_one_variable():
    result = tx.regress("angry ~ 1", DATA, predicted={"angry": ["x", "hint"]})
    assert result.table["std_error"][0] == pytest.approx(BY_HINT["std_error"][0], rel=0.02)
    assert "uncorrected" not in result.methods and "no uncorrected estimate" in repr(result)


def test_a_drawn_table_brings_its_chances_and_sets_handpicked_codes_aside():
    drawn = tx.sample(
        FULL.with_columns(p=0.02 + 0.4 * pl.col("hint")).drop("angry"), 200, text="text", unsure="p"
    ).data
    is_drawn = drawn["coding_wave"].is_not_null()
    coded, more = (
        drawn.with_columns(angry=pl.when(rows).then(FULL["angry"]))
        for rows in (is_drawn, is_drawn | (FULL["x"] > 2))
    )
    expected = tx.regress(
        "angry ~ 1", coded["angry", "hint", "p_coded"], predicted={"angry": "hint"}, probability="p_coded"
    )
    with pytest.warns(tx.TextimateWarning, match="set aside"):
        assert tx.regress("angry ~ 1", more, predicted={"angry": "hint"}).table.equals(expected.table)


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        ("hint", "maps human codes to scores"),
        ({"angry": "angry"}, "their own score"),
        ({"hint": "angry"}, "not in the formula"),
        ({"angry": "hnit"}, 'Did you mean "hint"'),
        ({"angry": HINT}, "column's name"),
        ({"angry": Hint()}, "needs the texts"),
    ],
)
def test_a_wrong_predicted_is_refused_with_its_mend(predicted, message):
    with pytest.raises(tx.TextimateError, match=message):
        tx.regress("angry ~ x", DATA, predicted=predicted)


def test_amounts_that_came_as_text_are_numbers_and_a_stray_word_is_refused():
    pay = np.arange(ROWS) % 40 * 150 + 500
    data = FULL.with_columns(pay=pay, typed=pl.Series([f"${amount:,.2f}" for amount in pay]))
    for typed, plain in (("x ~ typed", "x ~ pay"), ("log(typed) ~ x", "log(pay) ~ x")):
        with pytest.warns(UserWarning, match="read as numbers"):
            found = tx.regress(typed, data).table
        np.testing.assert_allclose(found["estimate"], tx.regress(plain, data).table["estimate"])
    with pytest.raises(tx.TextimateError, match="may be 1100 or"):
        tx.regress("x ~ typed", data.with_columns(pl.col("typed").str.strip_suffix(".00")))
    data[7, "typed"] = "refused"
    with pytest.raises(tx.TextimateError, match='row 8 holds "refused"'):
        tx.regress("x ~ typed", data)
    assert tx.regress("x ~ 0 + C(typed)", data).table.height == 41
    assert tx.regress("x ~ hint | typed", data).table.height == 1


@pytest.mark.parametrize("other", ["calm", "not angry"])
def test_the_label_that_names_the_thing_is_the_outcome_and_the_score_follows_it(other):
    data = DATA.with_columns(pl.col("angry").replace({"yes": "angry", "no": other}))
    data = data.rename({"angry": "angry" if other == "calm" else "code"})
    name = data.columns[2]
    found = tx.regress(f"{name} ~ 1", data, predicted={name: "hint"}).comparison
    assert found["estimate"][0] == pytest.approx(BY_HINT["estimate"][0])
    assert found.filter(method="uncorrected")["estimate"][0] == pytest.approx(HINT.mean())


def test_unequal_chances_that_a_fit_ignores_are_named():
    drawn = tx.sample(FULL, 200, text="text", by="hint").data
    drawn = drawn.with_columns(angry=pl.when(pl.col("coding_wave") == 1).then("angry"))
    assert "as weights" in tx.regress("angry ~ 1", drawn).cautions[-1]
    bare = tx.regress("angry ~ 1", drawn["angry", "x", "p_coded"], predicted={"angry": "x"})
    assert 'probability="p_coded"' in bare.cautions[-1]
    assert not tx.regress("x ~ hint", drawn).cautions
    assert not tx.regress("angry ~ 1", drawn, predicted={"angry": "hint"}).cautions


def test_a_term_that_a_few_rows_decide_is_named():
    data = FULL.with_columns(rare=pl.int_range(ROWS) < 2)
    assert tx.regress("x ~ rare + hint", data).cautions == [
        'Only a few rows decide "rare", so the interval can be far too narrow.'
    ]


@pytest.mark.parametrize("option", ["cluster", "weights", "time"])
def test_a_column_in_place_of_its_name_is_refused(option):
    with pytest.raises(tx.TextimateError, match="name of a column"):
        tx.regress("x ~ hint", FULL, **{option: FULL["x"]})


def test_with_every_row_coded_there_is_nothing_to_plan():
    with pytest.raises(tx.TextimateError, match="nothing to plan"):
        tx.plan("angry ~ 1", FULL, width=0.01, predicted={"angry": "hint"})


def test_a_small_group_without_a_case_is_named():
    data = {"small": [1] * 40 + [0] * 160, "said": [0] * 192 + [1] * 8}
    assert (
        tx.regress("said ~ small", data)
        .cautions[0]
        .startswith('Only a few cases of the outcome decide "small"')
    )


def test_one_waves_chances_are_refused_for_a_table_of_two_waves():
    first = tx.sample(FULL, 200, text="text").data
    both = tx.sample(first.with_columns(p=pl.col("p_coded")), 100, text="text", seed=1).data
    both = both.with_columns(angry=pl.when(pl.col("coding_wave").is_not_null()).then("angry"))
    with pytest.raises(tx.TextimateError, match="several waves"):
        tx.regress("angry ~ 1", both, predicted={"angry": "x"}, probability="p")
