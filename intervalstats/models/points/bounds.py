"""Sharp bounds on the least-squares coefficients and predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.design.sample import Sample
from intervalstats.errors import TooLargeError
from intervalstats.inference.base import Contrast
from intervalstats.inference.covariance import Covariance
from intervalstats.inference.estimate import (
    Equation,
    Estimate,
    Influence,
    Parameters,
    line,
)
from intervalstats.models.base import linear
from intervalstats.models.base.model import require_bounded
from intervalstats.models.base.plotting import PlottedResults
from intervalstats.models.points.family import PointEstimator, PointModel
from intervalstats.report.cells import Cell, Numbers, figure
from intervalstats.report.summary import Fact, Table
from intervalstats.solvers.duplicates import distinct_rows
from intervalstats.solvers.least_squares import QR

#: Every prediction reads every fitted row, so their product is limited.
MAX_PAIRS = 10**10
ENDS = ("lower", "upper")


@dataclass(frozen=True)
class Projection:
    """Least squares as a linear map of the response.

    With Z the orthonormal columns, any coefficient or prediction is d·Z'Wy for a known d.
    """

    qr: QR
    z: Array
    sample: Sample

    def ends(self, directions: Array) -> Array:
        """c·m ∓ |c|·s for each direction, where c = W Z d."""
        shares = self.sample.weights / self.sample.weights.sum()
        centre, widths = (
            directions @ ((shares * self.sample.mid) @ self.z),
            shares * self.sample.spr,
        )
        radius = np.concatenate(
            [np.abs(directions[part] @ self.z.T) @ widths for part in self._blocks(directions)]
        )
        return np.column_stack([centre - radius, centre + radius])

    def corner_scores(self, directions: Array) -> Array:
        """Each row's influence on the lower and then the upper ends, per share of the weight.

        Each end is a least-squares fit to one corner response, so it has that fit's influence.
        """
        sample, z = self.sample, self.z
        shares, c = sample.weights / sample.weights.sum(), directions @ z.T
        reach = np.sign(c) * (np.abs(c) > 1e-9 * np.abs(c).max(axis=1, keepdims=True)) * sample.spr
        corners = np.vstack([sample.mid - reach, sample.mid + reach])
        return (np.tile(c, (2, 1)) * (corners - (corners * shares) @ z @ z.T)).T

    def errors(self, directions: Array, covariance: Covariance) -> Array:
        """The standard errors of the two ends, for each direction."""
        variances = [
            covariance.variances(self.corner_scores(directions[part])).reshape(2, -1).T
            for part in self._blocks(directions)
        ]
        correction = covariance.correction(self.z.shape[1], least_squares=True)
        return np.sqrt(np.vstack(variances) * correction) / self.sample.weights.sum()

    def _blocks(self, directions: Array) -> list[slice]:
        if len(directions) * len(self.z) > MAX_PAIRS:
            raise TooLargeError(
                f"Bounds for {len(directions):,} distinct rows from a fit to {len(self.z):,} rows "
                f"take more than the limit of {MAX_PAIRS:.0e} pairs. Predict for fewer rows."
            )
        step = max(2**20 // len(self.z), 1)
        return [slice(first, first + step) for first in range(0, len(directions), step)]

    def directions(self, x: Predictors) -> tuple[Array, Array | slice]:
        """The directions of the distinct rows of x, and each row's place among them."""
        distinct = distinct_rows([np.zeros(len(x)), *x.lower.T])
        first, place = distinct or (slice(None), slice(None))
        return self.qr.whiten(x.lower[first]), place

    def __call__(self, parameters: Parameters, x: Predictors) -> Array:
        directions, place = self.directions(x)
        return self.ends(directions)[place]


@dataclass(frozen=True)
class BoundsInfluence(Influence):
    projection: Projection

    parts, least_squares, has_model = ENDS, True, False

    def bread(self) -> Array:
        return np.eye(2 * self.projection.z.shape[1]) / self.projection.sample.weights.sum()

    def scores(self) -> Array:
        return self.projection.corner_scores(self.projection.qr.whitener)


@dataclass(frozen=True)
class BoundsEstimate(Estimate):
    projection: Projection

    def light(self) -> Estimate:
        """Without the projection, which holds a copy of the rows."""
        return Estimate(self.equations, line)


def imbens_manski(ends: Array, errors: Array, alpha: float) -> Array:
    """Limits that cover the true value, wherever it lies between the two ends.

    The critical value C solves Φ(C + width / max error) − Φ(−C) = 1 − α. It falls from the
    two-sided to the one-sided normal value as the bounds widen.
    """
    largest = errors.max(axis=1)
    width = np.divide(ends[:, 1] - ends[:, 0], largest, out=np.zeros(len(ends)), where=largest > 0)
    low, high = (np.full(len(ends), special.ndtri(1 - tail)) for tail in (alpha, alpha / 2))
    for _ in range(50):
        middle = (low + high) / 2
        short = special.ndtr(middle + width) - special.ndtr(-middle) < 1 - alpha
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return ends + high[:, None] * errors * [-1, 1]


