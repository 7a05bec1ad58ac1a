"""The estimator of interval-censored regression."""

from dataclasses import dataclass

import numpy as np

from intervalstats.arrays import Array
from intervalstats.design.predictors import INTERCEPT
from intervalstats.design.sample import Sample
from intervalstats.inference.estimate import Equation, Estimate, line
from intervalstats.models.points.family import PointEstimator
from intervalstats.models.points.intreg import estimation
from intervalstats.solvers.distributions import row_terms


@dataclass(frozen=True)
class IntRegEstimate(Estimate):
    scale: float
    llf: float


@dataclass(frozen=True)
class IntRegEstimator(PointEstimator[IntRegEstimate]):
    dist: str

    def estimate(self, sample: Sample) -> IntRegEstimate:
        maximum = estimation.maximise(self.dist, sample)
        equations = {
            "": Equation.of(sample.x.columns, sample.x.intercept, maximum.beta),
            "scale": Equation(
                ("Log(scale)",), np.log([maximum.scale]), (INTERCEPT,), auxiliary=True
            ),
        }
        return IntRegEstimate(
            equations,
            line,
            maximum.scale,
            maximum.llf,
            inverse_link=np.exp if self.dist == "lognormal" else np.asarray,
            influence=maximum.influence,
        )

    def losses(self, estimate: IntRegEstimate, sample: Sample, tau: float) -> dict[str, Array]:
        lower, upper, width = estimation.latent_ends(self.dist, sample.lower, sample.upper)
        line, law = estimate.latent(sample.x), estimation.LAWS[self.dist]
        terms = row_terms(law, lower - line, upper - line, width, 0 * line, 1 / estimate.scale)
        jacobian = np.where(width == 0, lower, 0) if self.dist == "lognormal" else 0
        return {**super().losses(estimate, sample, tau), "log_loss": jacobian - terms.value}
