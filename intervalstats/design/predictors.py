"""The matrix of predictors that every model starts from."""

from dataclasses import dataclass, replace

import numpy as np

from intervalstats.arrays import Array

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
    """

    columns: tuple[Column, ...]
    lower: Array
    upper: Array
    intercept: bool
    #: The same predictors with an indicator for every level, for models that ask for them.
    indicators: "Predictors | None" = None
    #: The sum of the terms whose coefficient is fixed at one.
    offset: Array | None = None
    #: The terms after the formula's bar, on which the spread depends.
    spread: "Predictors | None" = None

    def __len__(self) -> int:
        return len(self.lower)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def by_level(self) -> "Predictors":
        """A coding in which no level of a factor is the reference."""
        return self if self.indicators is None else self.indicators

    @property
    def mid(self) -> Array:
        if self.upper is self.lower:
            return self.lower
        with np.errstate(invalid="ignore"):  # the whole line has no mid
            return (self.lower + self.upper) / 2

    @property
    def spr(self) -> Array:
        return (self.upper - self.lower) / 2

    def take(self, rows: Array | slice) -> "Predictors":
        lower = self.lower[rows]
        return replace(
            self,
            lower=lower,
            upper=lower if self.upper is self.lower else self.upper[rows],
            indicators=None if self.indicators is None else self.indicators.take(rows),
            offset=None if self.offset is None else self.offset[rows],
            spread=None if self.spread is None else self.spread.take(rows),
        )
