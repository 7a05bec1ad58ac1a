"""Maximum likelihood for interval-censored regression, by Newton's method.

In γ = β/σ and θ = 1/σ the log-likelihood is concave (Pratt 1981), so there is one maximum or none.
The columns are expected to be orthonormal and the response to be of size one.
"""

from dataclasses import dataclass, replace

import numpy as np

from intervalstats.arrays import Array, blocks
from intervalstats.solvers.distributions import Law, Terms, row_terms

_MAX_STEPS = 100


@dataclass(frozen=True)
class Likelihood:
    law: Law
    x: Array
    lower: Array
    upper: Array
    width: Array
    weights: Array  # they sum to one

    def take(self, rows: Array | slice) -> "Likelihood":
        parts = {
            name: getattr(self, name)[rows] for name in ("x", "lower", "upper", "width", "weights")
        }
        return replace(self, **parts)

    def terms(self, point: Array) -> Terms:
        eta = self.x @ point[:-1]
        return row_terms(self.law, self.lower, self.upper, self.width, eta, point[-1])

    def evaluate(self, point: Array) -> tuple[float, Array, Array]:
        """The mean log-likelihood at (γ, θ), its gradient, and minus its Hessian."""
        size = len(point)
        value, gradient, information = 0.0, np.zeros(size), np.zeros((size, size))
        for rows in blocks(len(self.x), 1, cells=8192):
            part = self.take(rows)
            x, w, terms = part.x, part.weights, part.terms(point)
            value += w @ terms.value
            gradient += np.append((w * terms.eta) @ x, w @ terms.theta)
            information[:-1, :-1] -= (x.T * (w * terms.eta_eta)) @ x
            information[-1] -= np.append((w * terms.eta_theta) @ x, w @ terms.theta_theta)
        information[:, -1] = information[-1]
        return value, gradient, information

    def scores(self, point: Array) -> Array:
        """Each row's gradient, without its weight."""
        terms = self.terms(point)
        return np.column_stack([self.x * terms.eta[:, None], terms.theta])


@dataclass(frozen=True)
class Ascent:
    """Where Newton's method ended."""

    point: Array
    value: float
    information: Array
    converged: bool


def maximise(likelihood: Likelihood, start: Array) -> Ascent:
    n = len(likelihood.x)
    if n > 30_000:  # a subsample brings the start within a few steps
        some = likelihood.take(np.random.default_rng(0).integers(n, size=n // 20))
        rough = maximise(replace(some, weights=some.weights / some.weights.sum()), start)
        start = rough.point if rough.converged else start

    with np.errstate(all="ignore"):  # a trial point may be absurd; it is then rejected
        point, (value, gradient, information) = start, likelihood.evaluate(start)
        for _ in range(_MAX_STEPS):
            try:
                step = np.linalg.solve(information, gradient)
            except np.linalg.LinAlgError:
                break
            gain = gradient @ step
            # A small gain is not enough: on a ridge that rises for ever, the steps stay large.
            if abs(gain) < 1e-15 and np.abs(step).max() < 1e-8 * (1 + np.abs(point).max()):
                return Ascent(point + step, value, information, point[-1] > 1e-6)
            length = min(1.0, -0.9 * point[-1] / step[-1]) if step[-1] < 0 else 1.0
            for _ in range(40):
                trial = likelihood.evaluate(point + length * step)
                if trial[0] >= value + 1e-4 * length * gain - 1e-13 * (1 + abs(value)):
                    break
                length /= 2
            else:
                break
            point, (value, gradient, information) = point + length * step, trial
            if not 1e-9 < point[-1] < 1e12 or (gain < 1e-25 and np.abs(step).max() > 1e-3):
                break
    return Ascent(point, value, information, False)


def rising_direction(likelihood: Likelihood, move_scale: bool) -> Array | None:
    """A direction (dγ, dθ) along which no row's likelihood falls and some row's rises.

    It needs dθ·lower ≤ x·dγ ≤ dθ·upper in every row: a line through all the intervals if dθ = 1,
    and a separation of the open rows if dθ = 0. This linear programme takes in rows as they are
    violated.
    """
    from scipy.optimize import linprog  # slow to import, and seldom needed

    x, lower, upper = likelihood.x, likelihood.lower, likelihood.upper
    below, above = np.isfinite(lower), np.isfinite(upper)
    normals = np.vstack([-x[below], x[above]])
    limits = np.concatenate([-lower[below], upper[above]]) if move_scale else np.zeros(len(normals))
    objective = np.zeros(x.shape[1]) if move_scale else normals.sum(axis=0)
    working = np.arange(0, len(normals), max(len(normals) // 500, 1))
    while x.shape[1]:
        result = linprog(
            objective,
            normals[working],
            limits[working] + 1e-10 * move_scale,
            bounds=(None, None) if move_scale else (-1, 1),
        )
        if result.status != 0:
            return None
        excess = normals @ result.x - limits
        if excess.max() <= 1e-6:
            rises = move_scale or excess.min() < -1e-5
            return np.append(result.x, move_scale) if rises else None
        working = np.union1d(working, np.argsort(-excess)[:200])
    return None
