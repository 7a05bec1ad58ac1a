"""The distribution of one column of intervals, estimated without a model."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any

import numpy as np
import pandas as pd

from intervalstats.arrays import Array
from intervalstats.design.rows import read_weights
from intervalstats.errors import InputError
from intervalstats.intervals import columns
from intervalstats.intervals.vector import Intervals
from intervalstats.report import canvas, distribution_plots
from intervalstats.solvers.turnbull import turnbull
from intervalstats.wording import count, listing


def _ends_are_not_weights(function: Callable[..., "ECDF"]) -> Callable[..., "ECDF"]:
    """Refuse ``ecdf(lo, hi)``, written as R's ``Surv(lo, hi)``, where hi would be the weights."""

    @wraps(function)
    def checked(*arguments: Any, **named: Any) -> "ECDF":
        if len(arguments) == 2 and arguments[1] is not None:
            ends, second = _read(arguments[0])[0], np.ravel(arguments[1])
            plain = np.array_equal(ends.lower, ends.upper, equal_nan=True)
            could_be_ends = second.dtype.kind in "fiu" and len(second) == len(ends)
            if plain and could_be_ends and not (second < ends.lower).any():
                raise InputError(
                    "ecdf has two columns of numbers, which may be the two ends, or values and "
                    "weights. Pass the ends together, as in ecdf(data[['lo', 'hi']]), or name the "
                    "second column with weights=."
                )
        return function(*arguments, **named)

    return checked


@_ends_are_not_weights
def ecdf(intervals: Any, weights: Any = None) -> "ECDF":
    r"""Estimate the distribution of values that are known only by their intervals.

    This is Turnbull's estimate, the distribution function :math:`F` that maximises

    .. math:: \sum_i w_i \log\left[F(\mathrm{hi}_i) - F(\mathrm{lo}_i)\right],

    where a row with equal ends counts the mass at that point. As in R's ``survfit``, any other row
    excludes its lower end, so adjacent brackets do not overlap. For exact and right-censored rows
    it is the Kaplan–Meier estimate. It assumes that the limits were set without regard to the
    hidden values; :meth:`ECDF.bounds` does not.

    Parameters
    ----------
    intervals : Series, DataFrame, Intervals or array_like
        A pandas interval column, a frame of the two ends, or plain numbers for exact values. Write
        an open end as ``-inf`` or ``inf``. Rows in which both ends are missing are left out.
    weights : array_like, optional
        A weight for each row. Only their ratios matter. A Series is matched by its index.

    Returns
    -------
    ECDF
        The estimate, with ``cdf``, ``quantile``, ``bounds`` and ``plot``.

    References
    ----------
    Turnbull, B. W. (1976). The empirical distribution function with arbitrarily grouped, censored
    and truncated data. *Journal of the Royal Statistical Society, Series B* 38, 290–295.

    Examples
    --------
    >>> import intervalstats as ism
    >>> income = ism.ecdf(ism.datasets.load_income()[["income_lo", "income_hi"]])
    >>> round(income.cdf(50_000), 3), round(income.quantile(0.5))
    (0.607, 39839)
    """
    ends, name = _read(intervals)
    keep = ~np.isnan(np.ravel(ends.lower))
    shares = np.ones(len(ends))
    if weights is not None:
        aligned = columns.align(weights, ends.to_frame().index, "weights")
        shares[keep] = read_weights(aligned[keep])
    keep &= shares > 0
    if not keep.any():
        raise InputError(
            f"No rows are left to estimate from: there are {count(len(ends), 'row')}, and none has "
            "both an interval and a positive weight. Check how the data were read."
        )
    return ECDF(np.ravel(ends.lower)[keep], np.ravel(ends.upper)[keep], shares[keep], name)


def _read(given: Any) -> tuple[Intervals, str]:
    """The intervals, and a name for the axis of their plot."""
    if isinstance(given, Intervals):
        return given, "value"
    given = given.to_pandas() if hasattr(given, "to_pandas") else given
    if isinstance(given, list | tuple) and given and np.ndim(given[0]):
        given = pd.DataFrame(given)
    if np.ndim(given) == 2:
        frame = pd.DataFrame(given)
        if frame.shape[1] != 2:
            raise InputError(
                f"intervals has {count(frame.shape[1], 'column')}. Give one column of intervals as "
                "a Series, or exactly two columns with the lower and the upper ends."
            )
        named = isinstance(frame.columns[0], str)
        return Intervals.from_pandas(frame), "[{}, {}]".format(*frame) if named else "value"
    column = columns.as_series(given, "intervals")
    name = "value" if column.name is None else str(column.name)
    if columns.interval_ends(column) is None:
        values = pd.Series(columns.to_numbers(column, "intervals"), column.index)
        return Intervals(values, values), name
    return Intervals.from_pandas(column), name


