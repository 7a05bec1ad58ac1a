"""Sharp bounds on the least-squares coefficients and predictions."""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, cast

import numpy as np
import pandas as pd

from intervalstats.arrays import Array, dense
from intervalstats.design.predictors import Predictors
from intervalstats.design.sample import Sample
from intervalstats.inference import linear
from intervalstats.inference.base import Contrast, Inference
from intervalstats.inference.covariance import Covariance
from intervalstats.inference.estimate import Equation, Estimate, Influence, Parameters, line
from intervalstats.inference.formula import ByFormula
from intervalstats.inference.identification import Directions, EstimatedRange, PartlyIdentified
from intervalstats.inference.projection import Projection
from intervalstats.models.base.model import require_bounded
from intervalstats.models.base.plotting import PlottedResults
from intervalstats.models.hidden_point import PointEstimator, PointModel
from intervalstats.report.cells import Cell, Numbers, figure
from intervalstats.report.summary import Fact, Table
from intervalstats.solvers.least_squares import QR

ENDS = ("lower", "upper")


@dataclass(frozen=True)
class LinearBounds(Influence):
    """Least squares as a linear map of the response: its predictions, and its ends' influence."""

    qr: QR
    projection: Projection

    parts, least_squares, has_model = ENDS, True, False

    def directions(self, parameters: Parameters, x: Predictors) -> Array:
        return dense(self.qr.whiten(x.stored_mid))

    def __call__(self, parameters: Parameters, x: Predictors) -> Array:
        projection = self.projection
        return projection.for_rows(x, lambda rows: projection.ends(self.directions({}, rows)))

    def bread(self) -> Array:
        return np.eye(2 * len(self.qr.whitener)) / self.projection.weights.sum()

    def scores(self) -> Array:
        return self.projection.scores(self.qr.whitener)

    def errors(self, covariance: Covariance) -> Array:
        return self.projection.errors(self.qr.whitener, covariance).T.ravel()


@dataclass(frozen=True)
class BoundsEstimate(Estimate):
    function: LinearBounds

    def light(self) -> Estimate:
        """Without the projection, which holds a copy of the rows."""
        return Estimate(self.equations, line)


class _SharpBounds(PartlyIdentified):
    """Each end is itself a least-squares fit, and has that fit's sandwich error."""

    def _end_errors(self, directions: Array, central: Array) -> Array:
        correction = self.covariance.correction(directions.shape[1], least_squares=True)
        return self.projection.errors(directions, self.covariance) * np.sqrt(correction)

    @property
    def notes(self) -> list[str]:
        return ["The estimates are those of least squares on the mids.", *super().notes]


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
        found = EstimatedRange(self.params.to_numpy(), errors, self._inference.least_df)
        low, high = found.limits(alpha).T
        return {
            "std_err": errors.T.ravel(),
            "conf_low": np.tile(low, 2),
            "conf_high": np.tile(high, 2),
        }

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give Imbens–Manski confidence limits for the coefficients.

        Parameters
        ----------
        alpha : float
            The intervals have the level ``1 - alpha``.

        Returns
        -------
        DataFrame
            The limits in the columns 0 and 1. They hold the true coefficient wherever it lies
            between its bounds.
        """
        return super().conf_int(alpha).loc["lower"].rename_axis(None)

    @property
    def _testing(self) -> Inference:
        """Tests, effects and bands come from the formula, under the bootstrap's design if any.

        Each replicate would otherwise have to hold a copy of the data.
        """
        bounds, sample = self._fit.function, self.model.estimator.net_of_offset(self.model.sample)
        mids = linear.Regression(attrgetter("stored_mid"), sample.mid, bounds.qr)
        equation = replace(self._fit.equations["lower"], coef=mids.coef)
        influence = linear.LeastSquaresInfluence({"": mids}, sample)
        centre = ByFormula(
            Estimate({"": equation}, line, influence=influence), self._inference.covariance
        )
        directions = Directions({"": replace(equation, coef=bounds.qr.whitener)}, bounds.directions)
        return _SharpBounds(centre, centre, sample.mid, bounds.projection, directions)

    def _band(self, x: Predictors, alpha: float) -> tuple[Array, Array]:
        """The confidence limits lie outside the bounds, so each end has a band on one side."""
        ends, limits = self._fit.predict(x), np.column_stack(self._testing.band(x, alpha))
        return np.minimum(ends, limits), np.maximum(ends, limits)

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
        x, points = sample.x, sample.x.stored_mid
        qr = linear.factorise(points, sample.mid, sample, x.names, "")
        rows = qr.whiten(points), sample.weights, sample.lower, sample.upper
        projection = Projection(*rows, inverse_gram=qr.inverse_gram if x.is_sparse else None)
        ends, bounds = projection.ends(qr.whitener).T, LinearBounds(qr, projection)
        equations = {
            end: Equation.of(x.columns, x.intercept, ends[k]) for k, end in enumerate(ENDS)
        }
        return BoundsEstimate(equations, bounds, influence=bounds)

    def losses(self, estimate: BoundsEstimate, sample: Sample, tau: float) -> dict[str, Array]:
        """Score the centre of the bounds, since a wide interval would hit by its width alone."""
        lower, upper = estimate.equations.values()
        centre = Estimate({"": replace(lower, coef=(lower.coef + upper.coef) / 2)}, line)
        return super().losses(cast(BoundsEstimate, centre), sample, tau)


class Bounds(PointModel[BoundsEstimator, BoundsResults]):
    r"""Every least-squares fit that the intervals allow, with no assumption about the errors.

    A coefficient or a prediction is :math:`c \cdot y` for a vector :math:`c` that depends on the
    predictors alone. As the hidden values move within their intervals it ranges over exactly

    .. math:: c \cdot \operatorname{mid} y \;\pm\; |c| \cdot \operatorname{spr} y

    (Beresteanu and Molinari 2008). Confidence intervals follow Imbens and Manski (2004).

    Parameters
    ----------
    endog, exog : array_like
        The response and the predictors, as for :class:`~intervalstats.Model`.
    **options
        Those of :class:`~intervalstats.Model`.

    References
    ----------
    Beresteanu, A. and Molinari, F. (2008). Asymptotic properties for a class of partially
    identified models. *Econometrica* 76(4), 763–814.

    Imbens, G. W. and Manski, C. F. (2004). Confidence intervals for partially identified
    parameters. *Econometrica* 72(6), 1845–1857.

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
            "[np.maximum(lo, 0), np.minimum(hi, limit)], and report how the bounds depend on it. "
            "For an interval column y, the two ends are lower(y) and upper(y).",
        )
