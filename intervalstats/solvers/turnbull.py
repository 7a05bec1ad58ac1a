"""Turnbull's estimate: the distribution under which a set of intervals is most likely.

Only the innermost intervals, here called cells, can hold mass. Each row covers a run of cells, and
the log-likelihood Σ wᵢ log(Pᵢ), with Pᵢ the mass of that run, is concave in the masses. They are
optimal when no cell has Σ wᵢ / Pᵢ above one, summed over the rows that cover it.

Each round takes three steps. The iterative convex minorant finds the cells that hold mass, Newton's
method converges on those cells, and a step of EM corrects the masses that are very small.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from intervalstats.arrays import EPS, Array
from intervalstats.errors import ConvergenceError

_MAX_ROUNDS = 1000
_TOLERANCE = 1e-10


class Masses(NamedTuple):
    """The cells that hold mass, in ascending order."""

    lower: Array
    upper: Array
    mass: Array


def turnbull(lower: Array, upper: Array, weights: Array) -> Masses:
    """The estimate for rows (lower, upper], of which those with equal ends are points."""
    ends = np.unique(np.concatenate([np.unique(lower), np.unique(upper)]))
    # Position 2k is the k-th end itself, and position 2k + 1 is the gap after it.
    first = 2 * np.searchsorted(ends, lower) + (lower < upper)
    last = 2 * np.searchsorted(ends, upper)
    opens, closes = (np.flatnonzero(np.bincount(each)) for each in (first, last))
    # A cell runs from a lower end to the next upper end, with no other lower end between.
    following = closes[np.searchsorted(closes, opens)]
    innermost = np.append(following[1:] > following[:-1], True)
    opens, closes = opens[innermost], following[innermost]

    start, stop = np.searchsorted(opens, first), np.searchsorted(closes, last, side="right")
    mass = _maximise(_Runs.merged(start, stop, weights / weights.sum(), len(opens)))
    held = mass > 0
    return Masses(ends[opens[held] // 2], ends[closes[held] // 2], mass[held])


@dataclass(frozen=True)
class _Runs:
    """Rows that cover the cells from ``start`` up to, but not including, ``stop``."""

    start: Array
    stop: Array
    weights: Array  # they sum to one
    cells: int

    @classmethod
    def merged(cls, start: Array, stop: Array, weights: Array, cells: int) -> "_Runs":
        table = sparse.csr_array((weights, (start, stop)), shape=(cells, cells + 1)).tocoo()
        return cls(table.row.astype(np.intp), table.col.astype(np.intp), table.data, cells)

    def totals(self, mass: Array) -> Array:
        """The mass of each run, with the rounding of the running sum added back."""
        below = np.append(0, np.cumsum(mass))
        lost = np.append(0, np.cumsum(mass - np.diff(below)))
        return (below[self.stop] - below[self.start]) + (lost[self.stop] - lost[self.start])

    def at_ends(self, values: Array, sign: int) -> Array:
        """For each boundary of the cells, the sum over runs that stop or (signed) start there."""
        size = self.cells + 1
        return np.bincount(self.stop, values, size) + sign * np.bincount(self.start, values, size)

    def covering(self, values: Array) -> Array:
        """For each cell, the sum over the runs that cover it."""
        return -np.cumsum(self.at_ends(values, -1))[:-1]

    def climb(self, mass: Array, step: Array) -> Array:
        """The first of ever shorter steps that raises the likelihood. Masses stop at zero."""
        totals = self.totals(mass)
        for length in 0.5 ** np.arange(30):
            change = np.maximum(length * step, -mass)
            ratio = self.totals(change) / totals
            # Summing the changes shows a gain far below the rounding of the likelihood itself.
            if ratio.min() > -0.99 and self.weights @ np.log1p(ratio) > np.log1p(change.sum()):
                return (mass + change) / (mass + change).sum()
        return mass


def _maximise(runs: _Runs) -> Array:
    """The mass of each cell. A step of EM multiplies it by Σ wᵢ / Pᵢ over the covering rows."""
    mass = runs.at_ends(runs.weights, 1)
    mass = (mass[1:] + mass[:-1]) / (mass[1:] + mass[:-1]).sum()
    for _ in range(_MAX_ROUNDS):
        mass = mass * runs.covering(runs.weights / runs.totals(mass))
        shares = runs.weights / runs.totals(mass)
        if runs.covering(shares).max() <= 1 + _TOLERANCE + EPS * shares.sum():
            return mass / mass.sum()
        mass = _newton(runs, _convex_minorant(runs, mass))
    raise ConvergenceError(
        "Turnbull's estimate did not reach the maximum of its likelihood. "
        "Look for weights that are many orders of magnitude below the others."
    )


def _convex_minorant(runs: _Runs, mass: Array) -> Array:
    """A step in the distribution function with the Hessian's diagonal, kept increasing."""
    from scipy.optimize import isotonic_regression  # slow to import

    totals = runs.totals(mass)
    gradient = runs.at_ends(runs.weights / totals, -1)[1:-1]
    curvature = runs.at_ends(runs.weights / totals**2, 1)[1:-1]
    cdf = isotonic_regression(np.cumsum(mass)[:-1] + gradient / curvature, weights=curvature).x
    return runs.climb(mass, np.diff(np.clip(cdf, 0, 1), prepend=0, append=1) - mass)


def _newton(runs: _Runs, mass: Array) -> Array:
    """A step in the distribution function at the cells that hold mass, by conjugate gradients."""
    from scipy.sparse.linalg import LinearOperator, cg

    held = mass > 0
    number = np.append(0, np.cumsum(held))
    runs = _Runs.merged(number[runs.start], number[runs.stop], runs.weights, number[-1])
    if (size := runs.cells - 1) == 0:
        return mass
    totals = runs.totals(mass[held])
    curvature = runs.weights / totals**2
    diagonal = runs.at_ends(curvature, 1)[1:-1] * (1 + 1e-14)
    links = sparse.csr_array((curvature, (runs.start, runs.stop)), shape=(size + 2,) * 2)
    links = links[1:-1, 1:-1]
    information = sparse.diags_array(diagonal) - links - links.T

    # Short runs have the most curvature, so the central band is a good preconditioner.
    reach = min(max(500_000 // size, 1), 32, size - 1)
    near, band = sparse.tril(links, reach).tocoo(), np.zeros((reach + 1, size))
    band[0], band[near.col - near.row, near.row] = diagonal, -near.data
    root = linalg.cholesky_banded(band, lower=True), True
    inverse = LinearOperator((size, size), lambda v: linalg.cho_solve_banded(root, v, False, False))
    gradient = runs.at_ends(runs.weights / totals, -1)[1:-1]
    change = cg(information, gradient, rtol=1e-4, maxiter=200, M=inverse)[0]
    mass = mass.copy()
    mass[held] = runs.climb(mass[held], np.diff(change, prepend=0, append=0))
    return mass