class ECDF:
    """Turnbull's estimate of a distribution, as :func:`~intervalstats.ecdf` returns it.

    The data say how much probability lies in each row of :attr:`masses`, but not where within it.
    :meth:`cdf` and :meth:`quantile` spread it evenly over a bounded interval, and put it at
    infinity in an open one.

    Parameters
    ----------
    lower, upper : ndarray
        The ends of each row, none missing.
    weights : ndarray
        A positive weight for each row.
    name : str
        The label of the plot's horizontal axis.

    Attributes
    ----------
    nobs : int
        The number of rows used.

    Examples
    --------
    >>> ecdf([[0, 2], [1, 3], [4, 4]]).masses.round(3)
       lower  upper   mass    cdf
    0    1.0    2.0  0.667  0.667
    1    4.0    4.0  0.333  1.000
    """

    def __init__(
        self, lower: np.ndarray, upper: np.ndarray, weights: np.ndarray, name: str
    ) -> None:
        self.nobs = len(lower)
        self._ends, self._weights, self._name = (lower, upper), weights, name
        self._cells = turnbull(lower, upper, weights)
        self._below = _running_share(self._cells.mass)

    def __repr__(self) -> str:
        cells = count(len(self._cells.mass), "interval")
        return f"<ECDF of {count(self.nobs, 'row')}, with its mass on {cells}>"

    @property
    def masses(self) -> pd.DataFrame:
        """The intervals that hold probability, with their ``mass`` and the ``cdf`` after it."""
        return pd.DataFrame({**self._cells._asdict(), "cdf": self._below[1:]})

    def cdf(self, y: Any) -> Any:
        """Estimate the probability of a value at or below ``y``.

        Parameters
        ----------
        y : float or array_like
            The thresholds.

        Returns
        -------
        float or ndarray
            A probability for each threshold.

        Examples
        --------
        >>> ecdf([[0, 10], [10, 20]]).cdf([10, 15])
        array([0.5 , 0.75])
        """
        y, (lower, upper, mass) = _numbers(y, "y"), self._cells
        passed = np.searchsorted(upper, y, side="right")
        cell = np.minimum(passed, len(mass) - 1)
        with np.errstate(all="ignore"):  # a point or an open cell has no share
            share = (y - lower[cell]) / (upper[cell] - lower[cell])
        share = np.where(np.isinf(lower[cell]), y > -np.inf, np.clip(np.nan_to_num(share), 0, 1))
        found = np.minimum(self._below[passed] + share * mass[cell], self._below[cell + 1])
        return _plain(np.where(np.isnan(y), np.nan, found))

    def quantile(self, q: Any) -> Any:
        """Find the smallest value at which :meth:`cdf` reaches ``q``.

        Parameters
        ----------
        q : float or array_like
            Probabilities, from 0 to 1.

        Returns
        -------
        float or ndarray
            The quantiles. One that lies within an open interval is infinite.

        Examples
        --------
        >>> ecdf([[0, 10], [10, float("inf")]]).quantile([0.25, 0.5, 0.75])
        array([ 5., 10., inf])
        """
        q, (lower, upper, mass) = _numbers(q, "q"), self._cells
        if len(bad := q[~((q >= 0) & (q <= 1))]):
            raise InputError(f"q must be from 0 to 1, not {listing(bad)}. The median is q=0.5.")
        slack = 1e-9 * mass  # a cdf of 0.5 may have come out as 0.4999999999
        cell = np.searchsorted(self._below[1:] + slack, q)
        low, high, share = lower[cell], upper[cell], (q - self._below[cell]) / mass[cell]
        with np.errstate(invalid="ignore"):
            within = np.where(np.isinf(low), low, low + share * (high - low))
        return _plain(np.select([share <= 0, share >= 1 - 1e-9], [low, high], within))

    def bounds(self, y: Any) -> pd.DataFrame:
        """Bound the share of values at or below ``y``, assuming only that each is in its interval.

        The share is smallest if every value is at its upper end, and largest if every value is at
        its lower end. The two curves are known as a p-box. They do not include sampling error.

        Parameters
        ----------
        y : float or array_like
            The thresholds.

        Returns
        -------
        DataFrame
            The columns ``lower`` and ``upper``, with a row for each threshold.

        Examples
        --------
        >>> ecdf([[0, 10], [10, 20]]).bounds([5, 15])
              lower  upper
        y
        5.0     0.0    0.5
        15.0    0.5    1.0
        """
        y = np.ravel(_numbers(y, "y"))
        most, least = (
            np.where(np.isnan(y), np.nan, below[np.searchsorted(ends, y, side="right")])
            for ends, below in self._sorted_ends
        )
        return pd.DataFrame({"lower": least, "upper": most}, index=pd.Index(y, name="y"))

    def plot(self, ax: Any = None, log: bool = False) -> Any:
        """Draw the estimate within its bounds. It is dotted where the data leave its course open.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        log : bool, default False
            Whether the horizontal axis is logarithmic.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.

        Examples
        --------
        >>> ax = ecdf([[0, 10], [5, 20], [15, 30]]).plot()
        """
        ends = np.unique(np.concatenate([ends for ends, _ in self._sorted_ends]))
        if log and (self._ends[1].min() <= 0 or not ((ends > 0) & (ends < np.inf)).any()):
            raise InputError("A logarithmic axis needs values above zero. Use log=False.")
        ax = canvas.axes(ax)
        span = distribution_plots.frame(ax, ends, log)
        steps = np.concatenate([span[:1], ends[(ends > span[0]) & (ends < span[1])], span[1:]])
        distribution_plots.p_box(ax, steps, *self.bounds(steps).to_numpy().T)
        distribution_plots.estimate(ax, self._cells[:2], self._below, span)
        canvas.label(ax, self._name, "share at or below")
        canvas.legend(ax)
        return ax

    @cached_property
    def _sorted_ends(self) -> list[tuple[Array, Array]]:
        """For the lower and the upper ends: their distinct values, and the share before each."""
        distinct = (np.unique(end, return_inverse=True) for end in self._ends)
        return [(ends, _running_share(np.bincount(k, self._weights))) for ends, k in distinct]


def _running_share(weights: Array) -> Array:
    total = np.append(0, np.cumsum(weights))
    return total / total[-1]


def _numbers(values: Any, name: str) -> Array:
    column = columns.as_series(np.ravel(values), name)
    return columns.to_numbers(column, name).reshape(np.shape(values))


def _plain(values: Array) -> Any:
    return values if values.ndim else float(values)
