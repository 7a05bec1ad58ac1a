"""The estimator of interval-censored regression."""

from dataclasses import dataclass, replace

import numpy as np

from intervalstats.arrays import Array
from intervalstats.design.predictors import INTERCEPT, Predictors
from intervalstats.design.sample import Sample
from intervalstats.inference.estimate import Equation, Estimate, Parameters, linear_predictor
from intervalstats.models.hidden_point import PointEstimator
from intervalstats.models.intreg import estimation
from intervalstats.solvers.distributions import DISTRIBUTIONS, Distribution
from intervalstats.solvers.likelihood import row_terms


def _line_and_scale(parameters: Parameters, x: Predictors) -> tuple[Array, Array]:
    line = linear_predictor(next(iter(parameters.values())), x.stored_lower)
    delta = parameters.get("scale", np.zeros(1))
    if x.spread is None:
        return line, np.full(len(x), np.exp(delta[0]))
    return line, np.exp(linear_predictor(delta, x.spread.stored_lower))


def location_and_scale(estimate: Estimate, x: Predictors) -> tuple[Array, Array]:
    """Each row's μ, with its offset, and σ."""
    line, sigma = _line_and_scale(estimate.parameters, x)
    return line if x.offset is None else line + x.offset, sigma


@dataclass(frozen=True)
class _Median:
    """The median on the latent scale, before the offset."""

    of_errors: float

    def __call__(self, parameters: Parameters, x: Predictors) -> Array:
        line, sigma = _line_and_scale(parameters, x)
        return line + sigma * self.of_errors if self.of_errors else line


@dataclass(frozen=True)
class IntRegEstimate(Estimate):
    maximum: estimation.Maximum


@dataclass(frozen=True)
class IntRegEstimator(PointEstimator[IntRegEstimate]):
    dist: str

    takes_bar = True

    @property
    def distribution(self) -> Distribution:
        return DISTRIBUTIONS[self.dist]

    def net_of_offset(self, sample: Sample) -> Sample:
        return sample  # the offset is on the latent scale, where the estimation takes it off

    def link(self, y: Array) -> Array:
        return self.distribution.transform.latent(y)

    def estimate(self, sample: Sample) -> IntRegEstimate:
        distribution, x, z = self.distribution, sample.x, sample.x.spread
        maximum = estimation.maximise(distribution, sample)
        location = Equation.of(x.columns, x.intercept, maximum.beta)
        equations = {"" if z is None else "location": location}
        if z is not None:
            equations["scale"] = Equation.of(z.columns, z.intercept, maximum.delta)
        elif distribution.has_scale:
            log_sigma = Equation(("Log(scale)",), maximum.delta, (INTERCEPT,))
            equations["scale"] = replace(log_sigma, auxiliary=True)
        return IntRegEstimate(
            equations,
            _Median(float(distribution.errors.quantile(0.5))),
            maximum,
            inverse_link=distribution.transform.original,
            influence=estimation.LikelihoodInfluence(maximum, tuple(equations)),
        )

    def losses(self, estimate: IntRegEstimate, sample: Sample, tau: float) -> dict[str, Array]:
        distribution, (mu, sigma) = self.distribution, location_and_scale(estimate, sample.x)
        a, b = (distribution.standardised(end, mu, sigma) for end in (sample.lower, sample.upper))
        width = distribution.transform.width(sample.lower, sample.upper)
        value = row_terms(distribution.errors, a, b, width / sigma).value
        log_loss = (
            np.log(sigma) * (width == 0) - value - estimation.log_jacobian(distribution, sample)
        )
        return {**super().losses(estimate, sample, tau), "log_loss": log_loss}
