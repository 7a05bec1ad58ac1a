"""The interval-censored regression model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from intervalstats.design.predictors import Predictors
from intervalstats.design.sample import Sample
from intervalstats.errors import InputError
from intervalstats.inference.base import Inference
from intervalstats.inference.covariance import Covariance
from intervalstats.inference.estimate import Estimate
from intervalstats.inference.linear import spans
from intervalstats.models.base import model_class
from intervalstats.models.hidden_point import PointModel
from intervalstats.models.intreg.estimator import IntRegEstimator, IntRegOptions
from intervalstats.models.intreg.inference import CensoredInference
from intervalstats.models.intreg.mixed import design as mixed
from intervalstats.models.intreg.mixed.estimator import MixedEstimate, MixedEstimator
from intervalstats.models.intreg.mixed.inference import MixedInference
from intervalstats.models.intreg.mixed.results import MixedResults
from intervalstats.models.intreg.results import IntRegResults
from intervalstats.sampling import Sampling
from intervalstats.wording import quote, rows


@model_class
class IntReg(IntRegOptions, PointModel[IntRegEstimator, IntRegResults]):
    r"""Interval-censored regression by maximum likelihood, as Stata's ``intreg``.

    The hidden value, or its logarithm, is :math:`x\beta + \sigma u`, where the error :math:`u` has
    the distribution function :math:`F`. A row contributes

    .. math:: \log\left[ F\left(\frac{\mathrm{hi} - x\beta}{\sigma}\right)
              - F\left(\frac{\mathrm{lo} - x\beta}{\sigma}\right) \right],

    or the log-density if its ends are equal. Exact, bounded and open rows can be mixed, so Tobit
    regression is a special case. In a formula, the terms after a bar, as in ``y ~ x | z``, form an
    equation for :math:`\log\sigma`. If the likelihood has no maximum, ``fit`` says why.

    A term such as ``(1 | id)``, ``(1 + t | id)`` or ``(1 | site/well)`` adds normal random effects
    to :math:`x\beta`; see :class:`~intervalstats.models.intreg.mixed.results.MixedResults`. Each
    group's likelihood is integrated by adaptive quadrature, with more nodes until it stops moving.
    A frequency weight repeats a row within its group.

    Parameters
    ----------
    endog : array_like
        The response: two columns of ends, or a column of intervals or of exact values.
    exog : array_like, optional
        The predictors, without a column for the intercept.
    dist : str, default "normal"
        The distribution, as R's ``survreg`` defines it. ``"normal"``, ``"logistic"`` and
        ``"extreme"`` are models for the value. ``"lognormal"``, ``"loglogistic"``, ``"weibull"``
        and ``"exponential"`` are models for its logarithm, in which a lower end of zero or less
        is open.
    **options
        Those of :class:`~intervalstats.Model`.

    References
    ----------
    Pratt, J. W. (1981). Concavity of the log likelihood. *Journal of the American Statistical
    Association* 76, 103–106.

    Examples
    --------
    >>> import intervalstats as ism, intervalstats.formula.api as ismf
    >>> survey = ism.datasets.load_income()
    >>> fit = ismf.intreg("[income_lo, income_hi] ~ educ", survey, dist="lognormal").fit()
    >>> fit.params.round(3).to_dict()
    {'Intercept': 9.51, 'educ': 0.213}
    """

    name, title, results = "intreg", "Interval-Censored Regression", IntRegResults
    method = IntRegEstimator
    drops_unbounded = True

    @property
    def is_logarithmic(self) -> bool:
        """:meta private:"""
        return self.estimator.distribution.is_positive

    def __post_init__(self, endog: Any, exog: Any) -> None:
        super().__post_init__(endog, exog)
        if grouping := self.design.specification.grouping:
            sample = mixed.prepared(self.sample, grouping.names[0])
            self.design = replace(self.design, sample=sample)
            self.estimator = MixedEstimator(**vars(self.estimator), levels=tuple(grouping.names))
            vars(self).update(results=MixedResults, title="Mixed Interval-Censored Regression")

    def sampling(self, groups: Any = None, strata: Any = None) -> Sampling:
        """:meta private:"""
        sampling = super().sampling(groups, strata)
        if isinstance(self.estimator, MixedEstimator):
            return mixed.with_whole_groups(sampling, self.sample, self.estimator.levels[0])
        return sampling

    def _chosen_covariance(self, kind: str | None, kwds: Mapping[str, Any]) -> Covariance | None:
        if isinstance(self.estimator, MixedEstimator) and kind not in (
            None,
            "nonrobust",
            "cluster",
        ):
            raise InputError(
                f"A model with random effects has no cov_type={quote(kind)}. For errors that do "
                "not rest on the model, use cov_type='cluster' or call .bootstrap()."
            )
        return super()._chosen_covariance(kind, kwds)

    def _valid_covariance(self, chosen: Covariance | None, *others: Any) -> Covariance:
        covariance = super()._valid_covariance(chosen, *others)
        if isinstance(self.estimator, MixedEstimator) and chosen is None and self.groups is None:
            return replace(covariance, kind="nonrobust")  # the model allows for its own groups
        return covariance

    def nests(self, other: Any, estimate: Estimate) -> bool:
        """:meta private:"""
        if not isinstance(other, IntReg) or not super().nests(other, estimate):
            return False
        if not mixed.nests(self.sample, other.sample, estimate):
            return False
        if self.dist != other.dist and (self.dist, other.dist) != ("weibull", "exponential"):
            return False
        z, sigma = self.sample.x.spread, estimate.indices(other.sample.x)[1]
        return np.ptp(sigma) == 0 if z is None else spans(z, np.log(sigma), self.sample.weights)

    def by_formula(self, estimate: Any, covariance: Covariance) -> Inference:
        """:meta private:"""
        if isinstance(estimate, MixedEstimate):
            return MixedInference(estimate, covariance)
        return CensoredInference(estimate, covariance)

    def _check_predictors(self, x: Predictors, index: Any) -> None:
        for part in (x, *x.all_parts.values()):
            super()._check_predictors(part, index)
        if x.spread is None:
            return
        if not self.estimator.distribution.has_scale:
            raise InputError(
                f"The {self.estimator.dist} distribution has its scale fixed at one, so it cannot "
                "take a scale equation. Remove the part after the bar, or use dist='weibull'."
            )
        if x.spread.offset is not None:
            raise InputError(
                "intreg cannot take an offset after the bar. Write it as an ordinary term there, "
                "and test with t_test whether its coefficient is one."
            )

    def _check(self, sample: Sample) -> None:
        self.check_support(sample.upper, sample.index)

    def check_support(self, upper: np.ndarray, index: Any) -> None:
        """:meta private:"""
        if (outside := upper <= self.estimator.distribution.transform.floor).any():
            raise InputError(
                f"{self.endog_names} is not above zero in {rows(index[outside])}, which a value of "
                f"the {self.estimator.dist} distribution must be. If a zero stands for a value too "
                "small to measure, write the row as [0, limit]. If it is a true zero, use "
                "dist='normal'."
            )
