"""Evaluating a compiled atom, in the same way at fit and at prediction."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from intervalstats.arrays import Array
from intervalstats.errors import InputError
from intervalstats.intervals import columns

#: The columns that a formula reads, by name, all on one index.
Sources = Mapping[str, Any]


@dataclass(frozen=True)
class Branch:
    """One side of a choice. Its sources are needed only in the rows that choose it."""

    condition: "Expression"
    chosen_if: int  # True or False for np.where, and a place in the list for np.select
    keys: set[str]


@dataclass
class Expression:
    """One atom of a formula, with all that it needs to be evaluated on new data.

    It remembers what it learnt from the fitted rows: the state of a transform such as
    ``center``, and the value of any summary such as ``x.mean()``.
    """

    label: str
    code: str = ""  # empty for a plain column
    is_pair: bool = False
    #: Whether it is only operators on columns and constants, which cannot mix rows.
    is_arithmetic: bool = True
    #: The columns read. A lag is a source too, computed on all rows by its own expression.
    sources: dict[str, "Expression | None"] = field(default_factory=dict)
    #: Each branch acts as one more source, which is missing where the branch lacks a value.
    branches: dict[str, Branch] = field(default_factory=dict)
    #: Sources whose absence makes the row missing.
    required: set[str] = field(default_factory=set)
    #: For each interval inside: its label, and the sources of its lower and upper end.
    pairs: list[tuple[str, set[str], set[str]]] = field(default_factory=list)
    constants: dict[str, Any] = field(default_factory=dict)
    states: dict[int, dict[str, Any]] = field(default_factory=dict)
    summaries: dict[int, Any] = field(default_factory=dict)
    fitted: bool = False

    @classmethod
    def of_column(cls, name: str) -> "Expression":
        return cls(name, sources={name: None}, required={name})

    def __getstate__(self) -> dict[str, Any]:
        # Plain pickle refuses the modules and lambdas that a formula may have used.
        return {**vars(self), "constants": cloudpickle.dumps(self.constants)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, constants=cloudpickle.loads(state["constants"]))

    @property
    def column_names(self) -> set[str]:
        """The columns behind the sources."""
        groups = ({key} if lag is None else lag.column_names for key, lag in self.sources.items())
        return set().union(*groups)

    def read(self, column: Callable[[str], Any], index: pd.Index) -> dict[str, Any]:
        """Fetch the sources, for all rows."""
        found = {}
        for key, lag in self.sources.items():
            if lag is None:
                found[key] = column(key)
            else:
                found[key] = columns.align(lag.evaluate(lag.read(column, index), index), index, key)
        condition = None
        for key, branch in self.branches.items():
            if branch.condition is not condition:
                condition = branch.condition
                test = condition.evaluate(condition.read(column, index), index)
                chosen = np.where(pd.isna(test), False, test).astype(type(branch.chosen_if))
            lacking = absent(found, branch.keys, len(index)) & (chosen == branch.chosen_if)
            found[key] = pd.Series(np.where(lacking, np.nan, 0), index)
        return found

    def evaluate(self, sources: Sources, index: pd.Index) -> Any:
        if not self.code:
            return sources[self.label]

        def column(key: str, as_stored: bool) -> Any:
            values = sources[key]
            if not isinstance(values, pd.Series) or columns.holds(values) != "number":
                return values.copy()
            if as_stored and values.dtype.kind in "iu" and not values.hasnans:
                return values.astype("int64")
            return pd.Series(columns.to_numbers(values, key), index=index, name=key, copy=True)

        def step(number: int, compute: Callable[[], Any]) -> Any:
            if number in self.summaries:
                return self.summaries[number]
            value = compute()
            if not self.fitted and _is_summary(value, len(index)):
                self.summaries[number] = value
            return value

        def state(number: int) -> dict[str, Any]:
            return self.states.setdefault(number, {})

        namespace = {"__column": column, "__step": step, "__state": state, **self.constants}
        try:
            with np.errstate(all="ignore"):  # undefined values are reported with their rows
                value = eval(self.code, namespace)
        except InputError as error:
            raise InputError(f"In {self.label}: {error}") from None
        except Exception as error:
            for key in self.sources:
                self._blame(key, sources[key], error)
            raise InputError(
                f"{self.label} could not be evaluated. {type(error).__name__}: {error}"
            ) from error
        self.fitted = True
        return value

    def _blame(self, key: str, values: Any, error: Exception) -> None:
        """Arithmetic fails on text and on intervals; say which column it is."""
        holds = columns.holds(values) if isinstance(values, pd.Series) else ""
        if holds == "text" and isinstance(error, TypeError | NotImplementedError):
            columns.to_numbers(values, f"In {self.label}, the column {key!r}")
        if holds == "interval":
            raise InputError(
                f"{self.label} could not be evaluated ({error}), as {key!r} holds intervals. "
                f"Work on its ends, as in [np.log(lower({key})), np.log(upper({key}))]."
            ) from error


def _is_summary(value: Any, nobs: int) -> bool:
    """Whether a value describes the sample as a whole, and not each row."""
    if isinstance(value, np.ndarray | pd.Series):
        return value.shape[:1] != (nobs,)
    if isinstance(value, list):
        return len(value) != nobs
    return pd.api.types.is_scalar(value)


def absent(sources: Sources, keys: Iterable[str], nobs: int) -> Array:
    """The rows in which any of these sources is missing."""
    mask = np.zeros(nobs, dtype=bool)
    for key in keys:
        values = sources[key]
        # A frame of the caller's may have gaps in columns that the formula never reads.
        if isinstance(values, pd.Series):
            mask |= columns.is_blank(values)
    return mask


def take(sources: Sources, rows: Array) -> dict[str, Any]:
    """The same sources on some of their rows, given by position."""
    return {key: values.iloc[rows] for key, values in sources.items()}
