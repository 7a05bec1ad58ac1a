"""Standard errors, tests and confidence intervals, from a formula or from the bootstrap."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from intervalstats.arrays import Array, blocks
from intervalstats.design.predictors import Predictors
from intervalstats.design.sample import Sample
from intervalstats.errors import InputError
from intervalstats.models.base.estimate import Estimate
from intervalstats.models.base.model import Model
from intervalstats.wording import count, listing

Function = Callable[[Predictors], Array]


def critical_value(df: Any, alpha: float) -> Any:
    """The two-sided critical value of Student's t, or of the normal when ``df`` is infinite."""
    return np.where(np.isinf(df), special.ndtri(1 - alpha / 2), special.stdtrit(df, 1 - alpha / 2))


def formula_covariance(estimate: Estimate) -> Array:
    """Each equation's covariance on the diagonal. The rest is unknown, and so NaN."""
    cov, first = np.full((len(estimate.coef),) * 2, np.nan), 0
    for block in estimate.equations.values():
        own = slice(first, first + len(block.coef))
        cov[own, own] = np.nan if block.cov is None else block.cov
        first = own.stop
    return cov


def formula_columns(estimate: Estimate, alpha: float) -> dict[str, Array]:
    """Wald inference for the equations that have a covariance, and NaN for the others."""
    error, df = [np.zeros(0)], [np.zeros(0)]
    for block in estimate.equations.values():
        size = len(block.coef)
        error.append(np.full(size, np.nan) if block.cov is None else np.sqrt(np.diag(block.cov)))
        df.append(np.full(size, float(block.df)))
    coef, se, freedom = estimate.coef, np.concatenate(error), np.concatenate(df)
    reach = critical_value(freedom, alpha) * se
    return {**_wald(coef, se, freedom), "conf_low": coef - reach, "conf_high": coef + reach}


def _wald(coef: Array, se: Array, df: Array) -> dict[str, Array]:
    with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
        statistic = coef / se
    size = np.abs(statistic)
    tail = np.where(np.isinf(df), special.ndtr(-size), special.stdtr(df, -size))
    return {"std_err": se, "statistic": statistic, "pvalue": 2 * tail}


@dataclass(frozen=True)
class Refit:
    """One replicate: the fit with new weights, kept as its coefficients and its function."""

    model: Model
    sample: Sample
    keys: list[tuple[str, str]]
    selects: bool
    keep_function: bool

    def __call__(self, weights: Array) -> tuple[Array, Function | None]:
        drawn = self.sample.reweighted(weights)
        estimate = self.model._estimate(drawn)
        coef = dict(zip(estimate.keys, estimate.coef, strict=True))
        # A column that did not vary has no estimate, though to a lasso it is simply not selected.
        if self.keys and not self.selects:
            lost = {key[1] for key in self.keys if key not in coef}
            if lost := lost | (_without_effect(drawn.x) - self._always_without_effect):
                raise InputError(f"{listing(sorted(lost))} did not vary in the rows drawn.")
        function = estimate.function if self.keep_function else None
        return np.array([coef.get(key, 0.0) for key in self.keys]), function

    @cached_property
    def _always_without_effect(self) -> set[str]:
        return _without_effect(self.sample.x)


def _without_effect(x: Predictors) -> set[str]:
    """The predictors that are constant beside an intercept, or zero without one."""
    varies = [(end != (end[0] if x.intercept else 0)).any(axis=0) for end in (x.lower, x.upper)]
    return {name for name, *ends in zip(x.names, *varies, strict=True) if not any(ends)}


@dataclass(frozen=True)
class Bootstrap:
    """The replicates that succeeded, and how they were drawn."""

    coef: Array  # one row for each replicate
    functions: list[Function]
    failures: Counter[str]
    seed: int
    unit: str

    def columns(self, estimate: Estimate, constrained: Array, alpha: float) -> dict[str, Array]:
        """Percentile intervals, and normal tests for the coefficients that are free."""
        low, high = self.percentiles(self.coef, alpha)
        tests = _wald(estimate.coef, self.coef.std(axis=0, ddof=1), np.full(len(low), np.inf))
        for name in ("statistic", "pvalue"):
            tests[name][constrained] = np.nan
        return {**tests, "conf_low": low, "conf_high": high}

    def band(self, x: Predictors, alpha: float) -> tuple[Array, Array]:
        rows = blocks(len(x), len(self.functions), cells=2**22)  # bounds the memory
        parts = [
            self.percentiles(np.array([function(part) for function in self.functions]), alpha)
            for part in map(x.take, rows)
        ]
        low, high = zip(*parts, strict=True)
        return np.concatenate(low), np.concatenate(high)

    @staticmethod
    def percentiles(values: Array, alpha: float) -> tuple[Array, Array]:
        """The (B + 1)α/2-th smallest and largest of B values."""
        if not values.size:
            return np.zeros(0), np.zeros(0)
        low, high = np.quantile(values, [alpha / 2, 1 - alpha / 2], axis=0, method="weibull")
        return low, high

    @property
    def notes(self) -> list[str]:
        failed = self.failures.total()
        notes = [
            f"Inference is from {count(len(self.coef), 'bootstrap replicate')} of {self.unit} "
            f"(seed {self.seed}), with any tuning values held fixed."
        ]
        if failed:
            cause, times = self.failures.most_common(1)[0]
            notes.append(
                f"{failed:,} of {failed + len(self.coef):,} replicates failed and are left out, "
                f"which can make the intervals too narrow. The commonest cause ({times:,}): {cause}"
            )
        return notes


@dataclass(frozen=True)
class Prediction:
    """Predictions with their uncertainty, as :meth:`Results.get_prediction` returns them."""

    _frame: Callable[[float], pd.DataFrame]

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The predictions, and the limits of their ``1 - alpha`` intervals."""
        return self._frame(alpha)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """The limits of the confidence intervals alone."""
        return self._frame(alpha).filter(regex="(?<!obs_)ci_")
