"""From a formula's text to its parts and terms.

formulaic expands the operators, but sees only them and stand-in names: it evaluates nothing.
"""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from textimate.core.errors import TextimateError
from textimate.stats.expressions import NAME, QUOTED, amounts_in, variables_in

Term: TypeAlias = tuple[str, ...]
"""The expressions that are multiplied. The intercept has none."""

MAX_LENGTH = 10_000
MAX_TERMS = 5_000
MAX_ORDER = 8
_EXAMPLE = '"y ~ x + z | fixed effects | endogenous ~ instruments"'


@dataclass(frozen=True)
class Formula:
    text: str
    outcome: str
    terms: tuple[Term, ...]
    """The regressors, the endogenous ones included."""
    effects: tuple[tuple[str, ...], ...] = ()
    """For each fixed effect, the columns whose combinations are its levels."""
    instruments: tuple[Term, ...] = ()
    """All that is exogenous, or nothing where no regressor is instrumented."""
    offsets: tuple[str, ...] = ()

    @property
    def regressor_variables(self) -> tuple[str, ...]:
        return variables_of((*self.terms, *self.instruments, self.offsets))

    @property
    def amounts(self) -> set[str]:
        """The variables that nothing in the formula marks as labels."""
        parts = {self.outcome, *(part for term in (*self.terms, *self.instruments) for part in term)}
        return {name for part in (*parts, *self.offsets) for name in amounts_in(part)}

    @property
    def variables(self) -> tuple[str, ...]:
        effects = (name for names in self.effects for name in names)
        return tuple(dict.fromkeys((*variables_in(self.outcome), *self.regressor_variables, *effects)))


def variables_of(terms: tuple[Term, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for term in terms for part in term for name in variables_in(part)))


def parse_formula(text: str) -> Formula:
    """Read "outcome ~ regressors | fixed effects | endogenous ~ instruments", as fixest writes it."""
    if not isinstance(text, str):
        raise TextimateError(f"The formula comes first, as text such as {_EXAMPLE}.")
    parts = [_split(part, "~") for part in _split(text, "|")]
    instrumented = parts.pop() if len(parts) > 1 and len(parts[-1]) == 2 else None
    if [len(part) for part in parts] not in ([2], [2, 1]) or not all(parts[0]):
        raise TextimateError(
            f'Cannot read the formula "{text}". Write it as {_EXAMPLE}, where the last two parts are '
            "optional."
        )
    outcome, regressors = parts[0]
    if len(_split(outcome, "+")) > 1:
        raise TextimateError(
            f'A formula has one outcome. Fit one model for each, or write a sum as "I({outcome})".'
        )
    variables_in(outcome)
    terms = parse_terms(regressors)
    offsets = tuple(term[0] for term in terms if len(term) == 1 and term[0].startswith("offset("))
    terms = tuple(term for term in terms if not set(term) & set(offsets))
    effects = tuple(_effect(name) for name in _split(parts[1][0], "+") if name != "0") if parts[1:] else ()
    if instrumented is None:
        return Formula(text, outcome, terms, effects, (), offsets)
    endogenous, excluded = (tuple(filter(None, parse_terms(side))) for side in instrumented)
    exogenous = tuple(term for term in terms if term not in endogenous)
    return Formula(
        text, outcome, exogenous + endogenous, effects, tuple(dict.fromkeys(exogenous + excluded)), offsets
    )


