"""Maximum likelihood for interval-censored regression, by Newton's method.

With one scale for all rows, the log-likelihood is concave in β/σ and 1/σ (Pratt 1981), so there is
one maximum or none, and the steps are taken in those parameters. With a scale equation it is not
concave: steps are damped until they lead uphill, and the curvature at the end is checked.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from intervalstats.arrays import Array
from intervalstats.solvers.likelihood import CensoredLikelihood, Evaluation

#: A variance this many times that from exact rows means that the likelihood is flat.
FLAT = 1e7
_MAX_STEPS = 300
#: A gain in the mean log-likelihood that is no more than its rounding.
_NO_GAIN = 1e-15
#: Information below this share of its usual size is rounding error.
_RIDGE = 1e-14


@dataclass(frozen=True)
class Ascent:
    """Where Newton's method ended."""

    point: Array
    value: float
    #: The mean information, with any ridge that its inverse needed.
    information: Array
    inverse: Array
    #: Each parameter's variance, over that which exact rows would give it.
    inflation: Array
    #: No step would gain more than rounding, and the likelihood curves upwards in no direction.
    is_level: bool
    #: Newton's last step was small too. On a ridge that rises for ever, the steps stay large.
    is_settled: bool

    @property
    def is_peak(self) -> bool:
        """Whether this is plainly a maximum. If it is only level, one may or may not exist."""
        return self.is_settled and self.inflation.max(initial=0) < FLAT


class _Factored(NamedTuple):
    """The Cholesky factor of an information matrix in its usual units, made positive definite."""

    root: Array
    units: Array
    #: The most that the likelihood curves upwards in any direction.
    convexity: float

    @classmethod
    def of(cls, information: Array, precision: float, p: int, ridge: float) -> "_Factored":
        units = np.where(np.arange(len(information)) < p, precision**-0.5, 1)
        scaled, root = information * units * units[:, None], np.zeros(information.shape, order="F")
        # For fixed scales the likelihood is concave in β, so only rounding can spoil that block.
        diagonal, failed = scaled.diagonal().copy(), True
        while failed:
            np.fill_diagonal(scaled, diagonal + ridge * np.maximum(np.abs(diagonal), 1))
            root[:p, :p], failed = linalg.lapack.dpotrf(scaled[:p, :p].T)
            ridge *= 10 if failed else 1
        if p:
            root[:p, p:] = linalg.solve_triangular(root[:p, :p], scaled[:p, p:], trans="T")
        # What is left is the curvature in δ with β at its best. Where it is upwards, reverse it.
        values, vectors = np.linalg.eigh(scaled[p:, p:] - root[:p, p:].T @ root[:p, p:])
        sizes = np.sqrt(np.maximum(np.abs(values), ridge))
        root[p:, p:] = np.linalg.qr(sizes[:, None] * vectors.T, mode="r")
        return cls(root, units, -values.min(initial=0))

    def solve(self, right: Array) -> Array:
        return self.units * linalg.cho_solve((self.root, False), self.units * right, False, False)

    def inverse(self) -> Array:
        """The inverse, in the usual units."""
        upper = linalg.lapack.dpotri(self.root)[0]
        return upper + np.triu(upper, 1).T


def maximise(likelihood: CensoredLikelihood, start: Array) -> Ascent:
    """Climb from a point (β, δ), and report what was found at the top."""
    with np.errstate(all="ignore"):  # a trial point may be absurd; it is then rejected
        point, at = _start(likelihood, start)
        level = settled = False
        idle, p = 0, likelihood.x.size
        for _ in range(_MAX_STEPS if _is_finite(at) else 0):
            step = _newton_step(likelihood, at)
            if level := bool(at.gradient @ step < _NO_GAIN):
                mu, log_sigma = likelihood.linear(step)
                moved = np.abs(mu) * np.exp(-likelihood.linear(point)[1]) + np.abs(log_sigma)
                if settled := moved.max() < 1e-6:
                    point = point + step
                # Rows of very little weight can still be on their way, so go on for a while.
                if settled or (idle := idle + 1) > 15:
                    break
            if (found := _line_search(likelihood, point, at, step)) is None:
                break
            point, at = found
            if at.value > -_NO_GAIN and likelihood.width.all():  # every row is certain
                level = True
                break

        if not _is_finite(at):
            nothing = np.full(at.information.shape, np.inf)
            return Ascent(point, -np.inf, nothing, nothing, nothing.diagonal(), False, False)
        factor = _Factored.of(at.information, at.precision, p, _RIDGE if settled else 100 * _RIDGE)
        inverse, level = factor.inverse(), bool(level and factor.convexity < 1e-8)
        inflation = inverse.diagonal().copy()
        inverse *= factor.units * factor.units[:, None]
        np.fill_diagonal(at.information, np.square(factor.root / factor.units).sum(axis=0))
    return Ascent(
        point, at.value, at.information, inverse, inflation, level, bool(settled and level)
    )


def _is_finite(at: Evaluation) -> bool:
    return bool(np.isfinite(at.value + at.information.sum()) and 1e-300 < at.precision < 1e300)


