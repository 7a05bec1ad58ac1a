"""Choosing λ and σ by cross-validation, on a grid that grows while the best is at its edge."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from intervalstats.arrays import Array, deviation, mean
from intervalstats.errors import ConvergenceError
from intervalstats.kernels import Kernel
from intervalstats.losses import Loss, residual
from intervalstats.resampling.folds import Fold
from intervalstats.resampling.parallel import Runner
from intervalstats.resampling.selection import Curve
from intervalstats.solvers.svr.problem import Problem

#: σ is the predictors' spread times a power of two: these at first, and never beyond the limits.
_FIRST_POWERS, _POWER_LIMITS = range(-2, 3), (-7, 6)
_EXTENSION = 4  # values of λ added at a time, two to a decade


@dataclass(frozen=True)
class Task:
    """The regression in the units in which it is solved."""

    x: Array
    lower: Array
    upper: Array
    weights: Array
    rule: str
    loss: Loss
    rank: int | None

    def problem(self, kernel: Kernel, use_osqp: bool = False) -> Problem:
        return Problem(
            self.x,
            self.lower,
            self.upper,
            self.weights,
            self.rule,
            self.loss,
            kernel,
            self.rank,
            use_osqp,
        )

    def held_out_risks(self, kernel: Kernel, lams: Array, fold: Fold) -> Array:
        """The rule's own risk on a fold, along a path of λ; infinite where there is no fit."""
        weights = fold.training(self.weights)
        train, test = np.flatnonzero(weights), fold.rows
        problem = replace(
            self,
            x=self.x[train],
            lower=self.lower[train],
            upper=self.upper[train],
            weights=weights[train],
        ).problem(kernel)
        x, lower, upper = self.x[test], self.lower[test], self.upper[test]
        risks = np.full(len(lams), np.inf)
        for k, lam in enumerate(lams):
            if (function := problem.rough(lam)) is None:
                break
            risks[k] = mean(self.loss(residual(self.rule, lower, upper, function(x))), fold.held)
        return risks


@dataclass(frozen=True)
class Search:
    """A curve over λ for each σ tried (or for None), and the pair chosen."""

    curves: dict[float | None, Curve]
    lam: float
    sigma: float | None
    #: The values that ended at a limit of the search, as (name, "smallest" or "largest").
    edges: list[tuple[str, str]]


def search(
    task: Task,
    kernel_for: Callable[[float | None], Kernel],
    lam: float | None,
    sigma: float | None,
    tune_sigma: bool,
    response_unit: float,
    folds: list[Fold],
    n_jobs: int | None,
) -> Search:
    spread = float(np.linalg.norm([deviation(x, task.weights) for x in task.x.T])) or 1.0
    sizes = np.array([fold.held.sum() for fold in folds])
    grid, first = np.array([lam]), 1
    if lam is None:
        grid, first = _lambda_grid(task, kernel_for(sigma or spread), response_unit)
    floor = 0.0
    if task.rule == "minimax":
        spreads = task.loss((task.upper - task.lower) / 2)
        floor = sum(fold.held @ spreads[fold.rows] for fold in folds) / sizes.sum()

    def sigma_at(power: int) -> float | None:
        return spread * 2.0**power if tune_sigma else sigma

    def tie(curve: Curve) -> float:
        """Differences in risk far below the sampling error count as ties."""
        return min(1e-4, 0.01 / sizes.sum()) * max(curve.mean.min() - floor, 0)

    curves: dict[int, Curve] = {}
    pending = dict.fromkeys(_FIRST_POWERS if tune_sigma else [0], slice(first))
    with Runner("Cross-validation", n_jobs) as runner:
        while pending:
            jobs = [
                (kernel_for(sigma_at(p)), grid[s], fold)
                for p, s in pending.items()
                for fold in folds
            ]
            risks = iter(runner.map(task.held_out_risks, jobs))
            for power, part in pending.items():
                scores = np.array([next(risks) for _ in folds])
                if power in curves:
                    scores = np.hstack([curves[power].scores, scores])
                curves[power] = Curve(grid[: part.stop], scores, sizes)

            best = {power: curve.best(tie(curve)) for power, curve in curves.items()}
            least = {power: curves[power].mean[k] for power, k in best.items()}
            if not np.isfinite(min(least.values())):
                raise ConvergenceError(
                    "No value of lam could be fitted in every fold. Use scale=True."
                )
            margin = tie(curves[min(least, key=lambda power: least[power])])
            chosen = min((p for p in least if least[p] <= min(least.values()) + margin), key=abs)

            pending = {
                power: slice(len(curve.grid), len(curve.grid) + _EXTENSION)
                for power, curve in curves.items()
                if best[power] >= len(curve.grid) - 2
                and len(curve.grid) < len(grid)
                and np.isfinite(curve.mean[-1])
                and abs(power - chosen) <= 2
            }
            for power in (chosen - 1, chosen + 1):
                if (
                    tune_sigma
                    and power not in curves
                    and _POWER_LIMITS[0] <= power <= _POWER_LIMITS[1]
                ):
                    pending[power] = slice(first)

    k, edges = best[chosen], []
    if lam is None and k in (0, np.isfinite(curves[chosen].mean).sum() - 1):
        edges.append(("lambda", "smallest" if k else "largest"))
    if chosen in _POWER_LIMITS:
        edges.append(("sigma", "smallest" if chosen < 0 else "largest"))
    return Search(
        {sigma_at(power): curves[power] for power in sorted(curves)},
        float(grid[k]),
        sigma_at(chosen),
        edges,
    )


def _lambda_grid(task: Task, kernel: Kernel, response_unit: float) -> tuple[Array, int]:
    """All values that may be tried, and how many to start with.

    At the top the fit is all but zero: λ is a hundred times the kernel's size over the loss's.
    """
    size = mean(kernel.diagonal(task.x), task.weights) or 1.0
    pull = min(task.loss.cap, task.loss.slope + task.loss.curvature * response_unit)
    unit = pull / (2 * response_unit)
    top, start, end = np.round(2 * np.log10([100 * size * unit, 1e-4 * unit, 1e-10 * unit]) + 0.01)
    top = max(top, start + 12)
    return 10.0 ** (np.arange(top, end - 1, -1) / 2), int(top - start) + 1
