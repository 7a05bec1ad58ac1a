"""The classical methods for ranges: centre, min-max, and centre-and-range."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from intervalstats.arrays import Array
from intervalstats.design.mid_spread import Layout, every, mid_layout, spread_layout
from intervalstats.design.predictors import Predictors
from intervalstats.design.sample import Sample
from intervalstats.models.base import linear
from intervalstats.models.base.estimate import Equation, Estimate, with_intercept
from intervalstats.models.ranges.family import (
    USE_LASSO,
    Block,
    Range,
    RangeModel,
    RangeResults,
    mid_and_spread,
)
from intervalstats.solvers import quadratic


class BaselineResults(RangeResults["Baseline", Estimate]):
    """The results of ``cm``, ``minmax``, ``crm`` and ``ccrm``."""

    def __init__(self, model: "Baseline", estimate: Estimate) -> None:
        super().__init__(model, estimate)
        self.title = model.title


class Baseline(RangeModel):
    title: ClassVar[str]

    def fit(self) -> BaselineResults:
        """Fit each equation by least squares."""
        return BaselineResults(self, self._estimate(self.sample))


@dataclass(frozen=True)
class _SpreadOfSum:
    """The spread of Σ bⱼ xⱼ in interval arithmetic."""

    slopes: Array

    def __call__(self, x: Predictors) -> Array:
        return x.spr @ np.abs(self.slopes)


@dataclass(frozen=True)
class _Half:
    """Half of the upper end plus ``sign`` times the lower one: the mid, or the spread."""

    lower: Block
    upper: Block
    sign: int

    def __call__(self, x: Predictors) -> Array:
        return (self.upper(x) + self.sign * self.lower(x)) / 2


class CM(Baseline):
    r"""The centre method: least squares of the mid on the mids.

    It predicts :math:`b_0 + \sum_j b_j x_j` in interval arithmetic, so a negative slope does not
    invert the ends. ``tau`` weights the spread in ``mse`` and ``rsquared``; other options are
    those of :class:`~intervalstats.Model`.

    Examples
    --------
    >>> CM([[0, 2], [2, 4], [3, 7]], [0, 1, 2]).fit().params.round(8).tolist()
    [1.0, 2.0]
    """

    name, title = "cm", "Centre Method"

    def _candidates(self, x: Predictors) -> dict[str, Layout]:
        return {"": Layout.of(x, every("mid", x))}

    def _estimate(self, sample: Sample) -> Estimate:
        mid = self._ordinary(self._layouts(sample.x)[""], sample.mid, sample)
        slopes = mid.equation.coef[sample.x.intercept :]
        return Estimate({"": mid.equation}, Range(mid, _SpreadOfSum(slopes)))


class MinMax(Baseline):
    """The min-max method: least squares of lower end on lower ends, and upper on uppers.

    Where the two fits cross, the prediction collapses to their midpoint. Options are as for
    :class:`CM`.

    Examples
    --------
    >>> MinMax([[0, 2], [1, 5], [2, 8]], [0, 1, 2]).fit().params["upper"].round(8).tolist()
    [2.0, 3.0]
    """

    name, title = "minmax", "Min-Max Method"

    def _candidates(self, x: Predictors) -> dict[str, Layout]:
        return {end: Layout.of(x, every(end, x)) for end in ("lower", "upper")}

    def _estimate(self, sample: Sample) -> Estimate:
        lower, upper = (
            self._ordinary(layout, getattr(sample, end), sample)
            for end, layout in self._layouts(sample.x).items()
        )
        function = Range(_Half(lower, upper, 1), _Half(lower, upper, -1))
        return Estimate({"lower": lower.equation, "upper": upper.equation}, function)


class CRM(Baseline):
    """The centre-and-range method: least squares of mid on mids, and spread on spreads.

    A negative fitted spread collapses the prediction to its mid. Spreads are half-widths, so the
    spread's intercept is half that of R's iRegression. Options are as for :class:`CM`.

    Examples
    --------
    >>> CRM([[0, 2], [1, 5], [2, 8]], [0, 1, 2]).fit().params["spr"].round(8).tolist()
    [2.0]
    """

    name, title = "crm", "Centre-and-Range Method"

    def _candidates(self, x: Predictors) -> dict[str, Layout]:
        return {"mid": mid_layout(x, cross_terms=False), "spr": spread_layout(x, cross_terms=False)}

    def _estimate(self, sample: Sample) -> Estimate:
        mid, spr = self._layouts(sample.x).values()
        blocks = self._ordinary(mid, sample.mid, sample), self._spread(spr, sample)
        return Estimate(*mid_and_spread(*blocks))

    def _spread(self, layout: Layout, sample: Sample) -> Block:
        return self._ordinary(layout, sample.spr, sample)


class CCRM(CRM):
    """The constrained centre-and-range method: :class:`CRM` with no negative spread coefficient.

    The spread's intercept is constrained too. Unlike ``ls``, it does not make the residuals exist.

    Examples
    --------
    >>> x = [[[0, 2]], [[1, 5]], [[2, 8]]]
    >>> CCRM([[0, 6], [2, 6], [5, 7]], x).fit().params["spr"].round(8).tolist()
    [2.0, 0.0]
    """

    name, title = "ccrm", "Constrained Centre-and-Range Method"

    def _spread(self, layout: Layout, sample: Sample) -> Block:
        reduced = linear.reduce(
            layout.matrix(sample.x), sample.spr, sample, layout.names, USE_LASSO
        )
        # The intercept is constrained, so undo the centring: put the means back as a first row.
        root, intercept = reduced.root, sample.x.intercept
        if intercept:
            root = np.block([[1, reduced.x_mean, reduced.y_mean], [np.zeros((len(root), 1)), root]])
        coef = quadratic.solve(quadratic.Program.of(root[:, :-1], root[:, -1], True)).coef[0]
        names = with_intercept(layout.names, intercept)
        return Block(layout, Equation(names, coef, constrained=coef == 0))
