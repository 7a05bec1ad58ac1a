"""scikit-learn estimators over the same models. They need the ``sklearn`` extra.

The target ``y`` has shape (n, 2), or is a pandas interval column or :class:`Intervals`; plain
numbers are intervals of zero width.
"""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from intervalstats.arrays import Array
from intervalstats.errors import InputError
from intervalstats.intervals import columns
from intervalstats.intervals.vector import Intervals
from intervalstats.losses import residual
from intervalstats.models.points.intreg.model import IntReg
from intervalstats.models.points.svr.model import SVR
from intervalstats.models.ranges.family import squared_errors
from intervalstats.models.ranges.lasso import Lasso
from intervalstats.models.ranges.set_arithmetic import LeastSquares

__all__ = ["IntervalCensoredRegression", "IntervalLasso", "IntervalLinearRegression", "IntervalSVR"]


def _target(y: Any) -> Array:
    """The target as an array: (n,) for points and (n, 2) for intervals."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, Intervals):
        return y.to_frame().to_numpy()
    if isinstance(y, list) and y and isinstance(y[0], Intervals):  # as a splitter leaves Intervals
        return np.array([(each.lower, each.upper) for each in y])
    if np.asarray(y).ndim == 1 and np.asarray(y).dtype == object:
        ends = columns.interval_ends(columns.as_series(y, "y"))
        y = y if ends is None else np.column_stack(ends)
    y = check_array(y, ensure_2d=False, ensure_all_finite=False, dtype=float, input_name="y")
    return column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y


def _ends(y: Array) -> Intervals:
    return Intervals(y, y) if y.ndim == 1 else Intervals(*y.T)


def _weighting(sample_weight: Any) -> dict[str, Any]:
    """To scikit-learn, a weight of two is the row twice."""
    if sample_weight is None:
        return {}
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    is_count = (weights == np.round(weights)).all()
    return {"weights": weights, "weight_type": "frequency" if is_count else "sampling"}


def _seed(random_state: Any) -> Any:
    """A number is the seed. None stands for NumPy's global generator, as in scikit-learn."""
    if isinstance(random_state, Integral):
        return random_state
    return int(check_random_state(random_state).randint(2**31 - 1))


def _explained(loss: Array, baseline: Array, weights: Any) -> float:
    error, total = (float(np.average(each, weights=weights)) for each in (loss, baseline))
    return 1 - error / total if total else float(error == 0)


class _Estimator(RegressorMixin, BaseEstimator):
    _model: ClassVar[Any]

    def _predictors(self, X: Any, reset: bool) -> pd.DataFrame:
        """X as a frame, checked as scikit-learn expects. Interval columns stay intervals."""
        if isinstance(X, pd.DataFrame) and any(isinstance(t, pd.IntervalDtype) for t in X.dtypes):
            frame = validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            frame = pd.DataFrame(validate_data(self, X, reset=reset))
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(frame.shape[1])])
        return frame.set_axis(list(names), axis=1).reset_index(drop=True)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array_like of shape (n, p)
            The predictors.
        y : array_like of shape (n, 2) or (n,)
            The two ends of each response, an interval column, or plain numbers.
        sample_weight : array_like of shape (n,), optional
            A weight of two counts a row twice.

        Returns
        -------
        self
            The estimator. Its full results, with ``summary()``, are in ``results_``.
        """
        frame, y = self._predictors(X, reset=True), _target(y)
        options = self.get_params(deep=False)
        options.pop("intervals", None)
        options["intercept"], options["seed"] = (
            options.pop("fit_intercept"),
            _seed(options.pop("random_state", 0)),
        )
        options |= _weighting(sample_weight)
        self.results_ = self._model(y, frame, missing="raise", **options).fit()
        self._point_target = y.ndim == 1
        return self

    def _predict(self, X: Any) -> Array:
        check_is_fitted(self, "results_")
        return self.results_.predict(self._predictors(X, reset=False)).to_numpy(copy=True)


class _PointEstimator(_Estimator):
    fit_intercept: bool

    @property
    def coef_(self) -> Any:
        """The slopes, if the model is linear."""
        return self.results_.params.to_numpy()[int(self.fit_intercept) :]

    @property
    def intercept_(self) -> float:
        """The intercept, if the model is linear."""
        return float(self.results_.params.get("Intercept", 0))

    def predict(self, X: Any) -> Any:
        """Predict the hidden point.

        Parameters
        ----------
        X : array_like of shape (n, p)
            The predictors.

        Returns
        -------
        ndarray of shape (n,)
            The predictions.
        """
        return self._predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the R² of the distance to each interval, against the best constant.

        It does not depend on the rule, the loss or the distribution, so a search can compare them.

        Parameters
        ----------
        X : array_like of shape (n, p)
            The predictors.
        y : array_like of shape (n, 2) or (n,)
            The two ends of each response, an interval column, or plain numbers.
        sample_weight : array_like of shape (n,), optional
            A weight of two counts a row twice.

        Returns
        -------
        float
            The score, which is 1 if every prediction lies in its interval.
        """
        target = _ends(_target(y))
        best = (
            SVR(target, None, "minimin", lam=1e-10, **_weighting(sample_weight))
            .fit()
            .params.iloc[0]
        )
        loss, baseline = (
            residual("minimin", target.lower, target.upper, f) ** 2 for f in (self.predict(X), best)
        )
        # If one constant hits every interval there is nothing to explain, and only misses count.
        hit = target.lower.max() <= target.upper.min()
        return (
            -float(np.average(loss, weights=sample_weight))
            if hit
            else _explained(loss, baseline, sample_weight)
        )


