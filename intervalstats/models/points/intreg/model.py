"""The interval-censored regression model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.design.sample import Sample
from intervalstats.errors import InputError
from intervalstats.models.base.estimate import Equation, Estimate, Line, with_intercept
from intervalstats.models.base.linear import cluster_label, independent_parts
from intervalstats.models.points.family import PointModel
from intervalstats.models.points.intreg import estimation
from intervalstats.models.points.intreg.results import IntRegEstimate, IntRegResults
from intervalstats.solvers.distributions import row_terms
from intervalstats.wording import rows

COV_TYPES = ("nonrobust", "HC0", "cluster")


@dataclass(frozen=True)
class _Exponential(Line):
    def __call__(self, x: Predictors) -> Array:
        return np.exp(super().__call__(x))


class IntReg(PointModel):
    r"""Interval-censored regression by maximum likelihood, as Stata's ``intreg``.

    The hidden value is :math:`x\beta + \sigma e`. A row contributes

    .. math:: \log\left[ F\left(\frac{\mathrm{hi} - x\beta}{\sigma}\right)
              - F\left(\frac{\mathrm{lo} - x\beta}{\sigma}\right) \right],

    or the log-density if its ends are equal. Exact, bounded and open rows can be mixed, so Tobit
    regression is a special case. If the likelihood has no maximum, ``fit`` says why.

    Parameters
    ----------
    dist : {"normal", "logistic", "lognormal"}
        Under ``"lognormal"`` the model is for the logarithm, a lower end of zero or less is open,
        and predictions are medians on the original scale.
    **options
        Those of :class:`~intervalstats.Model`.

    Examples
    --------
    >>> import intervalstats as ism, intervalstats.formula.api as ismf
    >>> survey = ism.datasets.load_income()
    >>> fit = ismf.intreg("[income_lo, income_hi] ~ educ", survey, dist="lognormal").fit()
    >>> fit.params.round(3).to_dict()
    {'Intercept': 9.51, 'educ': 0.213}
    """

    name = "intreg"

    def __init__(self, endog: Any, exog: Any = None, dist: str = "normal", **options: Any) -> None:
        self.dist = checks.choice("dist", dist, estimation.LAWS)
        super().__init__(endog, exog, **options)

    def _check(self, sample: Sample) -> None:
        self._check_support(sample.upper, sample.index)

    def _check_support(self, upper: Array, index: Any) -> None:
        if self.dist == "lognormal" and (upper <= 0).any():
            raise InputError(
                f"{self.endog_names} is not above zero in {rows(index[upper <= 0])}, which a "
                "lognormal value must be. Correct the upper end, or use dist='normal'."
            )

    def fit(
        self, cov_type: str | None = None, cov_kwds: Mapping[str, Any] | None = None
    ) -> IntRegResults:
        """Maximise the likelihood.

        Parameters
        ----------
        cov_type : {"nonrobust", "HC0", "cluster"}, optional
            The inverse information; the sandwich; or the sandwich over G clusters, times
            G / (G − 1). The default is the first, or the last if the model has ``groups``.
        cov_kwds : dict, optional
            For clusters, ``{"groups": ...}`` with a column's name or a label for each row.
            By default they are the model's.
        """
        clusters = self.sample.sampling.clusters
        if cov_type is None:
            cov_type = "nonrobust" if clusters is None else "cluster"
        clustered = checks.choice("cov_type", cov_type, COV_TYPES) == "cluster"
        if clustered and cov_kwds and set(cov_kwds) == {"groups"}:
            clusters = self.sample.sampling.grouped(
                self.design.labels(cov_kwds["groups"], "groups"), None
            ).clusters
        elif cov_kwds or (clustered and clusters is None):
            raise InputError(
                "cov_type='cluster' and cov_kwds={'groups': ...} go together, and there are no "
                "other cov_kwds. Give a column's name, or a label for each row."
            )
        estimate = self._estimate(self.sample, cov_type, clusters if clustered else None)
        return IntRegResults(self, estimate, clusters)

    def _estimate(
        self, sample: Sample, cov_type: str = "nonrobust", clusters: Array | None = None
    ) -> IntRegEstimate:
        sample = estimation.by_observation(sample)
        maximum = estimation.maximise(self.dist, sample, with_influence=cov_type != "nonrobust")
        cov, label = maximum.cov, cov_type if clusters is None else cluster_label(clusters)
        if maximum.influence is not None:
            parts = independent_parts(maximum.influence * sample.weights.sum(), sample, clusters)
            cov = parts.T @ parts
        names = with_intercept(sample.x.names, sample.x.intercept)
        equation = Equation(names, maximum.beta, cov[:-1, :-1])
        function = (_Exponential if self.dist == "lognormal" else Line)(equation)
        return IntRegEstimate({"": equation}, function, maximum.scale, maximum.llf, cov, label)

    def _losses(self, estimate: Estimate, sample: Sample, tau: float) -> dict[str, Array]:
        assert isinstance(estimate, IntRegEstimate)
        lower, upper, width = estimation.latent_ends(self.dist, sample.lower, sample.upper)
        line, law = estimate.equations[""](sample.x.lower), estimation.LAWS[self.dist]
        terms = row_terms(law, lower - line, upper - line, width, 0 * line, 1 / estimate.scale)
        jacobian = np.where(width == 0, lower, 0) if self.dist == "lognormal" else 0
        return {**super()._losses(estimate, sample, tau), "log_loss": jacobian - terms.value}
