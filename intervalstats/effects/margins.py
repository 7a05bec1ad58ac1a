"""Average marginal effects, for any model and any outcome of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.effects.changes import Change
from intervalstats.errors import InputError
from intervalstats.inference.base import Columns, Inference, one_sided
from intervalstats.inference.estimate import Estimate
from intervalstats.inference.function import Outcome
from intervalstats.inference.statistics import STEP, Statistic, index_roots, partial_derivatives
from intervalstats.report import tables
from intervalstats.report.summary import Summary


@dataclass(frozen=True)
class AverageEffect(Statistic):
    """The weighted mean over the rows of a change in the outcome, per unit of the change."""

    outcome: Outcome
    change: Change
    weights: Array

    @property
    def _shares(self) -> Array:
        return self.weights / self.weights.sum() / self.change.step

    def __call__(self, estimate: Estimate) -> Array:
        after, before = (self.outcome(*estimate.indices(x)) for x in self._sides)
        return np.atleast_1d(self._shares @ (after - before))

    @property
    def _sides(self) -> tuple[Predictors, Predictors]:
        return self.change.after, self.change.before

    def root(self, estimate: Estimate, root: Array) -> Array:
        # Both sides take the same steps, so that the errors of their differences cancel.
        some = index_roots(estimate, self.change.before.take(slice(32)), root)
        steps = [STEP * np.median(np.linalg.norm(own, axis=1)) for own in some]
        after, before = (self._jacobian(estimate, x, steps) for x in self._sides)
        return (after - before) @ root

    def _jacobian(self, estimate: Estimate, x: Predictors, steps: list[Any]) -> Array:
        """Σᵢ shareᵢ ∂outcomeᵢ/∂θ, with a row for each end of the outcome."""
        slopes = partial_derivatives(self.outcome, estimate.indices(x), steps)
        gradients = estimate.function.gradients(estimate.parameters, x)
        jacobian = np.zeros((slopes[0].size // len(x), len(estimate.vector)))
        for slope, gradient in zip(slopes, gradients, strict=True):
            for part, matrix in gradient.items():
                jacobian[:, estimate.span(part)] += (slope.T * self._shares) @ matrix
        return jacobian


@dataclass(frozen=True, repr=False)
class MarginalEffects:
    """Average marginal effects, as ``get_margeff`` returns them.

    The errors treat the predictors as fixed, as those of statsmodels and Stata do.
    """

    _effects: dict[str, Columns]
    _inference: Inference
    _tests: bool
    _statistic: str
    _title: str
    _response: str
    _notes: list[str]

    @classmethod
    def of(
        cls,
        inference: Inference,
        outcome: Outcome,
        changes: Iterable[Change],
        weights: Array,
        response: str,
        tests: bool,
        advice: str,
    ) -> "MarginalEffects":
        """:meta private:"""
        effects = {
            change.label: inference.summarise(AverageEffect(outcome, change, weights))
            for change in changes
        }
        if not effects:
            raise InputError("The model has no predictor, and so no marginal effect.")

        notes = [
            "The effect of a number is a slope. That of a factor is the difference between two "
            "levels. Each is averaged over the rows of the fit.",
            *(inference.notes if inference.label else [f"There are no errors. {advice}"]),
        ]
        statistic = "t" if np.isfinite(inference.least_df) else "z"
        title = f"Average Marginal Effects on the {outcome.title.title()}"
        return cls(effects, inference, tests, statistic, title, response, notes)

    def _table(self, alpha: float, side: str = "both") -> pd.DataFrame:
        alpha, limits = self._inference.two_sided(alpha, side), ("conf_low", "conf_high")
        parts = [
            pd.DataFrame(one_sided(each(alpha), side, limits)) for each in self._effects.values()
        ]
        tidy = pd.concat(parts, keys=list(self._effects), names=["term", "equation"]).reset_index()
        ends = ["lower", "upper"] if len(parts[0]) == 2 else [""]
        tidy = tidy.sort_values("equation", kind="stable", ignore_index=True)
        tidy["equation"] = np.array(ends)[tidy["equation"]]
        untested = [] if self._tests else ["statistic", "pvalue"]
        return tidy.drop(columns=untested).dropna(axis=1, how="all")

    @property
    def margeff(self) -> Any:
        """The effects, in the order of the rows of :meth:`summary_frame`."""
        return self._table(0.05)["estimate"].to_numpy()

    @property
    def margeff_se(self) -> Any:
        """The standard errors of the effects, or NaN if the fit has none."""
        return self._table(0.05).reindex(columns=["std_err"]).to_numpy()[:, 0]

    def summary_frame(self, alpha: float = 0.05, side: str = "both") -> pd.DataFrame:
        """Give the effects as a frame, under statsmodels' headings.

        Parameters
        ----------
        alpha : float
            The confidence intervals have the level ``1 - alpha``.
        side : {"both", "upper", "lower"}
            ``"upper"`` gives a one-sided upper limit at that level, and the lower one is infinite.

        Returns
        -------
        DataFrame
            One row for each effect. If predictions are intervals, the first level of the index
            says whether it is an effect on the ``lower`` or the ``upper`` end.
        """
        tidy = self._table(alpha, side)
        index = ["equation", "term"] if tidy["equation"].any() else ["term"]
        headings = {
            "estimate": "dy/dx",
            "std_err": "Std. Err.",
            "statistic": self._statistic,
            "pvalue": f"Pr(>|{self._statistic}|)",
            "conf_low": "Conf. Int. Low",
            "conf_high": "Conf. Int. Hi.",
        }
        frame = tidy.set_index(index).drop(columns="equation", errors="ignore")
        return frame.rename(columns=headings).rename_axis([None] * len(index))

    def summary(self, alpha: float = 0.05) -> Summary:
        """Give the effects as a table to print or to export.

        Parameters
        ----------
        alpha : float
            The confidence intervals have the level ``1 - alpha``.

        Returns
        -------
        Summary
            The table, which has ``as_text``, ``as_html``, ``as_latex`` and ``as_csv``.
        """
        tidy = self._table(alpha)
        blocks = tables.coefficient_tables(tidy, alpha, self._statistic, "dy/dx")
        return Summary(f"{self._title} of {self._response}", blocks, self._notes)

    def __repr__(self) -> str:
        return self.summary().as_text()
