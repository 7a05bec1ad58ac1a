"""How far a fit that is linear in the response can move, as the hidden values move."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from intervalstats import memory
from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.errors import TooLargeError
from intervalstats.inference.covariance import Covariance
from intervalstats.solvers.duplicates import distinct_rows
from intervalstats.wording import count

#: Every prediction reads every fitted row, so their product is limited.
MAX_PAIRS = 10**10


@dataclass(frozen=True)
class Projection:
    """Least squares or ridge regression as a linear map of the response.

    With P the rows' shares of the weight, the fitted values are Z Z'P y. Any coefficient or
    prediction is then c·y with c = P Z d, for a *direction* d that depends on the predictors alone.
    Over all y within the intervals it covers exactly c·mid ± |c|·spr.

    A sparse Z cannot be orthonormal. G⁻¹ = (Z'P Z)⁻¹ then stands between Z and Z', or Z and d.
    """

    z: Any
    weights: Array
    lower: Array
    upper: Array
    #: A cᵢ below this share of the largest is zero, and lets no open end make a side infinite.
    negligible: float = 1e-9
    inverse_gram: Array | None = None

    @cached_property
    def _shares(self) -> Array:
        return self.weights / self.weights.sum()

    @cached_property
    def _finite(self) -> tuple[Array, Array]:
        """Mids and spreads, with each open row standing at its finite end."""
        low, high = (np.where(np.isinf(end), np.nan, end) for end in (self.lower, self.upper))
        low, high = np.nan_to_num(np.fmin(low, high)), np.nan_to_num(np.fmax(low, high))
        return (low + high) / 2, (high - low) / 2

    def at(self, directions: Array, y: Array) -> Array:
        """c·y for each direction."""
        return directions @ self._coordinates(y)

    def _coordinates(self, y: Array) -> Array:
        return self._solved((self._shares * y) @ self.z)

    def _solved(self, rows: Array) -> Array:
        return rows if self.inverse_gram is None else rows @ self.inverse_gram

    def _leverages(self, directions: Array) -> Array:
        """c for each direction, per share of the weight."""
        return self._solved(directions) @ self.z.T

    def ends(self, directions: Array) -> Array:
        """The least and the greatest c·y for each direction, shape (m, 2)."""
        mid, spr = self._finite
        opened = np.flatnonzero(np.isinf(self.lower) | np.isinf(self.upper))
        below, above = np.isinf(self.lower[opened]), np.isinf(self.upper[opened])
        reach = np.empty((len(directions), 2))
        for part in self._blocks(directions):
            c = self._leverages(directions[part])
            reach[part] = (np.abs(c) @ (self._shares * spr))[:, None]
            if len(opened):
                sign = self._signs(c)[:, opened]
                for side, way in enumerate((-1, 1)):
                    free = (sign == way) & above | (sign == -way) & below
                    reach[part, side][free.any(axis=1)] = np.inf
        return self.at(directions, mid)[:, None] + reach * [-1, 1]

    def _signs(self, c: Array) -> Array:
        size = np.abs(c)
        return np.sign(c) * (size > self.negligible * size.max(axis=1, keepdims=True))

    def scores(self, directions: Array) -> Array:
        """Each row's influence on all the lower ends, then the upper, per share of the weight."""
        n, m = len(self.weights), len(directions)
        memory.require(
            4 * n * m, f"The errors of {count(m, 'bound')}", "Use fewer terms or levels."
        )
        scores = np.empty((2, m, n))
        for part in self._blocks(directions):
            scores[:, part] = self._corner_scores(directions[part])
        return scores.reshape(2 * m, n).T

    def errors(self, directions: Array, covariance: Covariance) -> Array:
        """The sandwich errors of the two ends for each direction, before any correction."""
        variances = [
            [covariance.variances(side.T) for side in self._corner_scores(directions[part])]
            for part in self._blocks(directions)
        ]
        return np.sqrt(np.hstack(variances).T) / self.weights.sum()

    def _corner_scores(self, directions: Array) -> list[Array]:
        """Each end is the fit to one corner response, and so has that fit's influence."""
        (mid, spr), c = self._finite, np.ascontiguousarray(self._leverages(directions))
        reach = self._signs(c) * spr
        corners = mid - reach, mid + reach
        return [c * (y - self._coordinates(y) @ self.z.T) for y in corners]

    def _blocks(self, directions: Array) -> list[slice]:
        step = max(2**20 // len(self.weights), 1)
        return [slice(first, first + step) for first in range(0, len(directions), step)]

    def for_rows(self, x: Predictors, compute: Callable[[Predictors], Array]) -> Array:
        """``compute`` on each distinct row of x once, a few thousand rows at a time."""
        offset = np.zeros(len(x)) if x.offset is None else x.offset
        first, place = distinct_rows([offset, *x.lower.T]) or (np.arange(len(x)), slice(None))
        if len(first) * len(self.weights) > MAX_PAIRS:
            raise TooLargeError(
                f"Bounds for {len(first):,} distinct rows from a fit to {len(self.weights):,} rows "
                f"take more than the limit of {MAX_PAIRS:.0e} pairs. Predict for fewer rows."
            )
        parts = np.array_split(first, -(-len(first) // 4096))
        return np.concatenate([compute(x.take(part)) for part in parts])[place]
