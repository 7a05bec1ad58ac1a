"""Inference for a quantity that the intervals confine only to a range."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.inference.base import (
    Columns,
    Derived,
    Inference,
    Limits,
    Wald,
    critical_value,
    tail,
    whitener,
)
from intervalstats.inference.estimate import Estimate
from intervalstats.inference.function import Outcome, Parameters, RegressionFunction
from intervalstats.inference.projection import Projection
from intervalstats.inference.statistics import Contrast, Rowwise, Statistic


@dataclass(frozen=True)
class EstimatedRange:
    """The two ends of each quantity's range, shape (m, 2), with their standard errors.

    The interval of Imbens and Manski (2004) reaches C errors beyond each end, where C solves
    P(T > C) + P(T > C + width / largest error) = α. It holds the true value wherever that lies in
    the range, and C falls from the two-sided to the one-sided value as the range widens.
    """

    ends: Array
    errors: Array
    df: Any

    def _missed(self, distance: Array) -> Array:
        """The α at which C is this distance."""
        width, largest = self.ends[:, 1] - self.ends[:, 0], self.errors.max(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            far = distance + np.where(width > 0, width / largest, 0)
        return tail(self.df, distance) + tail(self.df, np.where(np.isinf(distance), distance, far))

    def limits(self, alpha: float) -> Array:
        low, high = (np.full(len(self.ends), critical_value(self.df, k * alpha)) for k in (2, 1))
        for _ in range(50):
            middle = (low + high) / 2
            short = self._missed(middle) > alpha
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        return self.ends + high[:, None] * self.errors * [-1, 1]

    def test(self, null: Any) -> tuple[Array, Array]:
        """How many errors the range lies from ``null``, and the α at which the limits reach it."""
        outside = (self.ends - np.reshape(null, (-1, 1))) * [1, -1]
        with np.errstate(divide="ignore", invalid="ignore"):
            beyond = np.where(outside == 0, 0, outside / self.errors)
        distance, side = beyond.max(axis=1), 1 - 2 * beyond.argmax(axis=1)
        return side * np.maximum(distance, 0) + 0.0, np.minimum(self._missed(distance), 1)


@dataclass(frozen=True)
class RangeColumns:
    """An estimate and its own error, with the test and the limits of its range."""

    value: Array
    errors: Array
    found: EstimatedRange
    null: Any

    def __call__(self, alpha: float) -> dict[str, Array]:
        (distance, pvalue), (low, high) = self.found.test(self.null), self.found.limits(alpha).T
        fixed = {"estimate": self.value, "std_err": self.errors}
        return {
            **fixed,
            "statistic": distance,
            "pvalue": pvalue,
            "conf_low": low,
            "conf_high": high,
        }


class Directions(Estimate):
    """A stand-in for a fit, whose coefficients and predictions are their directions d.

    A statistic that is linear in the fit, applied to this, gives its own direction.
    """

    def indices(self, x: Predictors) -> list[Array]:
        return self.function.indices(self.parameters, x)  # an offset has no direction


@dataclass(frozen=True)
class DirectionOfPrediction(RegressionFunction):
    """The function of :class:`Directions`. Its one index has a row d for each row of x."""

    at: Callable[[Predictors], Array]

    def indices(self, parameters: Parameters, x: Predictors) -> list[Array]:
        return [self.at(x)]


@dataclass(frozen=True)
class PenaltyBias:
    """The typical bias that a penalty leaves in the direction d: τ √(‖d M‖² + unexplained(x))."""

    tau: float
    matrix: Array
    unexplained: Callable[[Predictors], Array]

    def __call__(self, directions: Array, x: Predictors | None) -> Array:
        missed = np.square(directions @ self.matrix).sum(axis=1)
        return self.tau * np.sqrt(missed if x is None else missed + self.unexplained(x))


class PartlyIdentified(Derived):
    """Intervals and tests for the regression of the hidden values.

    ``centre`` is a fit to one point of each interval, and the projection says how far the hidden
    values could move it. ``source`` supplies only the estimates and their own standard errors.
    """

    def __init__(
        self,
        source: Inference,
        centre: Inference,
        points: Array,
        projection: Projection,
        directions: Directions,
        bias: PenaltyBias | None = None,
    ) -> None:
        super().__init__(source)
        self.centre, self.points = centre, points
        self.projection, self.directions, self.bias = projection, directions, bias

    @property
    def notes(self) -> list[str]:
        return [
            "P-values and confidence limits hold for the regression of the hidden values, wherever "
            "those lie in their intervals. They allow for both the range and sampling error.",
            *dict.fromkeys([*self.source.notes, *self.centre.notes]),
        ]

    def range_of(self, statistic: Statistic, x: Predictors | None = None) -> EstimatedRange:
        """The range of a linear statistic. If it is the predictions at some rows, x is those."""
        directions = np.atleast_2d(statistic(self.directions))
        ends = self.projection.ends(directions)
        shift = statistic(self.centre.estimate) - self.projection.at(directions, self.points)
        errors = self._end_errors(directions, self.centre.errors(statistic))
        if self.bias is not None:
            errors = np.hypot(errors, self.bias(directions, x)[:, None])
        errors[np.isinf(ends)] = 0
        return EstimatedRange(ends + shift[:, None], errors, self.df_of(statistic))

    def _end_errors(self, directions: Array, central: Array) -> Array:
        """The centre's error, plus as much as each end's sandwich error exceeds the points'."""
        exact = replace(self.projection, lower=self.points, upper=self.points)
        ends, points = (own.errors(directions, self.covariance) for own in (self.projection, exact))
        return central[:, None] + np.maximum(ends - points, 0)

    def summarise(self, statistic: Statistic, null: Any = 0) -> Columns:
        value, errors = statistic(self.estimate), self.errors(statistic)
        return RangeColumns(value, errors, self.range_of(statistic), null)

    def band(self, x: Predictors, alpha: float, outcome: Outcome | None = None) -> Limits:
        def limits(rows: Predictors) -> Array:
            return self.range_of(Rowwise(self.estimate.outcome, rows), rows).limits(alpha)

        low, high = self.projection.for_rows(x, limits).T
        return low, high

    def wald(self, matrix: Array, null: Any = 0) -> Wald:
        """The least Wald statistic of any values within the ranges, which is conservative."""
        from scipy.optimize import lsq_linear  # slow to import

        contrast = Contrast(matrix)
        found, root = self.range_of(contrast), contrast.of(self.centre.coef_root)
        extra = found.errors.max(axis=1) ** 2 - np.square(root).sum(axis=1)
        extra[extra < 1e-4 * found.errors.max(axis=1) ** 2] = 0
        white = whitener(np.hstack([root, np.diag(np.sqrt(extra))]))
        low, high = found.ends.T - null
        free, nearest = high - low > 1e-9 * found.errors.max(axis=1), low.copy()
        if free.any() and len(white):
            rest, unit = white[:, ~free] @ low[~free], np.linalg.norm(white[:, free], axis=0)
            unit[unit == 0] = 1
            box = low[free] * unit, high[free] * unit
            nearest[free] = lsq_linear(white[:, free] / unit, -rest, box, method="bvls").x / unit
        distance = white @ nearest if len(white) else np.zeros(0)
        return Wald(float(distance @ distance), len(white), float(np.min(found.df)))
