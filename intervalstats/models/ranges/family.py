"""What the models for ranges share: proper predictions, and the measures of fit under d_τ."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from intervalstats import checks
from intervalstats.arrays import Array, deviation, is_constant, mean
from intervalstats.design.effects import vary
from intervalstats.design.mid_spread import Layout
from intervalstats.design.predictors import INTERCEPT, Predictors
from intervalstats.design.sample import Sample
from intervalstats.inference.estimate import (
    Equation,
    Estimate,
    Parameters,
    linear_predictor,
    with_intercept,
)
from intervalstats.inference.hypotheses import spelled
from intervalstats.models.base import linear
from intervalstats.models.base.estimator import Estimator
from intervalstats.models.base.model import Model, R, require_bounded
from intervalstats.models.base.plotting import PlottedResults
from intervalstats.models.base.tables import Measure
from intervalstats.report import canvas, plots
from intervalstats.report.canvas import Axes
from intervalstats.report.cells import figure
from intervalstats.report.summary import Fact
from intervalstats.wording import count, listing, rows

USE_LASSO = ", or fit the lasso"


@dataclass(frozen=True)
class Range:
    """A predicted interval, from its mid and spread. An inverted one collapses to its midpoint."""

    layouts: dict[str, Layout]

    def __call__(self, parameters: Parameters, x: Predictors) -> Array:
        mid, spr = self.mid_and_spread(parameters, x)
        spr = np.maximum(spr, 0)
        return np.column_stack([mid - spr, mid + spr])

    def mid_and_spread(self, parameters: Parameters, x: Predictors) -> tuple[Array, Array]:
        return self.part("mid", parameters, x), self.part("spr", parameters, x)

    def part(self, name: str, parameters: Parameters, x: Predictors) -> Array:
        return linear_predictor(parameters[name], self.layouts[name].matrix(x))


@dataclass(frozen=True)
class RangeEstimate(Estimate):
    function: Range


def equation(
    layout: Layout, sample: Sample, coef: Array, constrained: Array | None = None
) -> Equation:
    return Equation.of(layout.columns, sample.x.intercept, coef, layout.names, constrained)


def regression(layout: Layout, y: Array, sample: Sample) -> linear.Regression:
    return linear.Regression.of(layout.matrix, y, sample, layout.names, USE_LASSO)


def response_spread(sample: Sample) -> Array:
    """The response's spreads, made exactly equal when only the ends' rounding tells them apart."""
    spr = sample.spr
    magnitude = max(-sample.lower.min(), sample.upper.max())
    return np.full(len(spr), spr.min()) if is_constant(spr, magnitude) else spr


RE = TypeVar("RE", bound=RangeEstimate)


@dataclass(frozen=True)
class RangeEstimator(Estimator[RE]):
    """An estimator for an interval that is itself the observation."""

    tau: float

    def __post_init__(self) -> None:
        checks.proportion("tau", self.tau)

    @abstractmethod
    def candidates(self, x: Predictors) -> dict[str, Layout]:
        """Each equation's columns, before those that do not vary are left out."""

    def layouts(self, x: Predictors) -> dict[str, Layout]:
        return {name: layout.varying(x) for name, layout in self.candidates(x).items()}

    def coefficient_names(self, x: Predictors) -> list[str]:
        names = {
            part: with_intercept(own.names, x.intercept) for part, own in self.layouts(x).items()
        }
        return spelled([(part, name) for part, own in names.items() for name in own])

    def losses(self, estimate: RE, sample: Sample, tau: float) -> dict[str, Array]:
        lower, upper = estimate.predict(sample.x).T
        return squared_errors(sample.lower - lower, sample.upper - upper, tau)


RT = TypeVar("RT", bound=RangeEstimator[Any])


class RangeModel(Model[RT, R]):
    """A model of an interval that is itself the observation."""

    def _check_predictors(self, x: Predictors, index: Any) -> None:
        if not (np.isfinite(x.lower.sum()) and np.isfinite(x.upper.sum())):
            for j, name in enumerate(x.names):
                ends = x.lower[:, j], x.upper[:, j]
                require_bounded(name, ends, index, "A range needs finite ends; give a limit.")

    def _check(self, sample: Sample) -> None:
        require_bounded(
            self.endog_names,
            (sample.lower, sample.upper),
            sample.index,
            f"{self.name} takes each interval as an observed range, which needs finite ends. "
            "If the intervals hide a point, as brackets do, use intreg or svr(rule='minimin').",
        )

    def design_matrices(self) -> dict[str, pd.DataFrame]:
        """Each equation's columns as a labelled frame, under the keys of ``params``."""
        x, frames = self.sample.x, {}
        for name, layout in self.estimator.layouts(x).items():
            frame = pd.DataFrame(layout.matrix(x), self.sample.index, list(layout.names))
            if x.intercept:
                frame.insert(0, INTERCEPT, 1.0)
            frames[name] = frame
        return frames


