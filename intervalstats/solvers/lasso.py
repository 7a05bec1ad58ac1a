"""The lasso for one equation, on all rows or on a reweighted part of them."""

import numpy as np

from intervalstats import memory
from intervalstats.arrays import Array, is_constant, mean
from intervalstats.solvers import quadratic

GRID_SIZE, GRID_RATIO = 100, 1e-4


class Lasso:
    """Minimise ‖y − b₀ − Xb‖²/(2n) + λ Σ sⱼ|bⱼ|, where sⱼ is column j's standard deviation or 1.

    With ``limits``, also b ≥ 0 and Xb ≤ limits in every row.
    """

    def __init__(
        self, x: Array, y: Array, weights: Array, intercept: bool, scale: bool, limits: Array | None
    ) -> None:
        p = x.shape[1]
        memory.require(8 * p * p, f"A lasso on {p:,} columns", "Screen out some predictors first.")
        self.x, self.y, self.weights, self.limits = x, y, weights, limits
        self.intercept, self.scale = intercept, scale
        self.origin = np.append(mean(x, weights), mean(y, weights))
        self.moments = self._moments(slice(None), weights)
        # A constant is exactly its mean, whatever rounding the mean suffered.
        small = np.diag(self.moments)[1:] <= 1e-18 * weights.sum() * self.origin**2
        for j in np.flatnonzero(small):
            if is_constant(x[:, j] if j < p else y):
                self.moments[j + 1] = self.moments[:, j + 1] = 0
        self._varies = np.diag(self.moments) > 0
        self._working: Array | None = None

    def _moments(self, rows: Array | slice, weights: Array) -> Array:
        """The weighted cross-products of [1, X, y], about the whole sample's means."""
        z = np.empty((len(weights), len(self.origin) + 1), order="F")
        z[:, 0] = 1
        np.subtract(self.x[rows], self.origin[:-1], out=z[:, 1:-1])
        z[:, -1] = self.y[rows] - self.origin[-1]
        z *= np.sqrt(weights)[:, None]
        return z.T @ z

    def _program(self, weights: Array | None) -> tuple[quadratic.Program, Array, Array]:
        """The problem for these weights, each column's share of the penalty, and the means."""
        moments, limits = self.moments, self.limits
        if weights is not None:  # a fold differs from the whole sample in few rows
            out = np.flatnonzero(weights != self.weights)
            removed = self._moments(out, self.weights[out] - weights[out])
            moments = moments - removed * np.outer(self._varies, self._varies)
            limits = None if limits is None else np.where(weights > 0, limits, np.inf)
        shift = moments[0, 1:] / moments[0, 0]
        second = moments[1:, 1:] / moments[0, 0] - np.outer(shift, shift)
        varies = np.diag(second) > 1e-12 * np.diag(self.moments)[1:] / moments[0, 0]
        second *= np.outer(varies, varies)
        means, sd = self.origin + shift, np.sqrt(np.diag(second))
        if not self.intercept:
            second += np.outer(means, means)
            sd = np.where(varies, sd, np.abs(means))
        program = quadratic.Program(
            second[:-1, :-1],
            second[:-1, -1],
            float(np.sqrt(second[-1, -1])),
            positive=limits is not None,
            rows=None if limits is None else self.x,
            limits=limits,
        )
        return program, sd[:-1] if self.scale else np.ones(len(sd) - 1), means

    def grid(self) -> Array:
        """Log-spaced values of λ, down from the least at which every slope is zero."""
        program, shares, _ = self._program(None)
        pull = program.c if self.limits is not None else np.abs(program.c)
        top = (pull[shares > 0] / shares[shares > 0]).max(initial=0)
        return np.geomspace(top, top * GRID_RATIO, GRID_SIZE) if top > 0 else np.zeros(1)

    def path(self, lams: Array, weights: Array | None = None) -> tuple[Array, Array]:
        """The intercepts (zero if there is none) and the slopes, for decreasing values of λ."""
        program, shares, means = self._program(weights)
        solution = quadratic.solve(program, np.outer(lams, shares), self._working)
        if weights is None:
            self._working = solution.working
        return (means[-1] - solution.coef @ means[:-1]) * self.intercept, solution.coef

    def held_out_error(self, lams: Array, training: Array, rows: Array, held: Array) -> Array:
        """The mean squared error on some rows, along the path fitted with training weights."""
        constants, slopes = self.path(lams, training)
        return mean((self.x[rows] @ slopes.T + constants - self.y[rows, None]) ** 2, held)