def _start(likelihood: CensoredLikelihood, point: Array) -> tuple[Array, Evaluation]:
    n = len(likelihood.weights)
    if n > 30_000 and not likelihood.is_sparse:  # a subsample brings the start within a few steps
        rows = np.searchsorted(np.cumsum(likelihood.weights), _stratified(n // 20))
        some = replace(likelihood.take(rows), weights=np.full(len(rows), 1 / len(rows)))
        if (rough := maximise(some, point)).is_peak:
            point = rough.point
    at = likelihood.evaluate(point)
    # An outlier far up a short tail overflows, or would be left by steps of one σ.
    for _ in range(60 if likelihood.has_one_scale else 0):
        if _is_finite(at) and at.gradient[-1] < 10:
            break
        point = np.append(point[:-1], point[-1] + 1)
        at = likelihood.evaluate(point)
    return point, at


def _stratified(count: int) -> Array:
    """One seeded draw from each of ``count`` equal parts of (0, 1)."""
    return (np.arange(count) + np.random.default_rng(0).uniform(0, 0.999, count)) / count


def _newton_step(likelihood: CensoredLikelihood, at: Evaluation) -> Array:
    information = at.information
    if likelihood.has_one_scale:  # the chain rule's second-order term, for β/σ and 1/σ
        information = information.copy()
        information[-1] -= at.gradient
        information[:, -1] = information[-1]
    return _Factored.of(information, at.precision, likelihood.x.size, _RIDGE).solve(at.gradient)


def _line_search(
    likelihood: CensoredLikelihood, point: Array, at: Evaluation, step: Array
) -> tuple[Array, Evaluation] | None:
    """A higher point along the step: nearer if it overshoots, and farther down a long tail."""
    gain, rounding = at.gradient @ step, 1e-13 * (1 + abs(at.value))
    if likelihood.has_one_scale:
        longest = 0.9 / step[-1] if step[-1] > 0 else np.inf
    else:  # small changes of σ keep the climb to the nearest maximum
        longest = 2 / np.abs(likelihood.linear(step)[1]).max()

    def attempt(length: float) -> tuple[Array, Evaluation, float]:
        """The point at this length, its evaluation, and the slope of the climb there."""
        change, rate = length * step, step
        if likelihood.has_one_scale:  # a straight line in β/σ and 1/σ
            left = 1 - change[-1]
            change = np.append(change[:-1] / left, -np.log1p(-change[-1]))
            rate = np.append(step[:-1] / left, step[-1]) / left
        there = likelihood.evaluate(point + change)
        return point + change, there, float(there.gradient @ rate) if _is_finite(there) else np.nan

    length = min(1.0, longest)
    for tries in range(60):
        trial, there, slope = attempt(length)
        rise = there.value - at.value
        # A rise that is lost in rounding is judged by the slope, which is not.
        if (rise > max(1e-4 * length * gain, rounding) and np.isfinite(slope)) or (
            rise > -rounding and slope > -0.8 * gain
        ):
            break
        length /= 2 if tries < 3 else 8
    else:
        return None
    if length == 1 and slope > 0.3 * gain:
        while (length := 2 * length) < min(longest, 1e3):
            farther, beyond, slope = attempt(length)
            if not (slope > 0 and beyond.value > there.value + rounding):
                break
            trial, there = farther, beyond
    return trial, there


def line_through(x: Array, lower: Array, upper: Array) -> bool:
    """Whether lower ≤ x·β ≤ upper in every row for some β. The ends should be of size one."""
    return _programme(x, lower, upper, separate=False) is not None


def separation(x: Array, lower: Array, upper: Array) -> Array | None:
    """A direction of β that moves some rows towards their open ends, and no row otherwise."""
    lower, upper = (np.where(np.isfinite(end), 0, end) for end in (lower, upper))
    return _programme(x, lower, upper, separate=True)


def _programme(x: Array, lower: Array, upper: Array, separate: bool) -> Array | None:
    """A β within all these limits, from a linear programme that takes in rows as they fail.

    To ``separate`` is to find the β in the unit box with the most slack, if any has slack.
    """
    from scipy.optimize import linprog  # slow to import, and seldom needed

    below, above = np.flatnonzero(np.isfinite(lower)), np.flatnonzero(np.isfinite(upper))
    rows, signs = np.append(below, above), np.repeat([-1.0, 1.0], [len(below), len(above)])
    limits, p = np.append(-lower[below], upper[above]), x.shape[1]
    if p == 0:
        return None if separate or limits.min(initial=0) < -1e-6 else np.zeros(0)
    objective = x.T @ np.bincount(rows, signs, len(lower)) * separate
    batch = max(200, 2 * p)
    working = np.arange(0, len(rows), max(len(rows) // (2 * batch), 1))
    while True:
        result = linprog(
            objective,
            sparse.diags_array(signs[working]) @ x[rows[working]],
            limits[working] + (0 if separate else 1e-10),
            bounds=(-1, 1) if separate else (None, None),
        )
        if result.status != 0:
            return None
        excess = signs * (x @ result.x)[rows] - limits
        excess[working] = np.minimum(excess[working], 0)  # these hold to the solver's tolerance
        if excess.max() <= 1e-6:
            return result.x if not separate or excess.min() < -1e-5 else None
        working = np.union1d(working, np.argsort(-excess)[:batch])
