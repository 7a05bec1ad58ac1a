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
from intervalstats.inference.base import Derived, Inference, Limits
from intervalstats.inference.covariance import Covariance
from intervalstats.inference.estimate import Equation, Estimate, Influence
from intervalstats.inference.formula import ByFormula
from intervalstats.inference.function import Line, Outcome, Parameters, RegressionFunction
from intervalstats.inference.identification import (
    DirectionOfPrediction,
    Directions,
    EstimatedRange,
    PartlyIdentified,
)
from intervalstats.inference.projection import Projection
from intervalstats.inference.statistics import Contrast
from intervalstats.models.base import model_class, require_bounded
from intervalstats.models.hidden_point import PointEstimator, PointModel
from intervalstats.report.cells import Cell, Numbers, figure
from intervalstats.report.summary import Table
from intervalstats.results.report import Report
from intervalstats.results.results import Results
from intervalstats.solvers.least_squares import QR

ENDS = ("lower", "upper")


@dataclass(frozen=True)
class LinearBounds(RegressionFunction, Influence):
    """Least squares as a linear map of the response: its predictions, and its ends' influence."""

    qr: QR
    projection: Projection

    parts, least_squares, has_model = ENDS, True, False

    def directions(self, x: Predictors) -> Array:
        return dense(self.qr.whiten(x.stored_mid))

    def indices(self, parameters: Parameters, x: Predictors) -> list[Array]:
        projection = self.projection
        lower, upper = projection.for_rows(x, lambda rows: projection.ends(self.directions(rows))).T
        return [(upper + lower) / 2, (upper - lower) / 2]

    def combine(self, *indices: Array) -> Array:
        centre, reach = indices
        return np.column_stack([centre - reach, centre + reach])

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
        return Estimate(self.equations, Line())


class _SharpBounds(PartlyIdentified):
    """Each end is itself a least-squares fit, and has that fit's sandwich error."""

    def _end_errors(self, directions: Array, central: Array) -> Array:
        correction = self.covariance.correction(directions.shape[1], least_squares=True)
        return self.projection.errors(directions, self.covariance) * np.sqrt(correction)

    @property
    def notes(self) -> list[str]:
        return ["The estimates are those of least squares on the mids.", *super().notes]


class _EndInference(Derived):
    """The errors of the two bounds, by formula or by replicates, and the limits beyond them."""

    def __init__(self, source: Inference, bounds: LinearBounds, sample: Sample) -> None:
        super().__init__(source)
        self.bounds, self.sample = bounds, sample

    @property
    def tested(self) -> Inference:
        """Tests, effects and bands come from the formula, under the bootstrap's design if any.

        Each replicate would otherwise have to hold a copy of the data.
        """
        bounds, sample = self.bounds, self.sample
        mids = linear.Regression(attrgetter("stored_mid"), sample.mid, bounds.qr)
        equation = replace(self.estimate.equations["lower"], coef=mids.coef)
        influence = linear.LeastSquaresInfluence({"": mids}, sample)
        centre = ByFormula(Estimate({"": equation}, Line(), influence=influence), self.covariance)
        directions = Directions(
            {"": replace(equation, coef=bounds.qr.whitener)},
            DirectionOfPrediction(bounds.directions),
        )
        return _SharpBounds(centre, centre, sample.mid, bounds.projection, directions)

    @property
    def predicts(self) -> bool:
        return True

    def coefficients(self, alpha: float) -> dict[str, Array]:
        errors = self.errors(Contrast())
        ends, by_end = (values.reshape(2, -1).T for values in (self.estimate.coef, errors))
        low, high = np.tile(EstimatedRange(ends, by_end, self.least_df).limits(alpha).T, 2)
        return {"std_err": errors, "conf_low": low, "conf_high": high}

    def band(self, x: Predictors, alpha: float, outcome: Outcome | None = None) -> Limits:
        """The confidence limits lie outside the bounds, so each end has a band on one side."""
        ends, limits = self.estimate.predict(x), np.column_stack(self.tested.band(x, alpha))
        return np.minimum(ends, limits), np.maximum(ends, limits)

    def prediction_columns(
        self, x: Predictors, alpha: float, name: str = "", outcome: Outcome | None = None
    ) -> dict[str, Array]:
        low, high = self.band(x, alpha)
        return {
            "lower": high[:, 0],
            "upper": low[:, 1],
            "ci_lower": low[:, 0],
            "ci_upper": high[:, 1],
        }


