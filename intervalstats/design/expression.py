"""A compiled atom: what it learns at the fit, and its value on any rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from intervalstats.arrays import Array
from intervalstats.design import coding
from intervalstats.design.evaluate import Run
from intervalstats.design.functions import Category, Ends
from intervalstats.design.missing import (
    gaps_in,
    tidy,
)
from intervalstats.design.rules import Reach, Rule, rows_to_check
from intervalstats.design.table import NamedColumns
from intervalstats.errors import InputError
from intervalstats.intervals import columns
from intervalstats.wording import rows

_SIDES = pd.Index(["lower", "upper"])


@dataclass(frozen=True)
class Reading:
    """An atom's value in every row. A NaN that is not ``missing`` is undefined."""

    value: pd.Series | pd.DataFrame
    missing: Array
    #: The missing rows in which an interval lacks one end only.
    half: Array
    #: What the value was computed from: columns, intervals, and calls that read other rows.
    inputs: NamedColumns
    #: The inputs from which each row takes its own cell.
    direct: tuple[str, ...] = ()
    #: The columns that reach the value neither through a lag nor through a summary.
    unlagged: frozenset[str] = frozenset()

    def take(self, rows: Array) -> "Reading":
        value, inputs = self.value.iloc[rows], self.inputs.take(rows)
        return replace(
            self, value=value, missing=self.missing[rows], half=self.half[rows], inputs=inputs
        )


@dataclass
class Expression:
    """An atom's code, with all that it needs and has learnt to be evaluated on new data."""

    label: str
    code: str = ""  # empty for a plain column or interval
    names: list[str] = field(default_factory=list)  # of the columns that the code reads
    pairs: dict[str, "Pair"] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)
    #: By the text of the call: the state of a transform such as ``center(x)``, and the value of
    #: a summary such as ``x.mean()``.
    states: dict[str, dict[str, Any]] = field(default_factory=dict)
    summaries: dict[str, Any] = field(default_factory=dict)
    #: By column, the dtype in which it can have gaps. New rows that are all blank cannot show it.
    dtypes: dict[str, Any] = field(default_factory=dict)
    #: By the text of the step. A step that is not listed acts row by row.
    rules: dict[str, Rule] = field(default_factory=dict)
    #: Whether that has yet to be checked. Operators and ufuncs cannot mix rows.
    needs_check: bool = False
    #: Whether a step puts the rows in another order, after which a lag could come from anywhere.
    reorders: bool = False
    category: Category | None = None
    fitted: bool = False
    in_fold: bool = False
    #: What an axis calls it, if that is not the label.
    caption: str = ""

    def __getstate__(self) -> dict[str, Any]:
        # Plain pickle refuses modules and lambdas, and no pickle takes formulaic's cr().
        known = {id(function): name for name, function in coding.TRANSFORMS.items()}
        named = {key: known[id(each)] for key, each in self.constants.items() if id(each) in known}
        others = {key: each for key, each in self.constants.items() if key not in named}
        return {**vars(self), "constants": (named, cloudpickle.dumps(others))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        named, others = state["constants"]
        constants = {key: coding.TRANSFORMS[name] for key, name in named.items()}
        vars(self).update(state, constants=constants | cloudpickle.loads(others))

    def parts(self) -> Iterator["Expression"]:
        """This expression, and those of the interval ends inside it."""
        yield self
        for pair in self.pairs.values():
            yield from pair.lower.parts()
            yield from pair.upper.parts()

    @property
    def column_names(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.parts() for name in part.names))

    @property
    def steps_across_rows(self) -> list[str]:
        """The steps, at any depth, that read other rows."""
        return [label for part in self.parts() for label, rule in part.rules.items() if rule.reach]

    @property
    def lags(self) -> dict[str, Rule]:
        """The steps that depend on the order of the rows: lags, windows and running totals."""
        steps = (step for part in self.parts() for step in part.rules.items())
        return {label: rule for label, rule in steps if rule.reach in (Reach.NEAR, Reach.PAST)}

    @property
    def reach(self) -> Reach:
        if any(part.reorders for part in self.parts()):
            return Reach.ALL
        rules = (rule for part in self.parts() for rule in part.rules.values())
        return max((rule.reach for rule in rules), default=Reach.OWN)

    @property
    def looks_ahead(self) -> bool:
        return any(rule.looks_ahead for part in self.parts() for rule in part.rules.values())

    def for_fold(self) -> "Expression":
        """A copy that has yet to learn from any rows."""
        pairs = {
            label: replace(pair, lower=pair.lower.for_fold(), upper=pair.upper.for_fold())
            for label, pair in self.pairs.items()
        }
        return replace(self, pairs=pairs, states={}, summaries={}, fitted=False, in_fold=True)

    def read(self, data: NamedColumns, missing_end: str) -> Reading:
        """Evaluate on all rows. A call that reads other rows is looked up if the data have it."""
        if self.label in self.pairs:
            return self.pairs[self.label].read(data, missing_end)
        if not self.code:
            value, name = tidy(data[self.label]), self.label
            gaps, inputs = gaps_in([value], len(value)), data.only([name])
            return Reading(value, gaps, np.zeros_like(gaps), inputs, (name,), frozenset([name]))
        order = data.order
        if order and order.is_declared and (self.reach or self.needs_check) and not order.is_sorted:
            in_time = data.only(self.column_names).take(order.rows).ordered(order.take(order.rows))
            return self.read(in_time, missing_end).take(order.places)
        inputs = data.only([*self.names, *self.steps_across_rows])
        pairs = {label: pair.read(data, missing_end) for label, pair in self.pairs.items()}
        half = np.zeros(len(data.index), dtype=bool)
        for label, ends in pairs.items():
            inputs |= {**ends.inputs, label: ends.value}
            half |= ends.half
        try:
            run = Run(self, inputs, pairs)
            value = run.evaluate()
        except InputError:
            gaps = gaps_in(map(tidy, inputs.only([*self.names, *pairs]).values()), len(half))
            if not gaps.all():
                raise
            return Reading(pd.Series(np.nan, data.index), gaps, half, inputs)  # nothing to compute
        self.fitted = True
        if self.needs_check and self._check_row_by_row(run, value):
            run = Run(self, inputs, pairs)
            value = run.evaluate()
        for label, undefined in run.undefined.items():
            raise InputError(
                f"{label} reads values that are undefined (NaN) in {rows(data.index[undefined])}, "
                "as the logarithm of a negative number is. Change the expression, or set the "
                "cells to NaN in the data."
            )
        trace = run.traces[-1]
        inputs |= {label: run.steps[label] for label in trace.direct if label in self.rules}
        return Reading(
            value, trace.missing, half & trace.missing, inputs, trace.direct, trace.unlagged
        )

    def _check_row_by_row(self, whole: Run, value: pd.Series | pd.DataFrame) -> bool:
        """Evaluate some rows on their own, and say whether a step was found to need the others."""
        self.needs_check, before = False, dict(self.rules)
        for some in rows_to_check(value):
            expected = NamedColumns(whole.steps, whole.index).take(some)
            pairs = {label: ends.take(some) for label, ends in whole.pairs.items()}
            Run(self, whole.inputs.take(some), pairs, expected).evaluate()
        for label in whole.refusals.keys() & self.steps_across_rows:
            raise InputError(
                f"{label} reads other rows, and fails on the gaps in its data "
                f"({whole.refusals[label]}). Make it accept NaN, or fill the gaps with .fillna()."
            )
        return self.rules != before


