"""The base of all models: an estimator together with the data that it will be fitted to."""

import copy
import inspect
import sys
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.design import from_arrays
from intervalstats.design.predictors import Predictors
from intervalstats.design.rows import MissingRule
from intervalstats.design.sample import Sample, build_design
from intervalstats.design.specification import NewRows
from intervalstats.effects.curves import vary
from intervalstats.errors import InputError, UnavailableError
from intervalstats.inference.base import Inference
from intervalstats.inference.covariance import COV_TYPES, Covariance, require_series
from intervalstats.inference.estimate import Influence
from intervalstats.inference.estimator import Estimator
from intervalstats.inference.formula import ByFormula
from intervalstats.report import canvas
from intervalstats.report.canvas import Axes
from intervalstats.resampling.folds import Splitting
from intervalstats.resampling.parallel import check_jobs
from intervalstats.sampling import Sampling
from intervalstats.wording import listing, near_match, quote, rows

T = TypeVar("T", bound=Estimator[Any])
R = TypeVar("R")

_OTHER_NAMES = {
    **dict.fromkeys(("lambda", "lambda_", "alpha"), "lam"),
    **dict.fromkeys(("cluster", "clusters", "psu"), "groups"),
    "random_state": "seed",
    "freq_weights": "weights",
}
_COV_KWDS = {"cluster": "groups", "HAC": "maxlags"}


@dataclass(frozen=True)
class _Formula:
    text: str
    data: Any
    variables: Mapping[str, Any]


