"""Experiments that tell what a term does with other rows, whatever functions it calls."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Literal

import numpy as np
import pandas as pd

from intervalstats.arrays import Array
from intervalstats.design import gaps
from intervalstats.design.functions import Ends
from intervalstats.design.table import Table
from intervalstats.errors import InputError
from intervalstats.intervals import columns

#: The rows that a term needs: a few near its own (a lag), all earlier ones (a running total), or
#: all rows (a rank, a group's mean).
Reach = Literal["near", "past", "all"]


def differ(one: Any, other: Any) -> Array:
    """The rows in which two columns or frames disagree by more than rounding."""
    if one.shape != other.shape:
        return np.ones(len(other), dtype=bool)
    first, second = _cells(one), _cells(other)
    absent = pd.isna(first), pd.isna(second)
    if first.dtype == second.dtype == float:
        rounding = 1e-9 * np.abs(second[np.isfinite(second)]).max(initial=0)
        with np.errstate(invalid="ignore"):
            unequal = np.abs(first - second) > rounding
    else:
        unequal = np.where(absent[0], 0, first) != np.where(absent[1], 0, second)
    return (unequal | (absent[0] != absent[1])).any(axis=1)


def _cells(values: Any) -> Array:
    if isinstance(values, pd.DataFrame):
        return values.to_numpy()
    if values.dtype.kind in "biuf":
        return columns.to_numbers(values, "")[:, None]
    return values.to_numpy(object)[:, None]


def few_rows(data: Table) -> Iterator[Array]:
    """Sets of rows on which a function that reads other rows is sure to give itself away."""
    everything = np.arange(len(data.index))
    yield everything[:: max(2, len(everything) // 500)][::-1]
    yield everything[-2:]
    for name, values in data.items():  # filling changes the gaps alone, and trimming the extremes
        if isinstance(values, pd.Series) and len(values):
            special = list(np.flatnonzero(gaps.in_any([values], len(values)))[-3:])
            if columns.holds(values) == "number":
                numbers = columns.to_numbers(values, name)
                extremes = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
                special += [np.argmax(numbers == extreme) for extreme in extremes]
            if special:
                yield np.unique(special)


def undefined(
    nan_rows: Callable[[Table], Array], inputs: Table, no_interval: Array, was_invalid: bool
) -> Array:
    """For a term that reads other rows, the NaNs that come from the values of its data.

    The first row of a lag is NaN whatever the data are, and is missing. The logarithm of a negative
    number is not NaN once the numbers are replaced by large ones with the same ties.
    """
    filled, harmless = {}, {}
    for name, values in inputs.items():
        absent = no_interval if isinstance(values, Ends) else gaps.in_any([values], len(values))
        if absent.any():
            rows = np.where(absent, np.argmin(absent), np.arange(len(values)))
            values = values.iloc[rows].set_axis(values.index)
        filled[name] = harmless[name] = values
        if isinstance(values, Ends):
            harmless[name] = Ends(1.0, values.index, values.columns)
        elif isinstance(values, pd.Series) and columns.holds(values) == "number":
            numbers = columns.to_numbers(values, name)
            # The order is kept for functions that sort, unless a difference has to be positive.
            steps = pd.factorize(values)[0] if was_invalid else numbers
            largest = np.abs(numbers[np.isfinite(numbers)]).max(initial=0)
            if largest < 2**50:  # larger identifiers would merge
                harmless[name] = pd.Series(2 * np.ceil(largest) + 1 + steps, values.index)
    with suppress(InputError):
        return nan_rows(inputs | filled) & ~nan_rows(inputs | harmless)
    return np.zeros(len(inputs.index), dtype=bool)


def reach(calls: Callable[[Table], Table], data: Table) -> Reach:
    """Cut the data in two at several places, and see what the calls give on each part.

    A lag keeps its values but for some rows at the cut, which all get NaN or one fill value.
    """
    n, whole = len(data.index), calls(data)
    cuts = sorted({2, 3, n // 3, n // 3 + 1, 2 * n // 3, n - 2} & set(range(1, n)))
    changed: dict[str, list[pd.DataFrame]] = {label: [] for label in whole}
    is_exact = {"start": True, "end": True}
    for cut in cuts:
        for side, rows in (("start", slice(cut)), ("end", slice(cut, n))):
            try:
                part = calls(data.take(rows))
            except InputError:
                if len(data.index[rows]) > 3:  # a function may well need more rows than that
                    return "all"
                continue
            for label, values in part.items():
                wrong = differ(values, whole[label].iloc[rows])
                wrong &= ~gaps.in_any([values], len(values))
                if wrong.any():
                    is_exact[side] = False
                    changed[label].append(pd.DataFrame(_cells(values)[wrong]).drop_duplicates())
    fills = [len(pd.concat(found).drop_duplicates()) for found in changed.values() if found]
    if any(is_exact.values()) and max(fills, default=0) <= 1:
        return "near"
    return "past" if is_exact["start"] else "all"
