import datetime
import json

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.interpolate import BSpline

from textimate import TextimateError
from textimate.core.notices import TextimateWarning
from textimate.stats.formula import Design
from textimate.stats.formula_syntax import parse_formula

random = np.random.default_rng(0)
COLUMNS = {
    "x": random.uniform(1, 9, 60),
    "z": random.normal(size=60),
    "g": random.choice(["a", "b", "c"], 60).tolist(),
    "h": random.choice(["no", "yes"], 60).tolist(),
    "k": random.integers(1, 4, 60),
    "my col": random.normal(size=60),
}
DATA = pl.DataFrame(COLUMNS)


@pytest.mark.parametrize(
    "terms",
    [
        "x * g",
        "0 + g + h",
        "g * h - 1",
        "g:h",
        "x:g",
        "g / x",
        "(x + z + h)**2",
        "C(k) + np.log(x) + I(x ** 2)",
        "`my col` * h",
        "center(x) + scale(z)",
        "poly(x, 3)",
        "bs(x, 5) + g",
    ],
)
def test_names_and_columns_equal_formulaics(terms):
    expected = formulaic.model_matrix(terms, pd.DataFrame(COLUMNS))
    design = Design.fit(terms, DATA)
    assert list(design.names) == list(expected.columns)
    np.testing.assert_allclose(design.matrix(DATA), expected.to_numpy(float), atol=1e-9)


def test_a_design_survives_json_and_keeps_its_levels_and_knots_on_new_rows():
    design = Design.fit("~ g + bs(x, 5) + scale(z)", DATA)
    loaded = Design.from_dict(json.loads(json.dumps(design.to_dict(), allow_nan=False)))
    assert loaded == design
    new = DATA[7:9].with_columns(pl.col("g").str.to_uppercase() + " ")
    np.testing.assert_array_equal(loaded.matrix(new), design.matrix(DATA)[7:9])


def test_a_spline_equals_scipys_and_stays_level_past_its_knots():
    design = Design.fit("0 + bs(x, df=6)", DATA)
    x = COLUMNS["x"]
    knots = np.r_[[x.min()] * 4, np.quantile(x, [0.25, 0.5, 0.75]), [x.max()] * 4]
    np.testing.assert_allclose(
        design.matrix(DATA), BSpline.design_matrix(x, knots, 3).toarray()[:, 1:], atol=1e-12
    )
    np.testing.assert_allclose(design.matrix(pl.DataFrame({"x": [99.0]})), [[0, 0, 0, 0, 0, 1]], atol=1e-9)


def test_missing_values_give_nan_and_an_unseen_level_is_refused():
    design = Design.fit("g + bs(x, 4) + I(z > 0)", DATA)
    missing = pl.DataFrame(
        {"g": [None], "x": [None], "z": [None]}, schema={"g": pl.String, "x": float, "z": float}
    )
    assert np.isnan(design.matrix(missing)[0, 1:]).all()
    with pytest.raises(TextimateError, match='"d", which the model has not seen'):
        design.matrix(DATA[:1].with_columns(g=pl.lit("d")))


@pytest.mark.parametrize("call", ['C(g, ref="B")', "C(g, Treatment('b'))", "factor(g, contr.treatment('b'))"])
def test_the_reference_level_can_be_chosen(call):
    assert Design.fit(call, DATA).names[1:] == (f"{call}[T.a]", f"{call}[T.c]")


def test_an_enum_keeps_its_order_and_numbers_sort_as_numbers():
    data = pl.DataFrame(
        {"e": pl.Series(["low", "high"], dtype=pl.Enum(["low", "mid", "high"])), "n": [10.0, 9.0]}
    )
    assert Design.fit("e + C(n)", data).names == ("Intercept", "e[T.high]", "C(n)[T.10]")


def test_any_column_name_works_in_backticks_and_dotted_names_without():
    odd = 'a|b ~ "c" + (d'
    data = pl.DataFrame({odd: [1.0, 2.0], "Sepal.Length": [3.0, 4.0], "class": [1, 2], "größe": [0, 1]})
    formula = parse_formula(f"größe ~ `{odd}` + I(`{odd}`^2 + Sepal.Length + class) - 1")
    design = Design.fit(formula.terms, data)
    assert design.names[0] == odd
    np.testing.assert_allclose(design.matrix(data), [[1, 5], [2, 10]])


def test_dates_count_as_days():
    data = pl.DataFrame({"day": [datetime.date(1970, 1, 2), datetime.date(1970, 2, 1)]})
    assert Design.fit("0 + day", data).matrix(data).tolist() == [[1], [31]]


def test_the_parts_of_a_formula_are_told_apart():
    formula = parse_formula("y ~ x + I((a > 0) | (b > 0)) + offset(log(n)) | unit + state^year | d ~ z")
    assert formula.terms == ((), ("x",), ("I((a > 0) | (b > 0))",), ("d",))
    assert formula.instruments[-1] == ("z",) and formula.offsets == ("offset(log(n))",)
    assert formula.effects == (("unit",), ("state", "year"))


