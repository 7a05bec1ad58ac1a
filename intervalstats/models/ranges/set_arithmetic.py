"""Set-arithmetic least squares, and what it shares with its lasso."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.design.mid_spread import Layout, mid_layout, spread_layout
from intervalstats.design.predictors import Predictors
from intervalstats.design.sample import Sample
from intervalstats.inference.estimate import (
    Equation,
    linear_predictor,
)
from intervalstats.intervals.columns import interval_series
from intervalstats.intervals.vector import Intervals
from intervalstats.models.base import linear
from intervalstats.models.base.model import R
from intervalstats.models.ranges.family import (
    RE,
    USE_LASSO,
    Range,
    RangeEstimate,
    RangeEstimator,
    RangeModel,
    RangeResults,
    equation,
    regression,
    response_spread,
)
from intervalstats.report.cells import Numbers
from intervalstats.report.summary import Fact
from intervalstats.solvers import quadratic
from intervalstats.wording import rows


@dataclass(frozen=True)
class SetArithmeticEstimator(RangeEstimator[RE]):
    model: str

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("model", self.model, ("M", "MG"))

    @property
    def by_level(self) -> bool:
        return self.model == "MG"

    def candidates(self, x: Predictors) -> dict[str, Layout]:
        cross_terms = self.model == "MG"
        return {"mid": mid_layout(x, cross_terms), "spr": spread_layout(x, cross_terms)}


ST = TypeVar("ST", bound=SetArithmeticEstimator[Any])


class SetArithmeticModel(RangeModel[ST, R]):
    """A model y = X B + ε in interval arithmetic, in which every residual ε must exist."""

    def canonical_blocks(self) -> dict[str, pd.DataFrame]:
        """The canonical decomposition of the predictors, as four frames of intervals.

        ``M`` is mid x · [1 ± 0], ``S`` is spr x · [0 ± 1], ``C`` is mid x · [0 ± 1] and ``R`` is
        spr x · [1 ± 0], so that x = M + S. Model M uses the first two, and MG all four.
        """
        x, index = self.sample.x, self.sample.index
        mid, spr = x.mid, x.spr
        ends = {
            "M": (mid, mid),
            "S": (0 - spr, spr),
            "C": (0 - abs(mid), abs(mid)),
            "R": (spr, spr),
        }
        return {
            block: pd.DataFrame(
                {
                    name: interval_series(lower[:, j], upper[:, j]).array
                    for j, name in enumerate(x.names)
                },
                index,
            )
            for block, (lower, upper) in ends.items()
        }


def spread_equation(layout: Layout, x: Array, slopes: Array, sample: Sample) -> Equation:
    """The spread equation for these slopes, with each factor's smallest level at zero."""
    slopes, intercept = slopes.copy(), sample.x.intercept
    levels = defaultdict(list)
    for j, column in enumerate(layout.columns):
        if intercept and not column.numeric:
            levels[column.factors].append(j)
    for own in levels.values():  # what all levels share belongs to the intercept
        slopes[own] -= slopes[own].min()

    room = sample.spr - x @ slopes
    held = (slopes == 0) | x[_is_tight(room, sample)].any(axis=0)
    if intercept:
        constant = max(float(sample.weights @ room / sample.weights.sum()), 0.0)
        held = np.append(constant == 0 or (held & (slopes > 0)).any(), held)
        slopes = np.append(constant, slopes)
    return equation(layout, sample, slopes, constrained=held)


def _is_tight(room: Array, sample: Sample) -> Array:
    return room <= 1e-9 * sample.spr.max()


S = TypeVar("S", bound=SetArithmeticModel[Any, Any])


