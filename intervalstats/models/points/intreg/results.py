"""The results of interval-censored regression."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.errors import NoMaximumError
from intervalstats.models.base.estimate import Estimate
from intervalstats.models.base.plotting import PlottedResults
from intervalstats.models.points.intreg import estimation
from intervalstats.report.cells import figure
from intervalstats.report.summary import Fact
from intervalstats.solvers.distributions import Law


@dataclass(frozen=True)
class IntRegEstimate(Estimate):
    scale: float
    llf: float
    cov: Array  # of (β, log σ)
    cov_label: str


class IntRegResults(PlottedResults[Any, IntRegEstimate]):
    """A censored-likelihood fit. ``params`` and ``bse`` cover the regression coefficients only."""

    title = "Interval-Censored Regression"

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
        return -2 * self.llf + 2 * len(self._fit.cov)

    @property
    def bic(self) -> float:
        """Schwarz's criterion."""
        return float(-2 * self.llf + np.log(self.model.sample.sampling.size) * len(self._fit.cov))

    @property
    def df_model(self) -> int:
        """The number of coefficients besides the intercept."""
        return len(self.model.sample.x.columns)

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

    def _original(self, latent: Array) -> Array:
        return np.exp(latent) if self.model.dist == "lognormal" else latent

    def _line(self, x: Predictors) -> tuple[Array, Array]:
        """x·β and its variance."""
        columns = np.column_stack([np.ones((len(x), int(x.intercept))), x.lower])
        variance = np.einsum("ij,ij->i", columns @ self.cov_params().to_numpy(), columns)
        return self._fit.equations[""](x.lower), np.maximum(variance, 0)

    def _band(self, x: Predictors, alpha: float) -> tuple[Array, Array] | None:
        if self._bootstrap is not None:
            return super()._band(x, alpha)
        line, variance = self._line(x)
        reach = special.ndtri(1 - alpha / 2) * np.sqrt(variance)
        return self._original(line - reach), self._original(line + reach)

    def _prediction_columns(self, x: Predictors, alpha: float) -> dict[str, Array]:
        line, variance = self._line(x)
        # The line's own error widens the law of a new value, variance for variance.
        reach = self._law.quantile(1 - alpha / 2) * np.sqrt(
            self.scale**2 + variance / self._law.sd**2
        )
        centre = "median" if self.model.dist == "lognormal" else "mean"
        columns = super()._prediction_columns(x, alpha)
        return {
            **{name.replace("mean", centre): values for name, values in columns.items()},
            "obs_ci_lower": self._original(line - reach),
            "obs_ci_upper": self._original(line + reach),
        }

    def _standardised(
        self, x: Predictors, lower: Array, upper: Array
    ) -> tuple[Array, Array, Array]:
        line = self._fit.equations[""](x.lower)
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
            self.model._check_support(upper, new.index[new.complete])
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
            ("Covariance", self._fit.cov_label if self._bootstrap is None else "bootstrap"),
            *((label, int(np.count_nonzero(mask))) for label, mask in kinds.items()),
        ]

    def _statistics(self) -> list[Fact]:
        facts: list[Fact] = [
            ("Scale", self.scale),
            ("Log-likelihood", figure(self.llf, ".2f")),
            ("AIC", figure(self.aic, ".2f")),
        ]
        if not np.isnan(self.llr):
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
        if self._fit.cov_label != "nonrobust":
            notes.append(
                "The LR test assumes independent rows and a correct model; it is not robust."
            )
        elif not self.model.sample.sampling.is_frequency and self._bootstrap is None:
            notes.append(
                "The weights are rescaled to a mean of one, and the errors and the LR test trust "
                "the model. For a survey's design, use fit(cov_type='HC0') or clusters."
            )
        return notes