@pytest.mark.parametrize(
    "expression",
    [
        "open('{file}', 'w')",
        "I(open('{file}', 'w'))",
        "{{open('{file}', 'w')}}",
        "I(__import__('pathlib').Path('{file}').touch())",
        "np.save('{file}', x)",
        "C(g, ref=open('{file}', 'w'))",
        "I([open('{file}', 'w') for _ in x])",
        "I((lambda: open('{file}', 'w'))())",
        "I(f\"{{open('{file}', 'w')}}\")",
    ],
)
def test_a_formula_runs_no_code(expression, tmp_path):
    expression = expression.format(file=(tmp_path / "made").as_posix())
    for text in (
        f"x ~ {expression}",
        f"{expression} ~ x",
        f"x ~ z | {expression}",
        f"x ~ 1 | z ~ {expression}",
    ):
        with pytest.raises(TextimateError):
            Design.fit(parse_formula(text).terms, DATA)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("z + x", "Write it as"),
        ("z ~ x^2", r"I\(x\^2\)"),
        ("z ~ my col", "backticks"),
        ("z ~ log(x", "never closed"),
        ("z ~ lg(x)", 'Did you mean "log"'),
        ("z ~ xx", 'No column "xx"'),
        ("z ~ log(g)", "numbers"),
        ("z ~ log(x, 2)", "arguments"),
        ("z ~ I(g == 'd')", 'never holds "d"'),
        ("z ~ bs(x, 10000)", "whole number"),
        ("z ~ poly(k, 3)", "distinct values"),
        ("z ~ (x + g + h + k)**99", "too many"),
        ("z ~ C(x):C(z)", "limit of 2,000 columns"),
        ("z + x ~ g", "one outcome"),
    ],
)
def test_a_bad_formula_is_refused_with_its_mend(text, message):
    with pytest.raises(TextimateError, match=message):
        Design.fit(parse_formula(text).terms, DATA)


@pytest.mark.parametrize(
    "terms",
    [
        ":".join(f"C(k + {n})" for n in range(40)),
        "*".join(["(" + " + ".join(f"I(x + {n})" for n in range(60)) + ")"] * 4),
        "(" * 4 + " + ".join(f"I(x + {n})" for n in range(60)) + ")^3" * 4,
        "(" * 2_000 + "x" + ")" * 2_000,
        "I(" + "+".join("x" * 2_000) + ")",
        "I(x + 1" + "0" * 400 + ")",
    ],
    ids=["order", "products", "powers", "brackets", "sum", "constant"],
)
def test_a_formula_past_the_limits_is_refused_before_it_is_expanded(terms):
    with pytest.raises(TextimateError):
        Design.fit(terms, DATA)


def test_any_formula_gives_a_matrix_or_a_clear_error():
    rng = np.random.default_rng(0)
    atoms = ["x", "z", "g", "k", "`my col`", "0", "1", "2", "3", "2.5", "1e999", "'a'", "True", "é", "``"]
    calls = ["I", "C", "log", "bs", "poly", "scale", "center", "offset", "Treatment", "", ""]
    joins = [*"++++*:/-^,,|&<~%", "**", "==", ", ref=", ", degree=", " ", ", **"]

    def phrase(depth):
        kind = rng.integers(3) if depth else 0
        if kind == 0:
            return rng.choice(atoms[:5] if rng.random() < 0.6 else atoms)
        if kind == 1:
            return f"{rng.choice(calls)}({phrase(depth - 1)})"
        return phrase(depth - 1) + rng.choice(joins) + phrase(depth - 1)

    fitted = 0
    for _ in range(3_000):
        text = f"z ~ {phrase(4)}"
        cut = rng.integers(len(text))
        text = (
            text if rng.random() < 0.8 else text[:cut] + rng.choice(list("()`'\\._-\n\0")) + text[cut + 1 :]
        )
        try:
            design = Design.fit(parse_formula(text).terms, DATA)
            assert design.matrix(DATA).shape == (60, len(design.names)), text
            fitted += 1
        except TextimateError:
            continue
        except Exception as error:
            pytest.fail(f"{text!r} raised {error!r}")
    assert fitted > 300


def test_numerals_become_a_factor_only_when_asked_or_with_a_notice():
    data = pl.DataFrame({"day": [str(n) for n in range(1, 61)], "stars": ["1", "2", "3", "n/a"] * 15})
    with pytest.raises(TextimateError, match=r"numbers as text.*C\(day\)"):
        Design.fit("day", data)
    with pytest.warns(TextimateWarning, match='also "n/a"'):
        Design.fit("stars", data)
    assert len(Design.fit("C(day)", data).names) == 60
