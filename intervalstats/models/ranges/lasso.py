"""The set-arithmetic lasso."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.design.mid_spread import Layout, mid_layout
from intervalstats.design.predictors import Predictors
from intervalstats.design.sample import Sample
from intervalstats.errors import InputError, UnavailableError
from intervalstats.models.base.tables import EQUATIONS
from intervalstats.models.ranges.family import (
    Range,
    RangeEstimate,
    equation,
    response_spread,
)
from intervalstats.models.ranges.set_arithmetic import (
    SetArithmeticEstimator,
    SetArithmeticModel,
    SetArithmeticResults,
    spread_equation,
)
from intervalstats.report import canvas, plots
from intervalstats.report.canvas import Axes
from intervalstats.report.cells import Numbers
from intervalstats.report.summary import Fact
from intervalstats.resampling.folds import Fold
from intervalstats.resampling.parallel import Runner
from intervalstats.resampling.selection import Curve
from intervalstats.solvers import lasso

PARTS = ("mid", "spr")


@dataclass(frozen=True)
class LassoEstimate(RangeEstimate):
    lam: dict[str, float]
    curves: dict[str, Curve]  # for the equations that were cross-validated


class LassoResults(SetArithmeticResults["Lasso", LassoEstimate]):
    """A lasso fit, with its paths and cross-validation curves. It has no p-values."""

    @property
    def lam(self) -> pd.Series:
        """The penalty of the ``mid`` and of the ``spr`` equation."""
        return pd.Series(self._fit.lam)

    @cached_property
    def path(self) -> dict[str, pd.DataFrame]:
        """For ``mid`` and ``spr``, the slopes at 100 values of λ, which form the index."""
        sample, frames = self.model.sample, {}
        for part, layout in self.model.estimator.layouts(sample.x).items():
            problem = self.model.estimator.problem(part, layout, sample)
            grid = problem.grid()
            slopes = problem.path(grid)[1]
            frames[part] = pd.DataFrame(slopes, pd.Index(grid, name="lam"), list(layout.names))
        return frames

    def _curve(self, equation: str) -> Curve:
        if equation not in self._fit.curves:
            raise UnavailableError(
                "This lam was given, not cross-validated. Use lam='min' or '1se'."
            )
        return self._fit.curves[equation]

    @property
    def cv_results(self) -> pd.DataFrame:
        """The held-out mean squared error, and its standard error, for each equation and λ."""
        curves = self._fit.curves or {"mid": self._curve("mid")}
        frames = [
            pd.DataFrame({"equation": part, **curve.columns("lam")})
            for part, curve in curves.items()
        ]
        return pd.concat(frames, ignore_index=True)

    def _marks(self, equation: str) -> dict[str, float]:
        if (curve := self._fit.curves.get(checks.choice("equation", equation, PARTS))) is None:
            return {"λ given": self._fit.lam[equation]}
        return {"λ min": curve.grid[curve.best()], "λ 1se": curve.grid[curve.within_one_se()]}

    def plot_path(self, ax: Axes | None = None, equation: str = "mid") -> Axes:
        """The slopes of the ``"mid"`` or the ``"spr"`` equation against λ."""
        marks, path, ax = self._marks(equation), self.path[equation], canvas.axes(ax)
        plots.path(ax, path.index.to_numpy(), path.to_numpy(), list(path.columns), marks)
        canvas.label(ax, "λ", "coefficient", f"{EQUATIONS[equation]} equation")
        return ax

    def plot_cv(self, ax: Axes | None = None, equation: str = "mid") -> Axes:
        """An equation's held-out error against λ, with the choice of each rule marked."""
        marks, curve, ax = self._marks(equation), self._curve(equation), canvas.axes(ax)
        plots.validation(ax, curve.grid, curve.mean, curve.standard_error, marks)
        canvas.label(ax, "λ", "held-out mean squared error", f"{EQUATIONS[equation]} equation")
        return ax

    def _description(self) -> list[Fact]:
        facts = super()._description()
        for part, value in self._fit.lam.items():
            curve = self._fit.curves.get(part)
            how = (
                "given"
                if curve is None
                else f"{len(curve.sizes)}-fold CV, {self.model.estimator.lam[part]}"
            )
            facts.insert(
                2 + (part == "spr"), (f"lambda {part}", Numbers(f"{{}} ({how})", (value,), ".4g"))
            )
        return facts