class IntervalSVR(_PointEstimator):
    """Minimin or minimax support vector regression; see :class:`~intervalstats.SVR`.

    Parameters
    ----------
    rule : {"minimax", "minimin"}
        Whether a residual is the distance to the farthest or to the nearest point of its interval.
    loss : {"squared", "absolute", "huber"}
        The loss of a residual.
    epsilon : float
        Residuals up to this size cost nothing.
    kernel : str or callable
        ``"linear"``, ``"gaussian"``, ``"laplacian"``, ``"polynomial"``, ``"adaptive"``, or a
        function of two arrays.
    lam, sigma : float, optional
        The penalty and the kernel's width. By default they are chosen from the data.
    scale : bool
        Whether to solve on centred and scaled data.
    solver : {"auto", "osqp"}
        OSQP is a slower cross-check.
    delta : float, optional
        Huber's threshold.
    degree : int, optional
        The degree of the polynomial kernel.
    rank : int, optional
        The rank at which to approximate the kernel.
    fit_intercept : bool
        Whether the model has an intercept.
    cv : int or splitter, optional
        The folds for tuning.
    random_state : int, RandomState or None
        The seed of the folds.
    n_jobs : int, optional
        The number of processes for the folds.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], [[0, 1], [1, 2], [2, 3], [3, 4]]
    >>> IntervalSVR(lam=1e-6).fit(X, y).predict([[4]]).round(3)
    array([4.5])
    """

    _model = SVR

    def __init__(
        self,
        rule: str = "minimax",
        loss: str = "squared",
        epsilon: float = 0,
        kernel: Any = "linear",
        lam: float | None = None,
        sigma: float | None = None,
        scale: bool = True,
        solver: str = "auto",
        delta: float | None = None,
        degree: int | None = None,
        rank: int | None = None,
        fit_intercept: bool = True,
        cv: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.rule, self.loss, self.epsilon, self.delta = rule, loss, epsilon, delta
        self.kernel, self.sigma, self.degree, self.rank = kernel, sigma, degree, rank
        self.lam, self.scale, self.solver, self.fit_intercept = lam, scale, solver, fit_intercept
        self.cv, self.random_state, self.n_jobs = cv, random_state, n_jobs


class IntervalCensoredRegression(_PointEstimator):
    """Interval-censored regression by maximum likelihood; see :class:`~intervalstats.IntReg`.

    ``predict`` gives the median of the hidden value, which under the normal is also its mean.
    Means, quantiles and probabilities come from ``results_``.

    Parameters
    ----------
    dist : str
        The distribution. Under a positive one, such as ``"lognormal"`` or ``"weibull"``,
        ``coef_`` and ``intercept_`` are for the logarithm.
    fit_intercept : bool
        Whether the model has an intercept.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], [[0, 1], [2, 3], [1, 2], [3, np.inf]]
    >>> IntervalCensoredRegression().fit(X, y).predict([[4]]).round(2)
    array([4.27])
    """

    _model = IntReg

    def __init__(self, dist: str = "normal", fit_intercept: bool = True) -> None:
        self.dist, self.fit_intercept = dist, fit_intercept


class _RangeEstimator(_Estimator):
    model: str
    tau: float
    intervals: Any

    def _predictors(self, X: Any, reset: bool) -> pd.DataFrame:
        frame = super()._predictors(X, reset)
        names = list(frame.columns)
        labels = dict(zip(names, names, strict=True))
        for pair in self.intervals or ():
            ends = [
                names[end] if isinstance(end, int) and end < len(names) else end for end in pair
            ]
            if len(ends) != 2:
                raise InputError(
                    f"intervals must list (lower, upper) pairs of columns, not {pair}."
                )
            term = Intervals(*(columns.pick(frame, end) for end in ends)).to_pandas()
            frame[ends[0]] = term
            labels |= dict.fromkeys(ends, f"[{ends[0]}, {ends[1]}]")
            frame = frame.drop(columns=ends[1]).rename(columns={ends[0]: labels[ends[0]]})
        if reset:
            self._labels = list(labels.values())
        return frame

    @property
    def coef_(self) -> Any:
        """The slopes, with one column for each column of ``X``.

        The first row is the mid's slopes on mids and points, and the second the spread's on
        spreads and points. With cross terms, the mid's on spreads and the spread's on absolute
        mids follow. Both ends of an interval get its slopes, so a selector keeps them together.
        """
        params = self.results_.params
        own, cross = (
            np.array(
                [
                    [
                        sum(params[part].get(form.format(x), 0) for form in forms)
                        for x in self._labels
                    ]
                    for part, forms in zip(("mid", "spr"), spellings, strict=True)
                ],
                dtype=float,
            )
            for spellings in (
                (("{}", "mid({})"), ("{}", "spr({})")),
                (("spr({})",), ("|mid({})|",)),
            )
        )
        has_intervals = any(column.is_interval for column in self.results_.model.sample.x.columns)
        return np.vstack([own, cross]) if has_intervals and self.model == "MG" else own

    @property
    def intercept_(self) -> Any:
        """The intercepts of the mid and of the spread."""
        return np.array(
            [self.results_.params[part].get("Intercept", 0.0) for part in ("mid", "spr")]
        )

    def predict(self, X: Any) -> Any:
        """Predict the range.

        Parameters
        ----------
        X : array_like of shape (n, p)
            The predictors.

        Returns
        -------
        ndarray of shape (n, 2)
            The lower and upper ends; or shape (n,) if the target was plain numbers.
        """
        ends = self._predict(X)
        return ends.mean(axis=1) if self._point_target else ends

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the R² under the metric d_τ.

        Parameters
        ----------
        X : array_like of shape (n, p)
            The predictors.
        y : array_like of shape (n, 2) or (n,)
            The two ends of each response, an interval column, or plain numbers.
        sample_weight : array_like of shape (n,), optional
            A weight of two counts a row twice.

        Returns
        -------
        float
            The score, which is 1 for perfect predictions.
        """
        ends = _ends(_target(y)).to_frame().to_numpy()
        loss, baseline = (
            squared_errors(lower, upper, self.tau)["mse"]
            for lower, upper in (
                (ends - self._predict(X)).T,
                (ends - np.average(ends, axis=0, weights=sample_weight)).T,
            )
        )
        return _explained(loss, baseline, sample_weight)


class IntervalLinearRegression(_RangeEstimator):
    """Set-arithmetic least squares; see :class:`~intervalstats.LeastSquares`.

    Parameters
    ----------
    model : {"MG", "M"}
        M has no cross terms between mids and spreads.
    tau : float
        The weight of the spread in ``score``.
    intervals : list of pairs, optional
        The columns of ``X``, by position or name, that are the two ends of an interval predictor.
        A pandas interval column needs no entry.
    fit_intercept : bool
        Whether the model has an intercept.
    hukuhara : bool
        Whether every residual must exist as a Hukuhara difference.

    Examples
    --------
    >>> X, y = [[0, 2], [1, 5], [2, 8], [5, 7]], [[0, 4], [2, 10], [4, 16], [10, 14]]
    >>> IntervalLinearRegression("M", intervals=[(0, 1)]).fit(X, y).predict([[1, 2]]).round(3)
    array([[2., 4.]])
    """

    _model = LeastSquares

    def __init__(
        self,
        model: str = "MG",
        tau: float = 0.5,
        intervals: Any = None,
        fit_intercept: bool = True,
        hukuhara: bool = True,
    ) -> None:
        self.model, self.tau, self.hukuhara = model, tau, hukuhara
        self.intervals, self.fit_intercept = intervals, fit_intercept


class IntervalLasso(_RangeEstimator):
    """The set-arithmetic lasso; see :class:`~intervalstats.Lasso`.

    Parameters
    ----------
    model : {"MG", "M"}
        M has no cross terms between mids and spreads.
    tau : float
        The weight of the spread in ``score``.
    lam : {"min", "1se"}, float, or a pair of these
        The penalties of the mid and of the spread, or the rule that chooses them.
    scale : bool
        Whether the penalty treats the columns as standardised.
    intervals : list of pairs, optional
        As for :class:`IntervalLinearRegression`.
    fit_intercept : bool
        Whether the model has an intercept.
    cv : int or splitter, optional
        The folds for tuning.
    random_state : int, RandomState or None
        The seed of the folds.
    n_jobs : int, optional
        The number of processes for the folds.
    hukuhara : bool
        Whether every residual must exist as a Hukuhara difference.

    Examples
    --------
    >>> X, y = [[0, 1], [1, 0], [2, 0], [3, 1]], [[0, 2], [2, 4], [4, 6], [6, 8]]
    >>> IntervalLasso(lam=0.1).fit(X, y).coef_[0].round(2)
    array([1.91, 0.  ])
    """

    _model = Lasso

    def __init__(
        self,
        model: str = "MG",
        tau: float = 0.5,
        lam: Any = "min",
        scale: bool = True,
        intervals: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        hukuhara: bool = True,
    ) -> None:
        self.hukuhara = hukuhara
        self.model, self.tau, self.lam, self.scale = model, tau, lam, scale
        self.intervals, self.fit_intercept = intervals, fit_intercept
        self.cv, self.random_state, self.n_jobs = cv, random_state, n_jobs
