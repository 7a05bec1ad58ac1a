"""The part of a support vector fit's results that shows what the intervals leave open."""

from functools import cached_property, partial
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.effects.curves import Effect
from intervalstats.models.svr.estimator import SVREstimate
from intervalstats.models.svr.smoother import Smoother
from intervalstats.report import imprecision, tables
from intervalstats.report.canvas import Axes
from intervalstats.report.cells import Cell, Numbers, figure
from intervalstats.report.summary import Summary, Table
from intervalstats.report.tables import Hint
from intervalstats.results import plots
from intervalstats.results.prediction import Prediction
from intervalstats.results.report import Report
from intervalstats.results.results import Results
from intervalstats.wording import listing

#: A summary says so if the penalty takes more than this share of a coefficient.
_NOTICEABLE = 0.1


class ImpreciseResults(Results[Any, SVREstimate]):
    """Ranges, and inference for the hidden values or for the rule's own fit."""

    @cached_property
    def _smoother(self) -> Smoother:
        estimator = self.model.estimator
        return Smoother.of(self._fit, estimator.net_of_offset(self.model.sample), estimator.rank)

    @cached_property
    def _ranges(self) -> Array:
        return self._smoother.coefficient_ranges()

    @property
    def param_ranges(self) -> pd.DataFrame:
        """How far each coefficient can move as the hidden values move within their intervals.

        The columns are ``lower`` and ``upper``. They are exact for the squared loss with
        ``epsilon=0``. For any other loss they are those of the squared loss at the same ``lam``.
        """
        self._require_coefficients()
        return pd.DataFrame(self._ranges, self._term_index(), ["lower", "upper"], copy=True)

    def predict_range(self, data: Any = None) -> pd.DataFrame:
        """Give how far each prediction can move as the hidden values move within their intervals.

        Like ``param_ranges``, this is the range of the squared-loss fit, without sampling error.

        Parameters
        ----------
        data : DataFrame, optional
            The predictors. By default, the fitted rows.

        Returns
        -------
        DataFrame
            The columns ``lower`` and ``upper``. An open end can make either infinite.

        Examples
        --------
        >>> import intervalstats as ism, intervalstats.formula.api as ismf
        >>> fit = ismf.svr("[ql, qh] ~ alcohol", ism.datasets.load_wine()).fit()
        >>> fit.predict_range({"alcohol": [10]}).round(1).to_numpy()
        array([[5., 6.]])
        """
        new = self._rows(data)
        return self._by_row(new.spread_out(self._smoother.prediction_ranges, (2,)), new.index)

    @property
    def _is_for_hidden(self) -> bool:
        return self._replicates is not None and self._inference is not self._replicates

    def _aimed_at(self, target: str) -> Self:
        if checks.choice("target", target, ("hidden", "fit")) == "hidden":
            return self
        return type(self)(self.model, self._fit, self._bootstrapped(), self._replicates)

    def conf_int(self, alpha: float = 0.05, target: str = "hidden") -> pd.DataFrame:
        """Give confidence limits for the coefficients, after :meth:`bootstrap`.

        Parameters
        ----------
        alpha : float
            The intervals have the level ``1 - alpha``.
        target : {"hidden", "fit"}
            By default the limits hold for the regression of the hidden values, wherever those lie
            in their intervals. ``"fit"`` shows only how the rule's own fit varies between samples.

        Returns
        -------
        DataFrame
            The limits in the columns 0 and 1, as in statsmodels.
        """
        return Results.conf_int(self._aimed_at(target), alpha)

    def get_prediction(self, data: Any = None, target: str = "hidden") -> Prediction:
        """Predict, with a confidence interval for each prediction, after :meth:`bootstrap`.

        Parameters
        ----------
        data : DataFrame, optional
            The predictors. By default, the fitted rows.
        target : {"hidden", "fit"}
            As for :meth:`conf_int`.

        Returns
        -------
        Prediction
            Call its ``summary_frame(alpha)`` for the table.
        """
        return Results.get_prediction(self._aimed_at(target), data)

    def summary(self, alpha: float = 0.05, target: str = "hidden") -> Summary:
        """Describe the model, its fit and its coefficients.

        Parameters
        ----------
        alpha : float
            The confidence intervals have the level ``1 - alpha``.
        target : {"hidden", "fit"}
            As for :meth:`conf_int`.

        Returns
        -------
        Summary
            A table to print. It also has ``as_html``, ``as_latex`` and ``as_csv``.
        """
        return Results.summary(self._aimed_at(target), alpha)

    def _columns(self, alpha: float) -> dict[str, Array]:
        if not self._fit.equations:
            return {}
        return {**super()._columns(alpha), "lower": self._ranges[:, 0], "upper": self._ranges[:, 1]}

    def _report(self, tidy: pd.DataFrame, alpha: float) -> Report:
        report = super()._report(tidy, alpha)
        report.notes = self._imprecision_notes()
        wanted = "confidence intervals and tests" if len(tidy) else "confidence bands"
        advice = f"For {wanted}, call .bootstrap() on these results."
        report.table_notes = [advice] * (self._replicates is None)
        if len(tidy) and (self._replicates is None or self._is_for_hidden):
            report.tables = [self._range_table(tidy, alpha)]
        if len(tidy) and self._is_for_hidden:
            for key, row in zip(self._fit.keys, tidy.itertuples(), strict=True):
                limits = Numbers("[{}, {}]", (row.conf_low, row.conf_high))
                report.cells[key] = report.cells[key][0], limits
            report.cell_notes = ["In brackets below each estimate is its 95% confidence interval."]
        return report

    def _range_table(self, tidy: pd.DataFrame, alpha: float) -> Table:
        header = ["", "coef", "range"]
        rows: list[list[Cell]] = [
            [row.term, figure(row.estimate), Numbers("[{}, {}]", (row.lower, row.upper))]
            for row in tidy.itertuples()
        ]
        if self._is_for_hidden:
            header += ["p-value", *tables.limit_headings(alpha)]
            for cells, row in zip(rows, tidy.itertuples(), strict=True):
                cells += [figure(row.pvalue, ".3f"), figure(row.conf_low), figure(row.conf_high)]
        return Table(header, rows)

    def _imprecision_notes(self) -> list[str]:
        estimator, notes = self.model.estimator, []
        if self._replicates is not None and not self._is_for_hidden:
            return [
                "Errors, p-values and intervals show only how this rule's fit varies between "
                "samples. They do not hold for the regression of the hidden values."
            ]
        if np.isinf(self.model.sample.spr).any():
            notes.append(
                "An open end lets a hidden value be arbitrarily far out, so ranges and limits can "
                "be infinite. Fit intreg, or give the open ends a limit that you can defend, as in "
                "[lo, np.minimum(hi, 500)]."
            )
        if self._fit.equations and (taken := self._smoother.shrinkage()).max() > _NOTICEABLE:
            names = listing([name for _, name in compress(self._fit.keys, taken > _NOTICEABLE)])
            notes.append(
                f"The penalty pulls the estimate and the range of {names} towards zero, by up to "
                f"{taken.max():.0%}, because lambda is large or the rows say "
                "little about them. The confidence limits, and the bounds of ismf.bounds, are free "
                "of the penalty."
            )
        if not self._fit.equations:
            first = "predict_range() and plot() show how far the curve"
        else:
            first = "The range is how far a coefficient"
        squared = estimator.loss == "squared" and not estimator.epsilon
        meaning = Hint(
            f"{first} can move as the hidden values move within their intervals. intreg narrows "
            "it by assuming a distribution."
            + " It is that of the squared loss with epsilon=0, so this fit can lie outside it."
            * (not squared)
        )
        return [meaning, *notes]

    def plot(
        self,
        ax: Axes | None = None,
        x: str | None = None,
        alpha: float = 0.05,
        show_range: bool = True,
    ) -> Axes:
        """Draw the data and the fit, with the range that the intervals leave open as a light band.

        After :meth:`bootstrap`, a darker band shows how the fit varies between samples, and dashed
        lines the confidence band for the regression of the hidden values.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        x : str, optional
            The predictor on the horizontal axis, by default the first. The others are held at
            their median or their commonest level.
        alpha : float
            The bands have the level ``1 - alpha``.
        show_range : bool
            Whether to draw the range. The paper's figures have none.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        draw = partial(self._draw, alpha=alpha, show_range=checks.flag("show_range", show_range))
        return plots.data_and_fit(self.model, draw, ax, x)

    def _draw(self, ax: Axes, effect: Effect, alpha: float, show_range: bool = True) -> Array:
        x, alpha = effect.predictors, checks.proportion("alpha", alpha)
        bands, level = {}, f"{100 * (1 - alpha):g}%"
        if show_range and self.model.sample.spr.any():
            bands["light"] = "range left open", tuple(self._smoother.prediction_ranges(x).T)
        if self._replicates is not None:
            bands["dark"] = "sampling variation", self._replicates.band(x, alpha)
            bands["dashed"] = f"{level} confidence band", self._inference.band(x, alpha)
        fitted = self._fit.predict(x)
        imprecision.draw(ax, effect.grid, fitted, self.curve_name, bands, effect.levels is not None)
        return fitted
