import json

import numpy as np
import polars as pl
from scipy import stats

import textimate as tx
from textimate.stats import typeset
from textimate.stats.regression.tables import regression_table

ODD = r"<b>50% & $x_1|\input{a}"
random = np.random.default_rng(0)
x, other = random.normal(size=(2, 200))
DATA = pl.DataFrame({"y": random.normal(size=200) - x, "x": x, ODD: other, "g": np.arange(200) % 5})
MODELS = {"Short": tx.regress("y ~ x", DATA), "Long": tx.regress(f"y ~ x + `{ODD}` | g", DATA)}


def test_models_stand_side_by_side_with_errors_below_their_estimates():
    lines = regression_table(MODELS, stars=False).to_markdown().splitlines()
    short, long = (model.table.filter(term="x").row(0) for model in MODELS.values())
    assert lines[4:6] == [
        f"| x | {short[1]:.3f} | {long[1]:.3f} |",
        f"|  | ({short[2]:.3f}) | ({long[2]:.3f}) |",
    ]
    assert "| g fixed effects |  | yes |" in lines and "| Rows | 200 | 200 |" in lines


def test_users_names_stay_text_in_every_format():
    table = regression_table(MODELS)
    assert r"\textless{}b\textgreater{}50\% \& \$x\_1\textbar{}\textbackslash{}input\{a\}" in table.to_latex()
    assert r"\<b\>50% \& \$x\_1\|\\input{a}" in table.to_markdown()
    assert "&lt;b&gt;50% &amp;" in table.to_html() and "<b>" not in table.to_html()


def test_q_values_span_the_models_and_skip_intercepts():
    table = regression_table(MODELS).table
    assert table["q_value"][0] is None
    np.testing.assert_allclose(table["q_value"][1:], stats.false_discovery_control(table["p_value"][1:]))
    json.dumps(regression_table(MODELS, margins=True, bound=0.2).to_dict(), allow_nan=False)


def test_the_chart_has_a_90_and_a_95_percent_bar():
    _, estimate, error, *_ = MODELS["Short"].table.row(1)
    bars = [lines.get_segments()[0][:, 0] for lines in MODELS["Short"].plot().axes[0].collections]
    np.testing.assert_allclose(bars, [stats.t.interval(level, 198, estimate, error) for level in (0.95, 0.9)])


def test_a_plain_table_is_typeset_with_numbers_on_the_right():
    text = typeset.latex(
        pl.DataFrame({"term": ["a-1"], "p_value": [1e-5], "estimate": [-0.5]}), caption="A & B"
    )
    assert r"\begin{tabular}{lrr}" in text and r"\caption{A \& B}" in text
    assert r"a-1 & \textless{}0.001 & $-$0.500 \\" in text
