"""The fits around which a support vector fit's confidence limits are built.

The rule's own fit varies around a value that the coarseness and the penalty have moved. So the
limits for the hidden values start from the same loss fitted to the mids, in which the rule plays no
part. And the limits for either target take a smaller penalty than the one that predicts best.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from intervalstats.arrays import Array, representative
from intervalstats.design.sample import Sample
from intervalstats.inference.base import Inference
from intervalstats.inference.covariance import Covariance
from intervalstats.inference.estimate import Estimate
from intervalstats.inference.formula import ByFormula
from intervalstats.inference.identification import Centre
from intervalstats.inference.projection import Projection
from intervalstats.inference.replicates import ByReplicates, Refit
from intervalstats.kernels import Gaussian
from intervalstats.models.hidden_point import MidsEstimator
from intervalstats.models.svr.curves import CurveCentre, shared_centre
from intervalstats.models.svr.estimator import SVREstimate, SVREstimator
from intervalstats.models.svr.lines import Columns, LossInfluence
from intervalstats.models.svr.smoother import Smoother
from intervalstats.resampling.bootstrap import Scheme, replicate

#: A penalty on standardised data that shrinks nothing, and still makes the fit unique.
_SLIGHT = 1e-7
#: What is left of λ in the fit for a curve's band.
_LIGHTER = 0.25


class LateReplicates(ByReplicates):
    """Replicates that are drawn when they are first read."""

    def __init__(
        self, fit: Callable[[Sample], Estimate], sample: Sample, estimate: Estimate, scheme: Scheme
    ) -> None:
        super().__init__(estimate, scheme, [], Counter())
        del self.replicates, self.failures
        self._refit = Refit(fit, sample, estimate.keys, selects=False)

    def __getattr__(self, name: str) -> Any:
        if name not in ("replicates", "failures"):
            raise AttributeError(name)
        self.replicates, self.failures = replicate(self._refit, self.scheme)
        return getattr(self, name)


@dataclass(eq=False)
class CentreRecipe:
    """How to get the centre for a target: by formula, or with a scheme by replicates.

    It keeps any refits, which are slow, but no factorisation, which is large.
    """

    estimator: SVREstimator
    fit: SVREstimate
    sample: Sample
    covariance: Covariance
    scheme: Scheme | None = None
    target: str = "hidden"

    def __call__(self) -> Centre:
        return self._line() if self.fit.equations else self._curve()

    @property
    def _is_least_squares(self) -> bool:
        return self.target == "hidden" and self.estimator.loss == "squared"

    @cached_property
    def _points(self) -> Sample:
        """The sample with each interval shrunk to its mid, or to its one finite end."""
        points = representative(self.sample.lower, self.sample.upper)
        points = np.where(np.isnan(points), self.fit.fitted(self.sample.x), points)
        return replace(self.sample, lower=points, upper=points)

    @cached_property
    def _freer(self) -> SVREstimator:
        """The estimator with little of the penalty's bias.

        A line is all but unpenalised. A curve needs a penalty, and gets a lighter one and a kernel
        that covers half the volume.
        """
        tuned = self.estimator.tuned(self.fit)
        if self.target == "hidden":
            tuned = replace(tuned, epsilon=0.0)
        if self.fit.equations:
            return replace(tuned, lam=_SLIGHT, scale=True, solver="auto", rank=None)
        terms = len({column.term for column in self.sample.x.columns}) or 1
        sigma = self.fit.sigma and self.fit.sigma / 2 ** (1 / terms)
        return replace(tuned, lam=self.fit.lam * _LIGHTER, sigma=sigma)

    @property
    def _fitted_sample(self) -> Sample:
        return self._points if self.target == "hidden" else self.sample

    @cached_property
    def _estimate(self) -> SVREstimate:
        return self._freer.fit(self._fitted_sample)

    def _replicates(self, fit: Callable[[Sample], Estimate], estimate: Estimate) -> ByReplicates:
        assert self.scheme is not None
        if "_drawn" not in vars(self):
            self._drawn = ByReplicates.draw(fit, self._fitted_sample, estimate, self.scheme)
        return self._drawn

    def _line(self) -> Centre:
        points = self.estimator.net_of_offset(self._points)
        columns = Columns.of(points)
        fit: Callable[[Sample], Estimate] = self._freer.fit
        if self._is_least_squares:
            fit, estimate = MidsEstimator(kept=columns.kept).fit, columns.least_squares
        else:
            estimate = self._estimate.light()
        inference: Inference
        if self.scheme is None:
            resid = points.lower - estimate.predict(points.x)
            spread = np.nan_to_num(self.sample.spr, posinf=0)
            influence = LossInfluence.of(columns, self.fit.loss, resid, spread, points.sampling)
            inference = ByFormula(replace(estimate, influence=influence), self.covariance)
        else:
            inference = self._replicates(fit, estimate)
        ranged = self._ranged()
        return Centre(inference, Projection(columns.map, ranged.lower, ranged.upper), columns.basis)

    def _curve(self) -> Centre:
        assert self.scheme is not None
        freer, kernel = self._freer, self.fit.solution.function.kernel
        if isinstance(kernel, Gaussian) and freer.sigma:
            kernel = replace(kernel, sigma=freer.sigma)
        points = self.estimator.net_of_offset(self._points)
        smoother = Smoother.of(kernel, freer.lam, self.fit.scaling, points, freer.rank)
        projection = smoother.projection(self._ranged())
        if self._is_least_squares:
            return shared_centre(smoother, projection, points, self.scheme)
        drawn = self._replicates(freer.fit, self._estimate.light())
        resid = points.lower - self._estimate.fitted(points.x)
        return CurveCentre.of(drawn, smoother, projection, points, resid)

    def _ranged(self) -> Sample:
        """The intervals over which the centre ranges, net of any offset."""
        sample = self.sample if self.target == "hidden" else self._points
        if self.estimator.loss != "squared" and sample.spr.any():
            moved, points = self._moved, self._points.lower
            ends = (
                np.minimum(sample.lower, points - moved),
                np.maximum(sample.upper, points + moved),
            )
            sample = replace(sample, lower=ends[0], upper=ends[1])
        return self.estimator.net_of_offset(sample)

    @cached_property
    def _moved(self) -> Array:
        """How far the fit moves at each row when all rows go to their lower or their upper ends.

        A mean moves by the average width, but a median by the width of the row that it rests on.
        """
        sample, centre = self.sample, self._estimate.fitted(self.sample.x)
        ends = (np.where(np.isinf(y), self._points.lower, y) for y in (sample.lower, sample.upper))
        fits = (self._freer.fit(replace(sample, lower=y, upper=y)) for y in ends)
        return np.max([np.abs(fit.fitted(sample.x) - centre) for fit in fits], axis=0)
