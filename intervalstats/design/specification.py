"""The one path from a formula and a table to arrays, at fit and at prediction."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from intervalstats.arrays import Array
from intervalstats.design import syntax, terms
from intervalstats.design.compiler import Scope
from intervalstats.design.expression import Expression, Sources, take
from intervalstats.design.factors import Factor
from intervalstats.design.predictors import Predictors
from intervalstats.design.rows import MissingRule
from intervalstats.errors import FormulaError, InputError
from intervalstats.intervals import columns
from intervalstats.wording import listing, near_match, quote


@dataclass
class Specification:
    """A formula with its names settled, and with what it learnt from the fitted rows."""

    response: Factor
    terms: terms.Terms
    by_level: bool
    rule: MissingRule
    #: The caller's variables that served as columns. New data must bring their own.
    borrowed: frozenset[str]

    @property
    def factors(self) -> list[Factor]:
        return list(self.terms.factors.values())

    def values(self, sources: Sources, index: pd.Index) -> dict[str, Any]:
        return {key: factor.values(sources, index) for key, factor in self.terms.factors.items()}

    def predictors(self, sources: Sources, index: pd.Index) -> Predictors:
        return self.terms.matrix(self.values(sources, index), index, self.by_level)

    def new_rows(self, data: Any, response: bool = False) -> "NewRows":
        """Read new data. Rows that lack a value are set aside, not refused."""
        frame = columns.as_frame(data)
        factors = [self.response] * response + self.factors
        labels = column_labels(frame)
        needed = set().union(*(factor.expression.column_names for factor in factors))
        if lacking := sorted(needed - labels.keys()):
            hint = near_match(lacking[0], labels.keys() - needed)
            if lacking[0] in self.borrowed:
                hint += " At fit it came from a variable of yours; new data need it as a column."
            raise InputError(f"The new data have no column {listing(lacking, last='or')}.{hint}")

        sources = read_sources(factors, lambda name: columns.pick(frame, labels[name]), frame.index)
        lenient = MissingRule("drop", "open" if self.rule.missing_end == "open" else "drop")
        complete = np.ones(len(frame), dtype=bool)
        for factor in factors:
            whole, half = lenient.gaps(factor.expression, sources, frame.index)
            complete &= ~(whole | half)
        if not complete.any():
            return NewRows(frame.index, complete, None, None)
        if not complete.all():
            sources = take(sources, np.flatnonzero(complete))
        index = frame.index[complete]
        ends = self.response_ends(sources, index) if response else None
        return NewRows(frame.index, complete, self.predictors(sources, index), ends)

    def response_ends(self, sources: Sources, index: pd.Index) -> tuple[Array, Array]:
        value = self.response.values(sources, index)
        if self.response.kind == "category":
            raise FormulaError("The response must be numbers or intervals, not a factor.")
        lower, upper = value if self.response.kind == "interval" else (value, value)
        return lower.copy(), upper.copy()


@dataclass(frozen=True)
class NewRows:
    """Data to predict for. The arrays cover the complete rows, and are None without any."""

    index: pd.Index
    complete: Array
    predictors: Predictors | None
    response: tuple[Array, Array] | None

    def spread_out(self, compute: Callable[[Predictors], Array], width: tuple[int, ...]) -> Array:
        """One result for each row of the data, NaN for the incomplete ones."""
        result = np.full((len(self.index), *width), np.nan)
        if self.predictors is not None:
            result[self.complete] = compute(self.predictors)
        return result


def column_labels(frame: pd.DataFrame) -> dict[str, Any]:
    """A formula spells every column as text, a column labelled 2020 too."""
    return {str(label): label for label in frame.columns}


def read_sources(
    factors: Iterable[Factor], column: Callable[[str], Any], index: pd.Index
) -> dict[str, Any]:
    sources: dict[str, Any] = {}
    for factor in factors:
        sources |= factor.expression.read(column, index)
    return sources


def specify(
    formula: str,
    frame: pd.DataFrame,
    variables: Mapping[str, Any],
    rule: MissingRule,
    by_level: bool,
    reserved: Iterable[str],
) -> tuple[Specification, dict[str, Any]]:
    """Settle a formula's names and terms, and fetch its sources for all rows.

    ``.`` stands for every column but the ``reserved`` ones and the ends of intervals.
    """
    left, right = syntax.scan(formula)
    labels = column_labels(frame)
    scope = Scope(labels, variables, len(frame))
    response = scope.compile(left)
    atoms = {token: scope.compile(token) for token in right if token.kind == "atom"}

    keys: dict[tuple[str, str], str] = {}
    expressions: dict[str, Expression] = {}

    def key_of(expression: Expression) -> str:
        key = keys.setdefault((expression.label, expression.code), terms.placeholder(len(keys)))
        expressions.setdefault(key, expression)
        return key

    taken = response.column_names.union(
        reserved, *(atom.column_names for atom in atoms.values() if atom.pairs)
    )
    rest = [name for name in labels if name not in taken]
    syntax.check_size(right, len(rest))
    pieces = []
    for token in right:
        if token.kind == "." and not rest:
            raise token.error("'.' stands for the other columns, and the data have none.")
        if token.kind == ".":
            pieces.append(terms.balanced_sum([key_of(Expression.of_column(n)) for n in rest]))
        else:
            pieces.append(key_of(atoms[token]) if token.kind == "atom" else token.text)

    expanded = terms.expand(" ".join(pieces), formula)
    kept = [term for term in expanded if any(key in expressions for key in term)]
    intercept = ("1",) in expanded
    if not kept and not intercept:
        raise FormulaError(
            f"{quote(formula)} has no predictor and no intercept, so nothing to fit."
        )
    used = dict.fromkeys(key for term in kept for key in term if key in expressions)
    factors = {key: Factor(expressions[key]) for key in used}
    specification = Specification(
        Factor(response, is_response=True),
        terms.Terms(kept, factors, intercept),
        by_level,
        rule,
        frozenset(scope.borrowed),
    )

    def column(name: str) -> Any:
        if name in labels:
            return columns.pick(frame, labels[name])
        return _as_column(name, scope.borrowed[name], frame.index)

    return specification, read_sources(
        [specification.response, *factors.values()], column, frame.index
    )


def _as_column(name: str, value: Any, index: pd.Index) -> Any:
    """A variable of the caller's on the data's rows."""
    what = f"the variable {quote(name)}"
    if np.ndim(value) == 1:
        return columns.align(value, index, what).copy()
    if not isinstance(value, pd.DataFrame):
        return pd.DataFrame(np.array(value), index=index)
    positions = pd.Series(np.arange(len(value)), index=value.index)
    return value.iloc[columns.align(positions, index, what).to_numpy()]
