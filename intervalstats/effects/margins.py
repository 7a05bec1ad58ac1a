"""Average marginal effects, for any model and any outcome of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from intervalstats import checks
from intervalstats.arrays import Array, mean
from intervalstats.design.predictors import Predictors
from intervalstats.effects.changes import Change
from intervalstats.errors import InputError
from intervalstats.inference.base import Inference
from intervalstats.inference.estimate import Estimate
from intervalstats.inference.identification import PartlyIdentified
from intervalstats.report import tables
from intervalstats.report.summary import Summary

#: What an effect is on: one value, or two ends, for each row of the predictors.
Outcome = Callable[[Estimate, Predictors], Array]


@dataclass(frozen=True)
class AverageEffect:
    """The statistic: the weighted mean over the rows of a change in the outcome, per unit."""

    outcome: Outcome
    change: Change
    weights: Array

    def __call__(self, estimate: Estimate) -> Array:
        after, before = (self.outcome(estimate, x) for x in (self.change.after, self.change.before))
        return np.atleast_1d(mean(((after - before).T / self.change.step).T, self.weights))


@dataclass(frozen=True, repr=False)
class MarginalEffects:
    """Average marginal effects, as ``get_margeff`` returns them.

    The errors treat the predictors as fixed, as those of statsmodels and Stata do.
    """

    _table: Callable[[float], pd.DataFrame]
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
        title: str,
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

        def table(alpha: float) -> pd.DataFrame:
            parts = [pd.DataFrame(columns(alpha)) for columns in effects.values()]
            tidy = pd.concat(parts, keys=list(effects), names=["term", "equation"]).reset_index()
            ends = ["lower", "upper"] if len(parts[0]) == 2 else [""]
            tidy = tidy.sort_values("equation", kind="stable", ignore_index=True)
            tidy["equation"] = np.array(ends)[tidy["equation"]]
            untested = [] if tests else ["statistic", "pvalue"]
            return tidy.drop(columns=untested).dropna(axis=1, how="all")

        notes = [
            "The effect of a number is a slope. That of a factor is the difference between two "
            "levels. Each is averaged over the rows of the fit.",
            *(inference.notes if inference.predicts else [f"There are no errors. {advice}"]),
        ]
        if isinstance(inference, PartlyIdentified) and inference.predicts and tests:
            notes.append(
                "The test statistic is therefore not dy/dx over its error. It is zero whenever the "
                "intervals leave the sign of the effect open."
            )
        statistic = "t" if np.isfinite(inference.least_df) else "z"
        return cls(table, statistic, title, response, notes)

    @property
    def margeff(self) -> Any:
        """The effects, in the order of the rows of :meth:`summary_frame`."""
        return self._table(0.05)["estimate"].to_numpy()

    @property
    def margeff_se(self) -> Any:
        """The standard errors of the effects, or NaN if the fit has none."""
        return self._table(0.05).reindex(columns=["std_err"]).to_numpy()[:, 0]

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give the effects as a frame, under statsmodels' headings.

        Parameters
        ----------
        alpha : float
            The confidence intervals have the level ``1 - alpha``.

        Returns
        -------
        DataFrame
            One row for each effect. If predictions are intervals, the first level of the index
            says whether it is an effect on the ``lower`` or the ``upper`` end.
        """
        tidy = self._table(checks.proportion("alpha", alpha))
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
        tidy = self._table(checks.proportion("alpha", alpha))
        blocks = tables.coefficient_tables(tidy, alpha, self._statistic, "dy/dx")
        return Summary(f"{self._title} of {self._response}", blocks, self._notes)

    def __repr__(self) -> str:
        return self.summary().as_text()
