"""The support vector estimator: scale, tune, and solve."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.design.sample import Sample
from intervalstats.inference.estimate import Equation, Estimate, Parameters, line
from intervalstats.kernels import Custom, Gaussian, Kernel, Laplacian, Polynomial
from intervalstats.losses import Loss
from intervalstats.models.points.family import PointEstimator
from intervalstats.models.points.svr import tuning
from intervalstats.models.points.svr.scaling import Scaling, huber_threshold, response_size
from intervalstats.solvers.svr.basis import Function
from intervalstats.solvers.svr.problem import Solution

WIDTH_KERNELS = {"gaussian": Gaussian, "laplacian": Laplacian}


@dataclass(frozen=True)
class KernelCurve:
    """The fitted function in the data's units. It has no parameters that could be varied."""

    scaling: Scaling
    function: Function

    def __call__(self, parameters: Parameters, x: Predictors) -> Array:
        return self.scaling.restore(self.function(self.scaling.predictors(x)))


@dataclass(frozen=True)
class SVREstimate(Estimate):
    solution: Solution
    scaling: Scaling
    loss: Loss
    lam: float
    sigma: float | None
    search: tuning.Search | None


@dataclass(frozen=True)
class SVREstimator(PointEstimator[SVREstimate]):
    rule: str
    loss: str
    epsilon: float
    kernel: str
    custom: Custom | None
    lam: float | None
    sigma: float | None
    scale: bool
    solver: str
    delta: float | None
    degree: int
    rank: int | None

    default_folds = 5

    @property
    def by_level(self) -> bool:
        return self.kernel != "linear"

    def tuned(self, estimate: SVREstimate) -> Self:
        return replace(self, lam=estimate.lam, sigma=estimate.sigma, delta=estimate.loss.delta)

    def estimate(self, sample: Sample) -> SVREstimate:
        return self.path(sample, [self.lam])[0]

    def path(self, sample: Sample, lams: list[Any]) -> list[SVREstimate]:
        intercept, has_width = sample.x.intercept, self.kernel in WIDTH_KERNELS
        scaling = Scaling(self.by_level)
        if self.scale:
            scaling = Scaling.standard(sample, self.by_level, intercept or has_width)
        delta = (self.delta or huber_threshold(sample)) if self.loss == "huber" else np.inf
        loss = Loss(self.loss, self.epsilon, delta)
        task = tuning.Task(
            scaling.predictors(sample.x),
            scaling.response(sample.lower),
            scaling.response(sample.upper),
            sample.weights,
            self.rule,
            loss.in_units_of(scaling.y_unit),
            self.rank,
        )

        def kernel_for(sigma: float | None) -> Kernel:
            if has_width and sigma is not None:
                return WIDTH_KERNELS[self.kernel](sigma)
            return self.custom or Polynomial(
                1 if self.kernel == "linear" else self.degree, intercept
            )

        search, sigma, tune_sigma = None, self.sigma, has_width and self.sigma is None
        if lams == [None] or tune_sigma:
            unit = 1.0 if self.scale else response_size(sample, centered=False)[1]
            search = tuning.search(
                task, kernel_for, lams[0], sigma, tune_sigma, unit, self.folds(sample), self.n_jobs
            )
            lams, sigma = [search.lam], search.sigma

        problem = task.problem(kernel_for(sigma), self.solver == "osqp")
        found = {}
        for lam in sorted(set(lams), reverse=True):
            solution, equations = problem.solve(lam), {}
            if self.kernel == "linear":
                coef = scaling.coefficients(solution.function.linear_coefficients(), intercept)
                equations[""] = Equation.of(sample.x.columns, intercept, coef)
            curve = line if equations else KernelCurve(scaling, solution.function)
            found[lam] = SVREstimate(equations, curve, solution, scaling, loss, lam, sigma, search)
        return [found[lam] for lam in lams]