@dataclass(frozen=True)
class LassoEstimator(SetArithmeticEstimator[LassoEstimate]):
    lam: dict[str, Any]
    scale: bool

    selects, by_level = True, True

    def tuned(self, estimate: LassoEstimate) -> Self:
        return replace(self, lam=estimate.lam)

    def candidates(self, x: Predictors) -> dict[str, Layout]:
        return {**super().candidates(x), "mid": mid_layout(x, self.model == "MG", by_level=True)}

    def problem(self, part: str, layout: Layout, sample: Sample) -> lasso.Lasso:
        y = sample.mid if part == "mid" else response_spread(sample)
        x, limits = layout.matrix(sample.x), y if part == "spr" else None
        return lasso.Lasso(x, y, sample.weights, sample.x.intercept, self.scale, limits)

    def estimate(self, sample: Sample) -> LassoEstimate:
        layouts, lams, curves, equations = self.layouts(sample.x), {}, {}, {}
        for part, layout in layouts.items():
            problem, rule = self.problem(part, layout, sample), self.lam[part]
            grid, k = problem.grid() if isinstance(rule, str) else np.array([rule]), 0
            constants, path = problem.path(grid)
            if isinstance(rule, str):
                curve = curves[part] = self._validate(problem, grid, self.folds(sample))
                k = curve.best() if rule == "min" else curve.within_one_se()
            lams[part] = float(grid[k])
            if part == "spr":
                equations[part] = spread_equation(layout, problem.x, path[k], sample)
            else:
                coef = np.append(constants[k], path[k]) if sample.x.intercept else path[k]
                equations[part] = equation(layout, sample, coef)
        return LassoEstimate(equations, Range(layouts), lams, curves)

    def _validate(self, problem: lasso.Lasso, grid: Array, folds: list[Fold]) -> Curve:
        with Runner("Cross-validation", self.n_jobs) as runner:
            scores = runner.map(_held_out_error, [(problem, grid, fold) for fold in folds])
        return Curve.of(grid, scores, folds)


class Lasso(SetArithmeticModel[LassoEstimator, LassoResults]):
    r"""The lasso for set-arithmetic regression. It allows more columns than rows.

    Each equation of :class:`LeastSquares` gets its own penalty, under the same constraints:

    .. math:: \frac{1}{2n} \lVert y - b_0 - X b \rVert^2 + \lambda \sum_j s_j |b_j|,

    where :math:`s_j` is the standard deviation of column :math:`j`. Every level of a factor has
    its own coefficient, so that the fit does not depend on which comes first.

    Parameters
    ----------
    model : {"MG", "M"}
        M has no cross terms between mids and spreads.
    tau : float
        The weight of the spread in ``mse`` and ``rsquared``. The estimates do not depend on it.
    lam : {"min", "1se"}, float, or a (mid, spr) pair of these
        ``"min"`` minimises the cross-validated error; ``"1se"`` is the largest λ within one
        standard error of that.
    scale : bool
        With ``False``, :math:`s_j = 1`, and the fit depends on the columns' units.
    **options
        Those of :class:`~intervalstats.Model`. There are 10 folds by default.

    Examples
    --------
    >>> import intervalstats as ism, intervalstats.formula.api as ismf
    >>> formula = "[dbp_lo, dbp_hi] ~ [sbp_lo, sbp_hi] + [pulse_lo, pulse_hi]"
    >>> fit = ismf.lasso(formula, ism.datasets.load_blood_pressure(), "M", lam=3.2521).fit()
    >>> fit.params["mid"].round(4).tolist()[1:]
    [0.2749, 0.0]
    """

    name, title, results = "lasso", "Set-Arithmetic Lasso", LassoResults

    def __init__(
        self,
        endog: Any,
        exog: Any = None,
        model: str = "MG",
        tau: float = 0.5,
        lam: Any = "min",
        scale: bool = True,
        **options: Any,
    ) -> None:
        pair = list(lam) if isinstance(lam, tuple | list | np.ndarray | pd.Series) else [lam, lam]
        if len(pair) != 2:
            raise InputError(f"lam must be one value or a (mid, spr) pair, not {len(pair)} values.")
        lams = {part: _check_lam(value) for part, value in zip(PARTS, pair, strict=True)}
        estimator = LassoEstimator(tau, model, lams, checks.flag("scale", scale))
        super().__init__(endog, exog, estimator, **options)


def _held_out_error(problem: lasso.Lasso, grid: Array, fold: Fold) -> Array:
    return problem.held_out_error(grid, fold.training(problem.weights), fold.rows, fold.held)


def _check_lam(lam: Any) -> str | float:
    if lam is None or isinstance(lam, str):
        return checks.choice("lam", "min" if lam is None else lam, ("min", "1se"))
    return checks.non_negative("lam", lam)