@dataclass
class Pair:
    """``[lower, upper]``, each end an expression of its own."""

    label: str
    lower: Expression
    upper: Expression
    can_be_open: bool  # not inside mid() or spr()

    def read(self, data: NamedColumns, missing_end: str) -> Reading:
        """``missing_end`` is the user's option, or "open or drop" to drop what cannot be open."""
        low, high = (end.read(data, missing_end) for end in (self.lower, self.upper))
        inputs = low.inputs | high.inputs
        lower = self._numbers(low.value, "lower")
        upper = self._numbers(high.value, "upper")
        missing, one = low.missing | high.missing, low.missing != high.missing
        if one.any() and missing_end.startswith("open") and self.can_be_open:
            lower = np.where(low.missing, -self._limit(self.lower, -1, data), lower)
            upper = np.where(high.missing, self._limit(self.upper, 1, data), upper)
            missing, one = missing & ~one, np.zeros_like(one)
        elif one.any() and not missing_end.endswith("drop"):
            remedy = (
                "If a missing end means an open one, as in Stata, pass missing_end='open'."
                if self.can_be_open
                else "An open interval has no mid or spread, so fill in a limit with .fillna()."
            )
            raise InputError(
                f"{self.label} has one end missing in {rows(data.index[one])}. {remedy} "
                "To leave these rows out, pass missing_end='drop'."
            )
        ends = np.array([lower, upper])
        np.copyto(ends, np.nan, where=missing)
        value = Ends(ends.T, data.index, _SIDES, copy=False)
        return Reading(
            value, missing, one | low.half | high.half, inputs, (), low.unlagged | high.unlagged
        )

    def _numbers(self, value: pd.Series | pd.DataFrame, side: str) -> Array:
        name = f"The {side} end of {self.label}"
        if isinstance(value, pd.DataFrame):
            if value.shape[1] != 1:
                raise InputError(f"{name} must be one column, and has {value.shape[1]}.")
            value = value.iloc[:, 0]
        return columns.to_numbers(value, name)

    def _limit(self, end: Expression, outward: int, data: NamedColumns) -> Array:
        """How far an end goes as its gaps run to infinity: np.maximum(lo, 0) stops at zero.

        Both infinities are tried, since the expression may be decreasing.
        """
        numbers = {
            name: pd.Series(columns.to_numbers(values, name), data.index)
            for name, values in data.only([*end.column_names, *end.steps_across_rows]).items()
            if isinstance(values, pd.Series) and columns.holds(values) == "number"
        }
        limits = []
        for limit in (-np.inf, np.inf):
            filled = data | {name: values.fillna(limit) for name, values in numbers.items()}
            limits.append(outward * self._numbers(end.read(filled, "drop").value, "open"))
        farthest = np.maximum(*limits)
        return np.where(np.isfinite(farthest), farthest, np.inf)
