"""Kernel ridge regression as a linear map, which shows what the intervals leave open."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from intervalstats import memory
from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.design.sample import Sample
from intervalstats.inference.identification import DirectionOfPrediction, Directions
from intervalstats.inference.projection import Projection
from intervalstats.kernels import Kernel, Polynomial
from intervalstats.models.svr.estimator import SVREstimate
from intervalstats.solvers.duplicates import distinct_rows
from intervalstats.solvers.least_squares import QR
from intervalstats.solvers.svr.factor import pivoted_cholesky
from intervalstats.wording import count


@dataclass(frozen=True)
class Smoother:
    """The squared-loss fit to points y, with a fit's kernel, penalty and scaling.

    With features φ(x) and P the rows' shares of the weight, that fit is

        f(x) = ȳ + φ(x) T T' Φ'P (y − ȳ),  where  T T' = (Φ'PΦ + λI)⁻¹,

    and ȳ is the scaling's centre. So φ(x) T is the direction of the prediction at x.
    """

    fit: SVREstimate
    intercept: bool
    features: Callable[[Array], Array]
    whitener: Array
    projection: Projection

    @classmethod
    def of(cls, fit: SVREstimate, sample: Sample, rank: int | None) -> "Smoother":
        """The map for a sample whose response is net of any offset."""
        kernel, x = fit.solution.function.kernel, fit.scaling.predictors(sample.x)
        features = _features(kernel, x, rank)
        phi, shares = features(x), sample.weights / sample.weights.sum()
        ridge = np.eye(phi.shape[1]) * fit.lam
        if isinstance(kernel, Polynomial):  # unscaled powers need the digits that a QR keeps
            root = QR.of(phi, np.zeros(len(phi)), shares, intercept=False).root[:, :-1]
            root = np.asarray(np.linalg.qr(np.vstack([root, np.sqrt(ridge)]), mode="r"))
        else:
            root = np.linalg.cholesky((phi.T * shares) @ phi + ridge).T
        whitener = solve_triangular(root, np.eye(len(root))) if len(root) else root
        ends = sample.lower - fit.scaling.y_center, sample.upper - fit.scaling.y_center
        return cls(
            fit,
            sample.x.intercept,
            features,
            whitener,
            Projection(phi @ whitener, sample.weights, *ends),
        )

    @property
    def directions(self) -> Directions:
        equations = {}
        for part, equation in self.fit.equations.items():
            linear = replace(self.fit.scaling, y_center=0.0, y_unit=1.0)
            coef = [linear.coefficients(column, self.intercept) for column in self.whitener.T]
            equations[part] = replace(equation, coef=np.transpose(coef))
        return Directions(equations, DirectionOfPrediction(self._prediction_directions))

    def _prediction_directions(self, x: Predictors) -> Array:
        return self._at(x) @ self.whitener

    def _at(self, x: Predictors) -> Array:
        return self.features(self.fit.scaling.predictors(x))

    def coefficient_ranges(self) -> Array:
        at_centre = self.fit.scaling.coefficients(np.zeros(len(self.whitener)), self.intercept)
        return self.projection.ends(self.directions.coef) + at_centre[:, None]

    def shrinkage(self) -> Array:
        """The share of each coefficient of a line that the penalty takes: λ (Φ'PΦ + λI)⁻¹ⱼⱼ."""
        shares = self.fit.lam * np.square(self.whitener).sum(axis=1)
        if self.intercept and self.fit.scaling.x_center is not None:
            shares[0] = 0  # centring frees the intercept from the pull towards zero
        return shares

    def prediction_ranges(self, x: Predictors) -> Array:
        projection, directions = self.projection, self.directions
        ends = projection.for_rows(x, lambda rows: projection.ends(directions.latent(rows)))
        return ends + self.fit.scaling.y_center + (0 if x.offset is None else x.offset[:, None])

    def unexplained(self, x: Predictors) -> Array:
        """The part of k(x, x) that the fitted rows' features do not span."""
        diagonal = self.fit.solution.function.kernel.diagonal(self.fit.scaling.predictors(x))
        left = diagonal - np.square(self._at(x)).sum(axis=1)
        return np.where(left > 1e-12 * diagonal, left, 0)


def _features(kernel: Kernel, x: Array, rank: int | None) -> Callable[[Array], Array]:
    """A φ with φ(a)·φ(b) = k(a, b) wherever b is a row of x; with ``rank``, the fit's own."""
    n = len(x)
    if (distinct := distinct_rows([np.zeros(n), *x.T])) is not None and rank is None:
        x = x[distinct[0]]
    if isinstance(kernel, Polynomial) and (
        kernel.degree == 1 or (rank is None and kernel.dimension(x.shape[1]) <= len(x))
    ):
        return kernel.features
    most = min(rank or len(x), len(x), max(int(memory.available() / (64 * n)), 1))
    factor = pivoted_cholesky(kernel, x, most, give_up=False)
    if rank is None and not factor.complete:
        memory.require(
            8 * n * len(x),
            f"The range of a kernel of high rank on {count(n, 'row')}",
            "Fit with rank=500, say, or draw the plot with show_range=False.",
        )
    return _Nystrom(kernel, x[factor.pivots], np.tril(factor.features[factor.pivots]))


@dataclass(frozen=True)
class _Nystrom:
    """φ(x) = L⁻¹ k(centres, x), where L L' is the centres' own kernel matrix."""

    kernel: Kernel
    centres: Array
    root: Array

    def __call__(self, x: Array) -> Array:
        if not len(self.centres):
            return np.zeros((len(x), 0))
        return solve_triangular(self.root, self.kernel(self.centres, x), lower=True).T
