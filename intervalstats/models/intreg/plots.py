"""The plots of a censored regression, on the scale on which the model is linear."""

from typing import Any

import numpy as np

from intervalstats.arrays import Array, blocks
from intervalstats.design.sample import Sample
from intervalstats.effects.curves import vary
from intervalstats.models.ecdf import ECDF
from intervalstats.models.intreg.estimator import location_and_scale
from intervalstats.models.intreg.predictions import IntRegPredictions
from intervalstats.report import canvas, distribution_plots, plots
from intervalstats.report.canvas import FIT, Axes, Ends

_MOST_ROWS = 5_000  # whose distributions are averaged one by one


def shade_positive(ax: Axes, x: Ends, sample: Sample, *shown: Array) -> None:
    """Draw the response on a logarithmic axis, with non-detects running down to its edge."""
    y = sample.lower, sample.upper
    span = distribution_plots.log_axis(ax, "y", *y, *shown)
    canvas.shade(ax, x, y, sample.weights, span)


class IntRegPlots(IntRegPredictions):
    """The plots that depend on the distribution."""

    def plot(self, ax: Any = None, x: str | None = None, alpha: float = 0.05) -> Any:
        """Draw the data with the fit. The axis is logarithmic under a positive distribution.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        x : str, optional
            The predictor on the horizontal axis, by default the first. Any others are held at
            their median or their commonest level.
        alpha : float
            The confidence band has the level ``1 - alpha``.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        if not self._distribution.is_positive:
            return super().plot(ax, x, alpha)
        effect, ax = vary(self.model.design, x), canvas.axes(ax)
        shade_positive(ax, effect.observed, self.model.sample, self._draw_effect(ax, effect, alpha))
        return self._finish(ax, effect)

    def plot_effect(self, x: str | None = None, ax: Any = None, alpha: float = 0.05) -> Any:
        """Draw the prediction as one predictor varies, without the data.

        Parameters
        ----------
        x : str, optional
            The predictor to vary, by default the first. Any others are held at typical values.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        alpha : float
            The confidence band has the level ``1 - alpha``.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        ax = super().plot_effect(x, ax, alpha)
        ax.set_ylim(bottom=max(ax.get_ylim()[0], self._distribution.transform.floor))
        return ax

    def plot_residuals(self, ax: Any = None) -> Any:
        """Draw each interval minus its fitted value, on the log scale if the model is.

        With a scale equation, each row is also divided by its own σ.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        ax, sample, transform = canvas.axes(ax), self.model.sample, self._distribution.transform
        fitted, sigma = self._fit.latent(sample.x), location_and_scale(self._fit, sample.x)[1]
        label = f"{transform.label.format(self.model.endog_names)} minus fitted value"
        if sample.x.spread is None:
            sigma = np.ones(1)
        else:
            label += ", over σ"
        low, high = (
            (transform.latent(end) - fitted) / sigma for end in (sample.lower, sample.upper)
        )
        canvas.shade(ax, (fitted, fitted), (low, high), sample.weights, canvas.limits(low, high))
        plots.zero_line(ax)
        canvas.label(ax, f"fitted {transform.label.format('value')}", label)
        return ax

    def plot_distribution(self, ax: Any = None) -> Any:
        """Set the fitted distribution of the response against Turnbull's estimate of it.

        The fitted curve averages the distributions of the rows. Where it leaves the estimate, and
        above all where it leaves the bounds, the model's distribution is wrong.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.

        Examples
        --------
        >>> import intervalstats as ism, intervalstats.formula.api as ismf
        >>> fit = ismf.intreg("[income_lo, income_hi] ~ educ", ism.datasets.load_income()).fit()
        >>> ax = fit.plot_distribution()
        """
        sample, distribution = self.model.sample, self._distribution
        observed = ECDF(sample.lower, sample.upper, sample.weights, self.model.endog_names)
        ax = observed.plot(ax, log=distribution.is_positive)
        low, high = distribution.transform.latent(np.array(ax.get_xlim()))
        grid = distribution.transform.original(np.linspace(low, high, 300))
        (mu, sigma), weights = location_and_scale(self._fit, sample.x), sample.weights
        if len(mu) > _MOST_ROWS:  # rows at even steps of weight, in the order of μ, stand for all
            order, steps = np.argsort(mu), (np.arange(_MOST_ROWS) + 0.5) / _MOST_ROWS
            some = order[np.searchsorted(np.cumsum(weights[order]), steps * weights.sum())]
            mu, sigma, weights = mu[some], sigma[some], np.ones(_MOST_ROWS)
        fitted = [
            distribution.cdf(grid[part, None], mu, sigma) @ weights / weights.sum()
            for part in blocks(len(grid), len(mu))
        ]
        name = f"fitted {distribution.name}"
        ax.plot(grid, np.concatenate(fitted), color=FIT, linewidth=2, label=name, zorder=1.5)
        canvas.legend(ax)
        return ax
