"""A column of text labels as a column of intervals."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.errors import InputError
from intervalstats.intervals import columns, consistency, labels
from intervalstats.intervals.labels import Label, Unreadable
from intervalstats.wording import count, quote, rows

_NOTHING = Label(np.nan, np.nan)


def parse_intervals(
    cells: Any, decimal: str = ".", *, missing: Any = (), close_gaps: bool = False
) -> pd.Series:
    """Read text such as ``"$3,000-$4,999"``, ``"<0.25"`` or ``"65+"`` as intervals.

    Ends are read literally, so ``"under 18"`` is open below. A label that could mean two things
    is refused, with its rows and the cause.

    Parameters
    ----------
    cells : array_like
        The labels. Blank cells are missing; numbers and pandas intervals pass through.
    decimal : {".", ","}
        The decimal mark. The other one separates thousands.
    missing : list, optional
        Labels that mean no answer, such as ``["Refused"]``, in any case and spacing.
    close_gaps : bool
        Extend a bracket to where the next begins when only its last digit keeps them apart:
        1,000-2,999 and 3,000-4,999 then meet at 3,000.

    Returns
    -------
    pandas.Series
        Intervals closed at both ends, on the index of ``cells``.

    Examples
    --------
    >>> answers = ["Under $3,000", "$3,000-$4,999", "$5,000 or more", "Refused"]
    >>> parse_intervals(answers, missing=["refused"], close_gaps=True)
    0      [-inf, 3000.0]
    1    [3000.0, 5000.0]
    2       [5000.0, inf]
    3                 NaN
    dtype: interval
    """
    checks.choice("decimal", decimal, (".", ","))
    column = columns.as_series(cells, "cells")
    declared = {fold(label) for label in as_list(missing)}
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:
        raise InputError("cells must hold text, one label in each, not lists or dicts.") from None

    def where(k: int) -> str:
        return f"{quote(distinct[k])} in {rows(column.index[codes == k])}"

    found, problems = [], {}
    for k, cell in enumerate(distinct):
        try:
            found.append(_NOTHING if fold(cell) in declared else read_cell(cell, decimal))
        except Unreadable as cause:
            problems[k] = cause
    source = "" if column.name is None else f" of {quote(column.name)}"
    if problems:
        lines = [f"\n  {where(k)}: {cause}." for k, cause in list(problems.items())[:8]]
        raise InputError(
            f"Cannot read {count(len(problems), 'label')}{source}:{''.join(lines)}"
            + "\n  …" * (len(problems) > 8)
        )
    if clash := consistency.clash(found, decimal):
        raise InputError(
            f"The labels{source} disagree: {where(clash.one)}, but {where(clash.other)}. "
            f"{clash.cause}."
        )
    lower, upper = ends_of(found, checks.flag("close_gaps", close_gaps))
    return columns.interval_series(lower[codes], upper[codes], column.index, column.name)


def as_list(values: Any) -> list[Any]:
    return (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )


def fold(label: Any) -> str:
    """A label without its case, spacing or style of apostrophe; 99.0 is the same as "99"."""
    text = f"{float(label):.15g}" if isinstance(label, Real) else str(label)
    return " ".join(text.replace("’", "'").casefold().split())


def read_cell(cell: Any, decimal: str) -> Label:
    if isinstance(cell, str):
        return labels.read(cell, decimal) if cell.strip() else _NOTHING
    ends = (cell.left, cell.right) if isinstance(cell, pd.Interval) else (cell, cell)
    if not all(isinstance(end, Real) and not isinstance(end, bool) for end in ends):
        raise Unreadable(
            f"it is a {type(ends[0]).__name__}, not text or a number. If a spreadsheet turned the "
            "label into a date, import the column as text"
        )
    if ends[0] == np.inf or ends[1] == -np.inf:
        raise Unreadable("it holds no finite number. Correct it")
    return Label(float(ends[0]), float(ends[1]))


def ends_of(found: list[Label], close_gaps: bool) -> tuple[Array, Array]:
    """The labels' ends, followed by NaN for the code -1 of a missing cell."""
    lower, upper, step = np.array([(x.lower, x.upper, x.step) for x in [*found, _NOTHING]]).T
    starts = np.unique(lower[np.isfinite(lower) & (lower < upper)])
    if close_gaps and len(starts):
        following = starts[np.minimum(np.searchsorted(starts, upper), len(starts) - 1)]
        gap = following - upper
        # A wider gap is a bracket that nobody chose, and an exact value is not a bracket.
        upper = np.where((gap > 0) & (gap <= step * (1 + 1e-6)) & (lower < upper), following, upper)
    return lower, upper
