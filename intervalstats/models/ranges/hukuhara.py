"""The results of the set-arithmetic models: their residuals, and what the constraints cost."""

from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import special

from intervalstats.arrays import Array, mean
from intervalstats.errors import InputError
from intervalstats.inference.base import Inference
from intervalstats.inference.covariance import Covariance
from intervalstats.intervals.vector import Intervals
from intervalstats.models.ranges.family import RangeModel
from intervalstats.models.ranges.ordinary import UNCONSTRAINED, ConstrainedEstimate
from intervalstats.models.ranges.results import RangeResults
from intervalstats.models.ranges.set_arithmetic import LassoEstimate, LeastSquaresEstimator
from intervalstats.models.ranges.spread import SpreadEstimate, SpreadFit
from intervalstats.report.cells import Numbers, figure
from intervalstats.report.summary import Fact
from intervalstats.results.report import Report
from intervalstats.wording import rows

RM = TypeVar("RM", bound=RangeModel[Any, Any])
SE = TypeVar("SE", bound=SpreadEstimate)


def constraint_test(held: ConstrainedEstimate, free: SpreadFit, inference: Inference) -> float:
    """The p-value for the hypothesis that the true slopes β meet every Hukuhara constraint.

    The statistic is what the constraints add to the mean squared error of the spread. If β is
    feasible, that is at most (b − β)' G (b − β), where b is the ordinary estimate and G the
    covariance of the columns. This bound is a weighted sum of chi-squares, which Satterthwaite's
    approximation refers to an F distribution. So the test is conservative, and it never inverts
    the robust covariance of b.
    """
    if not held.spread.binding.any():
        return 1.0
    weights, qr = held.least_squares.sample.weights, held.least_squares.regressions["spr"].qr
    error, least = (mean((fit.room - fit.delta) ** 2, weights) for fit in (held.spread, free))
    slopes = held.ordinary.positions(["spr"])[int(qr.intercept) :]
    root = qr.root[:-1, :-1] @ inference.root[slopes]
    scatter = root @ root.T
    if not (expected := np.trace(scatter)):  # an exact fit
        return float(error - least <= 1e-12 * mean(free.room**2, weights))
    df, df_resid = expected**2 / np.sum(scatter**2), min(inference.df.min(), len(weights) * 1e6)
    return float(special.fdtrc(df, df_resid, max(error - least, 0) / expected))


