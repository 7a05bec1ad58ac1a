"""The results of support vector regression."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from intervalstats.arrays import Array, mean
from intervalstats.errors import UnavailableError
from intervalstats.losses import residual
from intervalstats.models.base.tables import Hint, Measure
from intervalstats.models.points.family import representative
from intervalstats.models.points.svr.imprecision import ImpreciseResults
from intervalstats.models.points.svr.scaling import response_size
from intervalstats.models.points.svr.tuning import Search
from intervalstats.report import canvas, plots
from intervalstats.report.canvas import Axes
from intervalstats.report.cells import Numbers, figure
from intervalstats.report.summary import Fact


class RiskBounds(NamedTuple):
    lower: float
    upper: float


class SVRResults(ImpreciseResults):
    """A support vector fit. ``params`` exists for the linear kernel, in the data's units."""

    @cached_property
    def _fitted(self) -> Array:
        offset = self.model.sample.x.offset
        values = self._fit.scaling.restore(self._fit.solution.values)
        return values if offset is None else values + offset

    @property
    def lam(self) -> float:
        """The penalty λ."""
        return self._fit.lam

    @property
    def sigma(self) -> float | None:
        """The kernel's width σ, if it has one."""
        return self._fit.sigma

    @property
    def objective(self) -> float:
        """The rule's risk plus the penalty; with ``scale=True``, for the scaled data."""
        return self._fit.solution.objective

    @property
    def duality_gap(self) -> float:
        """A proof of accuracy, since ``objective`` is within this of the true minimum."""
        return self._fit.solution.gap

    @property
    def relative_gap(self) -> float:
        """The duality gap as a share of the objective."""
        return self.duality_gap / self.objective if self.objective else 0.0

    @property
    def dual_coef(self) -> pd.Series:
        """The α of f = Σ αᵢ k(·, xᵢ), non-zero for the support vectors.

        With ``scale=True``, f and x are the scaled response and predictors.
        """
        return self._by_row(self._fit.solution.alpha)

    @property
    def resid(self) -> pd.Series:
        """The rule's residual, positive where the interval lies above the fit."""
        sample = self.model.sample
        below = representative(sample.lower, sample.upper) < self._fitted
        return self._by_row(np.where(below, -1, 1) * self._distance(self.model.rule) + 0.0)

    def _distance(self, rule: str) -> Array:
        return residual(rule, self.model.sample.lower, self.model.sample.upper, self._fitted)

    @property
    def risk_bounds(self) -> RiskBounds:
        """The least and greatest mean loss that the hidden values allow, in the data's units."""
        losses = (self._fit.loss(self._distance(rule)) for rule in ("minimin", "minimax"))
        return RiskBounds(*(float(mean(loss, self.model.sample.weights)) for loss in losses))

    def _searched(self) -> Search:
        if self._fit.search is None:
            raise UnavailableError("Nothing was cross-validated. Leave lam or sigma at None.")
        return self._fit.search

    @property
    def cv_results(self) -> pd.DataFrame:
        """The held-out risk, and its standard error, for each λ and σ tried.

        With ``scale=True`` it is for the standardised response, as ``objective`` is.
        """
        frames = [
            pd.DataFrame({"sigma": sigma, **curve.columns("lam")})
            for sigma, curve in self._searched().curves.items()
        ]
        table = pd.concat(frames, ignore_index=True)
        return table if self.sigma else table.drop(columns="sigma")

    def plot_cv(self, ax: Axes | None = None) -> Axes:
        """The held-out risk against λ at the chosen σ, or against σ if λ was given."""
        table, ax = self.cv_results, canvas.axes(ax)
        name, label = ("lam", "λ") if self.model.lam is None else ("sigma", "σ")
        if name == "lam" and self.sigma:
            table = table[table["sigma"] == self.sigma]
        grid, loss, error = table[[name, "loss", "std_err"]].to_numpy().T
        plots.validation(ax, grid, loss, error, {f"chosen {label}": getattr(self, name)})
        units = ", standardised data" if self.model.scale else ""
        canvas.label(ax, label, f"held-out {self.model.rule} risk{units}")
        return ax

    def _description(self) -> list[Fact]:
        model, fit = self.model, self._fit

        def tuned(value: float, given: float | None) -> Numbers:
            if fit.search is None or given is not None:
                return Numbers("{} (given)", (value,), ".4g")
            folds = len(fit.search.curves[self.sigma].sizes)
            return Numbers(f"{{}} ({folds}-fold CV)", (value,), ".4g")

        facts: list[Fact] = [("Rule", model.rule), ("Loss", model.loss)]
        if model.loss == "huber":
            facts.append(("delta", figure(fit.loss.delta, ".4g")))
        facts += [
            ("epsilon", figure(model.epsilon, ".4g")),
            ("Kernel", model.kernel),
            ("k(x, x')", fit.solution.function.kernel.formula),
            ("lambda", tuned(self.lam, model.lam)),
        ]
        if self.sigma:
            facts.append(("sigma", tuned(self.sigma, model.sigma)))
        return [*facts, ("Solver", fit.solution.method)]

    def _statistics(self) -> list[Fact]:
        lower, upper = self.risk_bounds
        return [
            Measure("Lower risk", lower),
            Measure("Upper risk", upper),
            ("Support vectors", int(np.count_nonzero(self._fit.solution.alpha))),
            ("Objective", self.objective),
            ("Duality gap", figure(self.duality_gap, ".1e")),
        ]

    def _notes(self) -> list[str]:
        fit, notes = self._fit, self._imprecision_notes()
        if self.model.scale:
            notes.append(Hint("Lambda, the kernel and the objective refer to standardised data."))
        if fit.search is not None:
            notes += [
                f"Cross-validation chose the {side} {name} that it tries"
                + (
                    ": the predictors explain little."
                    if (name, side) == ("lambda", "largest")
                    else "."
                )
                for name, side in fit.search.edges
            ]
        if fit.solution.approximation is not None:
            rank, error = fit.solution.approximation
            notes.append(
                f"The kernel is approximated at rank {rank:,}, which leaves out {error:.2g} of its "
                "trace. The fit is optimal for that rank; the gap is for the true kernel."
            )
        if self._penalty_decides():
            notes.append(
                "Every interval is hit, so the penalty alone decides the fit: it is the flattest "
                "of many that do as well. Do not read it as an estimate; see intreg or bounds."
            )
        return notes

    def _penalty_decides(self) -> bool:
        """Whether no row has a loss to speak of. A smooth loss always leaves a sliver."""
        fit, sample = self._fit, self.model.sample
        if self.model.rule == "minimax" and (sample.spr > fit.loss.epsilon).any():
            return False
        distance, unit = self._distance(self.model.rule), fit.scaling.y_unit
        risk = mean(fit.loss.in_units_of(unit)(distance / unit), sample.weights)
        share = (distance.max() - fit.loss.epsilon) / response_size(sample, centered=True)[1]
        return bool(share <= 1e-6 or (share <= 0.02 and risk <= 0.1 * self.objective))
