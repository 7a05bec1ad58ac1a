"""Inference for a constrained spread equation, from ordinary least squares.

A constraint biases the slopes that it holds, and a Hukuhara constraint drives them to zero when
the spread's noise multiplies. No interval around them can cover. Ordinary least squares estimates
the slopes of the mean spread under either kind of noise, so errors and tests are taken from it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from scipy import linalg

from intervalstats.arrays import Array, blocks, dense, scale_rows
from intervalstats.design.sample import Sample
from intervalstats.inference import linear
from intervalstats.inference.base import Derived, Inference
from intervalstats.inference.covariance import Covariance
from intervalstats.inference.estimate import Estimate
from intervalstats.inference.formula import ByFormula
from intervalstats.inference.replicates import ByReplicates
from intervalstats.inference.statistics import Contrast
from intervalstats.models.base import R
from intervalstats.models.ranges.family import (
    RT,
    Range,
    RangeEstimate,
    RangeModel,
    least_squares,
)
from intervalstats.models.ranges.mid_spread import Layout, spread_layout
from intervalstats.models.ranges.results import RangeResults
from intervalstats.models.ranges.spread import SpreadEstimate, SpreadFit, SpreadProblem
from intervalstats.models.ranges.widening import measured_from_narrowest, recoding
from intervalstats.report.cells import Numbers
from intervalstats.report.tables import MARK
from intervalstats.results.report import Report
from intervalstats.solvers.least_squares import QR


class _RobustSpread(linear.LeastSquaresInfluence):
    """The classical covariance for the mid. For the spread, HC3 wherever that is larger.

    The noise of a spread usually grows with it, which calls for robust errors. On their own these
    are too erratic for a test of many levels, so the classical ones are their floor.
    """

    def model_meat(self) -> Array:
        meat, weights = super().model_meat(), self.sample.weights
        qr, (z, resid) = self.regressions["spr"].qr, self._bases_and_residuals()[-1]
        own = slice(len(meat) - z.shape[1], None)
        if not meat[own, own].any():
            return meat
        leverage = np.concatenate(
            [((z[rows] @ qr.inverse_gram) * z[rows]).sum(axis=1) for rows in blocks(*z.shape)]
        )
        left = 1 - leverage / weights.sum()
        deleted = np.divide(resid, left, out=np.zeros(len(resid)), where=left > 1e-8)
        robust = dense(z.T @ scale_rows(weights * deleted**2, z))
        ratios, directions = linalg.eigh(robust, meat[own, own])
        root = meat[own, own] @ directions * np.sqrt(np.maximum(ratios, 1))
        meat[own, own] = root @ root.T
        return meat


UNCONSTRAINED = "'unconstrained' is the fit without the Hukuhara constraints."
_NOTE = (
    "The spread's errors, tests, intervals and marginal effects are those of ordinary least "
    "squares (OLS), which no constraint can bias."
)


class _Mixed(ByFormula):
    @property
    def label(self) -> str:
        return "mixed"

    @property
    def notes(self) -> list[str]:
        return ["Standard errors are classical for the mid, and robust (HC3) for the spread."]


@dataclass(frozen=True)
class _Replicate(Estimate):
    ordinary: Estimate


@dataclass(frozen=True)
class ConstrainedEstimate(SpreadEstimate):
    """A fit whose spread is constrained, with the ordinary least squares of both equations."""

    ordinary: RangeEstimate
    least_squares: linear.LeastSquaresInfluence

    def light(self) -> Estimate:
        return _Replicate(self.equations, self.function, self.ordinary.light())

    def inference(self, covariance: Covariance) -> Inference:
        """Formula errors for the ordinary fit. Classical ones are given only on request."""
        if covariance.kind != "nonrobust" or covariance.chosen:
            return ByFormula(self.ordinary, covariance)
        influence = _RobustSpread(self.least_squares.regressions, self.least_squares.sample)
        return _Mixed(replace(self.ordinary, influence=influence), covariance)

    @classmethod
    def of(
        cls,
        sample: Sample,
        layouts: dict[str, Layout],
        cross_terms: bool,
        solve: Callable[[SpreadProblem, QR], SpreadFit],
    ) -> "ConstrainedEstimate":
        """Fit both equations by least squares, and then the spread again by ``solve``."""
        coded = {**layouts, "spr": spread_layout(sample.x, cross_terms).varying(sample.x)}
        ordinary, influence = least_squares(Range(coded), sample)
        spread = solve(SpreadProblem.of(layouts["spr"], sample), influence.regressions["spr"].qr)
        equations = {**ordinary.equations, "spr": spread.equation}
        return cls(equations, Range(layouts), spread, ordinary, influence, influence=influence)


class OrdinaryInference(Derived):
    """The inference of ordinary least squares, shown in the coding of a constrained fit."""

    def __init__(self, source: Inference, fit: ConstrainedEstimate) -> None:
        super().__init__(source)
        self.fit = fit

    @property
    def notes(self) -> list[str]:
        return [_NOTE, *super().notes]

    @property
    def shown_estimate(self) -> Estimate:
        return self.fit

    @cached_property
    def shown(self) -> Contrast:
        """The ordinary coefficients, recoded as ``params`` are: with one for every level."""
        ordinary, layout = self.fit.ordinary, self.fit.function.layouts["spr"]
        if not any(column.factors for column in layout.columns):
            return Contrast()
        coded, coef = ordinary.function.layouts["spr"], ordinary.parameters
        spread = recoding(coded, layout, self.fit.least_squares.sample.x, coef["spr"])
        return Contrast(linalg.block_diag(np.eye(len(coef["mid"])), spread))

    def coefficients(self, alpha: float) -> dict[str, Array]:
        columns, matrix = self.table(self.shown, alpha), self.shown.matrix
        if matrix is not None:
            for rows, choices in self.selected_references():
                own = self.table(Contrast(matrix[rows]), alpha / choices)
                own["pvalue"] = np.minimum(own["pvalue"] * choices, 1)
                for name in ("pvalue", "conf_low", "conf_high"):
                    columns[name][rows] = own[name]
            for name in columns.keys() - {"estimate"}:
                columns[name][~matrix.any(axis=1)] = np.nan
        return columns

    def selected_references(self) -> list[tuple[Array, int]]:
        """The rows of coefficients that are measured from a level that the data chose.

        Bonferroni's correction for the number of levels that could have been chosen keeps their
        intervals and p-values valid.
        """
        layout = self.fit.function.layouts["spr"]
        rows = self.fit.positions(["spr"])
        factors = [own - (not layout.intercept) for own in measured_from_narrowest(layout)]
        found = [(rows[own], len(own) - 1) for own in factors if len(own) > 2]
        if layout.intercept and factors:
            found.append((rows[:1], math.prod(map(len, factors))))
        return found

    def band_name(self, alpha: float) -> str:
        held = not np.allclose(self.shown(self.estimate), self.fit.coef, rtol=1e-7, atol=0)
        return super().band_name(alpha) + " of the OLS fit" * held


RM = TypeVar("RM", bound=RangeModel[Any, Any])


class ConstrainedResults(RangeResults[RM, ConstrainedEstimate]):
    """The results of ``ccrm``, and the base of those of ``ls``.

    Standard errors, intervals, tests, marginal effects and confidence bands are those of ordinary
    least squares, which stay valid when a constraint holds a coefficient of the spread.
    """

    _inference: OrdinaryInference

    def _columns(self, alpha: float) -> dict[str, Array]:
        columns, rows = super()._columns(alpha), self._spread_rows
        ordinary = columns.pop("estimate")[rows]
        nearest = columns.get("unconstrained", self._fit.coef)[rows]
        size = np.nan_to_num(columns["std_err"][rows]) + np.abs(ordinary)
        beside = {name: columns.pop(name) for name in columns.keys() & {"unconstrained"}}
        if (np.abs(ordinary - nearest) > 1e-7 * size).any():
            beside["least_squares"] = self._in_spread_rows(ordinary)
        return {**beside, **columns}

    def _report(self, tidy: pd.DataFrame, alpha: float) -> Report:
        report, errors = super()._report(tidy, alpha), tidy.reindex(columns=["std_err"]).std_err
        # An error that belongs to another estimate than the one above it stands beside its own.
        both = zip(self._fit.coef, self._inference.shown(self._fit.ordinary), errors, strict=True)
        for key, (own, ordinary, error) in zip(self._fit.keys, both, strict=True):
            if abs(own - ordinary) > 1e-6 * error:
                report.cells[key] = report.cells[key][0], Numbers("OLS {} ({})", (ordinary, error))
        notes = [UNCONSTRAINED] * ("unconstrained" in tidy)
        notes += [f"{MARK} marks a coefficient at its constraint."] * bool(tidy.at_constraint.any())
        if "std_err" in tidy and self._inference.selected_references():
            notes.append(
                "In the spread, each level is measured from the narrowest. Its interval and "
                "p-value allow for that choice (Bonferroni)."
            )
        report.table_notes = notes
        return report


class ConstrainedModel(RangeModel[RT, R]):
    """A model whose estimate is a :class:`ConstrainedEstimate`."""

    def by_formula(self, estimate: ConstrainedEstimate, covariance: Covariance) -> Inference:
        """:meta private:"""
        return OrdinaryInference(estimate.inference(covariance), estimate)

    def by_replicates(self, estimate: ConstrainedEstimate, replicates: ByReplicates) -> Inference:
        """:meta private:"""
        drawn = [each.ordinary for each in cast(list[_Replicate], replicates.replicates)]
        ordinary = ByReplicates(estimate.ordinary, replicates.scheme, drawn, replicates.failures)
        return OrdinaryInference(ordinary, estimate)
