"""Evaluating a compiled atom on all rows, in the same way at fit and at prediction.

The atom is computed in steps, one for each call and each argument. Beside its value, a step has a
:class:`_Trace` of the rows that it lacks, which follows from those of its arguments by its rule.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from intervalstats.arrays import Array
from intervalstats.design import coding
from intervalstats.design.functions import Category, Ends
from intervalstats.design.missing import (
    Values,
    blank,
    call,
    call_without_gaps,
    differ,
    gaps_in,
    gaps_in_arguments,
    is_empty,
    is_per_row,
    tidy,
    with_gaps,
)
from intervalstats.design.rules import ROW_BY_ROW, Reach, Rule, rows_to_check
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
            value, name = _tidy(data[self.label]), self.label
            gaps, inputs = gaps_in([value], len(value)), data.only([name])
            return Reading(value, gaps, np.zeros_like(gaps), inputs, (name,), frozenset([name]))
        inputs = data.only([*self.names, *self.steps_across_rows])
        pairs = {label: pair.read(data, missing_end) for label, pair in self.pairs.items()}
        half = np.zeros(len(data.index), dtype=bool)
        for label, ends in pairs.items():
            inputs |= {**ends.inputs, label: ends.value}
            half |= ends.half
        try:
            run = _Run(self, inputs, pairs)
            value = run.evaluate()
        except InputError:
            gaps = gaps_in(map(_tidy, inputs.only([*self.names, *pairs]).values()), len(half))
            if not gaps.all():
                raise
            return Reading(pd.Series(np.nan, data.index), gaps, half, inputs)  # nothing to compute
        self.fitted = True
        if self.needs_check and self._check_row_by_row(run, value):
            run = _Run(self, inputs, pairs)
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

    def _check_row_by_row(self, whole: "_Run", value: pd.Series | pd.DataFrame) -> bool:
        """Evaluate some rows on their own, and say whether a step was found to need the others."""
        self.needs_check, before = False, dict(self.rules)
        for some in rows_to_check(value):
            expected = NamedColumns(whole.steps, whole.index).take(some)
            pairs = {label: ends.take(some) for label, ends in whole.pairs.items()}
            _Run(self, whole.inputs.take(some), pairs, expected).evaluate()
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


@dataclass(frozen=True)
class _Trace:
    """What a value lacks and where it came from. The masks have an entry for each row."""

    gaps: Array
    #: The gaps that missing data explain. The others are undefined, as ``np.log(-1)`` is.
    missing: Array
    direct: tuple[str, ...]  # these two as in Reading
    unlagged: frozenset[str]

    @classmethod
    def union(cls, traces: list["_Trace"], nobs: int) -> "_Trace":
        if len(traces) == 1:
            return traces[0]
        gaps, missing = np.zeros((2, nobs), dtype=bool)
        for trace in traces:
            gaps |= trace.gaps
            missing |= trace.missing
        direct = dict.fromkeys(name for trace in traces for name in trace.direct)
        unlagged = frozenset(name for trace in traces for name in trace.unlagged)
        return cls(gaps, missing, tuple(direct), unlagged)


class _Run:
    """One evaluation. The compiled code calls ``column``, ``series``, ``step`` and ``call``.

    With ``expected``, the steps' values from a run on all rows, it is a check: a step that gives
    something else is marked as reading all rows, and the run goes on with the expected value.
    """

    def __init__(
        self,
        expression: Expression,
        inputs: NamedColumns,
        pairs: dict[str, Reading],
        expected: Any = (),
    ) -> None:
        self.expression, self.inputs, self.pairs, self.expected = (
            expression,
            inputs,
            pairs,
            expected,
        )
        self.index = inputs.index
        self.steps: dict[str, Any] = {}
        #: A stack: each step replaces the traces of its arguments with its own.
        self.traces: list[_Trace] = []
        self.column_traces = {
            label: _Trace(
                gaps_in([ends.value], len(self.index)), ends.missing, (label,), ends.unlagged
            )
            for label, ends in pairs.items()
        }
        #: The errors of the calls that had to be made without the rows that have gaps.
        self.refusals: dict[str, Exception] = {}
        #: By step that reads other rows, the rows in which it met undefined values.
        self.undefined: dict[str, Array] = {}
        #: Whether NumPy has made a NaN out of numbers.
        self.was_invalid = False

    def evaluate(self) -> pd.Series | pd.DataFrame:
        label = self.expression.label
        try:
            with np.errstate(all="ignore", invalid="call", call=self._note_invalid):
                return _plain(self.step(label, self._value, is_whole=True))
        except InputError as error:
            raise InputError(f"In {label}: {error}") from None
        except Exception as error:
            self._blame(error)
            raise InputError(
                f"{label} could not be evaluated. {type(error).__name__}: {error}"
            ) from error

    def _note_invalid(self, *_: Any) -> None:
        self.was_invalid = True

    def _value(self) -> pd.Series | pd.DataFrame:
        value = eval(self.expression.code, {"__run": self, **self.expression.constants})
        if isinstance(value, Category):
            self.expression.category, value = replace(value, values=None), value.values
        if not self.expression.column_names and np.ndim(value) == 0:  # the 0 of [0, hi]
            return pd.Series(value, self.index)
        shape = (len(self.index), len(value)) if isinstance(value, Mapping) else np.shape(value)
        if shape[:1] != (len(self.index),) or len(shape) > 2:
            raise InputError(
                f"A term must give one value for each of the {len(self.index):,} rows, and this "
                f"gives an array of shape {shape}. An interval is written [lower, upper], with "
                "any function applied to each end."
            )
        if len(shape) == 2 and not isinstance(value, Ends):
            return coding.as_basis(value, self.index)
        return value if len(shape) == 2 else self._aligned(value)

    def _aligned(self, value: Any) -> pd.Series:
        value = np.asarray(value) if isinstance(value, np.ndarray) else value
        return tidy(columns.align(value, self.index, "the result"))

    def column(self, name: str, as_stored: bool = False) -> Any:
        """A copy of an input. Whole numbers become floats, so that arithmetic cannot overflow."""
        values, dtypes = _tidy(self.inputs[name]), self.expression.dtypes
        if name not in self.column_traces:
            gaps = gaps_in([values], len(values))
            self.column_traces[name] = _Trace(gaps, gaps, (name,), frozenset([name]))
        self.traces.append(self.column_traces[name])
        if isinstance(values, pd.DataFrame):
            return values.copy()
        if is_empty(values):
            if name in dtypes:
                return Values(blank(dtypes[name], values.rename(name)))
        elif name not in dtypes and (holds := columns.holds(values)) != "interval":
            dtypes[name] = {"boolean": "boolean", "number": float}.get(holds, values.dtype)
        if values.dtype != float and columns.holds(values) == "number":
            numbers = columns.to_numbers(values, repr(name))
            is_whole = values.dtype.kind in "iu"
            if not is_whole or not (np.abs(numbers) > 2**53).any():  # floats would merge such ids
                whole = "Int64" if values.hasnans else "int64"
                values = values.astype(whole) if is_whole and as_stored else numbers
        return Values(values, self.index, name=name, copy=True)

    def series(self, value: Any) -> Any:
        """A bare array as a column, so that it has pandas' methods with gaps and without."""
        is_vector = isinstance(value, np.ndarray) and value.shape == (len(self.index),)
        return Values(np.asarray(value), self.index) if is_vector else value

    def step(self, label: str, compute: Callable[[], Any], is_whole: bool = False) -> Any:
        """The value of one call or argument, with the gaps that its rule gives it."""
        if label in self.expression.summaries and not is_whole:
            return self.expression.summaries[label]
        if label not in self.expected:
            return self._step(label, compute, is_whole)
        rules, start = self.expression.rules, len(self.traces)
        expected = self.expected[label]
        with suppress(Exception):  # whatever the user's function raises, it needs more rows
            value = self._step(label, compute, is_whole)
            if not differ(self.steps[label], expected):
                return value
        if not rules.get(label, ROW_BY_ROW).reach:
            rules[label] = Rule(Reach.ALL)
        gaps = gaps_in([expected], len(expected))
        self.traces[start:] = [_Trace(gaps, gaps, (label,), frozenset())]
        return Values(expected) if isinstance(expected, pd.Series) else expected

    def _step(self, label: str, compute: Callable[[], Any], is_whole: bool) -> Any:
        expression, start = self.expression, len(self.traces)
        rule = expression.rules.get(label, ROW_BY_ROW)
        value = self.inputs[label] if rule.reach and label in self.inputs else compute()
        if isinstance(value, pd.Series) and len(value) == len(self.index) and not is_whole:
            value = Values(tidy(value))
        on_rows = None if rule.summarises and not is_whole else self._on_rows(value)
        if on_rows is None:
            is_summary = rule.summarises or (not rule.reach and _is_summary(value, self.index))
            if is_summary and not expression.fitted:
                expression.summaries[label] = value
                del self.traces[start:]
            return value  # any other, such as x.groupby(g), hands its traces on to the next step
        if isinstance(value, pd.Series) and not (rule.reach or expression.fitted):
            expression.reorders |= not value.index.equals(self.index)

        read = _Trace.union(self.traces[start:], len(self.index))
        gaps = gaps_in([on_rows], len(on_rows))
        if not rule.fills and (read.gaps & ~gaps).any():
            gaps |= read.gaps
            value = on_rows = with_gaps(on_rows, gaps, self.index)
        trace = replace(read, gaps=gaps, missing=gaps & read.missing)
        self.traces[start:] = [self._across_rows(label, rule, read, trace) if rule.reach else trace]
        self.steps[label] = _plain(on_rows)
        return value

    def _across_rows(self, label: str, rule: Rule, read: _Trace, trace: _Trace) -> _Trace:
        """The trace of a lag or its like, in which a gap stands for rows that are not there."""
        if (undefined := read.gaps & ~read.missing).any():
            self.undefined.setdefault(label, undefined)
        # A function of the user's could hide both a lag and the logarithm of a negative number.
        missing = trace.missing if self.was_invalid and rule == Rule(Reach.ALL) else trace.gaps
        return _Trace(trace.gaps, missing, (label,), rule.unlagged if rule.lags else read.unlagged)

    def _on_rows(self, value: Any) -> pd.Series | pd.DataFrame | None:
        """A value as a column or a table on the data's index, if it has an entry for each row."""
        is_list = isinstance(value, list | tuple) and len(value) == len(self.index)
        if is_list and all(map(pd.api.types.is_scalar, value)):
            return pd.Series(value, self.index)
        if isinstance(value, pd.Index) or not is_per_row(value, len(self.index)):
            return None
        if isinstance(value, pd.DataFrame):
            return value
        if value.ndim > 1:
            return pd.DataFrame(np.asarray(value).reshape(len(value), -1), self.index)
        with suppress(InputError):  # it is on some other index
            return columns.align(value, self.index, "")
        return None

    def call(self, label: str, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """A transform learns from the rows without gaps. Other calls get them if all rows fail."""
        if coding.is_stateful(function):
            kwargs["_state"] = self.expression.states.setdefault(label, {})
            if self.expression.in_fold and function is coding.TRANSFORMS["bs"]:
                kwargs.setdefault("extrapolation", "extend")  # to the held-out extremes
            return call_without_gaps(function, args, kwargs, self.index)
        try:
            return call(function, args, kwargs, self.index)
        except Exception as error:
            if not gaps_in_arguments(args, kwargs, self.index).any():
                raise
            self.refusals[label] = error
        return call_without_gaps(function, args, kwargs, self.index)

    def _blame(self, error: Exception) -> None:
        """Arithmetic fails on text and on intervals; say which column it is."""
        label = self.expression.label
        for name, values in self.inputs.only(self.expression.names).items():
            holds = columns.holds(values) if isinstance(values, pd.Series) else ""
            if holds == "text" and isinstance(error, TypeError | NotImplementedError):
                columns.to_numbers(values, f"In {label}, the column {name!r}")
            if holds == "interval":
                raise InputError(
                    f"{label} could not be evaluated ({error}), as {name!r} holds intervals. "
                    f"Work on its ends, as in [np.sqrt(lower({name})), np.sqrt(upper({name}))]."
                ) from error


def _tidy(values: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    return tidy(values) if isinstance(values, pd.Series) else values


def _plain(values: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    return pd.Series(values) if isinstance(values, Values) else values


def _is_summary(value: Any, index: pd.Index) -> bool:
    """Whether a value that has no entry for each row describes the rows as a whole."""
    if is_per_row(value, len(index)):
        return False
    if isinstance(value, pd.Series):  # x.dropna() is some of the rows, and no summary of them
        return not (value.index.names == index.names and value.index.isin(index).all())
    if isinstance(value, list | tuple):
        return len(value) != len(index) and all(map(pd.api.types.is_scalar, value))
    return isinstance(value, np.ndarray) or pd.api.types.is_scalar(value)
