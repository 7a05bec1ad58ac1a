"""How far a fit that is linear in the response can move, as the hidden values move."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from intervalstats import memory
from intervalstats.arrays import Array, blocks
from intervalstats.design.predictors import Predictors
from intervalstats.errors import TooLargeError
from intervalstats.inference.covariance import Covariance
from intervalstats.solvers.duplicates import distinct_rows
from intervalstats.wording import count

#: Every prediction reads every fitted row, so their product is limited.
MAX_PAIRS = 10**10
#: A cᵢ below this share of the largest is zero, and lets no open end make a side infinite.
_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class LinearMap:
    """Least squares on the columns Z, shape (n, k), as a linear map of the response.

    With P the rows' shares of the weight and G = Z'P Z, its *coordinates* are θ = G⁻¹ Z'P y.
    Any coefficient or prediction is d·θ, for a *direction* d that depends on the predictors alone.
    That is c·y, with c = P Z G⁻¹ d. The last axis of each argument runs over the rows, or over Z's
    columns.
    """

    z: Any
    shares: Array
    #: None if Z is orthonormal, which a sparse one cannot be.
    inverse_gram: Array | None = None

    def solved(self, rows: Array) -> Array:
        """G⁻¹ times each row."""
        return rows if self.inverse_gram is None else rows @ self.inverse_gram

    def coordinates(self, y: Array) -> Array:
        return self.solved((self.shares * y) @ self.z)

    def fitted(self, y: Array) -> Array:
        return self.coordinates(y) @ self.z.T

    def pulls(self, directions: Array) -> Array:
        """c for each direction, per share of the weight."""
        return np.ascontiguousarray(self.solved(directions) @ self.z.T)

    @property
    def batch(self) -> int:
        """How many directions to take at once: few stay in the cache, but each batch reads Z."""
        n, k = self.z.shape
        return max(2**16 // n, min(k // 2, 2**22 // n), 1)


class HalfRange(NamedTuple):
    """How far c·y can fall below and rise above c·mid, shape (m, 2), as estimated from a sample."""

    sides: Array
    #: Its standard error, and its correlation with c·mid.
    error: Array
    correlation: Array

    @classmethod
    def none(cls, size: int) -> "HalfRange":
        return cls(np.zeros((size, 2)), np.zeros(size), np.zeros(size))


@dataclass(frozen=True)
class Projection:
    """A linear map applied to intervals. Over all y within them, c·y covers c·mid ± |c|·spr."""

    map: LinearMap
    lower: Array
    upper: Array

    @cached_property
    def _finite(self) -> tuple[Array, Array]:
        """Mids and spreads, with each open row standing at its finite end."""
        low, high = (np.where(np.isinf(end), np.nan, end) for end in (self.lower, self.upper))
        low, high = np.nan_to_num(np.fmin(low, high)), np.nan_to_num(np.fmax(low, high))
        return (low + high) / 2, (high - low) / 2

    @cached_property
    def _opened(self) -> Array:
        return np.flatnonzero(np.isinf(self.lower) | np.isinf(self.upper))

    @cached_property
    def _resid(self) -> Array:
        return self._finite[0] - self.map.fitted(self._finite[0])

    @cached_property
    def is_exact(self) -> bool:
        """Whether every interval is a point."""
        return bool((self.lower == self.upper).all())

    def _batches(self, directions: Array) -> list[slice]:
        step = self.map.batch
        return [slice(first, first + step) for first in range(0, len(directions), step)]

    def ends(self, directions: Array) -> Array:
        """The least and the greatest c·y for each direction, shape (m, 2)."""
        sides = np.zeros((len(directions), 2))
        for part in () if self.is_exact else self._batches(directions):
            sides[part] = self._sides(self.map.pulls(directions[part]))
        return (directions @ self.map.coordinates(self._finite[0]))[:, None] + sides * [-1, 1]

    def _sides(self, c: Array) -> Array:
        sides = np.repeat((np.abs(c) @ (self.map.shares * self._finite[1]))[:, None], 2, axis=1)
        if len(opened := self._opened):
            below, above = np.isinf(self.lower[opened]), np.isinf(self.upper[opened])
            sign = _signs(c)[:, opened]
            for side, way in enumerate((-1, 1)):
                sides[((sign == way) & above | (sign == -way) & below).any(axis=1), side] = np.inf
        return sides

    def reach(self, directions: Array, covariance: Covariance) -> HalfRange:
        """The reach in each direction, with its sandwich error before any correction."""
        found = HalfRange.none(len(directions))
        for part in () if self.is_exact else self._batches(directions):
            c = self.map.pulls(directions[part])
            central, outward = self._scores(c)
            first, second, joint = (
                covariance.variances(each.T) for each in (central, outward, central + outward)
            )
            found.sides[part], found.error[part] = self._sides(c), np.sqrt(second)
            product = np.where(first * second > 0, np.sqrt(first * second), np.inf)
            found.correlation[part] = np.clip((joint - first - second) / 2 / product, -1, 1)
        return found._replace(error=found.error / covariance.sampling.weights.sum())

    def _scores(self, c: Array) -> tuple[Array, Array]:
        """Each row's influence on c·mid and on the reach, which is the fit to sign(c) · spr."""
        outward = _signs(c) * self._finite[1]
        return c * self._resid, c * (outward - self.map.fitted(outward))

    def scores(self, directions: Array) -> Array:
        """Each row's influence on all the lower ends, then the upper, per share of the weight."""
        n, m = len(self.lower), len(directions)
        memory.require(
            4 * n * m, f"The errors of {count(m, 'bound')}", "Use fewer terms or levels."
        )
        scores = np.empty((2, m, n))
        for part in self._batches(directions):
            central, outward = self._scores(self.map.pulls(directions[part]))
            scores[:, part] = central - outward, central + outward
        return scores.reshape(2 * m, n).T

    def for_rows(self, x: Predictors, compute: Callable[[Predictors], Array]) -> Array:
        """``compute`` on each distinct row of x once, a few thousand rows at a time."""
        offset = np.zeros(len(x)) if x.offset is None else x.offset
        first, place = distinct_rows([offset, *x.lower.T]) or (np.arange(len(x)), slice(None))
        if len(first) * len(self.lower) > MAX_PAIRS:
            raise TooLargeError(
                f"Bounds for {len(first):,} distinct rows from a fit to {len(self.lower):,} rows "
                f"take more than the limit of {MAX_PAIRS:.0e} pairs. Predict for fewer rows."
            )
        parts = blocks(len(first), max(self.map.z.shape[1], 1024), cells=2**22)
        return np.concatenate([compute(x.take(first[part])) for part in parts])[place]


def _signs(c: Array) -> Array:
    size = np.abs(c)
    return np.sign(c) * (size > _NEGLIGIBLE * size.max(axis=1, keepdims=True))
