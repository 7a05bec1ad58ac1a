"""The two ways to hold f: by coefficients on features, or by α on the kernel matrix.

Each gives Newton's method the fitted values, its share of the duality gap, and a step for a given
curvature of each row's loss. A *force* is a row's weight times its pull.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from intervalstats.arrays import Array
from intervalstats.solvers.svr import linear
from intervalstats.solvers.svr.bordered import BorderedSystem
from intervalstats.solvers.svr.rows import Rows


class Step(NamedTuple):
    coef: Array
    values: Array
    #: Along the step the penalty has the derivative ``slope + t * bend``.
    slope: float
    bend: float


@dataclass(frozen=True)
class FeatureSpace:
    """f = Φβ with ‖f‖² = ‖β‖².

    Rows that were set aside add ½ β'Aβ − c'β to the penalty; ``settled`` is (A, c).
    """

    features: Array
    settled: tuple[Array, Array] | None = None

    @property
    def size(self) -> int:
        return self.features.shape[1]

    def values(self, coef: Array) -> Array:
        return self.features @ coef

    def norm(self, coef: Array, values: Array) -> float:
        return float(coef @ coef)

    def _penalty_gradient(self, coef: Array, lam: float) -> Array:
        if self.settled is None:
            return 2 * lam * coef
        return 2 * lam * coef + self.settled[0] @ coef - self.settled[1]

    def mismatch(self, coef: Array, force: Array, lam: float) -> float:
        """λ‖f − Σ αᵢ k(·, xᵢ)‖², the penalty's share of the duality gap."""
        residual = force @ self.features - self._penalty_gradient(coef, lam)
        return float(residual @ residual) / (4 * lam)

    def step(self, coef: Array, values: Array, force: Array, curvature: Array, lam: float) -> Step:
        gradient = self._penalty_gradient(coef, lam)
        penalty = 2 * lam * np.eye(self.size)
        if self.settled is not None:
            penalty += self.settled[0]
        hessian = penalty + linear.cross_product(self.features, curvature)
        change = linear.solve_features(hessian, force @ self.features - gradient)
        slope, bend = float(change @ gradient), float(change @ penalty @ change)
        return Step(change, self.values(change), slope, bend)

    def narrow(
        self, rows: Rows, near: Array, coef: Array, values: Array, pull: Array, lam: float
    ) -> tuple["FeatureSpace", Rows, Array]:
        """The problem on the near rows, with every other row held on its present piece."""
        force = rows.weights * pull
        quadratic = np.zeros((self.size, self.size))
        if rows.curvature:
            curvature = rows.curvature * rows.weights * rows.is_quadratic(pull)
            curvature[near] = 0
            quadratic = linear.cross_product(self.features, curvature)
            force += curvature * values
        force[near] = 0
        settled = quadratic, force @ self.features
        return FeatureSpace(self.features.T.take(near, axis=1).T, settled), rows.take(near), coef

    def widen(self, rows: Rows, near: Array, coef: Array, pull: Array, lam: float) -> Array:
        """The whole problem's coefficients, from the narrowed problem's."""
        return coef


@dataclass(frozen=True)
class GramSpace:
    """f = Kα with ‖f‖² = α'Kα, for a kernel of high rank.

    ``gram`` holds the lower triangle of K.
    """

    gram: Array
    #: The curvature of each row on its quadratic piece, if most steps leave most rows there.
    usual: Array | None = None
    _inverse: dict[float, Array | None] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.gram)

    @cached_property
    def _system(self) -> BorderedSystem:
        return BorderedSystem(self.gram)

    def values(self, coef: Array) -> Array:
        return linear.multiply(self.gram, coef)

    def norm(self, coef: Array, values: Array) -> float:
        return float(coef @ values)

    def mismatch(self, coef: Array, force: Array, lam: float) -> float:
        residual = force - 2 * lam * coef
        return max(float(residual @ self.values(residual)), 0.0) / (4 * lam)

    def step(self, coef: Array, values: Array, force: Array, curvature: Array, lam: float) -> Step:
        """Solve (2λI + DK) Δ = force − 2λα, where D holds the curvatures."""
        residual = force - 2 * lam * coef
        if (change := self._step_from_usual(residual, curvature, lam)) is not None:
            moved = self.values(change)
        else:
            change, moved = self._step_on_curved(residual, curvature, lam)
            # For an exact Newton step, the rate of descent equals the second derivative along it.
            second = 2 * lam * change @ moved + curvature @ moved**2
            if abs(residual @ moved - second) > 0.1 * second:
                self._system.distrust()
                change, moved = self._step_on_curved(residual, curvature, lam)
        return Step(
            change, moved, 2 * lam * float(change @ values), 2 * lam * float(change @ moved)
        )

    def _step_on_curved(self, residual: Array, curvature: Array, lam: float) -> tuple[Array, Array]:
        """The change in α and in f. Only the curved rows need a linear system."""
        curved = np.flatnonzero(curvature)
        change = residual / (2 * lam)
        change[curved] = 0
        right = residual[curved] / curvature[curved] - self.values(change)[curved]
        change[curved] = self._system.solve(curved, 2 * lam / curvature[curved], right)
        return change, self.values(change)

    def _step_from_usual(self, residual: Array, curvature: Array, lam: float) -> Array | None:
        """The step as a correction to kernel ridge regression, by Woodbury's identity.

        Under minimax nearly every row is curved. One inverse M = (K + 2λ/D₀)⁻¹ then serves all
        steps for this λ, and only the rows whose curvature is not the usual D₀ need a system.
        """
        if self.usual is None:
            return None
        usual, ridge = self.usual, 2 * lam / self.usual
        odd = np.flatnonzero(curvature != usual)
        if len(odd) > 0.7 * np.count_nonzero(curvature) or ridge.min() < 1e-9 * np.trace(self.gram):
            return None
        if lam not in self._inverse:
            self._inverse.clear()
            self._inverse[lam] = linear.ridge_inverse(self.gram, ridge)
        if (inverse := self._inverse[lam]) is None:
            return None
        target = residual / usual
        right = (target - ridge * linear.multiply(inverse, target))[odd]
        system = linear.principal(inverse, odd)
        system *= -ridge[odd, None]
        system /= usual[odd]
        system.flat[:: len(odd) + 1] += 1 / usual[odd] + 1 / (curvature - usual)[odd]
        target[odd] -= linear.solve_symmetric(system, right) / usual[odd]
        return linear.multiply(inverse, target)

    def narrow(
        self, rows: Rows, near: Array, coef: Array, values: Array, pull: Array, lam: float
    ) -> tuple["GramSpace", Rows, Array]:
        """The problem on the near rows. The others have a fixed α, which shifts the zones."""
        shift = self.values(self.widen(rows, near, np.zeros(len(near)), pull, lam))[near]
        part = rows.take(near)
        part = replace(part, left=part.left - shift, right=part.right - shift)
        return GramSpace(linear.principal(self.gram, near)), part, coef[near]

    def widen(self, rows: Rows, near: Array, coef: Array, pull: Array, lam: float) -> Array:
        alpha = rows.weights * pull / (2 * lam)
        alpha[near] = coef
        return alpha


Space = FeatureSpace | GramSpace
