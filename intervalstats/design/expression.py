"""Evaluating a compiled atom on all rows, in the same way at fit and at prediction.

An atom is missing in the rows where its value is. Nothing here goes by the name of a function:
whether a call summarises the rows, or reads other rows than its own, is seen from what it returns.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from intervalstats.arrays import Array
from intervalstats.design import coding, gaps, probes
from intervalstats.design.functions import Category, Ends
from intervalstats.design.gaps import Values
from intervalstats.design.table import Table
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
    inputs: Table
    #: The inputs from which each row takes its own cell.
    direct: tuple[str, ...]

    def take(self, rows: Array) -> "Reading":
        value, inputs = self.value.iloc[rows], self.inputs.take(rows)
        return Reading(value, self.missing[rows], self.half[rows], inputs, self.direct)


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
    #: The calls whose value in a row depends on other rows, as a lag or a rank does.
    across: set[str] = field(default_factory=set)
    #: Whether that is still to be found out. Operators and ufuncs cannot mix rows.
    unprobed: bool = False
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
    def other_rows(self) -> set[str]:
        """The calls, at any depth, that read other rows."""
        return set().union(*(part.across for part in self.parts()))

    def for_fold(self) -> "Expression":
        """A copy that has yet to learn from any rows."""
        pairs = {
            label: replace(pair, lower=pair.lower.for_fold(), upper=pair.upper.for_fold())
            for label, pair in self.pairs.items()
        }
        return replace(self, pairs=pairs, states={}, summaries={}, fitted=False, in_fold=True)

    def read(self, data: Table, missing_end: str) -> Reading:
        """Evaluate on all rows. A call that reads other rows is looked up if the data have it."""
        if self.label in self.pairs:
            return self.pairs[self.label].read(data, missing_end)
        given = [label for label in self.across if label in data]
        inputs = data.only([*self.names, *given])
        explained, half = np.zeros((2, len(data.index)), dtype=bool)
        for label, pair in self.pairs.items():
            ends = pair.read(data, missing_end)
            inputs |= {**ends.inputs, label: ends.value}
            explained |= ends.missing
            half |= ends.half

        def own_gaps() -> Array:
            return explained | gaps.in_any(map(_tidy, inputs.only(self.names).values()), len(half))

        try:
            run = _Run(self, inputs)
            value = run.evaluate()
        except InputError:
            if not own_gaps().all():
                raise
            return Reading(pd.Series(np.nan, data.index), own_gaps(), half, inputs, ())
        self.fitted = True
        if self.unprobed:
            self._find_calls_across_rows(run)
            if self.across:
                run = _Run(self, inputs)
                value = run.evaluate()

        across = {label: run.steps[label] for label in run.direct if label in self.across}
        missing = gaps.in_any([value], len(half))
        if missing.any():
            missing &= own_gaps() | gaps.in_any(across.values(), len(half))
            if across and not given:
                own = inputs.only([*self.names, *self.pairs])
                missing &= ~probes.undefined(self._nan_rows, own, explained, run.was_invalid)
        return Reading(value, missing, half & missing, inputs | across, tuple(run.direct))

    def _nan_rows(self, inputs: Table) -> Array:
        return gaps.in_any([_Run(self, inputs).evaluate()], len(inputs.index))

    def _find_calls_across_rows(self, whole: "_Run") -> None:
        """Evaluate a few rows on their own, and see which calls keep their values."""
        self.unprobed = False
        for few in probes.few_rows(whole.inputs.only(self.names)):
            expected = Table(whole.steps, whole.inputs.index).take(few)
            _Run(self, whole.inputs.take(few), expected).evaluate()
        for label in self.across & whole.refusals.keys():
            raise InputError(
                f"{label} reads other rows, and fails on the gaps in its data "
                f"({whole.refusals[label]}). Make it accept NaN, or fill the gaps with .fillna()."
            )


@dataclass
class Pair:
    """``[lower, upper]``, each end an expression of its own."""

    label: str
    lower: Expression
    upper: Expression
    can_be_open: bool  # not inside mid() or spr()

    def read(self, data: Table, missing_end: str) -> Reading:
        """``missing_end`` is the user's option, or "open or drop" to drop what cannot be open."""
        low, high = (end.read(data, missing_end) for end in (self.lower, self.upper))
        inputs = low.inputs | high.inputs
        lower = self._numbers(low.value, "lower")
        upper = self._numbers(high.value, "upper")
        missing, one = low.missing | high.missing, low.missing != high.missing
        if one.any() and missing_end.startswith("open") and self.can_be_open:
            lower = np.where(low.missing, -self._reach(self.lower, -1, data), lower)
            upper = np.where(high.missing, self._reach(self.upper, 1, data), upper)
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
        return Reading(value, missing, one | low.half | high.half, inputs, ())

    def _numbers(self, value: pd.Series | pd.DataFrame, side: str) -> Array:
        name = f"The {side} end of {self.label}"
        if isinstance(value, pd.DataFrame):
            if value.shape[1] != 1:
                raise InputError(f"{name} must be one column, and has {value.shape[1]}.")
            value = value.iloc[:, 0]
        return columns.to_numbers(value, name)

    def _reach(self, end: Expression, outward: int, data: Table) -> Array:
        """How far an end goes as its gaps run to infinity: np.maximum(lo, 0) stops at zero.

        Both infinities are tried, since the expression may be decreasing.
        """
        numbers = {
            name: pd.Series(columns.to_numbers(values, name), data.index)
            for name, values in data.only([*end.column_names, *end.other_rows]).items()
            if isinstance(values, pd.Series) and columns.holds(values) == "number"
        }
        reach = []
        for limit in (-np.inf, np.inf):
            filled = data | {name: values.fillna(limit) for name, values in numbers.items()}
            reach.append(outward * self._numbers(end.read(filled, "drop").value, "open"))
        farthest = np.maximum(*reach)
        return np.where(np.isfinite(farthest), farthest, np.inf)


