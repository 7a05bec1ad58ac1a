"""The method of multipliers, for a quadratic programme with a factor of many levels.

The problem is that of :mod:`active_set`, whose method changes one constraint at a time. With a
thousand levels as many constraints bind, so here they all change at once. Write the penalty, the
signs and the rows as limits on dual variables m, one for each row of B = [I; A]. For a stiffness ρ,
Newton's method solves

    Gx − c + B' clip(m + ρ(Bx − b)) = 0,

and the clipped values are the next m. A step takes time in proportion to the number of levels,
since indicators do not overlap and so their block of the Hessian is diagonal.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from intervalstats.arrays import Array
from intervalstats.solvers.least_squares import solve_factored

#: With fewer levels than this, the active-set method is quicker.
MANY_LEVELS = 50

_STIFFNESS = (1e6, *[1e8] * 30)


@dataclass(frozen=True)
class Levels:
    """Columns that do not overlap, so that their block of G + uu' is diagonal."""

    columns: Array
    u: Array  # what centring took from each column

    @classmethod
    def find(cls, gram: Array, means: Array) -> "Levels":
        """The largest such set that is easily found, or none if too few could matter."""
        u = np.where(np.abs(means) <= 1, means, 0)  # adding back a far origin would cost digits
        if len(u) < MANY_LEVELS:
            return cls(np.zeros(0, dtype=int), u)
        apart = np.abs(gram + np.outer(u, u)) < 1e-13
        chosen, allowed = [], np.ones(len(u), dtype=bool)
        for j in np.argsort(-apart.sum(axis=1), kind="stable"):
            if allowed[j]:
                chosen.append(j)
                allowed &= apart[j]
        return cls(np.array(chosen), u)


class Multipliers:
    """The method of multipliers. It keeps its point and its dual variables between solves.

    Inside, the levels come first, and a last, free variable is the intercept that undoes centring.
    """

    def __init__(
        self,
        gram: Array,
        c: Array,
        positive: Array,
        a: sparse.csr_array,
        b: Array,
        x: Array,
        levels: Levels,
    ) -> None:
        p, u, pattern = len(c), levels.u, abs(a[:, levels.columns]).sign()
        first = levels.columns[(pattern.sum(axis=1) > 1) @ pattern == 0]  # apart in the rows too
        rest = np.setdiff1d(np.arange(p), first)
        self._order, self._k = np.concatenate([first, rest]), len(first)
        self._diagonal = gram[first, first] + u[first] ** 2
        side = gram[np.ix_(self._order, rest)] + np.outer(u[self._order], u[rest])
        self._side = np.block([[side, u[self._order, None]], [u[rest], 1]])
        self._c, self._x = np.append(c[self._order], 0), np.append(x[self._order], -u @ x)
        self._positive = np.append(positive[self._order], False)
        self._a = a[:, self._order]
        self._a.resize(len(b), p + 1)
        self._a_t = self._a.T.tocsr()
        self._b, self._dual = np.append(np.zeros(p + 1), b), np.zeros(p + 1 + len(b))

    def solve(self, penalty: Array) -> tuple[Array, Array]:
        """The minimiser and the rows' multipliers, which the caller must check."""
        size, penalty = len(self._x), np.append(penalty[self._order], 0)
        rows = np.zeros(len(self._b) - size)
        low = np.append(np.where(self._positive, -np.inf, -penalty), rows)
        high = np.append(penalty, rows + np.inf)
        for stiffness in _STIFFNESS:
            before = self._dual
            self._dual = self._minimise(low, high, stiffness)
            if np.abs(self._dual - before).max() <= 1e-14 * stiffness:
                break
        held = ((low < self._dual) & (self._dual < high))[:size] | (np.abs(self._x) < 1e-12)
        x = np.empty(size - 1)
        x[self._order] = np.where(held, 0, self._x)[:-1]
        return x, self._dual[size:]

    def _minimise(self, low: Array, high: Array, stiffness: float) -> Array:
        """Newton's method on the augmented Lagrangian. Returns the next dual variables."""
        size = len(self._x)
        force = self._dual + stiffness * (self._constrained(self._x) - self._b)
        for _ in range(500):
            dual, smooth = force.clip(low, high), self._curvature(self._x) - self._c
            gradient = smooth + dual[:size] + self._a_t @ dual[size:]
            if np.abs(gradient).max() <= 1e-12:
                break
            step = self._newton_step(gradient, stiffness * ((low < force) & (force < high)))
            rate = self._constrained(step)
            slope, curvature = float(gradient @ step), float(step @ self._curvature(step))
            length = _line_search(slope, curvature, force, rate, stiffness, low, high)
            self._x += length * step
            force += length * stiffness * rate  # not from x again, whose rounding ρ would magnify
        return force.clip(low, high)

    def _constrained(self, x: Array) -> Array:
        return np.concatenate([x, self._a @ x])

    def _curvature(self, x: Array) -> Array:
        k = self._k
        return np.concatenate([self._diagonal * x[:k] + self._side[:k] @ x[k:], x @ self._side])

    def _newton_step(self, gradient: Array, springs: Array) -> Array:
        """Solve (G + B' diag(springs) B) step = −gradient, eliminating the levels first."""
        k, size = self._k, len(gradient)
        diagonal, side = self._diagonal + springs[:k], self._side
        if len(tight := np.flatnonzero(springs[size:])):
            rows = self._a[tight]
            added = self._a_t[:, tight] @ rows * springs[size + tight[0]]
            diagonal, side = diagonal + added.diagonal()[:k], side + added[:, k:].toarray()
        through = side[:k] / diagonal[:, None]
        schur = side[k:] - side[:k].T @ through + np.diag(springs[k:size])
        # The damping is just above rounding error, and lets a step run along a flat direction.
        factor = np.linalg.cholesky(schur + np.diag(1e-12 * (1 + side[k:].diagonal()))).T
        rest = solve_factored(factor, gradient[:k] @ through - gradient[k:])
        return np.concatenate([-gradient[:k] / diagonal - through @ rest, rest])


def _line_search(
    slope: float,
    curvature: float,
    force: Array,
    rate: Array,
    stiffness: float,
    low: Array,
    high: Array,
) -> float:
    """The length, at most one, at which the piecewise linear derivative along a step is zero."""
    change, start = stiffness * rate, force.clip(low, high)

    def derivative(length: float) -> float:
        return (
            slope + length * curvature + rate @ ((force + length * change).clip(low, high) - start)
        )

    if derivative(1) <= 1e-9 * -slope:
        return 1.0
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        kinks = np.concatenate([(low - force) / change, (high - force) / change])
    kinks = np.concatenate([[0], np.sort(kinks[(kinks > 0) & (kinks < 1)]), [1]])
    after = bisect_left(kinks, 0.0, 1, len(kinks) - 1, key=derivative)
    ends = kinks[after - 1 : after + 1]
    return float(np.interp(0, [derivative(end) for end in ends], ends))