def squared_errors(lower: Array, upper: Array, tau: float) -> dict[str, Array]:
    """d_τ² and each end's squared error, from the errors of the two ends."""
    mid, spr = (lower + upper) / 2, (upper - lower) / 2
    return {
        "mse": (1 - tau) * mid**2 + tau * spr**2,
        "rmse_lower": lower**2,
        "rmse_upper": upper**2,
    }


RM = TypeVar("RM", bound=RangeModel[Any, Any])


class RangeResults(PlottedResults[RM, RE]):
    """The results of a model for ranges. A prediction has ``lower <= upper`` always."""

    predicts_intervals = True
    curve_name = "fitted range"

    @cached_property
    def _errors(self) -> Array:
        return np.column_stack([self.model.sample.lower, self.model.sample.upper]) - self._fitted

    @property
    def resid(self) -> pd.DataFrame:
        """Each observed end minus the fitted one."""
        return self._by_row(self._errors)

    @cached_property
    def _mean_squares(self) -> dict[str, float]:
        errors = squared_errors(self._errors[:, 0], self._errors[:, 1], self.model.estimator.tau)
        return {name: float(mean(each, self.model.sample.weights)) for name, each in errors.items()}

    @property
    def mse(self) -> float:
        """The mean of d_τ² between the observed and the fitted intervals."""
        return self._mean_squares["mse"]

    @property
    def rmse(self) -> pd.Series:
        """The root mean squared error of the ``lower`` and of the ``upper`` end."""
        return pd.Series(
            {end: self._mean_squares[f"rmse_{end}"] ** 0.5 for end in ("lower", "upper")}
        )

    @property
    def rsquared(self) -> float:
        """One minus ``mse`` over the response's Fréchet variance.

        Without a constant that is the mean of d_τ² from [0, 0], as in statsmodels and R.
        """
        sample, tau = self.model.sample, self.model.estimator.tau
        centre = None if self._has_constant else 0.0
        mid, spr = (deviation(y, sample.weights, centre) ** 2 for y in (sample.mid, sample.spr))
        constant = centre is None and is_constant(sample.lower) and is_constant(sample.upper)
        return np.nan if constant or not mid + spr else 1 - self.mse / ((1 - tau) * mid + tau * spr)

    def plot(self, ax: Axes | None = None, x: str | None = None, alpha: float = 0.05) -> Axes:
        """Observed and fitted rectangles against the predictor ``x``, by default the first.

        After :meth:`bootstrap` it adds the fitted ends with their confidence bands. For a point
        predictor it draws the fitted range over the data, the other predictors held typical.
        """
        effect, sample = vary(self.model.design, x), self.model.sample
        if np.array_equal(*effect.observed):
            return super().plot(ax, x, alpha)
        ax, fitted = canvas.axes(ax), (self._fitted[:, 0], self._fitted[:, 1])
        y = sample.lower, sample.upper
        plots.observed_and_fitted(ax, effect.observed, y, fitted, sample.weights)
        if self._replicates is not None:
            self._draw_effect(ax, effect, alpha)
        return self._finish(ax, effect, held=self._replicates is not None)

    def plot_residuals(self, ax: Axes | None = None) -> Axes:
        """The errors of the mid and of the spread, against the fitted mid."""
        ax, (lower, upper) = canvas.axes(ax), self._errors.T
        errors = (lower + upper) / 2, (upper - lower) / 2
        weights = self.model.sample.weights
        plots.residuals(ax, self._fitted.mean(axis=1), errors, weights, ("mid", "spread"))
        canvas.label(ax, f"fitted mid of {self.model.endog_names}", "observed minus fitted")
        canvas.legend(ax)
        return ax

    def _description(self) -> list[Fact]:
        return [
            ("Method", self.model.name),
            Measure("tau", figure(self.model.estimator.tau, ".4g")),
        ]

    def _statistics(self) -> list[Fact]:
        robust = not (self._inference.trusts_model or self.model.estimator.selects)
        return [
            Measure("MSE (d_tau)", self.mse),
            Measure("R-squared (d_tau)", self.rsquared),
            *((f"RMSE {end}", float(value)) for end, value in self.rmse.items()),
            *(self._wald_facts() if robust else []),
        ]

    def _notes(self) -> list[str]:
        sample, notes = self.model.sample, []
        offered = (
            name for x in self.model.estimator.candidates(sample.x).values() for name in x.names
        )
        used = {name for _, name in self._fit.keys}
        if left_out := list(dict.fromkeys(name for name in offered if name not in used)):
            notes.append(
                f"Left out, as a constant width or size explains nothing: {listing(left_out, 10)}."
            )
        spr = self._fit.function.mid_and_spread(self._fit.parameters, sample.x)[1]
        inverted = spr < -1e-9 * sample.spr.max()
        if inverted.any():
            notes.append(
                f"The fitted ends are inverted in {count(int(inverted.sum()), 'row')} "
                f"({rows(sample.index[inverted])}), and are collapsed to their midpoint."
            )
        return notes
