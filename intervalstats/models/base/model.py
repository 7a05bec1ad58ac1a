"""The base of all models."""

import copy
import inspect
import sys
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.design import from_arrays
from intervalstats.design.effects import vary
from intervalstats.design.predictors import Predictors
from intervalstats.design.rows import MissingRule
from intervalstats.design.sample import Sample, build_design
from intervalstats.design.specification import NewRows
from intervalstats.errors import InputError
from intervalstats.models.base.estimate import Estimate
from intervalstats.report import canvas
from intervalstats.report.canvas import Axes
from intervalstats.resampling.folds import Fold, Splitting
from intervalstats.resampling.parallel import check_jobs
from intervalstats.wording import listing, near_match, quote, rows

_OTHER_NAMES = {"lambda": "lam", "lambda_": "lam", "alpha": "lam", "random_state": "seed"}


@dataclass(frozen=True)
class _Formula:
    text: str
    data: Any
    variables: Mapping[str, Any]


class Model:
    """Data and options, ready to be fitted. These options are common to all models.

    Parameters
    ----------
    endog : array_like
        The response: shape (n, 2) for the two ends, :class:`~intervalstats.Intervals`, a pandas
        interval column, or n numbers.
    exog : array_like, optional
        The predictors, without a constant: a table, or an array of shape (n, p) or, for
        intervals, (n, p, 2).
    weights : str or array_like, optional
        A column's name or one weight for each row. Whole numbers act as repeated rows;
        other weights are sampling weights.
    missing : {"drop", "raise"}
        For rows with a missing predictor, or with both ends missing.
    missing_end : {"raise", "open", "drop"}
        For rows with one end missing.
    cv : int or splitter, optional
        The folds that choose any tuning value left at ``None``.
    groups : str or array_like, optional
        Clusters. Rows with one label share a fold and are resampled together, and standard errors
        allow for their dependence.
    seed : int
        The seed of the folds.
    n_jobs : int, optional
        Processes for the folds, as in joblib.
    intercept : bool
        For arrays only; a formula says ``0 +`` instead.
    """

    #: The estimator's name in ``intervalstats.formula.api``.
    name: ClassVar[str]
    default_folds: ClassVar[int] = 10
    #: Whether the estimator needs an indicator for every level of a factor.
    by_level: bool = False

    def __init__(
        self,
        endog: Any,
        exog: Any = None,
        *,
        weights: Any = None,
        weight_type: str | None = None,
        missing: str = "drop",
        missing_end: str = "raise",
        cv: Any = None,
        groups: Any = None,
        seed: int = 0,
        n_jobs: int | None = None,
        intercept: bool = True,
        **unknown: Any,
    ) -> None:
        if unknown:
            raise self._unknown_option(next(iter(unknown)))
        rule = MissingRule(
            checks.choice("missing", missing, ("drop", "raise")),
            checks.choice("missing_end", missing_end, ("raise", "open", "drop")),
        )
        self.splitting = Splitting.of(cv, seed, self.default_folds)
        self.n_jobs = check_jobs(n_jobs)
        self._exog_names: list[str] | None = None
        if not isinstance(endog, _Formula):
            text, frame, self._exog_names = from_arrays.tabulate(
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
            strata=None,
            by_level=self.by_level,
            takes_bar=False,
        )
        self._check_predictors(self.sample.x, self.sample.index)
        self._check(self.sample)

    @classmethod
    def from_formula(cls, formula: str, data: Any, *args: Any, **options: Any) -> Self:
        """The model for a formula and a table. Options are those of the class."""
        caller = sys._getframe(1)
        while caller.f_back and caller.f_globals.get("__name__") == "intervalstats.formula.api":
            caller = caller.f_back
        variables = ChainMap(dict(caller.f_locals), caller.f_globals)
        return cls(_Formula(formula, data, variables), None, *args, **options)

    @classmethod
    def options(cls) -> list[inspect.Parameter]:
        """The estimator's own options, then the common ones that a formula can take."""
        found = {**inspect.signature(cls).parameters, **inspect.signature(Model).parameters}
        return [
            parameter
            for name, parameter in found.items()
            if name not in ("endog", "exog", "intercept")
            and parameter.kind != parameter.VAR_KEYWORD
        ]

    def _unknown_option(self, name: str) -> InputError:
        known = [parameter.name for parameter in self.options()]
        hint = near_match(_OTHER_NAMES.get(name, name), known)
        return InputError(
            f"{self.name} has no option {quote(name)}.{hint} Its options are {listing(known, 30)}."
        )

    @property
    def sample(self) -> Sample:
        """The rows that are fitted, as arrays."""
        return self.design.sample

    @property
    def endog_names(self) -> str:
        return self.design.specification.response.label

    def fit(self) -> Any:
        """Estimate the model, and return its results."""
        raise NotImplementedError

    def plot(self, ax: Axes | None = None, x: str | None = None) -> Axes:
        """The data alone against the predictor ``x``, darker where more intervals overlap."""
        effect, ax, y = (
            vary(self.design, x),
            canvas.axes(ax),
            (self.sample.lower, self.sample.upper),
        )
        canvas.shade(ax, effect.observed, y, self.sample.weights, canvas.limits(*y))
        canvas.label(ax, effect.label, self.endog_names, levels=effect.levels)
        return ax

    def __repr__(self) -> str:
        return f"<{self.name} model of {self.formula}; call .fit() for its results>"

    # What an estimator defines.

    def _check_predictors(self, x: Predictors, index: Any) -> None:
        """Refuse predictors that this estimator cannot take, at fit and at prediction."""

    def _check(self, sample: Sample) -> None:
        """Refuse other data that this estimator cannot take."""

    def _estimate(self, sample: Sample) -> Estimate:
        """Fit any sample from the options alone; resampling calls this without the design."""
        raise NotImplementedError

    def _losses(self, estimate: Estimate, sample: Sample, tau: float) -> dict[str, Array]:
        """Held-out measures, row by row. For a name with ``rmse``, give the squared error."""
        raise NotImplementedError

    # What an estimator can use.

    def _folds(self, sample: Sample) -> list[Fold]:
        return self.splitting.folds(
            sample.weights, sample.sampling.is_frequency, sample.sampling.clusters
        )

    def _detached(self, **options: Any) -> Self:
        """A copy without the data, light enough to send to a worker, with options replaced."""
        bare = copy.copy(self)
        del bare.design
        vars(bare).update(options)
        return bare

    def _new_rows(self, data: Any, response: bool = False) -> NewRows:
        if self._exog_names is not None and not from_arrays.is_table(data):
            data = from_arrays.predictor_frame(data)
            if data.shape[1] != len(self._exog_names):
                raise InputError(
                    f"The model has {len(self._exog_names)} predictors and the new data have "
                    f"{data.shape[1]}. Give one row for each prediction, of shape (n, p)."
                )
            data = data.set_axis(self._exog_names, axis=1)
        new = self.design.specification.new_rows(data, response)
        if new.predictors is not None:
            self._check_predictors(new.predictors, new.index[new.complete])
        return new

    def _require_bounded(self, label: str, ends: tuple[Array, Array], index: Any, why: str) -> None:
        open_ = np.isinf(ends[0]) | np.isinf(ends[1])
        if open_.any():
            raise InputError(f"{label} has an open end in {rows(index[open_])}. {why}")
