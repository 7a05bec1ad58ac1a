"""Interval columns before any model: their moments, their correlations and a plot."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import pandas as pd

from intervalstats import checks
from intervalstats.arrays import Array, is_constant
from intervalstats.design.specification import caption, read_intervals
from intervalstats.errors import InputError
from intervalstats.intervals import columns as tables
from intervalstats.intervals.coarse import group_keys
from intervalstats.intervals.vector import Intervals
from intervalstats.report import canvas, plots
from intervalstats.report.canvas import Axes
from intervalstats.wording import rows

_MAX_COLOURS = 10


def describe(
    data: Any, columns: Any = None, by: Any = None, tau: float = 0.5, missing_end: str = "raise"
) -> pd.DataFrame:
    """Count and summarise interval columns, over all rows or by group.

    Parameters
    ----------
    data : DataFrame
        The table. A polars or Arrow table, or a dict of columns, also works.
    columns : str or list of str, optional
        Names of columns, or terms such as ``"[lo, hi]"``. A number is an interval of no width.
        By default, every column that holds intervals.
    by : str, array_like or a list of these, optional
        The groups: the name of a column, or one label for each row.
    tau : float
        The weight of the spread in the Fréchet standard deviation.
    missing_end : {"raise", "open", "drop"}
        Whether a row with one end missing is an error, is open on that side, or is missing.

    Returns
    -------
    DataFrame
        One row for each column, within each group. ``count`` is the number of intervals, of which
        ``exact`` have no width and ``open`` have an infinite end; ``missing`` counts the other
        rows. The Aumann mean runs from ``mean_lower`` to ``mean_upper``, and ``std`` is the
        Fréchet standard deviation. ``mid_mean``, ``mid_std``, ``spr_mean`` and ``spr_std``
        describe the mids and the spreads. Variances are divided by n − 1, as in pandas. An open
        interval makes that end of the mean infinite, and the other moments NaN.

    Examples
    --------
    >>> import intervalstats as ism
    >>> table = describe(ism.datasets.load_blood_pressure(), "[sbp_lo, sbp_hi]")
    >>> table[["count", "mean_lower", "mean_upper", "std"]].round(1)
                      count  mean_lower  mean_upper   std
    [sbp_lo, sbp_hi]     59       111.8       181.6  14.4
    """
    frame, tau = tables.as_frame(data), checks.proportion("tau", tau)
    intervals = _read_all(frame, columns, missing_end)
    blocks = {
        group: pd.DataFrame(
            [_moments(values[own], tau) for values in intervals.values()], list(intervals)
        )
        for group, own in _groups(frame, by)
    }
    return _stacked(blocks, frame, by)


def corr(
    data: Any, columns: Any = None, by: Any = None, tau: float = 0.5, missing_end: str = "raise"
) -> pd.DataFrame:
    r"""Correlate interval columns under the metric :math:`d_\tau`, over all rows or by group.

    The covariance of two intervals is :math:`(1 - \tau)` times that of their mids plus
    :math:`\tau` times that of their spreads. It is divided by both Fréchet standard deviations.

    Parameters
    ----------
    data : DataFrame
        The table. A polars or Arrow table, or a dict of columns, also works.
    columns : list of str, optional
        Names of columns, or terms such as ``"[lo, hi]"``. A number is an interval of no width.
        By default, every column that holds intervals.
    by : str, array_like or a list of these, optional
        The groups: the name of a column, or one label for each row.
    tau : float
        The weight of the spreads.
    missing_end : {"raise", "drop"}
        Whether a row with one end missing is an error, or is missing.

    Returns
    -------
    DataFrame
        The matrix of correlations, or one below the other for the groups. As in pandas, each pair
        uses the rows in which both are present, and a constant column gives NaN.

    Examples
    --------
    >>> import intervalstats as ism
    >>> corr(ism.datasets.load_blood_pressure(), ["[sbp_lo, sbp_hi]", "[dbp_lo, dbp_hi]"]).round(2)
                      [sbp_lo, sbp_hi]  [dbp_lo, dbp_hi]
    [sbp_lo, sbp_hi]              1.00              0.62
    [dbp_lo, dbp_hi]              0.62              1.00
    """
    frame, tau = tables.as_frame(data), checks.proportion("tau", tau)
    intervals = _read_all(frame, columns, missing_end)
    for name, values in intervals.items():
        if (is_open := np.isinf(values.spr)).any():
            raise InputError(
                f"{name} has an open end in {rows(frame.index[is_open])}, so it has no "
                "correlation. Replace the open ends by finite limits, or leave the column out."
            )
    blocks = {}
    for group, own in _groups(frame, by):
        within = [values[own] for values in intervals.values()]
        matrix = np.empty((len(within),) * 2)
        for j, k in combinations_with_replacement(range(len(within)), 2):
            matrix[j, k] = matrix[k, j] = _correlation(within[j], within[k], tau)
        blocks[group] = pd.DataFrame(matrix, list(intervals), list(intervals))
    return _stacked(blocks, frame, by)


def plot_intervals(
    data: Any,
    y: str,
    x: str | None = None,
    by: Any = None,
    ax: Axes | None = None,
    missing_end: str = "raise",
) -> Axes:
    """Draw one interval column, alone or against another column.

    Parameters
    ----------
    data : DataFrame
        The table. A polars or Arrow table, or a dict of columns, also works.
    y : str
        The intervals on the vertical axis: a column's name, or a term such as ``"[lo, hi]"``.
    x : str, optional
        Intervals, numbers, dates or categories for the horizontal axis. By default it is the index
        if that holds dates; otherwise the rows stand side by side, in the order of their mids.
    by : str, array_like or a list of these, optional
        Up to ten groups, each drawn in its own colour. If ``x`` has few values, the groups stand
        side by side at each.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, in a new figure.
    missing_end : {"raise", "open", "drop"}
        Whether a row with one end missing is an error, is open on that side, or is left out.

    Returns
    -------
    matplotlib.axes.Axes
        The axes. Missing rows are not drawn, and open ends run to the edge.

    Examples
    --------
    >>> import intervalstats as ism
    >>> patients = ism.datasets.load_blood_pressure()
    >>> plot_intervals(patients, "[dbp_lo, dbp_hi]", "[sbp_lo, sbp_hi]").get_xlabel()
    '[sbp_lo, sbp_hi]'
    """
    frame = tables.as_frame(data)
    heights, groups = _read(frame, y, missing_end), dict(_groups(frame, by))
    if len(groups) > _MAX_COLOURS:
        raise InputError(
            f"by makes {len(groups):,} groups, and only {_MAX_COLOURS} colours can be told apart. "
            "Merge some groups, or draw a part of the rows."
        )
    ax, along = canvas.axes(ax), frame.index if x is None else frame.get(x)
    levels = None
    if isinstance(getattr(along, "dtype", None), pd.PeriodDtype):
        along = pd.PeriodIndex(along).to_timestamp()
    if pd.api.types.is_datetime64_any_dtype(along):
        days = canvas.dates(ax, pd.DatetimeIndex(along).tz_localize(None).to_numpy())
        places, x_label = Intervals(days, days), along.name or ""
    elif x is None:
        order = np.concatenate([own[np.argsort(heights.mid[own])] for own in groups.values()])
        rank = np.argsort(order) + 1.0
        places, x_label = Intervals(rank, rank), "rows, in the order of their mids"
    elif isinstance(along, pd.Series) and _is_factor(along):
        coded = pd.Categorical(along.mask(tables.is_blank(along))).remove_unused_categories()
        codes = np.where(coded.codes < 0, np.nan, coded.codes)
        places, x_label, levels = Intervals(codes, codes), x, list(map(str, coded.categories))
    else:
        places, x_label = _read(frame, x, missing_end), caption(x, frame)

    present = ~np.isnan(heights.lower) & ~np.isnan(places.lower)
    if not present.any():
        raise InputError("Every row is missing, so there is nothing to draw.")
    ends = (places.lower, places.upper), (heights.lower, heights.upper)
    if by is None:
        x_ends, y_ends = ((lower[present], upper[present]) for lower, upper in ends)
        canvas.shade(ax, x_ends, y_ends, np.ones(present.sum()), canvas.limits(*y_ends))
    else:
        named = {", ".join(map(str, group)): own[present[own]] for group, own in groups.items()}
        plots.in_colours(ax, *ends, named)
    canvas.label(ax, str(x_label), caption(y, frame), levels=levels)
    return ax


def _is_factor(column: pd.Series) -> bool:
    is_named = tables.holds(column) in ("text", "category", "boolean")
    return is_named and tables.interval_ends(column) is None


def _read(frame: pd.DataFrame, term: Any, missing_end: str) -> Intervals:
    """A column or a term as intervals, NaN where missing, read as a formula's response is."""
    checks.choice("missing_end", missing_end, ("raise", "open", "drop"))
    if term in frame.columns:  # errors show a name in backticks as it is
        term = f"Q({str(term)!r})" if "`" in str(term) else f"`{term}`"
    return Intervals(*read_intervals(term, frame, missing_end))


