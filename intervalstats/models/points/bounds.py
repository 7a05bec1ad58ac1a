"""Sharp bounds on the least-squares coefficients and predictions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.design.sample import Sample
from intervalstats.errors import TooLargeError
from intervalstats.models.base import linear
from intervalstats.models.base.estimate import Equation, Estimate, with_intercept
from intervalstats.models.base.plotting import PlottedResults
from intervalstats.models.points.family import PointModel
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

    reduced: QR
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

    def errors(self, directions: Array, clusters: Array | None) -> Array:
        """The ends' standard errors. Each end is a least-squares fit to one corner response."""
        sample, z = self.sample, self.z
        shares = sample.weights / sample.weights.sum()
        found = np.full((len(directions), 2), np.nan)
        for part in self._blocks(directions) if sample.sampling.size > z.shape[1] else ():
            c = directions[part] @ z.T
            offsets = (
                np.sign(c) * (np.abs(c) > 1e-9 * np.abs(c).max(axis=1, keepdims=True)) * sample.spr
            )
            for k, sign in enumerate((-1, 1)):
                corner = sample.mid + sign * offsets
                resid = corner - (corner * shares) @ z @ z.T
                parts = linear.independent_parts((c * resid).T, sample, clusters)
                factor = linear.small_sample_factor(sample, z.shape[1], clusters)
                found[part, k] = np.sqrt(np.square(parts).sum(axis=0) * factor)
        return found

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
        return self.reduced.whiten(x.lower[first]), place

    def __call__(self, x: Predictors) -> Array:
        directions, place = self.directions(x)
        return self.ends(directions)[place]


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


class BoundsResults(PlottedResults["Bounds", Estimate]):
    """Sharp bounds. ``params``, ``bse`` and predictions have ``lower`` and ``upper`` columns."""

    title = "Sharp Bounds on Least Squares"
    curve_name = "bounds"
    predicts_intervals = True
    bootstraps_bands = False

    @property
    def _projection(self) -> Projection:
        assert isinstance(self._fit.function, Projection)
        return self._fit.function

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

    @cached_property
    def _formula_errors(self) -> Array:
        return self._projection.errors(self._projection.reduced.whitener, self._clusters)

    def _inference(self, alpha: float) -> dict[str, Array]:
        if self._bootstrap is None:
            errors = self._formula_errors
        else:
            errors = self._bootstrap.coef.std(axis=0, ddof=1).reshape(2, -1).T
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
        directions, place = self._projection.directions(x)
        ends = self._projection.ends(directions)
        limits = imbens_manski(ends, self._projection.errors(directions, self._clusters), alpha)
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
        formula = "HC1" if self._clusters is None else linear.cluster_label(self._clusters)
        return [
            ("Intervals", "Imbens-Manski"),
            ("Covariance", formula if self._bootstrap is None else "bootstrap"),
        ]

    def _statistics(self) -> list[Fact]:
        sample = self.model.sample
        return [("Mean width", float(np.average(2 * sample.spr, weights=sample.weights)))]

    def _notes(self) -> list[str]:
        return [
            "Each coefficient can be anywhere between its bounds, depending on where the hidden "
            "values lie in their intervals. The confidence limits add sampling error to that."
        ]

    def _tables(self, tidy: pd.DataFrame, alpha: float) -> list[Table]:
        columns = self._inference(alpha)
        limits = [columns[end][: len(self._names)] for end in ("conf_low", "conf_high")]
        values = np.column_stack([self.params, self._by_term(columns["std_err"]), *limits])
        limit_names = f"{100 - 100 * alpha:g}% from", "to"
        rows: list[list[Cell]] = [
            [name, *map(figure, row)] for name, row in zip(self._names, values, strict=True)
        ]
        return [Table(["", *ENDS, "se(lower)", "se(upper)", *limit_names], rows)]

    def _compared(self) -> dict[tuple[str, str], tuple[Cell, Cell]]:
        errors = self._by_term(self._inference(0.05)["std_err"]).to_numpy()
        return {
            ("", name): (Numbers("[{}, {}]", tuple(ends)), Numbers("({}, {})", tuple(error)))
            for name, ends, error in zip(self._names, self.params.to_numpy(), errors, strict=True)
        }


class Bounds(PointModel):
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

    name = "bounds"

    def _check(self, sample: Sample) -> None:
        self._require_bounded(
            self.endog_names,
            (sample.lower, sample.upper),
            sample.index,
            "That makes the bounds infinite. State a limit that you can defend, as in "
            "[lo, np.minimum(hi, limit)] or [lower(y), np.minimum(upper(y), limit)], and report "
            "how the bounds depend on it.",
        )

    def fit(self) -> BoundsResults:
        """Compute the bounds."""
        return BoundsResults(self, self._estimate(self.sample))

    def _estimate(self, sample: Sample) -> Estimate:
        x = sample.x
        reduced = linear.reduce(x.lower, sample.mid, sample, x.names, "")
        projection = Projection(reduced, reduced.whiten(x.lower), sample)
        names, ends = with_intercept(x.names, x.intercept), projection.ends(reduced.whitener)
        return Estimate(
            {end: Equation(names, ends[:, k]) for k, end in enumerate(ENDS)}, projection
        )