class SetArithmeticResults(RangeResults[S, RE]):
    """The results of ``ls``, and the base of the lasso's."""

    @property
    def delta(self) -> Intervals:
        """The interval intercept Δ, which is the mean residual. It is [0, 0] under ``0 +``."""
        if not self.model.sample.x.intercept:
            return Intervals(0, 0)
        return Intervals.from_mid_spr(*(block.coef[0] for block in self._fit.equations.values()))

    @property
    def resid(self) -> pd.DataFrame:
        """The Hukuhara differences y −_H X B, which all exist and have the mean Δ."""
        lower, upper = (self._errors + np.array([self.delta.lower, self.delta.upper])).T
        return self._by_row(np.column_stack([lower, np.maximum(lower, upper)]))

    @cached_property
    def _binding(self) -> Array:
        sample = self.model.sample
        x = self._fit.function.layouts["spr"].matrix(sample.x)
        room = sample.spr - linear_predictor(self._fit.parameters["spr"], x) + self.delta.spr
        return _is_tight(room, sample) & x.any(axis=1)

    @property
    def binding_rows(self) -> pd.Index:
        """The rows whose Hukuhara constraint is tight, so that their residual has no width."""
        return self.model.sample.index[self._binding]

    def _description(self) -> list[Fact]:
        method, tau = super()._description()
        delta = Numbers("[{}, {}]", (self.delta.lower, self.delta.upper))
        facts: list[Fact] = [method, ("Model", self.model.estimator.model), tau]
        facts += [("Delta", delta)] * self.model.sample.x.intercept
        return [*facts, ("Binding rows", len(self.binding_rows))]

    def _notes(self) -> list[str]:
        sample, notes = self.model.sample, super()._notes()
        points = self._binding & (sample.spr == 0)
        if not sample.spr.any():
            notes.append("The response has zero width in every row, so no spread is fitted.")
        elif points.any():
            notes.append(
                f"The response has zero width in {rows(sample.index[points])}. For a residual to "
                "exist there, the slope of every spread column that is positive there must be zero."
            )
        elif self._binding.any():
            notes.append(
                f"The Hukuhara constraint binds in {rows(self.binding_rows)}: larger spread slopes "
                "would leave no residual there."
            )
        return notes


class LeastSquaresEstimator(SetArithmeticEstimator[RangeEstimate]):
    def estimate(self, sample: Sample) -> RangeEstimate:
        layouts = self.layouts(sample.x)
        mid = regression(layouts["mid"], sample.mid, sample)

        layout, y = layouts["spr"], response_spread(sample)
        x = layout.matrix(sample.x)
        # A factor's indicators are collinear by design; the signs identify their coefficients.
        plain = np.flatnonzero([not column.factors for column in layout.columns])
        root = linear.factorise(x, y, sample, layout.names, USE_LASSO, plain).root
        program = quadratic.Program.of(root[:, :-1], root[:, -1], True, x, y)
        equations = {
            "mid": equation(layouts["mid"], sample, mid.coef),
            "spr": spread_equation(layout, x, quadratic.solve(program).coef[0], sample),
        }
        influence = linear.LeastSquaresInfluence({"mid": mid}, sample)
        return RangeEstimate(equations, Range(layouts), influence=influence)


class LeastSquares(
    SetArithmeticModel[LeastSquaresEstimator, SetArithmeticResults[Any, RangeEstimate]]
):
    r"""Set-arithmetic least squares, for an interval that is itself the observation.

    It minimises the mean of :math:`d_\tau^2` between the observed and the fitted intervals
    (García Bárzana, Colubi and Kontoghiorghes), which separates into two regressions:

    .. math::

        \operatorname{mid} y &= \operatorname{mid} x \cdot b_1 + \operatorname{spr} x \cdot b_4
            + \operatorname{mid} \varepsilon, \\
        \operatorname{spr} y &= \operatorname{spr} x \cdot b_2 + |\operatorname{mid} x| \cdot b_3
            + \operatorname{spr} \varepsilon,

    with :math:`b_2, b_3 \ge 0`, and :math:`\operatorname{spr} \varepsilon \ge 0` in every row.

    Parameters
    ----------
    model : {"MG", "M"}
        M has no cross terms: :math:`b_3 = b_4 = 0`.
    tau : float
        The weight of the spread in ``mse`` and ``rsquared``. The estimates do not depend on it.
    **options
        Those of :class:`~intervalstats.Model`.

    Examples
    --------
    >>> import intervalstats as ism, intervalstats.formula.api as ismf
    >>> formula = "[dbp_lo, dbp_hi] ~ [sbp_lo, sbp_hi] + [pulse_lo, pulse_hi]"
    >>> fit = ismf.ls(formula, ism.datasets.load_blood_pressure(), model="M", tau=0.3).fit()
    >>> fit.params["spr"].round(4).tolist(), round(fit.mse, 4)
    ([12.3171, 0.2588, 0.1685], 68.2072)
    """

    name, title, results = "ls", "Set-Arithmetic Least Squares", SetArithmeticResults

    def __init__(
        self, endog: Any, exog: Any = None, model: str = "MG", tau: float = 0.5, **options: Any
    ) -> None:
        super().__init__(endog, exog, LeastSquaresEstimator(tau, model), **options)
