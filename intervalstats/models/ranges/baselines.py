"""The classical methods for ranges: centre, min-max, and centre-and-range."""

from typing import Any, ClassVar

import numpy as np

from intervalstats.arrays import Array
from intervalstats.design.mid_spread import Layout, every, mid_layout, spread_layout
from intervalstats.design.predictors import Predictors
from intervalstats.design.sample import Sample
from intervalstats.inference.estimate import Parameters
from intervalstats.models.base import linear
from intervalstats.models.ranges.family import (
    Range,
    RangeEstimate,
    RangeEstimator,
    RangeModel,
    RangeResults,
    equation,
    regression,
)
from intervalstats.solvers import quadratic


class _Centre(Range):
    def mid_and_spread(self, parameters: Parameters, x: Predictors) -> tuple[Array, Array]:
        """The mid and spread of b₀ + Σ bⱼ xⱼ in interval arithmetic."""
        return self.part("", parameters, x), x.spr @ np.abs(parameters[""][x.intercept :])


class _Ends(Range):
    def mid_and_spread(self, parameters: Parameters, x: Predictors) -> tuple[Array, Array]:
        lower, upper = (self.part(end, parameters, x) for end in ("lower", "upper"))
        return (upper + lower) / 2, (upper - lower) / 2


class LeastSquaresByPart(RangeEstimator[RangeEstimate]):
    """Each equation is the plain least-squares fit to one part of the response."""

    prediction: ClassVar[type[Range]] = Range

    def estimate(self, sample: Sample) -> RangeEstimate:
        layouts = self.layouts(sample.x)
        fits = {
            part: regression(layout, getattr(sample, part or "mid"), sample)
            for part, layout in layouts.items()
        }
        equations = {part: equation(layouts[part], sample, fit.coef) for part, fit in fits.items()}
        influence = linear.LeastSquaresInfluence(fits, sample)
        return RangeEstimate(equations, self.prediction(layouts), influence=influence)


class CMEstimator(LeastSquaresByPart):
    prediction = _Centre

    def candidates(self, x: Predictors) -> dict[str, Layout]:
        return {"": Layout.of(x, every("mid", x))}


class MinMaxEstimator(LeastSquaresByPart):
    prediction = _Ends

    def candidates(self, x: Predictors) -> dict[str, Layout]:
        return {end: Layout.of(x, every(end, x)) for end in ("lower", "upper")}


class CRMEstimator(LeastSquaresByPart):
    def candidates(self, x: Predictors) -> dict[str, Layout]:
        return {"mid": mid_layout(x, cross_terms=False), "spr": spread_layout(x, cross_terms=False)}


class CCRMEstimator(CRMEstimator):
    def estimate(self, sample: Sample) -> RangeEstimate:
        layouts = self.layouts(sample.x)
        mid = regression(layouts["mid"], sample.mid, sample)
        qr = regression(layouts["spr"], sample.spr, sample).qr
        # The intercept is constrained, so undo the centring: put the means back as a first row.
        root = qr.root
        if sample.x.intercept:
            root = np.block([[1, qr.x_mean, qr.y_mean], [np.zeros((len(root), 1)), root]])
        coef = quadratic.solve(quadratic.Program.of(root[:, :-1], root[:, -1], True)).coef[0]
        equations = {
            "mid": equation(layouts["mid"], sample, mid.coef),
            "spr": equation(layouts["spr"], sample, coef, constrained=coef == 0),
        }
        influence = linear.LeastSquaresInfluence({"mid": mid}, sample)
        return RangeEstimate(equations, Range(layouts), influence=influence)


class Baseline(RangeModel[LeastSquaresByPart, RangeResults[Any, RangeEstimate]]):
    method: ClassVar[type[LeastSquaresByPart]]
    results = RangeResults

    def __init__(self, endog: Any, exog: Any = None, tau: float = 0.5, **options: Any) -> None:
        super().__init__(endog, exog, self.method(tau), **options)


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

    name, title, method = "cm", "Centre Method", CMEstimator


class MinMax(Baseline):
    """The min-max method: least squares of lower end on lower ends, and upper on uppers.

    Where the two fits cross, the prediction collapses to their midpoint. Options are as for
    :class:`CM`.

    Examples
    --------
    >>> MinMax([[0, 2], [1, 5], [2, 8]], [0, 1, 2]).fit().params["upper"].round(8).tolist()
    [2.0, 3.0]
    """

    name, title, method = "minmax", "Min-Max Method", MinMaxEstimator


class CRM(Baseline):
    """The centre-and-range method: least squares of mid on mids, and spread on spreads.

    A negative fitted spread collapses the prediction to its mid. Spreads are half-widths, so the
    spread's intercept is half that of R's iRegression. Options are as for :class:`CM`.

    Examples
    --------
    >>> CRM([[0, 2], [1, 5], [2, 8]], [0, 1, 2]).fit().params["spr"].round(8).tolist()
    [2.0]
    """

    name, title, method = "crm", "Centre-and-Range Method", CRMEstimator


class CCRM(Baseline):
    """The constrained centre-and-range method: :class:`CRM` with no negative spread coefficient.

    The spread's intercept is constrained too. Unlike ``ls``, it does not make the residuals exist.

    Examples
    --------
    >>> x = [[[0, 2]], [[1, 5]], [[2, 8]]]
    >>> CCRM([[0, 6], [2, 6], [5, 7]], x).fit().params["spr"].round(8).tolist()
    [2.0, 0.0]
    """

    name, title, method = "ccrm", "Constrained Centre-and-Range Method", CCRMEstimator
