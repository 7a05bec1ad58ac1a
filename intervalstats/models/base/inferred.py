"""The second layer of all results: errors, confidence intervals and the bootstrap."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.errors import InputError, UnavailableError
from intervalstats.inference import hypotheses
from intervalstats.inference.base import Contrast, Inference
from intervalstats.inference.covariance import require_series
from intervalstats.inference.estimator import E
from intervalstats.inference.held_out import Conformal
from intervalstats.inference.replicates import ByReplicates
from intervalstats.models.base.fitted import Fitted, M
from intervalstats.resampling.bootstrap import Scheme


@dataclass(frozen=True)
class Prediction:
    """Predictions with their uncertainty, as ``get_prediction`` returns them."""

    _frame: Callable[[float], pd.DataFrame]

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give the predictions with the limits of their intervals.

        Parameters
        ----------
        alpha : float
            The intervals have the level ``1 - alpha``.

        Returns
        -------
        DataFrame
            One row for each prediction.
        """
        return self._frame(checks.proportion("alpha", alpha))

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give the limits of the confidence intervals alone.

        Parameters
        ----------
        alpha : float
            The intervals have the level ``1 - alpha``.

        Returns
        -------
        DataFrame
            One row for each prediction.
        """
        return self.summary_frame(alpha).filter(regex="(?<!obs_)ci_")


class _ByEquation(pd.DataFrame):
    """A frame in which ``frame["spr"]`` picks an equation's rows, as it does in ``params``."""

    def __getitem__(self, key: Any) -> Any:
        is_equation = isinstance(key, str) and key in self.index.get_level_values(0)
        return self.loc[key] if is_equation else super().__getitem__(key)


