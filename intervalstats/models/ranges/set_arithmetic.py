"""Set-arithmetic least squares and lasso: the estimators of García Bárzana, Colubi and
Kontoghiorghes. The numbers in brackets are those of the paper's equations.

An interval is its mid plus its spread, x = mid x · [1 ± 0] + spr x · [0 ± 1]. In the model
y = X B + ε, each of these two parts may act on each part of the response:

    mid y = mid x · b₁ + spr x · b₄ + mid ε                                           (2a)
    spr y = spr x · b₂ + |mid x| · b₃ + spr ε,   with b₂, b₃ ≥ 0.                     (2b)

Model M leaves out the cross terms b₃ and b₄. The residual ε = y −_H X B is a Hukuhara difference,
which exists only if X B is no wider than y.

Least squares minimises the mean of d_τ² = (1 − τ)(mid error)² + τ (spread error)². With the centred
responses v, shape (n,), and the centred columns F, shape (n, 2k), that is

    minimise    (1 − τ) ‖v_m − F_m a_m‖² + τ ‖v_s − F_s a_s‖²                         (4)
    subject to  a_s ≥ 0   and   spr x · a₂ + |mid x| · a₃ ≤ spr y in every row.

The two terms share nothing, so τ does not matter. The mid is ordinary least squares. The spread is
a quadratic programme, whose conditions for a minimum are the complementarity problem (5).
``SpreadProblem`` solves it exactly and checks those conditions. Δ is the mean residual.

The lasso keeps the constraints, and for each equation minimises

    ‖v − F a‖² / (2n) + λ Σⱼ sⱼ |aⱼ|,

where sⱼ is the standard deviation of column j. The paper prints this without n and s, but its
numbers follow this form.

The paper has no point predictors or factors. ``widening.py`` says how they enter the spread.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.design.sample import Sample
from intervalstats.errors import InputError
from intervalstats.models.ranges.family import RE, Range, RangeEstimator, equation
from intervalstats.models.ranges.mid_spread import Layout, mid_layout, spread_layout
from intervalstats.models.ranges.ordinary import ConstrainedEstimate
from intervalstats.models.ranges.spread import SpreadEstimate, SpreadProblem, level_columns
from intervalstats.resampling.folds import Fold
from intervalstats.resampling.parallel import Runner
from intervalstats.resampling.selection import Curve
from intervalstats.solvers.qp import lasso

PARTS = ("mid", "spr")


class SetArithmeticEstimator(RangeEstimator[RE]):
    """The columns of (2a) and (2b), which both estimators share."""

    model: str
    hukuhara: bool

    by_level, takes_bar = True, True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("model", self.model, ("M", "MG"))
        checks.flag("hukuhara", self.hukuhara)

    @property
    def cross_terms(self) -> bool:
        return self.model == "MG"

    def candidates(self, x: Predictors) -> dict[str, Layout]:
        return {
            "mid": mid_layout(x, self.cross_terms, by_level=self.selects),
            "spr": spread_layout(x, self.cross_terms, by_level=True),
        }


@dataclass(eq=False, repr=False)
class LeastSquaresOptions:
    model: str = "MG"
    tau: float = 0.5
    hukuhara: bool = True


@dataclass(eq=False)
class LeastSquaresEstimator(LeastSquaresOptions, SetArithmeticEstimator[ConstrainedEstimate]):
    """Section 3.1: least squares for the mid, and the constrained problem (4) for the spread."""

    def estimate(self, sample: Sample) -> ConstrainedEstimate:
        solve = partial(SpreadProblem.with_free_constant, hukuhara=self.hukuhara)
        return ConstrainedEstimate.of(sample, self.layouts(sample.x), self.cross_terms, solve)


@dataclass(eq=False, repr=False)
class LassoOptions:
    model: str = "MG"
    tau: float = 0.5
    lam: Any = "min"
    scale: bool = True
    hukuhara: bool = True


@dataclass(frozen=True)
class LassoEstimate(SpreadEstimate):
    lam: dict[str, float]
    curves: dict[str, Curve]  # for the equations that were cross-validated
    met_limits: bool  # whether a Hukuhara constraint was met at any λ that was tried


@dataclass(eq=False)
class LassoEstimator(LassoOptions, SetArithmeticEstimator[LassoEstimate]):
    """Section 3.2: the same two problems, each with its own λ."""

    selects = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.flag("scale", self.scale)
        is_pair = isinstance(self.lam, tuple | list | np.ndarray | pd.Series)
        if len(pair := list(self.lam) if is_pair else [self.lam] * 2) != 2:
            raise InputError(f"lam must be one value or a (mid, spr) pair, not {len(pair)} values.")
        self.lam = tuple(map(_check_lam, pair))

    def tuned(self, estimate: LassoEstimate) -> Self:
        return replace(self, lam=tuple(estimate.lam.values()))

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
        for (part, problem), rule in zip(problems.items(), self.lam, strict=True):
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
        return LassoEstimate(
            equations, Range(layouts), fit, lams, curves, bool(problems["spr"].met_limits)
        )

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


def _held_out_error(problem: lasso.LassoProblem, grid: Array, fold: Fold) -> Array:
    return problem.held_out_error(grid, fold.training(problem.weights), fold.rows, fold.held)


def _check_lam(lam: Any) -> str | float:
    if lam is None or isinstance(lam, str):
        return checks.choice("lam", "min" if lam is None else lam, ("min", "1se"))
    return checks.non_negative("lam", lam)