def _read_all(frame: pd.DataFrame, terms: Any, missing_end: str) -> dict[Any, Intervals]:
    if terms is None:
        terms = [name for name, column in frame.items() if tables.interval_ends(column) is not None]
    terms = list(terms) if pd.api.types.is_list_like(terms) else [terms]
    if not terms:
        raise InputError(
            "The data have no column of intervals. If the two ends are in separate columns, name "
            "each pair, as in columns=['[lo, hi]']. Read text with ism.parse_intervals."
        )
    return {term: _read(frame, term, missing_end) for term in terms}


def _groups(frame: pd.DataFrame, by: Any) -> Iterator[tuple[tuple[Any, ...], Array]]:
    """Each group's labels, and the positions of its rows."""
    if by is None:
        yield (), np.arange(len(frame))
        return
    keys = [key.reset_index(drop=True) for key in group_keys(frame, by)]
    for group, own in pd.Series(np.arange(len(frame))).groupby(keys, observed=True):
        yield group, own.to_numpy()


def _stacked(blocks: dict[Any, pd.DataFrame], frame: pd.DataFrame, by: Any) -> pd.DataFrame:
    if by is None:
        return blocks[()]
    return pd.concat(blocks, names=[*(key.name for key in group_keys(frame, by)), None])


def _moments(values: Intervals, tau: float) -> dict[str, float]:
    present = values[~np.isnan(values.lower)]
    is_open = np.isinf(present.spr)
    mid, spr = (pd.Series(np.nan if is_open.any() else part) for part in (present.mid, present.spr))
    return {
        "count": len(present),
        "exact": int((present.spr == 0).sum()),
        "open": int(is_open.sum()),
        "missing": len(values) - len(present),
        "mean_lower": pd.Series(present.lower).mean(),
        "mean_upper": pd.Series(present.upper).mean(),
        "std": np.sqrt((1 - tau) * mid.var() + tau * spr.var()),
        "mid_mean": mid.mean(),
        "mid_std": mid.std(),
        "spr_mean": spr.mean(),
        "spr_std": spr.std(),
    }


def _correlation(a: Intervals, b: Intervals, tau: float) -> float:
    both = ~np.isnan(a.lower) & ~np.isnan(b.lower)
    a, b = a[both], b[both]
    if len(a) < 2 or any(is_constant(each.lower) and is_constant(each.upper) for each in (a, b)):
        return np.nan
    return float(np.clip(a.cov(b, tau) / np.sqrt(a.var(tau) * b.var(tau)), -1, 1))