@lru_cache(maxsize=256)
def parse_terms(text: str) -> tuple[Term, ...]:
    """The terms of a right-hand side, main effects first, as R orders them."""
    from formulaic import Formula as Expansion
    from formulaic.errors import FormulaicError

    skeleton, expressions = _skeleton(text.strip().removeprefix("~"))
    if re.search(r"v\d+\s*\^", skeleton):
        raise TextimateError(f'In "{text}", "^" crosses terms. For a power, write I(x^2).')
    too_many = TextimateError(
        f'"{text}" crosses too many terms: the limits are {MAX_TERMS:,} terms, {MAX_ORDER} variables in '
        'one, and "^3".'
    )
    try:
        if re.search(r"\^\s*+(?![1-3]\s*($|[+)-]))", skeleton) or _most_terms(skeleton) > MAX_TERMS:
            raise too_many
        expanded = [[factor.expr for factor in term.factors] for term in Expansion(skeleton)]
        if any(len(term) > MAX_ORDER for term in expanded):
            raise too_many
        return tuple(tuple(expressions[name] for name in term if name != "1") for term in expanded)
    except (FormulaicError, KeyError, SyntaxError, RecursionError, MemoryError, TypeError) as error:
        raise TextimateError(
            f'Cannot read "{text}" in the formula. Join terms with +, * or :, put arithmetic inside I(), '
            "and put a column name with spaces in backticks, as in `my column`."
        ) from error


def _most_terms(skeleton: str) -> int:
    """An upper bound on the terms that the operators expand to, found without expanding them."""
    as_python = " ".join(skeleton.replace("^", "**").replace(":", "@").split())
    sizes: dict[ast.AST, int] = {}
    for node in reversed(list(ast.walk(ast.parse(as_python or "1", mode="eval").body))):
        size = sizes[node.operand] if isinstance(node, ast.UnaryOp) else 1
        if isinstance(node, ast.BinOp):
            left, right = sizes[node.left], sizes[node.right]
            size = {
                ast.Mult: left + right + left * right,
                ast.MatMult: left * right,
                ast.Pow: left ** getattr(node.right, "value", 3),
            }.get(type(node.op), left + right)
        sizes[node] = min(size, MAX_TERMS + 1)
    return max(sizes.values())


def _skeleton(text: str) -> tuple[str, dict[str, str]]:
    """The operators, with a stand-in for each checked variable or call."""
    stand_ins: dict[str, str] = {}
    pieces, position, masked = [], 0, _masked(text)
    while position < len(text):
        match = re.compile(rf"`_*`|{NAME}(\s*\()?|(\*\*|[-+*:/^()\s]|\d+(?![\w.]))").match(masked, position)
        if match is None:
            raise TextimateError(
                f'"{text[position:].strip()}" is not allowed in a formula. Put arithmetic inside I(), and '
                "an unusual column name in backticks, as in `my column`."
            )
        end = _closing(masked, match.end()) if match[1] else match.end()
        if match[2]:
            pieces.append(match[2].replace("**", "^"))
        else:
            variables_in(expression := text[position:end])
            pieces.append(f" {stand_ins.setdefault(expression, f'v{len(stand_ins)}')} ")
        position = end
    return "".join(pieces), {name: expression for expression, name in stand_ins.items()}


def _masked(text: str) -> str:
    """The text with whatever is quoted blanked out, so that its brackets and operators do not count."""
    if len(text) > MAX_LENGTH:
        raise TextimateError(f"A formula can have at most {MAX_LENGTH:,} characters.")
    return re.sub(QUOTED, lambda match: match[0][0] + "_" * (len(match[0]) - 2) + match[0][0], text)


def _closing(masked: str, start: int) -> int:
    depth = 1
    for position in range(start, len(masked)):
        depth += (masked[position] == "(") - (masked[position] == ")")
        if depth == 0:
            return position + 1
    raise TextimateError("A bracket in the formula is never closed.")


def _split(text: str, mark: str) -> list[str]:
    """Split at each `mark` that is outside brackets and quotes."""
    cuts, depth = [-1], 0
    for position, character in enumerate(_masked(text)):
        depth += (character == "(") - (character == ")")
        if character == mark and depth == 0:
            cuts.append(position)
    return [text[start + 1 : end].strip() for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True)]


def _effect(text: str) -> tuple[str, ...]:
    names = [name for part in _split(text, "^") for name in _split(part, ":")]
    if not all(re.fullmatch(rf"`[^`]+`|{NAME}", name) for name in names):
        raise TextimateError(f'A fixed effect is a column, or columns joined by "^", but got "{text}".')
    return tuple(name.strip("`") for name in names)
