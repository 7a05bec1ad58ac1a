"""The base of all results."""

import copy
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.design.specification import NewRows
from intervalstats.errors import ConvergenceError, UnavailableError
from intervalstats.models.base import tables
from intervalstats.models.base.estimate import Estimate
from intervalstats.models.base.inference import (
    Bootstrap,
    Prediction,
    Refit,
    formula_columns,
    formula_covariance,
)
from intervalstats.models.base.model import Model
from intervalstats.report.cells import Cell
from intervalstats.report.summary import Fact, Summary, Table
from intervalstats.resampling.bootstrap import replicate
from intervalstats.wording import count

M = TypeVar("M", bound=Model)
E = TypeVar("E", bound=Estimate)


class Results(Generic[M, E]):
    """A fitted model. Every estimator's results have these attributes and methods."""

    title: str
    #: Whether a prediction is an interval, and so a frame with ``lower`` and ``upper``.
    predicts_intervals: ClassVar[bool] = False
    #: Whether the estimator sets coefficients to zero, which rules out p-values.
    selects: ClassVar[bool] = False
    #: Whether confidence bands come from the bootstrap, once there is one.
    bootstraps_bands: ClassVar[bool] = True

    def __init__(self, model: M, estimate: E, clusters: Array | None = None) -> None:
        self.model, self._fit = model, estimate
        self._clusters = model.sample.sampling.clusters if clusters is None else clusters
        self._bootstrap: Bootstrap | None = None

    def __repr__(self) -> str:
        return f"<{self.model.name} results for {self.model.formula}; see .summary()>"

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return len(self.model.sample)

    @property
    def params(self) -> Any:
        """The coefficients. With two equations, index them first, as in ``params["mid"]``."""
        if not self._fit.equations:
            raise UnavailableError("This fit is a curve and has no coefficients. Use predict().")
        return self._by_term(self._fit.coef)

    def _term_index(self) -> pd.Index:
        keys = self._fit.keys
        if set(self._fit.equations) <= {""}:
            return pd.Index([name for _, name in keys])
        return pd.MultiIndex.from_tuples(keys, names=["equation", "term"])

    def _by_term(self, values: Array) -> Any:
        return pd.Series(values, index=self._term_index())

    # Prediction.

    @cached_property
    def _fitted(self) -> Array:
        return self._fit.function(self.model.sample.x)

    def _by_row(self, values: Array, index: pd.Index | None = None) -> Any:
        index = self.model.sample.index if index is None else index
        if values.ndim == 1:
            return pd.Series(values, index=index, copy=True)
        return pd.DataFrame(values, index=index, columns=["lower", "upper"], copy=True)

    @property
    def fittedvalues(self) -> Any:
        """The predictions for the rows used."""
        return self._by_row(self._fitted)

    def predict(self, data: Any = None) -> Any:
        """One prediction for each row of ``data``, on its index.

        A row with a missing predictor gets NaN. The response's columns are not needed.
        Without ``data`` these are the fitted values.
        """
        if data is None:
            return self.fittedvalues
        new = self.model._new_rows(data)
        shape = (2,) * self.predicts_intervals
        return self._by_row(new.spread_out(self._fit.function, shape), new.index)

    def _rows(self, data: Any, response: bool = False) -> NewRows:
        if data is not None:
            return self.model._new_rows(data, response)
        sample = self.model.sample
        return NewRows(
            sample.index, np.ones(len(sample), bool), sample.x, (sample.lower, sample.upper)
        )

    def get_prediction(self, data: Any = None) -> Prediction:
        """Predictions with pointwise confidence intervals: call ``.summary_frame(alpha)``."""
        new = self._rows(data)
        names = list(self._prediction_columns(self.model.sample.x.take(slice(1)), 0.05))

        def frame(alpha: float) -> pd.DataFrame:
            alpha = checks.proportion("alpha", alpha)
            values = new.spread_out(
                lambda x: np.column_stack(list(self._prediction_columns(x, alpha).values())),
                (len(names),),
            )
            return pd.DataFrame(values, index=new.index, columns=names)

        return Prediction(frame)

    def _prediction_columns(self, x: Predictors, alpha: float) -> dict[str, Array]:
        if (band := self._band(x, alpha)) is None:
            raise self._needs_bootstrap("Confidence intervals for predictions")
        parts = ("lower", "upper") if self.predicts_intervals else ("mean",)
        blocks = [np.reshape(block, (len(x), -1)) for block in (self._fit.function(x), *band)]
        return {
            part + suffix: block[:, k]
            for k, part in enumerate(parts)
            for suffix, block in zip(("", "_ci_lower", "_ci_upper"), blocks, strict=True)
        }

    def _band(self, x: Predictors, alpha: float) -> tuple[Array, Array] | None:
        """Pointwise confidence limits for the predictions, if there are any."""
        return None if self._bootstrap is None else self._bootstrap.band(x, alpha)

    # Inference.

    def bootstrap(
        self, reps: int = 999, seed: int = 0, n_jobs: int | None = None, groups: Any = None
    ) -> Self:
        """New results that carry bootstrap standard errors, intervals and confidence bands.

        Intervals are percentile intervals. Tuning values stay at those of this fit. Replicates
        that cannot be fitted are counted in ``bootstrap_failures`` and reported by the summary.

        Parameters
        ----------
        reps : int
            The number of replicates.
        seed : int
            The same seed gives the same draws for any ``n_jobs``.
        n_jobs : int, optional
            Processes, as in joblib. By default those of the model.
        groups : str or array_like, optional
            A column's name, or a label for each row, to resample whole clusters.
            By default the clusters of the model or of the fit, if there are any.
        """
        reps, seed = checks.whole("reps", reps, 2), checks.whole("seed", seed, 0)
        model, sample = self.model, self.model.sample
        clusters = (
            self._clusters
            if groups is None
            else model.sample.sampling.grouped(model.design.labels(groups, "groups"), None).clusters
        )
        refit = Refit(
            model._detached(**self._tuning()),
            sample,
            self._fit.keys,
            self.selects,
            self.bootstraps_bands,
        )
        fits, failures = replicate(
            refit,
            sample.weights,
            sample.sampling.is_frequency,
            clusters,
            reps,
            seed,
            model.n_jobs if n_jobs is None else n_jobs,
        )
        if len(fits) < max(reps / 2, 2):
            raise ConvergenceError(
                f"{failures.total():,} of {reps:,} bootstrap replicates failed, too many to trust "
                f"the rest. The commonest cause: {failures.most_common(1)[0][0]}"
            )
        unit = "observations" if sample.sampling.size > len(sample) else "rows"
        results = copy.copy(self)
        results._clusters = clusters
        results._bootstrap = Bootstrap(
            np.array([coef for coef, _ in fits]),
            [function for _, function in fits if function is not None],
            failures,
            seed,
            unit if clusters is None else count(int(clusters.max()) + 1, "cluster"),
        )
        return results

    def _replicates(self) -> Bootstrap:
        if self._bootstrap is None:
            raise UnavailableError("These results have no replicates. Call .bootstrap() first.")
        return self._bootstrap

    @property
    def bootstrap_params(self) -> pd.DataFrame:
        """The coefficients of each replicate that succeeded."""
        return pd.DataFrame(self._replicates().coef, columns=self._term_index(), copy=True)

    @property
    def bootstrap_failures(self) -> int:
        """The number of replicates that could not be fitted."""
        return self._replicates().failures.total()

    def _inference(self, alpha: float) -> dict[str, Array]:
        """The columns of :meth:`tidy` that follow the estimate."""
        marks = [
            np.zeros(len(block.coef), bool) if block.constrained is None else block.constrained
            for block in self._fit.equations.values()
        ]
        constrained = np.concatenate([np.zeros(0, bool), *marks])
        if self._bootstrap is None:
            columns = formula_columns(self._fit, alpha)
        else:
            columns = self._bootstrap.columns(self._fit, constrained, alpha)
        if self.selects:
            del columns["statistic"], columns["pvalue"]
            if self._bootstrap is not None:
                columns["selected"] = (self._bootstrap.coef != 0).mean(axis=0)
        if any(block.constrained is not None for block in self._fit.equations.values()):
            columns["at_constraint"] = constrained
        return columns

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """The coefficient table, with one row for each coefficient.

        Its columns are ``equation`` (if there are several), ``term`` and ``estimate``, then those
        that apply of ``std_err``, ``statistic``, ``pvalue``, ``conf_low``, ``conf_high``,
        ``selected`` (the share of replicates in which it is not zero) and ``at_constraint``.
        """
        table = pd.DataFrame(self._fit.keys, columns=["equation", "term"])
        table["estimate"] = self._fit.coef
        for name, values in self._inference(checks.proportion("alpha", alpha)).items():
            if not np.isnan(values).all():
                table[name] = values
        return table if len(self._fit.equations) > 1 else table.drop(columns="equation")

    def _needs_bootstrap(self, what: str) -> UnavailableError:
        return UnavailableError(
            f"{what} have no valid formula for this fit. Use the results of .bootstrap()."
        )

    def _column(self, name: str, what: str, alpha: float = 0.05) -> Array:
        self.params  # noqa: B018 - raises for a fit without coefficients
        columns = self._inference(checks.proportion("alpha", alpha))
        if name not in columns:
            raise UnavailableError(f"{what} are not valid for {self.model.name}. See summary().")
        if np.isnan(columns["std_err"]).all():
            raise self._needs_bootstrap(what)
        return columns[name]

    @property
    def bse(self) -> Any:
        """Standard errors, NaN for an equation that has no valid formula."""
        return self._by_term(self._column("std_err", "Standard errors"))

    @property
    def tvalues(self) -> Any:
        """Each coefficient over its standard error."""
        return self._by_term(self._column("statistic", "Test statistics"))

    @property
    def pvalues(self) -> Any:
        """Two-sided p-values for a zero coefficient."""
        return self._by_term(self._column("pvalue", "P-values"))

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Confidence limits, in the columns 0 and 1 as statsmodels has them."""
        limits = [self._column(end, "Intervals", alpha) for end in ("conf_low", "conf_high")]
        return pd.DataFrame(np.column_stack(limits), index=self._term_index())

    def cov_params(self) -> pd.DataFrame:
        """The coefficients' covariance, NaN where there is no valid formula."""
        self.params  # noqa: B018 - raises for a fit without coefficients
        if self._bootstrap is not None:
            cov = np.atleast_2d(np.cov(self._bootstrap.coef.T))
        elif np.isnan(cov := formula_covariance(self._fit)).all():
            raise self._needs_bootstrap("Covariances")
        return pd.DataFrame(cov, self._term_index(), self._term_index())

    # Reporting.

    def summary(self, alpha: float = 0.05) -> Summary:
        """The model, its fit and its coefficients, to print or to export."""
        design, tidy = self.model.design, self.tidy(alpha)
        notes = [*tables.dropped_notes(design.dropped), *design.notes, *self._notes()]
        if design.sample.sampling.size > 10 * self.nobs:
            notes.append(
                "Whole-number weights count as repeated rows. "
                "If they are survey weights, divide them by their mean."
            )
        if self._bootstrap is not None:
            notes += self._bootstrap.notes
        notes += self._table_notes(tidy)
        return Summary(self.title, self._tables(tidy, alpha), notes, self._facts())

    def _facts(self) -> tuple[list[Fact], list[Fact]]:
        sample, dropped = self.model.sample, sum(self.model.design.dropped.values())
        left: list[Fact] = [("Dep. variable", self.model.endog_names), *self._description()]
        right: list[Fact] = [("Rows used", self.nobs), ("Rows dropped", dropped)]
        if (sample.weights != 1).any():
            left.append(("Weights", "frequency" if sample.sampling.is_frequency else "sampling"))
            right.append(
                (
                    "Sum of weights",
                    sample.sampling.size if sample.sampling.is_frequency else sample.weights.sum(),
                )
            )
        return left, right + self._statistics()

    # What an estimator's results define.

    def _description(self) -> list[Fact]:
        """The settings, for the left of the summary."""
        return []

    def _statistics(self) -> list[Fact]:
        """Measures of fit, for the right of the summary and for comparisons."""
        return []

    def _notes(self) -> list[str]:
        return []

    def _tuning(self) -> dict[str, Any]:
        """The model's options that replicates must hold at their chosen values."""
        return {}

    def _tables(self, tidy: pd.DataFrame, alpha: float) -> list[Table]:
        exact = self._bootstrap is None and any(
            np.isfinite(block.df) for block in self._fit.equations.values()
        )
        return tables.coefficient_tables(tidy, alpha, "t" if exact else "z")

    def _table_notes(self, tidy: pd.DataFrame) -> list[str]:
        return tables.coefficient_notes(tidy, self._bootstrap is not None)

    def _compared(self) -> dict[tuple[str, str], tuple[Cell, Cell]]:
        """For each equation and term, what a comparison shows, and what stands below it."""
        return tables.compared(self._fit.keys, self.tidy())
