"""The results of interval-censored regression."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.errors import NoMaximumError
from intervalstats.models.base.plotting import PlottedResults
from intervalstats.models.base.tables import Likelihood, Measure
from intervalstats.models.points.intreg import estimation
from intervalstats.models.points.intreg.estimator import IntRegEstimate
from intervalstats.report.cells import figure
from intervalstats.report.summary import Fact
from intervalstats.solvers.distributions import Law


class IntRegResults(PlottedResults[Any, IntRegEstimate]):
    """A censored-likelihood fit. ``params`` and ``bse`` cover the regression coefficients only."""

    @property
    def scale(self) -> float:
        """The errors' standard deviation σ, or for the logistic its scale parameter."""
        return self._fit.scale

    @property
    def llf(self) -> float:
        """The log-likelihood, on the response's original scale."""
        return self._fit.llf

    @property
    def aic(self) -> float:
        """Akaike's criterion, with σ counted as a parameter."""
        return -2 * self.llf + 2 * len(self._fit.vector)

    @property
    def bic(self) -> float:
        """Schwarz's criterion."""
        return float(
            -2 * self.llf + np.log(self.model.sample.sampling.size) * len(self._fit.vector)
        )

    def _log_likelihood(self) -> float:
        return self.llf

    def _nests(self, other: Any) -> bool:
        return self.model.dist == other.model.dist and super()._nests(other)

    @cached_property
    def llnull(self) -> float:
        """The log-likelihood with an intercept alone; NaN if that has no maximum."""
        try:
            return estimation.maximise(
                self.model.dist, estimation.null_sample(self.model.sample)
            ).llf
        except NoMaximumError:
            return np.nan

    @property
    def llr(self) -> float:
        """The likelihood-ratio statistic for all slopes; NaN without an intercept or a slope."""
        nested = self.model.sample.x.intercept and self.df_model
        return float(np.maximum(2 * (self.llf - self.llnull), 0)) if nested else np.nan

    @property
    def llr_pvalue(self) -> float:
        """Its p-value, from the chi-squared law on ``df_model`` degrees of freedom."""
        return float(special.chdtrc(self.df_model, self.llr))

    @property
    def _law(self) -> Law:
        return estimation.LAWS[self.model.dist]

    def _prediction_columns(self, x: Predictors, alpha: float) -> dict[str, Array]:
        line, variance = self._fit.latent(x), self._inference.errors(lambda fit: fit.latent(x)) ** 2
        # The line's own error widens the law of a new value, variance for variance.
        reach = self._law.quantile(1 - alpha / 2) * np.sqrt(
            self.scale**2 + variance / self._law.sd**2
        )
        centre = "median" if self.model.dist == "lognormal" else "mean"
        columns = super()._prediction_columns(x, alpha)
        return {
            **{name.replace("mean", centre): values for name, values in columns.items()},
            "obs_ci_lower": self._fit.inverse_link(line - reach),
            "obs_ci_upper": self._fit.inverse_link(line + reach),
        }

    def _standardised(
        self, x: Predictors, lower: Array, upper: Array
    ) -> tuple[Array, Array, Array]:
        line = self._fit.latent(x)
        low, high, _ = estimation.latent_ends(self.model.dist, lower, upper)
        return line, (low - line) / self.scale, (high - line) / self.scale

    def predict_conditional(self, data: Any = None) -> pd.Series:
        """The expected hidden value, given each row's predictors and its own interval.

        Unlike :meth:`predict`, it needs the response's columns.
        """
        new = self._rows(data, response=True)

        def expectation(x: Predictors) -> Array:
            assert new.response is not None
            lower, upper = new.response
            self.model.check_support(upper, new.index[new.complete])
            line, a, b = self._standardised(x, lower, upper)
            if self.model.dist != "lognormal":
                return np.clip(line + self.scale * self._law.truncated_mean(a, b), lower, upper)
            sigma, law = self.scale, self._law
            with np.errstate(invalid="ignore"):  # an exact row has no mass, and is its own mean
                tilt = law.log_mass(a - sigma, b - sigma) - law.log_mass(a, b)
                mean = np.where(
                    b - a < 1e-5, (lower + upper) / 2, np.exp(line + sigma**2 / 2 + tilt)
                )
            return np.clip(mean, lower, upper)

        return self._by_row(new.spread_out(expectation, ()), new.index)

    @property
    def resid(self) -> pd.Series:
        """The expected error given each row's interval; under the lognormal, of the logarithm."""
        sample = self.model.sample
        _, a, b = self._standardised(sample.x, sample.lower, sample.upper)
        return self._by_row(self.scale * self._law.truncated_mean(a, b))

    def _description(self) -> list[Fact]:
        sample = self.model.sample
        lower, upper, width = estimation.latent_ends(self.model.dist, sample.lower, sample.upper)
        kinds = {
            "Exact rows": width == 0,
            "Bounded rows": (width > 0) & np.isfinite(width),
            "Open below": np.isinf(lower),
            "Open above": np.isinf(upper),
        }
        return [
            ("Distribution", self.model.dist),
            *((label, int(np.count_nonzero(mask))) for label, mask in kinds.items()),
        ]

    def _statistics(self) -> list[Fact]:
        pseudo = "" if self.model.sample.sampling.is_frequency else "pseudo-"
        facts: list[Fact] = [
            Measure("Scale", self.scale),
            Likelihood(f"Log-{pseudo}likelihood", figure(self.llf, ".2f")),
            Likelihood("AIC", figure(self.aic, ".2f")),
        ]
        if not self._inference.trusts_model:
            facts += self._wald_facts()
        elif not np.isnan(self.llr):
            facts += [
                ("LR chi2", figure(self.llr, ".2f")),
                ("LR df", self.df_model),
                ("LR p-value", figure(self.llr_pvalue, ".3g")),
            ]
        return facts

    def _notes(self) -> list[str]:
        notes = []
        if self.model.dist == "lognormal":
            notes.append("Coefficients and scale are for the logarithm; predictions are medians.")
        return notes
