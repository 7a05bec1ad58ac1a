"""What follows from each row's fitted distribution: curves, quantiles, means and their limits."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from intervalstats import checks, memory
from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.effects.curves import Effect, vary
from intervalstats.effects.margins import MarginalEffects
from intervalstats.errors import InputError, UnavailableError
from intervalstats.inference.base import Limits
from intervalstats.inference.statistics import Rowwise
from intervalstats.intervals import columns
from intervalstats.models.by_group import require_colours
from intervalstats.models.semiparametric.averages import Expectation, with_baseline
from intervalstats.models.semiparametric.estimator import SemiparametricEstimate
from intervalstats.models.semiparametric.inference import JointInference, ProfileInference
from intervalstats.models.semiparametric.limits import StepLimits
from intervalstats.report.canvas import Axes
from intervalstats.report.distribution_plots import DistributionPlot
from intervalstats.report.plots import curve
from intervalstats.results.prediction import Prediction, PredictionColumns
from intervalstats.results.results import Results
from intervalstats.wording import count, quote

_ARGUMENTS = {"median": None, "quantile": "q", "cdf": "y", "mean": None}


def _argument(which: Any, **given: Any) -> Any:
    """The checked probability or threshold that goes with ``which``."""
    own = _ARGUMENTS[checks.choice("which", which, _ARGUMENTS)]
    for kind, name in _ARGUMENTS.items():
        if name != own and given.get(str(name)) is not None:
            raise InputError(f"{name}= goes with which={kind!r}. Pass that too, or leave it out.")
    if own != "y":
        return 0.5 if own is None else checks.proportion("q", given["q"])
    if not pd.api.types.is_number(y := given["y"]) or np.isnan(y):
        raise InputError(f"y must be a number, the threshold, not {quote(y)}.")
    return float(y)


class SemiparametricPredictions(Results[Any, SemiparametricEstimate]):
    """Limits that involve the baseline come from the formula, even after ``bootstrap``.

    The bootstrap is not consistent for the steps of an interval-censored estimate (Sen, Banerjee
    and Woodroofe 2010).
    """

    curve_name = "fitted median"

    @cached_property
    def _formula(self) -> ProfileInference:
        if isinstance(self._inference, ProfileInference):
            return self._inference
        return ProfileInference(self._fit, self._inference.covariance)

    @cached_property
    def _limits(self) -> StepLimits:
        maximum, inference, sample = self._fit.maximum, self._formula, self.model.sample
        return StepLimits(
            maximum.steps,
            maximum.optimum,
            self._fit.place(sample.x)[0],
            inference.covariance,
            inference.least_df,
            (sample.lower.min(), sample.upper.max()),
            inference.inflation,
        )

    def _band(self, which: str, at: Any, x: Predictors, alpha: float) -> Limits:
        (stratum, eta), z = self._fit.place(x), self._fit.maximum.coordinates(x)
        limits = self._limits.cdf if which == "cdf" else self._limits.quantile
        return limits(stratum, at, alpha, eta, z)

    def _with_baseline(self, outcome: Expectation) -> Results[Any, Any]:
        estimate = with_baseline(self._fit, outcome, self.model.sample.x)
        return Results(self.model, estimate, JointInference(estimate, self._formula))

    @cached_property
    def _mean(self) -> Expectation:
        return Expectation.mean(self._fit.function, bool(np.isinf(self.model.sample.spr).any()))

    def _table(self, predict: Callable[..., Array], which: str, at: Any, data: Any) -> Any:
        """A column for each of the probabilities or thresholds, or a Series for a single one."""
        new, labels = self._rows(data), np.ravel(at).tolist()
        memory.require(
            3 * len(new.index) * len(labels),
            f"A table of {count(len(new.index), 'row')} and {count(len(labels), 'column')}",
            "Ask for fewer values. One threshold for each row is given as a pandas Series.",
        )
        wanted = [_argument(which, **{str(_ARGUMENTS[which]): each}) for each in labels]

        def compute(x: Predictors) -> Array:
            stratum, eta = self._fit.place(x)
            return np.transpose([predict(stratum, each, eta) for each in wanted])

        table = pd.DataFrame(new.spread_out(compute, (len(labels),)), new.index, labels)
        return table if np.ndim(at) else table.iloc[:, 0].rename(None)

    def predict_quantile(self, q: Any, data: Any = None) -> Any:
        """Predict quantiles of the hidden value.

        Within an interval of :attr:`baseline` they are interpolated, and in an open one they are
        infinite. For a confidence interval, call :meth:`get_prediction` with ``which="quantile"``.

        Parameters
        ----------
        q : float or list of float
            The probabilities, between 0 and 1.
        data : DataFrame, optional
            The predictors. By default, the fitted rows.

        Returns
        -------
        Series or DataFrame
            The quantiles on the index of ``data``, with a column for each if ``q`` is a list.
        """
        return self._table(self._fit.function.steps.quantile, "quantile", q, data)

    def predict_cdf(self, y: Any, data: Any = None) -> Any:
        """Predict the probability of a value at or below ``y``, which is one minus the survival.

        For a confidence interval, call :meth:`get_prediction` with ``which="cdf"``.

        Parameters
        ----------
        y : float, list of float or Series
            The thresholds. A Series gives each row its own, matched by the index.
        data : DataFrame, optional
            The predictors. By default, the fitted rows.

        Returns
        -------
        Series or DataFrame
            The probabilities on the index of ``data``, with a column for each if ``y`` is a list.
        """
        if not isinstance(y, pd.Series):
            return self._table(self._fit.function.steps.cdf, "cdf", y, data)
        new = self._rows(data)
        own = columns.to_numbers(columns.align(y, new.index, "y"), "y")[new.complete]
        return self._by_row(new.spread_out(partial(self._fit.cdf, y=own), ()), new.index)

    def predict_mean(self, data: Any = None) -> pd.Series:
        """Predict the mean, with the values in each interval of :attr:`baseline` at its mid.

        Those in an open interval count as its finite end, as in a restricted mean survival time.

        Parameters
        ----------
        data : DataFrame, optional
            The predictors. By default, the fitted rows.

        Returns
        -------
        Series
            The means, on the index of ``data``.
        """
        new = self._rows(data)
        means = new.spread_out(lambda x: self._mean(*self._fit.indices(x)), ())
        return self._by_row(means, new.index)

    def get_prediction(
        self,
        data: Any = None,
        which: str = "median",
        *,
        q: Any = None,
        y: Any = None,
    ) -> Prediction:
        """Predict, with confidence limits that allow for the error of the baseline.

        The limits of a quantile or a probability hold wherever the values lie within the intervals
        of :attr:`baseline`. A limit that the data cannot set is infinite.

        Parameters
        ----------
        data : DataFrame, optional
            The predictors. By default, the fitted rows.
        which : {"median", "quantile", "cdf", "mean"}
            What to predict. The mean is that of :meth:`predict_mean`.
        q : float or list of float, optional
            The probabilities, for ``"quantile"``.
        y : float or list of float, optional
            The thresholds, for ``"cdf"``.

        Returns
        -------
        Prediction
            Call its ``summary_frame(alpha)`` for the table.
        """
        given = {"q": q, "y": y}

        def columns(**one: Any) -> PredictionColumns:
            return partial(self._with_limits, which, _argument(which, **given | one))

        for name, values in given.items():
            if np.ndim(values) and np.size(values):
                several = {each: columns(**{name: each}) for each in np.ravel(values).tolist()}
                return self._prediction(several, data, name)
        return self._prediction(columns(), data)

    def _with_limits(self, which: str, at: float, x: Predictors, alpha: float) -> dict[str, Array]:
        if which == "mean":  # it rises or falls with the first index, so it takes that one's limits
            line, stratum = self._fit.indices(x)
            ends = self._with_baseline(self._mean)._inference.limits(Rowwise(_first, x), alpha)
            value, limits = self._mean(line, stratum), [self._mean(end, stratum) for end in ends]
        else:
            value = self._fit.cdf(x, at) if which == "cdf" else self._fit.quantile(x, at)
            limits = list(self._band(which, at, x, alpha))
        low, high = np.sort(limits, axis=0)
        return {which: value, f"{which}_ci_lower": low, f"{which}_ci_upper": high}

    def get_margeff(
        self,
        variables: str | list[str] | None = None,
        *,
        at: Any = "overall",
        by: Any = None,
        which: str = "mean",
        y: float | None = None,
    ) -> MarginalEffects:
        """Give each predictor's effect on the mean or on a probability, averaged over the rows.

        The effect of a number is a slope, taken through every term that it enters. That of a factor
        is the difference between each level and the first.

        Parameters
        ----------
        variables : str or list of str, optional
            The predictors whose effects are wanted. By default, all of them.
        at : {"overall", "mean", "median", "zero"} or dict
            Where to take the effects. A dict such as ``{"age": [30, 60]}`` gives those predictors
            each of those values in all the rows, and averages over the others.
        by : str, list of str or array_like, optional
            Average within each group of rows, and not over all.
        which : {"mean", "cdf"}
            What the effects are on. The mean is that of :meth:`predict_mean`.
        y : float, optional
            The threshold, for ``"cdf"``.

        Returns
        -------
        MarginalEffects
            Call its ``summary()`` or ``summary_frame()``.
        """
        if which in ("median", "quantile"):
            raise UnavailableError(
                "A free baseline rises in steps, so its quantiles have no slope. Use which='mean' "
                "or which='cdf', or compare the predictions of predict_quantile."
            )
        y, outcome = _argument(which, y=y), self._mean
        if which == "cdf":
            outcome = Expectation.probability(self._fit.function, y)
        return self._with_baseline(outcome)._marginal_effects(outcome, variables, at, by)

    def _draw(self, ax: Axes, effect: Effect, alpha: float) -> Array:
        x, alpha = effect.predictors, checks.proportion("alpha", alpha)
        fitted, band = self._fit.predict(x), self._band("quantile", 0.5, x, alpha)
        names = self.curve_name, self._inference.band_name(alpha)
        curve(ax, effect.grid, fitted, band, effect.levels is not None, names)
        return fitted

    def plot_distribution(
        self,
        ax: Axes | None = None,
        data: Any = None,
        *,
        x: str | None = None,
        log: bool = False,
        survival: bool = False,
        band: bool = True,
        alpha: float = 0.05,
    ) -> Axes:
        """Draw the fitted distribution functions of a few rows, with their confidence bands.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        data : DataFrame, optional
            Up to ten rows of predictors. Their index labels the curves.
        x : str, optional
            Without ``data``, the predictor that tells the curves apart, by default the first. There
            is a curve for each level, or for a low and a high value. The other predictors are held
            at their median or their commonest level.
        log : bool, default False
            Whether the horizontal axis is logarithmic.
        survival : bool, default False
            Whether to draw the share above each value, as a survival curve does.
        band : bool, default True
            Whether to shade the confidence bands.
        alpha : float
            A band has the level ``1 - alpha`` at each point.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        (rows, names), alpha = self._curves(data, x), checks.proportion("alpha", alpha)
        require_colours(len(names))
        sample, steps = self.model.sample, self._fit.function.steps
        plot = DistributionPlot(ax, sample.lower, sample.upper, log, survival)
        for k, (name, stratum, eta) in enumerate(zip(names, *self._fit.place(rows), strict=True)):
            cells = steps.take(steps.stratum == stratum)
            plot.estimate((cells.lower, cells.upper), steps.link.cdf(cells.after - eta), name)
            if checks.flag("band", band):
                repeated = rows.take(np.full(len(plot.between), k))
                plot.band(*self._band("cdf", plot.between, repeated, alpha), alpha)
        return plot.finished(self.model.caption)

    def _curves(self, data: Any, x: str | None) -> tuple[Predictors, list[str]]:
        """The rows whose curves are drawn, and their names."""
        if data is not None:
            if x is not None:
                raise InputError("x chooses the curves when there are no data. Give only one.")
            new = self.model.new_rows(data)
            if new.predictors is None:
                raise InputError("Every row lacks a predictor, so there is nothing to draw.")
            return new.predictors, [str(label) for label in new.index[new.complete]]
        effect = vary(self.model.design, x)
        if effect.levels is not None:
            return effect.predictors, effect.levels
        ends = np.quantile(effect.observed[0], [0.1, 0.9])
        places = np.unique(np.abs(effect.grid[:, None] - ends).argmin(axis=0))
        digits = -int(np.floor(np.log10(np.ptp(effect.grid) / 20)))  # the grid is finer than this
        names = [f"{effect.label} = {value:g}" for value in effect.grid[places].round(digits)]
        return effect.predictors.take(places), names


def _first(*indices: Array) -> Array:
    return indices[0]
