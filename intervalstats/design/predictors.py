"""The matrix of predictors that every model starts from."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from intervalstats import memory
from intervalstats.arrays import Array
from intervalstats.wording import count

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Column:
    name: str
    is_interval: bool = False
    #: The labels of the categorical and of the other atoms in this column's term.
    factors: frozenset[str] = frozenset()
    numeric: frozenset[str] = frozenset()
    #: The label of the term that this column comes from, such as ``x:g``.
    term: str = ""


@dataclass(frozen=True)
class Predictors:
    """Predictors as lower and upper ends, shape (n, p), without a column for the intercept.

    A point predictor has equal ends. When all are points, ``upper`` is ``lower`` itself.
    With a factor of many levels the ends are stored sparse. ``lower``, ``upper``, ``mid`` and
    ``spr`` are dense all the same, and ``sparse`` and ``sparse_ends`` never make a dense copy.
    """

    columns: tuple[Column, ...]
    stored_lower: Array | csr_array
    stored_upper: Array | csr_array
    intercept: bool
    #: The same predictors with an indicator for every level, for models that ask for them.
    indicators: "Predictors | None" = None
    #: The sum of the terms whose coefficient is fixed at one.
    offset: Array | None = None
    #: The terms after the formula's bar, on which the spread depends.
    spread: "Predictors | None" = None

    def __len__(self) -> int:
        return int(self.stored_lower.shape[0])

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # no dense copy

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def by_level(self) -> "Predictors":
        """A coding in which no level of a factor is the reference."""
        return self if self.indicators is None else self.indicators

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.stored_lower, csr_array)

    @property
    def sparse_ends(self) -> tuple[csr_array, csr_array]:
        return csr_array(self.stored_lower), csr_array(self.stored_upper)

    @property
    def sparse(self) -> csr_array:
        """The mids as a sparse array."""
        if self._are_points:
            return csr_array(self.stored_lower)
        lower, upper = self.sparse_ends
        return (lower + upper) / 2

    @property
    def stored_mid(self) -> Array | csr_array:
        """The mids, sparse if the ends are."""
        return self.sparse if self.is_sparse else self.mid

    @cached_property
    def lower(self) -> Array:
        return self._dense(self.stored_lower)

    @cached_property
    def upper(self) -> Array:
        return self.lower if self._are_points else self._dense(self.stored_upper)

    @property
    def mid(self) -> Array:
        if self._are_points:
            return self.lower
        with np.errstate(invalid="ignore"):  # the whole line has no mid
            return (self.lower + self.upper) / 2

    @property
    def spr(self) -> Array:
        return (self.upper - self.lower) / 2

    def take(self, rows: Array | slice) -> "Predictors":
        lower = self.stored_lower[rows]
        return replace(
            self,
            stored_lower=lower,
            stored_upper=lower if self._are_points else self.stored_upper[rows],
            indicators=None if self.indicators is None else self.indicators.take(rows),
            offset=None if self.offset is None else self.offset[rows],
            spread=None if self.spread is None else self.spread.take(rows),
        )

    def informed_by(self, training: "Predictors") -> "Predictors":
        """Without the columns that are zero in all of the training rows, as an empty cell is."""
        lower, upper = training.stored_lower, training.stored_upper
        keep = np.flatnonzero(abs(lower).sum(axis=0) + abs(upper).sum(axis=0))
        lower, indicators, spread = self.stored_lower[:, keep], self.indicators, self.spread
        if indicators is not None:
            indicators = indicators.informed_by(training.by_level)
        if spread is not None and training.spread is not None:
            spread = spread.informed_by(training.spread)
        return replace(
            self,
            columns=tuple(self.columns[j] for j in keep),
            stored_lower=lower,
            stored_upper=lower if self._are_points else self.stored_upper[:, keep],
            indicators=indicators,
            spread=spread,
        )

    @property
    def _are_points(self) -> bool:
        return self.stored_upper is self.stored_lower

    def _dense(self, stored: Array | csr_array) -> Array:
        if isinstance(stored, np.ndarray):
            return stored
        memory.require(
            4 * len(self) * len(self.columns),  # an estimator makes a few copies
            f"A dense design of {count(len(self), 'row')} and {count(len(self.columns), 'column')}",
            "Use fewer terms, or merge levels of the largest factor.",
        )
        return stored.toarray(order="F")
