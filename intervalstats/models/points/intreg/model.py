"""The interval-censored regression model."""

from typing import Any

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.design.sample import Sample
from intervalstats.errors import InputError
from intervalstats.models.points.family import PointModel
from intervalstats.models.points.intreg import estimation
from intervalstats.models.points.intreg.estimator import IntRegEstimator
from intervalstats.models.points.intreg.results import IntRegResults
from intervalstats.wording import rows


class IntReg(PointModel[IntRegEstimator, IntRegResults]):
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

    name, title, results = "intreg", "Interval-Censored Regression", IntRegResults

    def __init__(self, endog: Any, exog: Any = None, dist: str = "normal", **options: Any) -> None:
        estimator = IntRegEstimator(checks.choice("dist", dist, estimation.LAWS))
        super().__init__(endog, exog, estimator, **options)

    def _check(self, sample: Sample) -> None:
        self.check_support(sample.upper, sample.index)

    def check_support(self, upper: Array, index: Any) -> None:
        if self.estimator.dist == "lognormal" and (upper <= 0).any():
            raise InputError(
                f"{self.endog_names} is not above zero in {rows(index[upper <= 0])}, which a "
                "lognormal value must be. Correct the upper end, or use dist='normal'."
            )