class BoundsResults(PlottedResults["Bounds", BoundsEstimate]):
    """Sharp bounds. ``params``, ``bse`` and predictions have ``lower`` and ``upper`` columns."""

    curve_name = "bounds"
    predicts_intervals = True

    @property
    def _names(self) -> list[str]:
        return list(self._fit.equations["lower"].names)

    def _by_term(self, values: Array) -> pd.DataFrame:
        return pd.DataFrame(values.reshape(2, -1).T, self._names, ENDS)

    @property
    def resid(self) -> pd.DataFrame:
        """An interval that holds each row's residual, as the observed minus the predicted one."""
        sample = self.model.sample
        return self._by_row(np.column_stack([sample.lower, sample.upper]) - self._fitted[:, ::-1])

    def _columns(self, alpha: float) -> dict[str, Array]:
        errors = self._inference.errors(Contrast()).reshape(2, -1).T
        low, high = imbens_manski(self.params.to_numpy(), errors, alpha).T
        return {
            "std_err": errors.T.ravel(),
            "conf_low": np.tile(low, 2),
            "conf_high": np.tile(high, 2),
        }

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Imbens–Manski confidence limits for each coefficient, in the columns 0 and 1."""
        return super().conf_int(alpha).loc["lower"].rename_axis(None)

    def _band(self, x: Predictors, alpha: float) -> tuple[Array, Array]:
        """The confidence limits lie outside the bounds, so each end has a band on one side.

        They come from the formula even after a bootstrap, whose replicates would each hold a copy
        of the data; they do respect its clusters.
        """
        directions, place = self._fit.projection.directions(x)
        ends = self._fit.projection.ends(directions)
        limits = imbens_manski(
            ends, self._fit.projection.errors(directions, self._inference.covariance), alpha
        )
        return np.minimum(ends, limits)[place], np.maximum(ends, limits)[place]

    def _prediction_columns(self, x: Predictors, alpha: float) -> dict[str, Array]:
        low, high = self._band(x, alpha)
        return {
            "lower": high[:, 0],
            "upper": low[:, 1],
            "ci_lower": low[:, 0],
            "ci_upper": high[:, 1],
        }

    def _description(self) -> list[Fact]:
        return [("Intervals", "Imbens-Manski")]

    def _statistics(self) -> list[Fact]:
        sample = self.model.sample
        return [("Mean width", float(np.average(2 * sample.spr, weights=sample.weights)))]

    def _notes(self) -> list[str]:
        return [
            "Each coefficient can be anywhere between its bounds, depending on where the hidden "
            "values lie in their intervals. The confidence limits add sampling error to that."
        ]

    def _tables(self, tidy: pd.DataFrame, alpha: float) -> list[Table]:
        columns = self._columns(alpha)
        limits = [columns[end][: len(self._names)] for end in ("conf_low", "conf_high")]
        values = np.column_stack([self.params, self._by_term(columns["std_err"]), *limits])
        limit_names = f"{100 - 100 * alpha:g}% from", "to"
        rows: list[list[Cell]] = [
            [name, *map(figure, row)] for name, row in zip(self._names, values, strict=True)
        ]
        return [Table(["", *ENDS, "se(lower)", "se(upper)", *limit_names], rows)]

    def _compared(self) -> dict[tuple[str, str], tuple[Cell, Cell]]:
        errors = self._by_term(self._columns(0.05)["std_err"]).to_numpy()
        return {
            ("", name): (Numbers("[{}, {}]", tuple(ends)), Numbers("({}, {})", tuple(error)))
            for name, ends, error in zip(self._names, self.params.to_numpy(), errors, strict=True)
        }


@dataclass(frozen=True)
class BoundsEstimator(PointEstimator[BoundsEstimate]):
    def estimate(self, sample: Sample) -> BoundsEstimate:
        x = sample.x
        qr = linear.factorise(x.lower, sample.mid, sample, x.names, "")
        projection = Projection(qr, qr.whiten(x.lower), sample)
        ends = projection.ends(qr.whitener).T
        equations = {
            end: Equation.of(x.columns, x.intercept, ends[k]) for k, end in enumerate(ENDS)
        }
        return BoundsEstimate(
            equations, projection, projection, influence=BoundsInfluence(projection)
        )


class Bounds(PointModel[BoundsEstimator, BoundsResults]):
    r"""Every least-squares fit that the intervals allow, with no assumption about the errors.

    A coefficient or a prediction is :math:`c \cdot y` for a vector :math:`c` that depends on the
    predictors alone. As the hidden values move within their intervals it ranges over exactly

    .. math:: c \cdot \operatorname{mid} y \;\pm\; |c| \cdot \operatorname{spr} y

    (Beresteanu and Molinari 2008). Confidence intervals follow Imbens and Manski (2004). Options
    are those of :class:`~intervalstats.Model`.

    Examples
    --------
    >>> Bounds([[0, 1], [1, 2], [2, 3]], [0, 1, 2]).fit().params.loc["x1"].round(8).tolist()
    [0.5, 1.5]
    """

    name, title, results = "bounds", "Sharp Bounds on Least Squares", BoundsResults

    def __init__(self, endog: Any, exog: Any = None, **options: Any) -> None:
        super().__init__(endog, exog, BoundsEstimator(), **options)

    def _check(self, sample: Sample) -> None:
        require_bounded(
            self.endog_names,
            (sample.lower, sample.upper),
            sample.index,
            "That makes the bounds infinite. State a limit that you can defend, as in "
            "[lo, np.minimum(hi, limit)] or [lower(y), np.minimum(upper(y), limit)], and report "
            "how the bounds depend on it.",
        )