class BoundsResults(Results["Bounds", BoundsEstimate]):
    """Sharp bounds. ``params``, ``bse`` and predictions have ``lower`` and ``upper`` columns."""

    curve_name = "bounds"
    predicts_intervals = True

    @property
    def _names(self) -> list[str]:
        return list(self._fit.equations["lower"].names)

    def _by_end(self, values: Any) -> pd.DataFrame:
        return pd.DataFrame(np.reshape(values, (2, -1)).T, self._names, ENDS)

    @property
    def params(self) -> pd.DataFrame:
        """The ``lower`` and the ``upper`` bound of each coefficient."""
        return self._by_end(self._fit.coef)

    @property
    def bse(self) -> pd.DataFrame:
        """The standard error of each bound."""
        return self._by_end(super().bse.to_numpy())

    @property
    def resid(self) -> pd.DataFrame:
        """An interval that holds each row's residual, as the observed minus the predicted one."""
        sample = self.model.sample
        return self._by_row(np.column_stack([sample.lower, sample.upper]) - self._fitted[:, ::-1])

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

    def _report(self, tidy: pd.DataFrame, alpha: float) -> Report:
        def by_end(name: str) -> Array:
            return self._by_end(tidy.reindex(columns=[name]).to_numpy()).to_numpy()

        report, sample = super()._report(tidy, alpha), self.model.sample
        ends, errors = by_end("estimate"), by_end("std_err")
        values = np.column_stack(
            [ends, errors, by_end("conf_low")[:, 0], by_end("conf_high")[:, 0]]
        )
        header = ["", *ENDS, "se(lower)", "se(upper)", f"{100 - 100 * alpha:g}% from", "to"]
        rows: list[list[Cell]] = [
            [name, *map(figure, row)] for name, row in zip(self._names, values, strict=True)
        ]
        report.tables = [Table(header, rows)]
        report.cells = {
            ("", name): (Numbers("[{}, {}]", tuple(own)), Numbers("({}, {})", tuple(error)))
            for name, own, error in zip(self._names, ends, errors, strict=True)
        }
        report.settings = [("Intervals", "Imbens-Manski")]
        report.measures = [
            ("Mean width", float(np.average(2 * sample.spr, weights=sample.weights)))
        ]
        report.notes = [
            "Each coefficient can be anywhere between its bounds, depending on where the hidden "
            "values lie in their intervals. The confidence limits add sampling error to that."
        ]
        return report


@dataclass(eq=False)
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
        centre = Estimate({"": replace(lower, coef=(lower.coef + upper.coef) / 2)}, Line())
        return super().losses(cast(BoundsEstimate, centre), sample, tau)


@model_class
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
    method = BoundsEstimator

    def by_formula(self, estimate: BoundsEstimate, covariance: Covariance) -> Inference:
        """:meta private:"""
        return self.by_replicates(estimate, ByFormula(estimate, covariance))

    def by_replicates(self, estimate: BoundsEstimate, replicates: Inference) -> Inference:
        """:meta private:"""
        return _EndInference(
            replicates, estimate.function, self.estimator.net_of_offset(self.sample)
        )

    def _check(self, sample: Sample) -> None:
        require_bounded(
            self.endog_names,
            (sample.lower, sample.upper),
            sample.index,
            "That makes the bounds infinite. State a limit that you can defend, as in "
            "[np.maximum(lo, 0), np.minimum(hi, limit)], and report how the bounds depend on it. "
            "For an interval column y, the two ends are lower(y) and upper(y).",
        )