class Inferred(Fitted[M, E]):
    """A fit with its sampling error. Everything here reads the one inference object."""

    def __init__(self, model: M, estimate: E, inference: Inference) -> None:
        super().__init__(model, estimate)
        self._inference = inference
        self._replicates: ByReplicates | None = None

    @property
    def cov_type(self) -> str | None:
        """The kind of standard error: a choice of ``fit``, ``"bootstrap"``, or None."""
        return self._inference.label.partition(" ")[0] or None

    @property
    def df_resid(self) -> int:
        """Observations minus the first equation's coefficients, or clusters minus strata."""
        return hypotheses.df_resid(self._inference)

    @property
    def use_t(self) -> bool:
        """Whether tests and intervals use Student's t, and not the normal distribution."""
        return bool(np.isfinite(self._inference.df).any())

    def bootstrap(
        self,
        reps: int = 999,
        seed: int = 0,
        n_jobs: int | None = None,
        groups: Any = None,
        *,
        strata: Any = None,
        block: int | None = None,
    ) -> Self:
        """Resample the data, for standard errors, intervals, tests and confidence bands.

        The replicates follow the sampling design of the fit, and keep its tuning values.

        Parameters
        ----------
        reps : int
            The number of replicates.
        seed : int
            The same seed gives the same draws for any ``n_jobs``.
        n_jobs : int, optional
            The number of processes, as in joblib. By default it is the model's.
        groups, strata : str, list of str or array_like, optional
            Clusters and strata to use in place of the model's.
        block : int, optional
            Resample runs of this many rows, for a series in time. After ``cov_type="HAC"`` the
            default is ``maxlags + 1``.

        Returns
        -------
        Results
            New results, with the same estimates.

        Examples
        --------
        >>> import intervalstats as ism, intervalstats.formula.api as ismf
        >>> fit = ismf.svr("[ql, qh] ~ alcohol", ism.datasets.load_wine()).fit()
        >>> fit.bootstrap(99).bse.round(2)["alcohol"].item()
        0.02
        """
        reps, seed = checks.whole("reps", reps, 2), checks.whole("seed", seed, 0)
        design, estimator = self._inference.covariance, self.model.estimator
        sampling, length = design.sampling, design.maxlags + 1
        if groups is not None or strata is not None:
            sampling, length = self.model.sampling(groups, strata), 1
        if block is not None:
            require_series(sampling, "block", length := checks.whole("block", block, 1))
        scheme = Scheme(
            sampling, reps, seed, length, estimator.n_jobs if n_jobs is None else n_jobs
        )
        results = copy.copy(self)
        vars(results).pop("_conformal", None)  # the clusters may have changed
        results._replicates = ByReplicates.draw(
            estimator.tuned(self._fit).fit, self.model.sample, self._fit, scheme, estimator.selects
        )
        results._inference = self._from_replicates(results._replicates)
        return results

    def _from_replicates(self, replicates: ByReplicates) -> Inference:
        """The inference that these results draw from their replicates."""
        return replicates

    def _bootstrapped(self) -> ByReplicates:
        if self._replicates is None:
            raise UnavailableError("These results have no replicates. Call .bootstrap() first.")
        return self._replicates

    @property
    def bootstrap_params(self) -> pd.DataFrame:
        """The coefficients of each replicate."""
        return pd.DataFrame(self._bootstrapped().coef, columns=self._term_index(), copy=True)

    @property
    def bootstrap_failures(self) -> int:
        """The number of replicates that could not be fitted."""
        return self._bootstrapped().failures.total()

    @property
    def _shown(self) -> Contrast:
        """The coefficients of ``params``, in terms of those that the inference is about."""
        return Contrast()

    def _columns(self, alpha: float) -> dict[str, Array]:
        """The columns of :meth:`tidy` that follow the names."""
        columns, constrained = self._inference.table(self._shown, alpha), self._fit.constrained
        if self.model.estimator.selects:
            del columns["statistic"], columns["pvalue"]
            if self._replicates is not None:
                columns["selected"] = (self._replicates.coef != 0).mean(axis=0)
        else:
            columns["statistic"][constrained] = columns["pvalue"][constrained] = np.nan
        if any(block.constrained is not None for block in self._fit.equations.values()):
            columns["at_constraint"] = constrained
        return columns

    def tidy(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give the table of coefficients as a frame.

        Parameters
        ----------
        alpha : float
            The confidence intervals have the level ``1 - alpha``.

        Returns
        -------
        DataFrame
            One row for each coefficient. The columns are ``equation`` (if there are several),
            ``term`` and ``estimate``, and then those that apply of ``std_err``, ``statistic``,
            ``pvalue``, ``conf_low``, ``conf_high``, ``selected`` (the share of replicates in which
            the coefficient is not zero) and ``at_constraint``. Some models add their own.
        """
        table = pd.DataFrame(self._fit.keys, columns=["equation", "term"])
        table["estimate"] = self._fit.coef
        for name, values in self._columns(checks.proportion("alpha", alpha)).items():
            if not np.isnan(values).all():
                table[name] = values
        return table if len(self._fit.shown) > 1 else table.drop(columns="equation")

    def _no_formula(self, what: str) -> UnavailableError:
        if self._fit.influence is not None and self.df_resid <= 0:
            return UnavailableError(f"{what} need more rows than there are coefficients.")
        return UnavailableError(
            f"{what} have no valid formula for this fit. {self.model.without_formula}"
        )

    def _column(self, name: str, what: str, alpha: float = 0.05) -> Array:
        self._require_coefficients()
        columns = self._columns(checks.proportion("alpha", alpha))
        if name not in columns:
            raise UnavailableError(f"{what} are not valid for {self.model.name}. See summary().")
        if np.isnan(columns["std_err"]).all():
            raise self._no_formula(what)
        return columns[name]

    @property
    def bse(self) -> Any:
        """The standard errors, NaN for an equation that has no valid formula."""
        return self._by_term(self._column("std_err", "Standard errors"))

    @property
    def tvalues(self) -> Any:
        """The test statistic for each coefficient being zero."""
        return self._by_term(self._column("statistic", "Test statistics"))

    @property
    def pvalues(self) -> Any:
        """The two-sided p-value for each coefficient being zero."""
        return self._by_term(self._column("pvalue", "P-values"))

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Give confidence limits for the coefficients.

        Parameters
        ----------
        alpha : float
            The intervals have the level ``1 - alpha``.

        Returns
        -------
        DataFrame
            The limits in the columns 0 and 1, as in statsmodels. With two equations,
            ``conf_int()["mid"]`` gives the rows of one.
        """
        limits = [self._column(end, "Intervals", alpha) for end in ("conf_low", "conf_high")]
        frame = _ByEquation if len(self._fit.shown) > 1 else pd.DataFrame
        return frame(np.column_stack(limits), index=self._term_index())

    def cov_params(self, full: bool = False) -> pd.DataFrame:
        """Give the joint covariance of the coefficients of all equations.

        Parameters
        ----------
        full : bool
            Whether to include the parameters that ``params`` leaves out, such as log σ.

        Returns
        -------
        DataFrame
            The covariance, with NaN for an equation that has no valid formula.
        """
        self._require_coefficients()
        root, index = self._shown.of(self._inference.coef_root), self._term_index()
        if np.isnan(root).all():
            raise self._no_formula("Covariances")
        hidden = [block for block in self._fit.equations.values() if block.auxiliary]
        if checks.flag("full", full) and hidden:
            names = [name for block in hidden for name in block.names]
            root, index = self._inference.root, index.append(pd.Index(names))
        return pd.DataFrame(root @ root.T, index, index)

    def get_prediction(self, data: Any = None) -> Prediction:
        """Predict, with a confidence interval for each prediction.

        Parameters
        ----------
        data : DataFrame, optional
            The predictors. By default, the fitted rows.

        Returns
        -------
        Prediction
            Call its ``summary_frame(alpha)`` for the table.

        Examples
        --------
        >>> import intervalstats as ism, intervalstats.formula.api as ismf
        >>> fit = ismf.intreg("[ql, qh] ~ alcohol", ism.datasets.load_wine()).fit()
        >>> fit.get_prediction({"alcohol": [12]}).conf_int().round(2).to_numpy()
        array([[6.14, 6.27]])
        """
        new = self._rows(data)
        names = list(self._prediction_columns(self.model.sample.x.take(slice(1)), 0.05))

        def frame(alpha: float) -> pd.DataFrame:
            values = new.spread_out(
                lambda x: np.column_stack(list(self._prediction_columns(x, alpha).values())),
                (len(names),),
            )
            return pd.DataFrame(values, index=new.index, columns=names)

        return Prediction(frame)

    def predict_interval(self, data: Any = None, alpha: float = 0.05) -> pd.DataFrame:
        """Give limits that hold a new row's hidden value, or its whole range.

        They are conformal: the prediction, widened by a quantile of the held-out errors in five
        folds. That assumes only that new rows are like the fitted ones, not that the model is
        right. The first call fits the model five more times, with its tuning.

        Parameters
        ----------
        data : DataFrame, optional
            The predictors. By default, the fitted rows.
        alpha : float
            The limits hold a new row with a probability of about ``1 - alpha`` or more.

        Returns
        -------
        DataFrame
            The columns ``lower`` and ``upper``. A side on which many rows are open is infinite.

        Examples
        --------
        >>> import intervalstats as ism, intervalstats.formula.api as ismf
        >>> fit = ismf.svr("[ql, qh] ~ alcohol", ism.datasets.load_wine()).fit()
        >>> fit.predict_interval({"alcohol": [10]}).round(1).to_numpy()
        array([[3.4, 7.4]])
        """
        alpha, new = checks.proportion("alpha", alpha), self._rows(data)
        if self._inference.covariance.kind == "HAC":
            raise InputError(
                "Conformal intervals need rows whose order does not matter, and this fit treats "
                "its rows as a series in time. Give the model groups= that cut the series into "
                "long stretches, such as months, and leave out cov_type and block."
            )
        margins = self._conformal.margins(alpha, self._fit.inverse_link) * [-1, 1]

        def limits(x: Predictors) -> Array:
            ends = np.reshape(self._fit.latent(x), (len(x), -1))[:, [0, -1]] + margins
            return self._fit.inverse_link(np.sort(ends, axis=1))

        return self._by_row(new.spread_out(limits, (2,)), new.index)

    @cached_property
    def _conformal(self) -> Conformal:
        sampling = self._inference.covariance.sampling
        return Conformal.of(self.model.estimator, self.model.design, sampling)

    def _prediction_columns(self, x: Predictors, alpha: float) -> dict[str, Array]:
        if (band := self._band(x, alpha)) is None:
            raise self._no_formula("Confidence intervals for predictions")
        parts = ("lower", "upper") if self.predicts_intervals else ("mean",)
        blocks = [np.reshape(block, (len(x), -1)) for block in (self._fit.predict(x), *band)]
        return {
            part + suffix: block[:, k]
            for k, part in enumerate(parts)
            for suffix, block in zip(("", "_ci_lower", "_ci_upper"), blocks, strict=True)
        }

    def _band(self, x: Predictors, alpha: float) -> tuple[Array, Array] | None:
        """Pointwise confidence limits for the predictions, if there are any."""
        return self._inference.band(x, alpha) if self._inference.predicts else None
