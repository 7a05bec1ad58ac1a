"""Inference for the regression of the hidden values, with a support vector fit's kernel and loss.

A rule's own fit varies around a value that the coarseness has moved, so its bootstrap cannot give
that inference. The rule plays no part here.
"""

from dataclasses import replace

import numpy as np

from intervalstats.arrays import Array, deviation, mean, representative
from intervalstats.design.sample import Sample
from intervalstats.inference.identification import PartlyIdentified, PenaltyBias
from intervalstats.inference.replicates import ByReplicates
from intervalstats.models.svr.estimator import SVREstimate, SVREstimator
from intervalstats.models.svr.smoother import Smoother

#: A penalty on standardised data that shrinks nothing, and still makes the fit unique.
_SLIGHT = 1e-7


def hidden_regression(
    estimator: SVREstimator, fit: SVREstimate, sample: Sample, replicates: ByReplicates
) -> PartlyIdentified:
    """Bootstrap the fit to the intervals' mids, and widen it by the range of the hidden values.

    A line is fitted all but unpenalised, so that the penalty's bias cannot spoil its intervals.
    A curve needs its penalty, and its errors allow for the bias.
    """
    estimator, is_line = replace(estimator.tuned(fit), epsilon=0.0), bool(fit.equations)
    if is_line:
        estimator = replace(estimator, lam=_SLIGHT, scale=True, solver="auto", rank=None)
    points = representative(sample.lower, sample.upper)
    points = np.where(np.isnan(points), fit.predict(sample.x), points)  # a row open on both sides
    exact = replace(sample, lower=points, upper=points)
    centre = estimator.fit(exact)
    drawn = ByReplicates.draw(estimator.fit, exact, centre, replicates.scheme)

    if estimator.loss != "squared" and sample.spr.any():
        sample = _at_least_as_wide(estimator, sample, points, centre)
    if is_line and (factor := centre.scaling.x_factor) is not None:
        # Scaling silences a constant column. Unsilenced, its coefficient is seen to be unknown.
        scaling = replace(centre.scaling, x_factor=np.where(factor == 0, 1, factor))
        centre = replace(centre, scaling=scaling)
    smoother = Smoother.of(centre, estimator.net_of_offset(sample), estimator.rank)
    projection = replace(smoother.projection, negligible=100 * _SLIGHT if is_line else 1e-9)
    net = estimator.net_of_offset(exact).lower - centre.scaling.y_center
    bias = _penalty_bias(smoother, net, sample, is_line)
    return PartlyIdentified(replicates, drawn, net, projection, smoother.directions, bias)


def _at_least_as_wide(
    estimator: SVREstimator, sample: Sample, points: Array, centre: SVREstimate
) -> Sample:
    """Each interval widened to what the fit moves there when all rows go to one of their ends.

    A mean moves by the average width, but a median by the width of the row that it rests on.
    """
    ends = [np.where(np.isinf(end), points, end) for end in (sample.lower, sample.upper)]
    low, high = (
        points
        + estimator.fit(replace(sample, lower=y, upper=y)).predict(sample.x)
        - centre.predict(sample.x)
        for y in ends
    )
    return replace(
        sample, lower=np.minimum(sample.lower, low), upper=np.maximum(sample.upper, high)
    )


def _penalty_bias(smoother: Smoother, y: Array, sample: Sample, is_line: bool) -> PenaltyBias:
    """The bias's root mean square, if f is as large as the penalty supposes (Wahba 1983).

    The penalty is the prior that f is Gaussian with the covariance τ² k, where τ² = σ² / (nλ).
    The bias at x then has the variance τ² times the part of k(x, x) that the fit misses.
    """
    fit, z, weights = smoother.fit, smoother.projection.z, sample.weights
    n = (
        sample.sampling.size
        if sample.sampling.is_frequency
        else weights.sum() ** 2 / (weights @ weights)
    )
    total = deviation(y, weights) ** 2
    used = mean(np.square(z).sum(axis=1), weights) / n  # the share of the degrees of freedom
    noise = total
    if used < 0.9 and not is_line:
        noise = mean((y - smoother.projection.at(z, y)) ** 2, weights) / (1 - used)
    # However strong the penalty, the true f may be as large as the response.
    size = mean(fit.solution.function.kernel.diagonal(fit.scaling.predictors(sample.x)), weights)
    tau = np.sqrt(max(noise / (n * fit.lam), mean(y * y, weights) / (size or 1)))
    return PenaltyBias(tau, fit.lam * smoother.whitener.T, smoother.unexplained)