class _Run:
    """One evaluation. The compiled code calls ``column``, ``step``, ``call`` and ``operand``.

    With ``expected``, the steps' values from a run on all rows, it is a probe: a step that gives
    something else is marked as reading other rows, and the run goes on with the expected value.
    """

    def __init__(self, expression: Expression, inputs: Table, expected: Any = ()) -> None:
        self.expression, self.inputs, self.expected = expression, inputs, expected
        self.index = inputs.index
        self.steps: dict[str, Any] = {}
        self.direct: list[str] = []
        self.refusals: dict[str, Exception] = {}
        self.was_invalid = False

    def evaluate(self) -> pd.Series | pd.DataFrame:
        label = self.expression.label
        if not self.expression.code:
            self.direct.append(label)
            return _tidy(self.inputs[label])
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
        return gaps.tidy(columns.align(value, self.index, "the result"))

    def column(self, name: str, as_stored: bool = False) -> Any:
        """A copy of an input. Whole numbers become floats, so that arithmetic cannot overflow."""
        self.direct.append(name)
        values = self.inputs[name]
        if isinstance(values, pd.DataFrame):
            return values.copy()
        values, dtypes = gaps.tidy(values), self.expression.dtypes
        if gaps.is_empty(values):
            if name in dtypes:
                return Values(gaps.blank(dtypes[name], values.rename(name)))
        elif name not in dtypes and (holds := columns.holds(values)) != "interval":
            dtypes[name] = {"boolean": "boolean", "number": float}.get(holds, values.dtype)
        if values.dtype != float and columns.holds(values) == "number":
            numbers = columns.to_numbers(values, repr(name))
            is_whole = values.dtype.kind in "iu"
            if not is_whole or not (np.abs(numbers) > 2**53).any():  # floats would merge such ids
                whole = "Int64" if values.hasnans else "int64"
                values = values.astype(whole) if is_whole and as_stored else numbers
        return Values(values, self.index, name=name, copy=True)

    def operand(self, value: Any) -> Any:
        return gaps.comparable(value, self.index)

    def step(self, label: str, compute: Callable[[], Any], is_whole: bool = False) -> Any:
        expression, start = self.expression, len(self.direct)
        if label in expression.summaries and not is_whole:
            return expression.summaries[label]
        if label in expression.across and label in self.inputs:
            value = self.inputs[label]
        elif label in self.expected:
            value = self._probe(label, compute)
        else:
            value = compute()
        if label in expression.across:
            self.direct[start:] = [label]
        if gaps.is_per_row(value, len(self.index)):
            if isinstance(value, pd.Series) and not is_whole:
                value = Values(gaps.tidy(value))
            with suppress(InputError):  # a result on some other index is only a way station
                self.steps[label] = self._recorded(value)
        elif not expression.fitted and _is_summary(value, self.index):
            expression.summaries[label] = value
        return value

    def _recorded(self, value: Any) -> pd.Series | pd.DataFrame:
        if value.ndim == 1:
            return _plain(columns.align(value, self.index, ""))
        if isinstance(value, pd.DataFrame):
            return value
        return pd.DataFrame(np.asarray(value).reshape(len(value), -1), self.index)

    def _probe(self, label: str, compute: Callable[[], Any]) -> Any:
        expected = self.expected[label]
        with suppress(Exception):  # whatever the user's function raises, it needs more rows
            value = compute()
            if not probes.differ(self._recorded(value), expected).any():
                return value
        self.expression.across.add(label)
        return expected

    def call(self, label: str, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if coding.is_stateful(function):
            kwargs["_state"] = self.expression.states.setdefault(label, {})
            if self.expression.in_fold and function is coding.TRANSFORMS["bs"]:
                kwargs.setdefault("extrapolation", "extend")  # to the held-out extremes
            return gaps.call_without_gaps(function, args, kwargs, self.index)
        try:
            return gaps.call(function, args, kwargs, self.index)
        except Exception as error:
            if not gaps.in_arguments(args, kwargs, self.index).any():
                raise
            self.refusals[label] = error
        return gaps.call_without_gaps(function, args, kwargs, self.index)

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
    return gaps.tidy(values) if isinstance(values, pd.Series) else values


def _plain(values: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    return pd.Series(values) if isinstance(values, Values) else values


def _is_summary(value: Any, index: pd.Index) -> bool:
    """Whether a value that has no entry for each row describes the rows as a whole."""
    if isinstance(value, pd.Series):  # x.dropna() is some of the rows, and no summary of them
        return not (value.index.names == index.names and value.index.isin(index).all())
    if isinstance(value, list | tuple):
        return len(value) != len(index) and all(map(pd.api.types.is_scalar, value))
    return isinstance(value, np.ndarray) or pd.api.types.is_scalar(value)
