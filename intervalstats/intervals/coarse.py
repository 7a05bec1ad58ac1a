"""Intervals from coarse values: codes, rounded numbers, bins, and groups of records."""

import re
from collections import Counter
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from intervalstats import checks
from intervalstats.errors import InputError
from intervalstats.intervals import columns
from intervalstats.intervals.column_reader import Cells, ColumnReader, as_float, as_list, fold
from intervalstats.intervals.labels import Label
from intervalstats.intervals.tokens import Unreadable
from intervalstats.intervals.vector import Intervals
from intervalstats.wording import listing, quote, rows


def from_codes(
    codes: Any,
    brackets: Mapping[Any, Any],
    *,
    missing: Any = (),
    other: str = "raise",
    decimal: str | None = None,
    close_gaps: bool = False,
    ladder: bool | None = None,
    unit: str | None = None,
    as_written: Any = (),
) -> pd.Series:
    """Turn survey codes into intervals, by their codebook.

    Parameters
    ----------
    codes : array_like
        The code of each row. Case and spacing do not matter, and ``"1"`` is the code 1.
    brackets : dict
        For each code a ``(lower, upper)`` pair, in which None is an open end; a pandas interval; a
        label; or None for no answer. The labels are read together, as by :func:`parse_intervals`.
    missing : list, optional
        More codes that mean no answer, or their labels in the codebook.
    other : {"raise", "exact"}, default "raise"
        What a code is that the codebook lacks: an error, or an exact value, as the ages below a top
        code are.
    decimal : {".", ","}, optional
        The decimal mark of the labels.
    close_gaps : bool, default False
        Extend a bracket to where the next begins when only its last digit keeps them apart.
    ladder : bool, optional
        Whether a label with one end runs to the next one, as in :func:`parse_intervals`.
    unit : str, optional
        The unit of every label, as in :func:`parse_intervals`.
    as_written : list or True, optional
        Labels or exact values that are right although the others cast doubt on them.

    Returns
    -------
    pandas.Series
        Intervals closed at both ends, on the index of ``codes``.

    Examples
    --------
    >>> from_codes([2, 1, 9], {1: (0, 10), 2: "10 or more"}, missing=[9]).tolist()
    [Interval(10.0, inf, closed='both'), Interval(0.0, 10.0, closed='both'), nan]
    >>> from_codes([34, 90], {90: "90+"}, other="exact").tolist()
    [Interval(34.0, 34.0, closed='both'), Interval(90.0, inf, closed='both')]
    """
    checks.choice("other", other, ("raise", "exact"))
    cells, missing = Cells.of(codes, "codes"), as_list(missing)
    if not hasattr(brackets, "items"):
        raise InputError("brackets must be a dict from each code to its (lower, upper) or label.")
    book, no_answer = dict(brackets.items()), {"", *map(fold, missing)}
    entries = {
        code: _entry(code, bracket)
        for code, bracket in book.items()
        if not (fold(code) in no_answer or (is_scalar(bracket) and pd.isna(bracket)))
    }
    spelt = _spellings(cells.distinct, book, no_answer)
    others = [k for k, code in enumerate(cells.distinct) if code not in spelt]
    if unmapped := [k for k in others if other == "raise" or not _is_number(cells.distinct[k])]:
        exact = ' If such codes are values, pass other="exact".' * (other == "raise")
        raise InputError(
            f"No bracket is given for code {listing([cells.distinct[k] for k in unmapped])}"
            f"{cells.source}, in {cells.rows(*unmapped)}; the known codes are {listing(list(book))}"
            f". Add it to the brackets, or declare it with missing=[...].{exact}"
        )

    def where(k: int) -> str:
        if k >= len(entries):
            return cells.where(others[k - len(entries)])
        code = list(entries)[k]
        return f"{quote(book[code])} for code {quote(code)}"

    # With missing=["9"], the code 9 is no answer, but another code's label "9" is one.
    in_use = {*map(fold, book), *map(fold, cells.distinct)}
    labels = [label for label in missing if isinstance(label, str) and fold(label) not in in_use]
    reader = ColumnReader(decimal, labels, close_gaps, ladder, unit, as_written)
    values = [cells.distinct[k] for k in others]
    answers = reader.read([*entries.values(), *values], where, cells.source)
    keys = [*entries, *values]
    by_code = {keys[k]: label for k, label in answers.items()}
    meant = (spelt.get(code, code) for code in cells.distinct)
    return cells.intervals({k: by_code[code] for k, code in enumerate(meant) if code in by_code})


def _spellings(seen: list[Any], book: dict[Any, Any], no_answer: set[str]) -> dict[Any, Any]:
    """The codebook's spelling of each code that is known: " a" is "A", and "1" is 1."""
    alike = Counter(map(fold, book))
    folded = {fold(code): code for code in book if alike[fold(code)] == 1}
    return {
        code: code if code in book else folded.get(fold(code), code)
        for code in seen
        if code in book or fold(code) in folded or fold(code) in no_answer
    }


def _is_number(code: Any) -> bool:
    return not isinstance(code, str) or bool(re.fullmatch(r"\s*[-+]?[0-9.,]*[0-9]\s*", code))


def _entry(code: Any, bracket: Any) -> Any:
    """A codebook's entry as a cell to be read. A pair needs no reading."""
    pair = (bracket, bracket) if isinstance(bracket, Real) else bracket
    return _pair(f"code {quote(code)}", pair) if isinstance(pair, tuple | list) else pair


def _pair(purpose: str, pair: Any) -> Label:
    try:
        lower, upper = (
            limit if end is None else as_float(end)
            for end, limit in zip(pair, (-np.inf, np.inf), strict=True)
        )
        if not lower <= upper or lower == np.inf or upper == -np.inf:
            raise Unreadable(
                "its lower end is missing or above its upper end. Correct it; an open end is None"
            )
    except (Unreadable, TypeError, ValueError) as cause:
        reason = cause if isinstance(cause, Unreadable) else "it is not a (lower, upper) pair"
        raise InputError(f"Cannot use {quote(pair)} for {purpose}: {reason}.") from None
    decimals = f"{upper:.10f}".rstrip("0").partition(".")[2]
    return Label(lower, upper, step=10.0 ** -len(decimals), explicit=True)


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
    step, scale = checks.positive("step", step), _pair("limits", limits)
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
    frame, given = columns.as_frame(data), [by] if isinstance(by, pd.Series) else as_list(by)
    shares = _pair("quantiles", quantiles)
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
    if not (chosen := as_list(values)):
        raise InputError("The data have no numeric column to summarise. Convert one to numbers.")
    numbers = pd.DataFrame({name: _numbers(columns.pick(frame, name))[0] for name in chosen})
    groups = numbers.groupby(keys, observed=True)
    lower = groups.quantile(shares.lower) if shares.lower > 0 else groups.min()
    upper = groups.quantile(shares.upper) if shares.upper < 1 else groups.max()
    return pd.DataFrame({name: Intervals(lower[name], upper[name]).to_pandas() for name in chosen})
