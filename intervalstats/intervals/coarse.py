"""Intervals from coarse values: codes, rounded numbers, bins, and groups of records."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from intervalstats import checks
from intervalstats.errors import InputError
from intervalstats.intervals import columns, text
from intervalstats.intervals.labels import Label, Unreadable
from intervalstats.intervals.vector import Intervals
from intervalstats.wording import listing, quote, rows


def from_codes(
    codes: Any,
    brackets: Mapping[Any, Any],
    *,
    missing: Any = (),
    decimal: str = ".",
    close_gaps: bool = False,
) -> pd.Series:
    """Survey codes as intervals. A code that is neither mapped nor declared missing is an error.

    Parameters
    ----------
    codes : array_like
    brackets : dict
        For each code a ``(lower, upper)`` pair, in which ``None`` is an open end; a pandas
        interval; a label for :func:`parse_intervals`; or ``None`` for no answer.
    missing : list, optional
        More codes that mean no answer.
    decimal, close_gaps
        As in :func:`parse_intervals`.

    Examples
    --------
    >>> from_codes([2, 1, 9], {1: (0, 10), 2: "10 or more"}, missing=[9]).tolist()
    [Interval(10.0, inf, closed='both'), Interval(0.0, 10.0, closed='both'), nan]
    """
    checks.choice("decimal", decimal, (".", ","))
    column = columns.as_series(codes, "codes")
    if not hasattr(brackets, "items"):
        raise InputError("brackets must be a dict from each code to its (lower, upper) or label.")
    known = {**dict(brackets.items()), **dict.fromkeys(text.as_list(missing))}
    found = [_bracket(f"code {quote(code)}", bracket, decimal) for code, bracket in known.items()]
    position = {code: k for k, code in enumerate(known)}
    numbers, seen = pd.factorize(column.mask(columns.is_blank(column)))
    spelt = {text.fold(code): k for code, k in position.items()}  # " a" is "A", and "1" is 1
    if len(spelt) == len(position):
        position |= {code: spelt[text.fold(code)] for code in seen if text.fold(code) in spelt}
    if unmapped := [code for code in seen if code not in position]:
        raise InputError(
            f"No bracket is given for code {listing(unmapped)}, in "
            f"{rows(column.index[column.isin(unmapped)])}; the known codes are "
            f"{listing(list(known))}. Add it to the brackets, or declare it with missing=[...]."
        )
    order = np.array([*(position[code] for code in seen), -1])[numbers]
    lower, upper = text.ends_of(found, checks.flag("close_gaps", close_gaps))
    return columns.interval_series(lower[order], upper[order], column.index, column.name)


def _bracket(purpose: str, bracket: Any, decimal: str) -> Label:
    try:
        if not isinstance(bracket, tuple | list):
            return text.read_cell("" if bracket is None else bracket, decimal)
        lower, upper = (
            limit if end is None else float(end)
            for end, limit in zip(bracket, (-np.inf, np.inf), strict=True)
        )
        if not lower <= upper or lower == np.inf or upper == -np.inf:
            raise Unreadable("its lower end is missing or above its upper end. Correct it")
    except (Unreadable, TypeError, ValueError) as cause:
        reason = cause if isinstance(cause, Unreadable) else "it is not a (lower, upper) pair"
        raise InputError(f"Cannot use {quote(bracket)} for {purpose}: {reason}.") from None
    decimals = f"{upper:.10f}".rstrip("0").partition(".")[2]
    return Label(lower, upper, step=10.0 ** -len(decimals))


def _numbers(values: Any) -> tuple[pd.Series, str]:
    column = columns.as_series(values, "values")
    name = "values" if column.name is None else quote(column.name)
    return pd.Series(columns.to_numbers(column, name), column.index, name=column.name), name


def from_rounded(
    values: Any, step: float = 1, limits: tuple[float | None, float | None] = (None, None)
) -> pd.Series:
    """Values rounded to the nearest ``step``, as the intervals that they stand for.

    ``limits`` are the ends of the scale, which cut the first and last intervals short.

    Examples
    --------
    >>> from_rounded([5, 10], limits=(0, 10)).tolist()
    [Interval(4.5, 5.5, closed='both'), Interval(9.5, 10.0, closed='both')]
    """
    step, scale = checks.positive("step", step), _bracket("limits", limits, ".")
    x, name = _numbers(values)
    outside = (x < scale.lower) | (x > scale.upper) | np.isinf(x)
    if outside.any():
        raise InputError(
            f"{name} is outside the scale, {scale.lower:g} to {scale.upper:g}, in "
            f"{rows(x.index[outside])}. If such values mean no answer, set them to NaN."
        )
    # Single precision, as Stata stores decimals, is off the grid by up to 1e-7 of the value.
    off_grid = (x / step - (x / step).round()).abs() > 1e-6 + 2e-7 * (x / step).abs()
    off_grid &= ~x.isin([scale.lower, scale.upper])
    if off_grid.any():
        raise InputError(
            f"{name} is not a multiple of step={step:g} in {rows(x.index[off_grid])} "
            f"({x[off_grid].iloc[0]:g}), so it was not rounded to that. Give the true step, "
            "or use from_center for a known error either way."
        )
    lower, upper = (np.clip(x + half, scale.lower, scale.upper) for half in (-step / 2, step / 2))
    return columns.interval_series(lower, upper, x.index, x.name)


def from_center(center: Any, radius: Any) -> pd.Series:
    """Intervals from their centres and radii, such as a reading and its tolerance.

    Examples
    --------
    >>> from_center([7, 9], 0.5).tolist()
    [Interval(6.5, 7.5, closed='both'), Interval(8.5, 9.5, closed='both')]
    """
    return Intervals.from_mid_spr(center, radius).to_pandas(getattr(center, "name", None))


def from_bins(values: Any, edges: Any) -> pd.Series:
    """The bin of each value, like ``pd.cut`` but with the edges exactly as given.

    A value on an inner edge goes to the bin above it, and one outside the edges is an error.

    Examples
    --------
    >>> from_bins([0, 12], [0, 10, float("inf")]).tolist()
    [Interval(0.0, 10.0, closed='both'), Interval(10.0, inf, closed='both')]
    """
    (x, name), cuts = (
        _numbers(values),
        columns.to_numbers(columns.as_series(edges, "edges"), "edges"),
    )
    if len(cuts) < 2 or not (cuts[1:] > cuts[:-1]).all():
        raise InputError("edges must be two or more numbers in increasing order.")
    outside = (x < cuts[0]) | (x > cuts[-1])
    if outside.any():
        raise InputError(
            f"{name} is outside the edges, {cuts[0]:g} to {cuts[-1]:g}, in "
            f"{rows(x.index[outside])}. Add an edge; an infinite one makes an open bin."
        )
    k = np.searchsorted(cuts[1:-1], x, side="right")
    lower, upper = (np.where(x.isna(), np.nan, cuts[k + shift]) for shift in (0, 1))
    return columns.interval_series(lower, upper, x.index, x.name)


def aggregate(
    data: Any, by: Any, values: Any = None, quantiles: tuple[float, float] = (0, 1)
) -> pd.DataFrame:
    """Records as one row for each group, with the range of each variable as an interval column.

    Parameters
    ----------
    data : table
    by : str or Series, or a list of these
        The columns that define the groups. They become the index.
    values : str or list of str, optional
        The columns to summarise; by default all other numeric ones. Missing values are skipped.
    quantiles : (float, float)
        The two ends. The default is the minimum and the maximum.

    Examples
    --------
    >>> readings = pd.DataFrame({"day": [1, 1, 2, 2], "pulse": [60, 80, 65, 70]})
    >>> aggregate(readings, "day")["pulse"].tolist()
    [Interval(60.0, 80.0, closed='both'), Interval(65.0, 70.0, closed='both')]
    """
    frame, given = columns.as_frame(data), [by] if isinstance(by, pd.Series) else text.as_list(by)
    shares = _bracket("quantiles", quantiles, ".")
    if not 0 <= shares.lower <= shares.upper <= 1:
        raise InputError(f"quantiles must be two shares, as in (0.25, 0.75), not {quantiles}.")
    names = [key for key in given if not isinstance(key, pd.Series)]
    keys = [
        columns.align(key, frame.index, "by")
        if isinstance(key, pd.Series)
        else columns.pick(frame, key)
        for key in given
    ]
    for key in keys:
        if (blank := columns.is_blank(key)).any():
            raise InputError(
                f"{quote(key.name)} is missing in {rows(frame.index[blank])}, so these records "
                "have no group. Fill it in, or remove them."
            )
    if values is None:
        others = (name for name in frame.columns if name not in names)
        values = [name for name in others if columns.holds(columns.pick(frame, name)) == "number"]
    if not (chosen := text.as_list(values)):
        raise InputError("The data have no numeric column to summarise. Convert one to numbers.")
    numbers = pd.DataFrame({name: _numbers(columns.pick(frame, name))[0] for name in chosen})
    groups = numbers.groupby(keys, observed=True)
    lower = groups.quantile(shares.lower) if shares.lower > 0 else groups.min()
    upper = groups.quantile(shares.upper) if shares.upper < 1 else groups.max()
    return pd.DataFrame({name: Intervals(lower[name], upper[name]).to_pandas() for name in chosen})