class Model(ABC, Generic[T, R]):
    """Data and options, ready to be fitted. These options are common to all models.

    Parameters
    ----------
    endog : array_like
        The response: shape (n, 2) for the two ends, :class:`~intervalstats.Intervals`, a pandas
        interval column, or n numbers.
    exog : array_like or None
        The predictors, without a constant: a table, or an array of shape (n, p) or, for
        intervals, (n, p, 2).
    estimator : Estimator
        The method and its options. Each model class makes its own.
    weights : str or array_like, optional
        A column's name, or one weight for each row.
    weight_type : {"sampling", "frequency"}, optional
        Whether a row stands for that many members of a population, or was observed that many
        times. Whole-number weights need it; other weights are sampling weights.
    groups : str, list of str or array_like, optional
        Clusters. Rows with one label share a fold and are resampled together, and standard errors
        allow for their dependence.
    strata : str, list of str or array_like, optional
        The strata of a survey. Clusters are taken within them.
    missing : {"drop", "raise"}
        What to do with rows that lack a predictor, or both ends.
    missing_end : {"raise", "open", "drop"}
        What to do with rows that lack one end.
    cv : int or splitter, optional
        The folds that choose any tuning value left at ``None``.
    seed : int
        The seed that assigns rows to folds.
    n_jobs : int, optional
        The number of processes for the folds, as in joblib.
    intercept : bool
        Whether to add a constant to arrays. A formula says ``0 +`` instead.
    **unknown
        Any other option is refused, with the nearest valid name.
    """

    def __init__(
        self,
        endog: Any,
        exog: Any,
        estimator: T,
        *,
        weights: Any = None,
        weight_type: str | None = None,
        groups: Any = None,
        strata: Any = None,
        missing: str = "drop",
        missing_end: str = "raise",
        cv: Any = None,
        seed: int = 0,
        n_jobs: int | None = None,
        intercept: bool = True,
        **unknown: Any,
    ) -> None:
        _refuse_unknown(unknown, self.name, [parameter.name for parameter in self.options()])
        if weight_type is not None and weights is None:
            raise InputError(
                "weight_type has no effect without weights. Add them, or leave it out."
            )
        rule = MissingRule(
            checks.choice("missing", missing, ("drop", "raise")),
            checks.choice("missing_end", missing_end, ("raise", "open", "drop")),
        )
        splitting = Splitting.of(cv, seed, estimator.default_folds)
        self.estimator = replace(estimator, splitting=splitting, n_jobs=check_jobs(n_jobs))
        self._array_columns: list[str] | None = None
        if not isinstance(endog, _Formula):
            text, frame, self._array_columns = from_arrays.tabulate(
                endog, exog, checks.flag("intercept", intercept)
            )
            endog = _Formula(text, frame, {})
        elif intercept is not True:
            raise InputError("With a formula, drop the intercept by writing '0 +' in it.")
        self.formula = endog.text
        self.design = build_design(
            endog.text,
            endog.data,
            endog.variables,
            rule,
            weights=weights,
            weight_type=weight_type,
            groups=groups,
            strata=strata,
            by_level=estimator.by_level,
            takes_bar=estimator.takes_bar,
        )
        self._groups, self._strata = copy.copy(groups), copy.copy(strata)
        self._check_predictors(self.sample.x, self.sample.index)
        self._check(self.sample)

    @classmethod
    def from_formula(cls, formula: str, data: Any, *args: Any, **options: Any) -> Self:
        """Make the model from a formula and a table.

        Parameters
        ----------
        formula : str
            Such as ``"[lo, hi] ~ x + g"``.
        data : DataFrame
            A pandas or polars frame, an Arrow table or a dict of columns.
        *args, **options
            The options of the class.

        Returns
        -------
        Model
            The model, ready for :meth:`fit`.
        """
        caller = sys._getframe(1)
        while caller.f_back and caller.f_globals.get("__name__") == "intervalstats.formula.api":
            caller = caller.f_back
        variables = ChainMap(dict(caller.f_locals), caller.f_globals)
        return cls(_Formula(formula, data, variables), None, *args, **options)

    @classmethod
    def options(cls) -> list[inspect.Parameter]:
        """The estimator's own options, then the common ones that a formula can take.

        :meta private:
        """
        found = {**inspect.signature(cls).parameters, **inspect.signature(Model).parameters}
        return [
            parameter
            for name, parameter in found.items()
            if name not in ("endog", "exog", "estimator", "intercept")
            and parameter.kind != parameter.VAR_KEYWORD
        ]

    @property
    def sample(self) -> Sample:
        """The rows that are fitted, as arrays."""
        return self.design.sample

    @property
    def endog_names(self) -> str:
        """The response, as the formula writes it."""
        return self.design.response_label

    @property
    def exog_names(self) -> list[str]:
        """The names of the coefficients."""
        return self.estimator.coefficient_names(self.sample.x)

    def fit(
        self,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, Any] | None = None,
        use_t: bool | None = None,
        **unknown: Any,
    ) -> R:
        """Choose any tuning value that was not given, solve, and check optimality.

        Parameters
        ----------
        cov_type : {"nonrobust", "HC0", "HC1", "cluster", "HAC"}, optional
            The formula for the standard errors, where one is valid. The default is ``"cluster"``
            with groups or strata, ``"HC1"`` with sampling weights, and otherwise ``"nonrobust"``.
        cov_kwds : dict, optional
            ``{"maxlags": 10}`` for ``"HAC"``. For ``"cluster"``, ``{"groups": ...}`` replaces the
            model's clusters.
        use_t : bool, optional
            Whether tests use Student's t or the normal distribution. By default they use t for
            clusters, and for least squares with classical errors or sampling weights.
        **unknown
            Any other option is refused, with the nearest valid name.

        Returns
        -------
        Results
            The fitted model.

        Examples
        --------
        >>> import intervalstats as ism, intervalstats.formula.api as ismf
        >>> model = ismf.intreg("[ql, qh] ~ alcohol", ism.datasets.load_wine())
        >>> model.fit(cov_type="HC1").bse.round(4).to_dict()
        {'Intercept': 0.1854, 'alcohol': 0.0181}
        """
        for name in unknown.keys() & {parameter.name for parameter in self.options()}:
            raise InputError(
                f"{name} is an option of the model, not of fit(). Write "
                f"{self.name}(formula, data, {name}=...).fit()."
            )
        _refuse_unknown(unknown, "fit()", ["cov_type", "cov_kwds", "use_t"])
        chosen = self._chosen_covariance(cov_type, cov_kwds or {})
        estimate = self.estimator.fit(self.sample)
        covariance = self._valid_covariance(chosen, use_t, estimate.influence)
        return self.results(self, estimate, self._inference(estimate, covariance))

    def _inference(self, estimate: Any, covariance: Covariance) -> Inference:
        return ByFormula(estimate, covariance)

    def _chosen_covariance(self, kind: str | None, kwds: Mapping[str, Any]) -> Covariance | None:
        needed = None if kind is None else _COV_KWDS.get(checks.choice("cov_type", kind, COV_TYPES))
        if not isinstance(kwds, Mapping) or set(kwds) - {needed}:
            raise InputError(
                "cov_kwds takes {'groups': ...} with cov_type='cluster', {'maxlags': ...} with "
                f"cov_type='HAC', and nothing else. It is {quote(kwds)}."
            )
        sampling, lags = self.sampling(kwds.get("groups")), 0
        if kind == "cluster" and not sampling.is_grouped:
            raise InputError(
                "cov_type='cluster' needs clusters. Give the model groups=, with a column's name "
                "or a label for each row."
            )
        if kind == "HAC":
            if "maxlags" not in kwds:
                raise InputError(
                    "cov_type='HAC' needs the number of rows over which errors are correlated, as "
                    f"in cov_kwds={{'maxlags': {round(len(self.sample) ** 0.5 / 2)}}}."
                )
            lags = checks.whole("maxlags", kwds["maxlags"], 0)
            require_series(sampling, "maxlags", lags)
        return None if kind is None else Covariance(kind, sampling, lags, chosen=True)

    def _valid_covariance(
        self, chosen: Covariance | None, use_t: bool | None, influence: Influence | None
    ) -> Covariance:
        if influence is None and (chosen is not None or use_t is not None):
            raise InputError(
                f"No formula for standard errors is valid for this {self.name} fit, so cov_type "
                f"and use_t do not apply. Leave them out. {self.without_formula}"
            )
        has_model = influence is not None and influence.has_model
        if chosen is not None and chosen.kind == "nonrobust" and not has_model:
            raise InputError(
                f"{self.name} has no model of the errors, so it has no nonrobust covariance. "
                "Leave cov_type out."
            )
        use_t = None if use_t is None else checks.flag("use_t", use_t)
        return replace(chosen or Covariance.default(self.sample.sampling, has_model), use_t=use_t)

    def sampling(self, groups: Any = None, strata: Any = None) -> Sampling:
        """The sampling design, with these clusters or strata in place of the model's own.

        :meta private:
        """
        if groups is None and strata is None:
            return self.sample.sampling
        return self.sample.sampling.grouped(
            self.design.labels(self._groups if groups is None else groups, "groups"),
            self.design.labels(self._strata if strata is None else strata, "strata"),
        )

    def differs_from(self, other: "Model[Any, Any]") -> str:
        """``"rows"``, ``"weights"`` or ``"responses"`` if the two models' data differ in that.

        :meta private:
        """
        one, two = self.sample, other.sample
        if not one.index.equals(two.index):
            return "rows"
        if not np.allclose(one.weights, two.weights, rtol=1e-9, atol=0):
            return "weights"
        same = np.allclose([one.lower, one.upper], [two.lower, two.upper], rtol=1e-9, atol=0)
        return "" if same else "responses"

    def new_rows(self, data: Any, response: bool = False) -> NewRows:
        """Read and check data to predict for.

        :meta private:
        """
        if self._array_columns is not None and not from_arrays.is_table(data):
            data = from_arrays.predictor_frame(data)
            if data.shape[1] != len(self._array_columns):
                raise InputError(
                    f"The model has {len(self._array_columns)} predictors and the new data have "
                    f"{data.shape[1]}. Give one row for each prediction, of shape (n, p)."
                )
            data = data.set_axis(self._array_columns, axis=1)
        new = self.design.new_rows(data, response)
        if new.predictors is not None:
            self._check_predictors(new.predictors, new.index[new.complete])
        return new

    def plot(self, ax: Axes | None = None, x: str | None = None) -> Axes:
        """Draw the data alone, darker where more intervals overlap.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.
        x : str, optional
            The predictor on the horizontal axis. By default it is the first.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        effect, ax = vary(self.design, x), canvas.axes(ax)
        y = self.sample.lower, self.sample.upper
        canvas.shade(ax, effect.observed, y, self.sample.weights, canvas.limits(*y))
        canvas.label(ax, effect.label, self.endog_names, levels=effect.levels)
        return ax

    def __repr__(self) -> str:
        return f"<{self.name} model of {self.formula}; call .fit() for its results>"

    if not TYPE_CHECKING:  # which would stop it from finding misspelt attributes

        def __getattr__(self, name: str) -> Any:
            estimator = vars(self).get("estimator")
            if estimator is not None and name in {field.name for field in fields(estimator)}:
                return getattr(estimator, name)
            if not name.startswith("_") and hasattr(self.results, name):
                raise UnavailableError(
                    f"This model has not been fitted. Call .fit() first, as in model.fit().{name}"
                    f"{'()' * callable(getattr(self.results, name))}."
                )
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    # What a model defines.

    #: What to do where no formula gives standard errors.
    without_formula = "Call .bootstrap() on the results, with block= for a series in time."

    @property
    @abstractmethod
    def name(self) -> str:
        """The model's name in ``intervalstats.formula.api``."""

    @property
    @abstractmethod
    def title(self) -> str:
        """The heading of the model's summary."""

    @property
    @abstractmethod
    def results(self) -> Any:
        """The class of the model's results."""

    def _check_predictors(self, x: Predictors, index: Any) -> None:
        """Refuse predictors that this model cannot take, at fit and at prediction."""

    def _check(self, sample: Sample) -> None:
        """Refuse other data that this model cannot take."""


def require_bounded(label: str, ends: tuple[Array, Array], index: Any, why: str) -> None:
    open_ = np.isinf(ends[0]) | np.isinf(ends[1])
    if open_.any():
        sides = [
            side for side, end in zip(("lower", "upper"), ends, strict=True) if np.isinf(end).any()
        ]
        which = f"the {sides[0]} one" if len(sides) == 1 else "both lower and upper ones"
        raise InputError(f"{label} has an open end in {rows(index[open_])} ({which}). {why}")


def _refuse_unknown(unknown: Mapping[str, Any], owner: str, known: Sequence[str]) -> None:
    for name in unknown:
        hint = near_match(_OTHER_NAMES.get(name, name), known)
        raise InputError(
            f"{owner} has no option {quote(name)}.{hint} Its options are {listing(known, 30)}."
        )