class SetArithmeticResults(RangeResults[RM, SE]):
    """What the results of ``ls`` and ``lasso`` share."""

    @property
    def _delta(self) -> tuple[float, float]:
        has_mid = self._fit.function.layouts["mid"].intercept
        return self._fit.parameters["mid"][0] if has_mid else 0.0, self._fit.spread.delta

    @property
    def delta(self) -> Intervals:
        """The interval intercept Δ, which is the mean residual. It is [0, 0] under ``0 +``.

        With ``hukuhara=False`` the systematic part can be wider than the response on average.
        Δ is then the generalised Hukuhara difference of their means.
        """
        mid, spr = self._delta
        return Intervals.from_mid_spr(mid, abs(spr))

    @property
    def resid(self) -> pd.DataFrame:
        """The Hukuhara differences y −_H X B, which have the mean Δ.

        With ``hukuhara=False`` they are generalised Hukuhara differences, whose spread is the
        absolute difference between the spreads of y and of X B.
        """
        mid, spr = self._errors.mean(axis=1) + self._delta[0], np.abs(self._fit.spread.room)
        return self._by_row(np.column_stack([mid - spr, mid + spr]))

    @property
    def binding_rows(self) -> pd.Index:
        """The rows whose Hukuhara constraint is tight, so that their residual has no width."""
        return self.model.sample.index[self._fit.spread.binding]

    @property
    def rows_without_residual(self) -> pd.Index:
        """The rows in which X B is wider than y. Only ``hukuhara=False`` allows any."""
        sample = self.model.sample
        return sample.index[self._fit.spread.room < -1e-7 * sample.spr.max()]

    @property
    def _limited(self) -> bool:
        """Whether the Hukuhara constraints had any part in the fit."""
        # Once they cap a lasso's slopes, cross-validation may choose a λ just short of them.
        met = isinstance(self._fit, LassoEstimate) and self._fit.met_limits
        return met or bool(self._fit.spread.binding.any())

    @cached_property
    def _unconstrained(self) -> SpreadFit:
        if not self._limited:
            return self._fit.spread
        return replace(self.model.estimator, hukuhara=False).fit(self.model.sample).spread

    @property
    def unconstrained_params(self) -> pd.Series:
        """The coefficients of the spread without the Hukuhara constraints.

        They are ``params["spr"]`` of the same model with ``hukuhara=False``.
        """
        equation = self._unconstrained.equation
        return pd.Series(equation.coef, pd.Index(equation.names, name="term"), copy=True)

    @cached_property
    def constraint_pvalue(self) -> float:
        """The p-value of the test that the data agree with the Hukuhara constraints.

        A small value says that no slopes near the unconstrained ones leave a residual in every row,
        as happens when the spread's noise multiplies. The test is conservative, and it gives 1
        if no row binds. The lasso reports that of ``ls``, or NaN if ``ls`` cannot be fitted.
        """
        estimator, sample = self.model.estimator, self.model.sample
        if isinstance(self._fit, ConstrainedEstimate) and estimator.hukuhara:
            return constraint_test(self._fit, self._unconstrained, self._inference)
        options = {"model": estimator.model, "tau": estimator.tau}
        try:
            held, free = (
                LeastSquaresEstimator(**options, hukuhara=h).fit(sample) for h in (True, False)
            )
        except (
            InputError
        ):  # the lasso can have too few rows for least squares, or collinear columns
            return np.nan
        if isinstance(self._fit, ConstrainedEstimate):
            return constraint_test(held, free.spread, self._inference)
        covariance = self._inference.covariance
        if covariance.kind != "HAC":
            covariance = Covariance.default(covariance.sampling, has_model=True)
        return constraint_test(held, free.spread, held.inference(covariance))

    def _columns(self, alpha: float) -> dict[str, Array]:
        if not self._limited:
            return super()._columns(alpha)
        free = self._in_spread_rows(self._unconstrained.equation.coef)
        return {"unconstrained": free, **super()._columns(alpha)}

    def _report(self, tidy: pd.DataFrame, alpha: float) -> Report:
        report = super()._report(tidy, alpha)
        report.settings.insert(1, ("Model", self.model.estimator.model))
        report.settings += self._constraint_facts()
        report.notes += self._constraint_notes()
        report.table_notes[:0] = [UNCONSTRAINED] * self._limited
        return report

    def _constraint_facts(self) -> list[Fact]:
        facts, estimator = list[Fact](), self.model.estimator
        if any(layout.intercept for layout in self._fit.function.layouts.values()):
            facts.append(("Delta", Numbers("[{}, {}]", (self.delta.lower, self.delta.upper))))
        if not estimator.hukuhara:
            lacking = len(self.rows_without_residual)
            return [*facts, ("Hukuhara", "not imposed"), ("Rows that break it", lacking)]
        facts.append(("Binding rows", len(self.binding_rows)))
        if self._limited and not np.isnan(self.constraint_pvalue):
            facts.append(("Constraint p-value", figure(self.constraint_pvalue, ".3g")))
        return facts

    def _constraint_notes(self) -> list[str]:
        sample, notes, binding = self.model.sample, [], self._fit.spread.binding
        if not sample.spr.any():
            return ["The response has zero width in every row, so no spread is fitted."]
        if (points := binding & (sample.spr == 0)).any():
            notes.append(
                f"The response has zero width in {rows(sample.index[points])}. For a residual to "
                "exist there, the slope of every spread column that is positive there must be zero."
            )
        elif binding.any():
            notes.append(
                f"The Hukuhara constraint binds in {rows(self.binding_rows)}: larger spread slopes "
                "would leave no residual there."
            )
        if self._limited and self.constraint_pvalue < 0.05:
            notes.append(
                "The data contradict the Hukuhara constraints at the 5% level, so these bias the "
                "spread's slopes. To estimate or predict the mean spread, pass hukuhara=False."
            )
        if self._fit.spread.delta < 0:
            notes.append(
                "Delta is the intercept, as an interval. Here the terms alone are wider than the "
                "response on average, so Delta's spread is subtracted from theirs and not added."
            )
        return notes
