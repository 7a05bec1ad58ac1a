"""Results that can draw themselves."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.effects.curves import Effect, vary
from intervalstats.inference.estimator import E
from intervalstats.models.base.fitted import M
from intervalstats.models.base.results import Results
from intervalstats.report import canvas, plots
from intervalstats.report.canvas import Axes


class PlottedResults(Results[M, E]):
    """The plots of all results. Each takes matplotlib axes, or makes them, and returns them."""

    curve_name: ClassVar[str] = "fitted"

    def plot(self, ax: Axes | None = None, x: str | None = None, alpha: float = 0.05) -> Axes:
        """Draw the data, darker where more intervals overlap, with the fit and any band.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        x : str, optional
            The predictor on the horizontal axis, by default the first. For the fitted curve, the
            others are held at their median or their commonest level.
        alpha : float
            Any confidence band has the level ``1 - alpha``.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        effect, ax, sample = vary(self.model.design, x), canvas.axes(ax), self.model.sample
        drawn = self._draw_effect(ax, effect, alpha)
        y = sample.lower, sample.upper
        canvas.shade(ax, effect.observed, y, sample.weights, canvas.limits(*y, drawn))
        return self._finish(ax, effect)

    def plot_effect(
        self, x: str | None = None, ax: Axes | None = None, alpha: float = 0.05
    ) -> Axes:
        """Draw the prediction as one predictor varies, without the data.

        An interval predictor varies by its mid, and keeps its median spread.

        Parameters
        ----------
        x : str, optional
            The predictor on the horizontal axis, by default the first. For the fitted curve, the
            others are held at their median or their commonest level.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        alpha : float
            Any confidence band has the level ``1 - alpha``.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        effect, ax = vary(self.model.design, x), canvas.axes(ax)
        self._draw_effect(ax, effect, alpha)
        if not np.array_equal(*effect.observed, equal_nan=True):
            effect = replace(effect, label=f"mid of {effect.label}, at its median spread")
        return self._finish(ax, effect)

    def plot_residuals(self, ax: Axes | None = None) -> Axes:
        """Draw each observed interval minus its fitted value, against that value.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        ax, sample = canvas.axes(ax), self.model.sample
        fitted = np.reshape(self._fitted, (len(sample), -1)).mean(axis=1)
        ends = sample.lower - fitted, sample.upper - fitted
        canvas.shade(ax, (fitted, fitted), ends, sample.weights, canvas.limits(*ends))
        plots.zero_line(ax)
        canvas.label(ax, "fitted value", f"{self.model.endog_names} minus fitted value")
        return ax

    def _draw_effect(self, ax: Axes, effect: Effect, alpha: float) -> Array:
        fitted = self._fit.predict(effect.predictors)
        band = self._band(effect.predictors, checks.proportion("alpha", alpha))
        names = self.curve_name, self._band_name(alpha)
        plots.curve(ax, effect.grid, fitted, band, effect.levels is not None, names)
        return fitted

    def _band_name(self, alpha: float) -> str:
        return f"{100 * (1 - alpha):g}% confidence band"

    def _finish(self, ax: Axes, effect: Effect, held: bool = True) -> Axes:
        title = "Other predictors held at typical values" if held and not effect.alone else ""
        canvas.label(ax, effect.label, self.model.endog_names, title, effect.levels)
        canvas.legend(ax)
        return ax
