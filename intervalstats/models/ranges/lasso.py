"""The set-arithmetic lasso."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from intervalstats import checks
from intervalstats.arrays import Array, mean
from intervalstats.design.sample import Sample
from intervalstats.errors import InputError, UnavailableError
from intervalstats.inference.covariance import Covariance
from intervalstats.models.ranges.family import (
    Range,
    equation,
)
from intervalstats.models.ranges.hukuhara import SetArithmeticResults, constraint_test
from intervalstats.models.ranges.ordinary import ConstrainedEstimate
from intervalstats.models.ranges.set_arithmetic import (
    LeastSquaresEstimator,
    SetArithmeticEstimator,
    SetArithmeticModel,
)
from intervalstats.models.ranges.spread import SpreadEstimate, SpreadProblem, level_columns
from intervalstats.report import canvas, plots
from intervalstats.report.canvas import Axes
from intervalstats.report.cells import Numbers
from intervalstats.report.summary import Fact
from intervalstats.report.tables import EQUATIONS
from intervalstats.resampling.folds import Fold
from intervalstats.resampling.parallel import Runner
from intervalstats.resampling.selection import Curve
from intervalstats.solvers.qp import lasso

PARTS = ("mid", "spr")


@dataclass(frozen=True)
class LassoEstimate(SpreadEstimate):
    lam: dict[str, float]
    curves: dict[str, Curve]  # for the equations that were cross-validated
    limited: bool  # whether a Hukuhara constraint was met at any λ that was tried


class LassoResults(SetArithmeticResults["Lasso", LassoEstimate]):
    """A lasso fit, with its paths and cross-validation curves. It has no p-values."""

    @property
    def lam(self) -> pd.Series:
        """The penalty of the ``mid`` and of the ``spr`` equation."""
        return pd.Series(self._fit.lam)

    @cached_property
    def path(self) -> dict[str, pd.DataFrame]:
        """For ``mid`` and ``spr``, the slopes at each λ of the grid, which forms the index."""
        estimator, frames = self.model.estimator, {}
        spread, problems = estimator.problems(estimator.net_of_offset(self.model.sample))
        for part, problem in problems.items():
            grid = self._fit.curves[part].grid if part in self._fit.curves else problem.grid()
            slopes, names = problem.path(grid)[1], self._fit.function.layouts[part].names
            if part == "spr":
                slopes = np.array([spread.widening.slopes(each) for each in slopes])
            frames[part] = pd.DataFrame(slopes, pd.Index(grid, name="lam"), list(names))
        return frames

    @property
    def _limited(self) -> bool:
        # Once the constraints cap the slopes, cross-validation may choose a λ just short of them.
        return self._fit.limited

    @cached_property
    def _least_squares(self) -> list[ConstrainedEstimate]:
        lasso, sample = self.model.estimator, self.model.sample
        return [LeastSquaresEstimator(lasso.tau, lasso.model, h).fit(sample) for h in (True, False)]

    def _test_constraints(self) -> float:
        try:
            held, free = self._least_squares
        except InputError:  # too few rows, or collinear columns
            return np.nan
        covariance = self._inference.covariance
        if covariance.kind != "HAC":
            covariance = Covariance.default(covariance.sampling, has_model=True)
        return constraint_test(held, free.spread, held.inference(covariance))

    def _columns(self, alpha: float) -> dict[str, Array]:
        return {**self._beside(), **super()._columns(alpha)}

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
        """Draw the slopes of one equation against λ, each times its column's standard deviation.

        That makes them comparable, whatever their units. :attr:`path` has the slopes themselves.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        equation : {"mid", "spr"}
            The equation to draw.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        marks, path, ax = self._marks(equation), self.path[equation], canvas.axes(ax)
        sample, layout = self.model.sample, self._fit.function.layouts[equation]
        scaled = path.to_numpy() * _deviations(layout.matrix(sample.x), sample.weights)
        plots.path(ax, path.index.to_numpy(), scaled, list(path.columns), marks)
        canvas.label(ax, "λ", "coefficient × SD of its column", f"{EQUATIONS[equation]} equation")
        return ax

    def plot_cv(self, ax: Axes | None = None, equation: str = "mid") -> Axes:
        """Draw an equation's held-out error against λ, with the choice of each rule marked.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        equation : {"mid", "spr"}
            The equation to draw.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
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

    selects = True

    def tuned(self, estimate: LassoEstimate) -> Self:
        return replace(self, lam=estimate.lam)

    def problems(self, sample: Sample) -> tuple[SpreadProblem, dict[str, lasso.LassoProblem]]:
        mid, spr = self.layouts(sample.x).values()
        spread, weights = SpreadProblem.of(spr, sample), sample.weights
        limits = spread.y if self.hukuhara else None
        return spread, {
            "mid": lasso.LassoProblem(
                mid.matrix(sample.x),
                sample.mid,
                weights,
                mid.intercept,
                self.scale,
                levels=level_columns(mid),
            ),
            "spr": lasso.LassoProblem(
                spread.x,
                spread.y,
                weights,
                spr.intercept,
                self.scale,
                True,
                limits,
                level_columns(spr),
            ),
        }

    def estimate(self, sample: Sample) -> LassoEstimate:
        layouts, (spread, problems) = self.layouts(sample.x), self.problems(sample)
        lams, curves, constants, slopes = {}, {}, {}, {}
        for part, problem in problems.items():
            rule = self.lam[part]
            grid, k = problem.grid() if isinstance(rule, str) else np.array([rule]), 0
            path = problem.path(grid)  # its binding rows start the folds off
            if isinstance(rule, str):
                curve = curves[part] = self._validate(problem, grid, self.folds(sample))
                k = curve.best() if rule == "min" else curve.within_one_se()
                if k >= len(grid):
                    path = problem.path(grid := curve.grid[: k + 1])
            lams[part], constants[part], slopes[part] = float(grid[k]), path[0][k], path[1][k]
        mid = np.append(constants["mid"], slopes["mid"])[1 - layouts["mid"].intercept :]
        fit = spread.fit(slopes["spr"], self.hukuhara)
        equations = {"mid": equation(layouts["mid"], mid), "spr": fit.equation}
        limited = bool(fit.binding.any() or problems["spr"].met_limits)
        return LassoEstimate(equations, Range(layouts), fit, lams, curves, limited)

    def _validate(self, problem: lasso.LassoProblem, grid: Array, folds: list[Fold]) -> Curve:
        """The held-out error along the grid, which grows while the best λ is its smallest."""
        scores, lams = np.zeros((len(folds), 0)), grid
        with Runner("Cross-validation", self.n_jobs) as runner:
            while True:
                more = runner.map(_held_out_error, [(problem, lams, fold) for fold in folds])
                curve = Curve.of(grid, list(scores := np.hstack([scores, more])), folds)
                if curve.best() < len(grid) - 1 or not len(lams := lasso.extension(grid)):
                    return curve
                grid = np.append(grid, lams)


class Lasso(SetArithmeticModel[LassoEstimator, LassoResults]):
    r"""The lasso for set-arithmetic regression. It allows more columns than rows.

    Each equation of :class:`LeastSquares` gets its own penalty, under the same constraints:

    .. math:: \frac{1}{2n} \lVert y - b_0 - X b \rVert^2 + \lambda \sum_j s_j |b_j|,

    where :math:`s_j` is the standard deviation of column :math:`j`. Every level of a factor has
    its own coefficient, so that the fit does not depend on which comes first.

    Parameters
    ----------
    endog : array_like
        The response: shape (n, 2) for the two ends, or :class:`~intervalstats.Intervals`.
    exog : array_like, optional
        The predictors: a table, or an array of shape (n, p) or, for intervals, (n, p, 2).
    model : {"MG", "M"}
        M has no cross terms between mids and spreads.
    tau : float
        The weight of the spread in ``mse`` and ``rsquared``. The estimates do not depend on it.
    lam : {"min", "1se"}, float, or a (mid, spr) pair of these
        ``"min"`` minimises the cross-validated error; ``"1se"`` is the largest λ within one
        standard error of that.
    scale : bool
        With ``False``, :math:`s_j = 1`, and the fit depends on the columns' units.
    hukuhara : bool
        Whether every row's residual must exist as a Hukuhara difference. One narrow row can then
        hold the spread's slopes down. With ``False``, only their signs are constrained.
    **options
        Those of :class:`~intervalstats.Model`. There are 10 folds by default.

    References
    ----------
    García Bárzana, M., Colubi, A. and Kontoghiorghes, E. J. Lasso estimation of an interval-valued
    multiple regression model.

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
        hukuhara: bool = True,
        **options: Any,
    ) -> None:
        pair = list(lam) if isinstance(lam, tuple | list | np.ndarray | pd.Series) else [lam, lam]
        if len(pair) != 2:
            raise InputError(f"lam must be one value or a (mid, spr) pair, not {len(pair)} values.")
        lams = {part: _check_lam(value) for part, value in zip(PARTS, pair, strict=True)}
        estimator = LassoEstimator(tau, model, hukuhara, lams, checks.flag("scale", scale))
        super().__init__(endog, exog, estimator, **options)


def _deviations(x: Any, weights: Array) -> Array:
    """The standard deviation of each column of a dense or a sparse matrix."""
    centre = mean(x, weights)
    if sparse.issparse(x):
        return np.sqrt(np.maximum(mean(x.power(2), weights) - centre**2, 0))
    return np.sqrt(mean((x - centre) ** 2, weights))


def _held_out_error(problem: lasso.LassoProblem, grid: Array, fold: Fold) -> Array:
    return problem.held_out_error(grid, fold.training(problem.weights), fold.rows, fold.held)


def _check_lam(lam: Any) -> str | float:
    if lam is None or isinstance(lam, str):
        return checks.choice("lam", "min" if lam is None else lam, ("min", "1se"))
    return checks.non_negative("lam", lam)
