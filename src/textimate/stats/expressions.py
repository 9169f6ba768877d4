"""The variables and function calls in a formula, read by a small interpreter so that no code runs."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from textimate.core.errors import TextimateError, suggest
from textimate.core.frames import Array, column
from textimate.core.labels import label_key
from textimate.stats import bases
from textimate.stats.numerals import check_labels

QUOTED = r"""`[^`]+`|"[^"]*"|'[^']*'"""
NAME = r"[^\W\d][\w.]*"

_ELEMENTWISE: dict[str, Callable[[Array], Array]] = {
    "abs": np.abs,
    "asinh": np.arcsinh,
    "cos": np.cos,
    "exp": np.exp,
    "floor": np.floor,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2": np.log2,
    "offset": np.asarray,
    "sin": np.sin,
    "sqrt": np.sqrt,
}
_FACTORS = ("C", "factor", "as.factor")
_REFERENCES = ("Treatment", "contr.treatment")
_FUNCTIONS = ("I", *_FACTORS, *bases.BASES, *_ELEMENTWISE)
_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: np.mod,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_SYNTAX = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.keyword, ast.Name, ast.Load, *_OPERATORS)
_MAX_NODES = 400
_TRUTH = {"TRUE": "True", "True": "True", "FALSE": "False", "False": "False"}


@dataclass(frozen=True)
class Labels:
    """A categorical value, and the level that the others are compared with if the formula names one."""

    series: pl.Series
    reference: Any = None


def variables_in(expression: str) -> tuple[str, ...]:
    """The columns that an expression reads. Anything outside the allow-list is refused here."""
    return tuple(dict.fromkeys(_variables(_parse(expression))))


def functions_in(expression: str) -> set[str]:
    return {_function(node) for node in ast.walk(_parse(expression)) if isinstance(node, ast.Call)}


def amounts_in(expression: str) -> set[str]:
    """The columns that an expression would use as numbers: not those in C(), or set against a label."""
    tree = _parse(expression)
    labels = {
        id(child)
        for node in ast.walk(tree)
        if (isinstance(node, ast.Call) and _function(node) in _FACTORS)
        or (isinstance(node, ast.Compare) and isinstance(getattr(node.comparators[0], "value", 0), str))
        for child in ast.iter_child_nodes(node)
    }
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and id(node) not in labels}
    return names & set(variables_in(expression))


def learned(expression: str, data: pl.DataFrame, state: dict[str, Any]) -> Array | Labels:
    """`evaluate` for fitting, where numbers that came as text must not turn into a factor unasked."""
    value = evaluate(expression, data, state)
    if isinstance(value, Labels) and amounts_in(expression):
        check_labels(value.series, f"If they are meant as labels, write C({expression}).")
    return value


def evaluate(expression: str, data: pl.DataFrame, state: dict[str, Any]) -> Array | Labels:
    """Numbers (NaN where missing) or labels. A basis adds what it learns to `state`, or reuses it."""
    with np.errstate(all="ignore"):
        value = _Interpreter(expression, data, state).value(_parse(expression))
    if not variables_in(expression) or not (isinstance(value, Labels) or np.ndim(value)):
        raise TextimateError(f"{expression} in the formula uses no column.")
    return value


def as_numbers(series: pl.Series) -> Array:
    """Booleans count as 0 and 1, and dates and durations as days."""
    if series.dtype in (pl.Date, pl.Datetime):
        series = series.dt.epoch("ms") / 86_400_000
    elif series.dtype == pl.Duration:
        series = series.dt.total_milliseconds() / 86_400_000
    elif not (series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null)):
        raise TextimateError(f'"{series.name}" must hold numbers, but it holds {series.dtype} values.')
    return series.cast(pl.Float64).to_numpy()


def is_labels(series: pl.Series) -> bool:
    return series.dtype in (pl.String, pl.Categorical, pl.Enum)


@lru_cache(maxsize=512)
def _parse(expression: str) -> ast.expr:
    """Every name becomes a plain identifier for Python's parser, and gets its spelling back afterwards."""
    names: list[str] = []

    def plain(match: re.Match[str]) -> str:
        token = match[0]
        if token == "^" or token[0] in "\"'" or token in _TRUTH:
            return "**" if token == "^" else _TRUTH.get(token, token)
        names.append(token.strip("`"))
        return f"_{len(names) - 1}"

    def spelled(stand_in: str) -> str:
        if not re.fullmatch(r"_(0|[1-9][0-9]*)", stand_in) or int(stand_in[1:]) >= len(names):
            raise TextimateError(f"Cannot read {expression} in the formula. Check its operators.")
        return names[int(stand_in[1:])]

    try:
        tree = ast.parse(re.sub(rf"{QUOTED}|\^|(?<![\w.]){NAME}", plain, expression), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise TextimateError(f"Cannot read {expression} in the formula. Check its brackets.") from error
    if sum(1 for _ in ast.walk(tree)) > _MAX_NODES:
        raise TextimateError(f"{expression[:60]}... is too long for a formula. Make it a column of the data.")
    for node in ast.walk(tree):
        is_constant = isinstance(node, ast.Constant) and _is_plain(node.value)
        if not is_constant and (not isinstance(node, _SYNTAX) or len(getattr(node, "ops", ())) > 1):
            raise TextimateError(
                f"{expression} is not allowed in a formula, which takes only columns, numbers, quoted "
                "labels, arithmetic, single comparisons and a few functions."
            )
        if isinstance(node, ast.Name):
            node.id = spelled(node.id)
        elif isinstance(node, ast.keyword):
            node.arg = spelled(node.arg or "")
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and (name := _function(node)) not in (*_FUNCTIONS, *_REFERENCES):
            raise TextimateError(
                f'The function "{name}" is not allowed in a formula. {suggest(name, _FUNCTIONS)}'
            )
    return tree


def _is_plain(constant: object) -> bool:
    return isinstance(constant, str) or (isinstance(constant, int | float) and abs(constant) < 1e300)


def _function(call: ast.Call) -> str:
    return call.func.id.removeprefix("np.") if isinstance(call.func, ast.Name) else ""


def _variables(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name):
        return [node.id]
    children = [*node.args, *node.keywords] if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return [name for child in children for name in _variables(child)]


@dataclass(frozen=True)
class _Interpreter:
    expression: str
    data: pl.DataFrame
    state: dict[str, Any]

    def value(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Name):
            series = self.data[node.id] if node.id in self.data else column(self.data, node.id)
            return Labels(series) if is_labels(series) else as_numbers(series)
        if isinstance(node, ast.UnaryOp):
            return _OPERATORS[type(node.op)](self.numbers(node.operand))
        if isinstance(node, ast.BinOp):
            return self.combine(node.op, self.numbers(node.left), self.numbers(node.right))
        if isinstance(node, ast.Compare):
            return self.compare(node.ops[0], node.left, node.comparators[0])
        assert isinstance(node, ast.Call)
        try:
            return self.call(node)
        except TextimateError:
            raise
        except (TypeError, IndexError, ValueError) as error:
            raise TextimateError(f"The arguments in {self.expression} do not fit its function.") from error

    def numbers(self, node: ast.expr) -> Any:
        value = self.value(node)
        if isinstance(value, Labels | str) or np.ndim(value) > 1:
            raise TextimateError(
                f"{self.expression} needs one column of numbers where it has {ast.unparse(node)}."
            )
        return np.asarray(value, float)

    def combine(self, operator: ast.AST, left: Array, right: Array) -> Array:
        return np.where(np.isnan(left) | np.isnan(right), np.nan, _OPERATORS[type(operator)](left, right))

    def compare(self, operator: ast.cmpop, left: ast.expr, right: ast.expr) -> Array:
        labels, wanted = self.value(left), self.value(right)
        if not (
            isinstance(labels, Labels)
            and isinstance(wanted, str)
            and isinstance(operator, ast.Eq | ast.NotEq)
        ):
            return self.combine(operator, self.numbers(left), self.numbers(right))
        strings = labels.series.cast(pl.String)
        known = strings.drop_nulls().unique().sort().to_list()
        same = [label for label in known if label_key(label) == label_key(wanted)]
        key = f"{strings.name} has {wanted}"
        if not same and key not in self.state:
            raise TextimateError(f'"{strings.name}" never holds "{wanted}". {suggest(wanted, known)}')
        self.state[key] = True
        return as_numbers(strings.is_in(same) == isinstance(operator, ast.Eq))

    def call(self, node: ast.Call) -> Any:
        name, first = _function(node), node.args[0] if node.args else node.keywords[0].value
        settings = [self.value(argument) for argument in node.args[1:]]
        named = {str(keyword.arg): self.value(keyword.value) for keyword in node.keywords}
        if name in _FACTORS:
            return _factor(self.series(first), *settings, **named)
        if name in bases.BASES:
            basis, values, key = bases.BASES[name], self.numbers(first), ast.unparse(node)
            if key not in self.state:
                self.state[key] = basis.learn(values[np.isfinite(values)], *settings, **named)
            return basis.apply(values, self.state[key])
        if len(node.args) + len(named) > 1:
            raise TypeError(name)
        return _ELEMENTWISE[name](self.numbers(first)) if name in _ELEMENTWISE else self.value(first)

    def series(self, node: ast.expr) -> pl.Series:
        if isinstance(node, ast.Name):
            return column(self.data, node.id)
        return pl.Series(self.expression, self.numbers(node), nan_to_null=True)


def _factor(series: pl.Series, ref: Any = None) -> Labels:
    if isinstance(ref, Labels) or np.ndim(ref):
        raise TypeError(ref)
    return Labels(series, ref)
