"""Giordani's Lasso-IR as a quadratic programme."""

import numpy as np

from intervalstats.arrays import Array
from intervalstats.solvers import quadratic
from intervalstats.solvers.least_squares import QR


class LassoIR:
    """Minimise (1 − τ)‖mid y − X_m b‖² + τ‖spr y − X_s (b + a)‖², X_s (b + a) ≥ 0, ‖a‖₁ ≤ t.

    ``shared`` gives, for each column of X_s, the column of X_m whose coefficient it starts from.
    The variables are a⁺, a⁻ and u, with b = Tu chosen to make the problem well conditioned.
    """

    def __init__(
        self,
        mids: Array,
        spreads: Array,
        shared: Array,
        y: tuple[Array, Array],
        weights: Array,
        tau: float,
    ) -> None:
        mid = np.sqrt(1 - tau) * QR.of(mids, y[0], weights, intercept=False).root
        spr = np.sqrt(tau) * QR.of(spreads, y[1], weights, intercept=False).root
        q, m = mids.shape[1], spreads.shape[1]
        on_b = np.vstack([mid[:, :-1], spr[:, :-1] @ np.eye(q)[shared]])
        on_a = np.vstack([np.zeros((q + 1, m)), spr[:, :-1]])
        lengths = np.linalg.norm(on_b, axis=0)
        lengths[lengths == 0] = 1  # a level that a fold lacks
        _, sizes, turn = np.linalg.svd(on_b / lengths, full_matrices=False)
        real = sizes > 1e-12 * sizes[0]
        self.to_b = turn[real].T / sizes[real] / lengths[:, None]
        self.design = np.hstack([on_b @ self.to_b, on_a, -on_a])
        self.target = np.concatenate([mid[:, -1], spr[:, -1]])
        self.to_spr = np.hstack([self.to_b[shared], np.eye(m), -np.eye(m)])
        self.in_budget = np.arange(self.design.shape[1]) >= real.sum()
        self.rows = np.vstack([self.in_budget, -spreads @ self.to_spr])
        self.working: Array | None = None

    def solve(self, t: float) -> tuple[Array, Array]:
        """The mid coefficients b, and the spread coefficients b + a."""
        limits = np.zeros(len(self.rows))
        limits[0] = t
        program = quadratic.Program.of(self.design, self.target, self.in_budget, self.rows, limits)
        solution = quadratic.solve(program, guess=self.working)
        x, self.working = solution.coef[0], solution.working
        return self.to_b @ x[~self.in_budget], self.to_spr @ x
