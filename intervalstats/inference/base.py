"""The one object from which results read their errors, intervals and tests."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.inference.covariance import Covariance
from intervalstats.inference.estimate import Estimate

#: Any function of a fit: its coefficients, some predictions, a marginal effect.
Statistic = Callable[[Estimate], Array]
#: The columns of a tidy table, for a level of 1 − alpha.
Columns = Callable[[float], dict[str, Array]]


@dataclass(frozen=True)
class Contrast:
    """The statistic R b for the coefficients b. Without R, it is the coefficients themselves."""

    matrix: Array | None = None

    def __call__(self, estimate: Estimate) -> Array:
        return self.of(estimate.coef)

    def of(self, rows: Array) -> Array:
        """R times anything with one row for each coefficient, reading only the rows it needs."""
        if self.matrix is None:
            return rows
        used = self.matrix.any(axis=0)
        return self.matrix[:, used] @ rows[used]


class Wald(NamedTuple):
    """The chi-squared statistic of a joint test, with its two numbers of degrees of freedom."""

    statistic: float
    df_num: int
    df_denom: float


def critical_value(df: Any, alpha: float) -> Any:
    """The two-sided critical value of Student's t, or of the normal when ``df`` is infinite."""
    return -np.where(np.isinf(df), special.ndtri(alpha / 2), special.stdtrit(df, alpha / 2))


def tail(df: Any, value: Any) -> Any:
    """The probability above ``value`` under Student's t or the normal."""
    return np.where(np.isinf(df), special.ndtr(-value), special.stdtr(df, -value))


def wald_columns(value: Array, errors: Array, df: Any, null: Any) -> Columns:
    """The test by (value − null) / error, and the limits value ± t · error."""

    def columns(alpha: float) -> dict[str, Array]:
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit has no error
            ratio = (value - null) / errors
        reach = critical_value(df, alpha) * errors
        return {
            "estimate": value,
            "std_err": errors,
            "statistic": ratio,
            "pvalue": 2 * tail(df, np.abs(ratio)),
            "conf_low": value - reach,
            "conf_high": value + reach,
        }

    return columns


class Inference(ABC):
    """An estimate with its sampling distribution, by a formula or by replicates."""

    def __init__(self, estimate: Estimate, covariance: Covariance) -> None:
        self.estimate = estimate
        #: The formula that goes with the sampling design, even where replicates replace it.
        self.covariance = covariance

    @property
    @abstractmethod
    def label(self) -> str:
        """The kind of error, in a word or two."""

    @property
    @abstractmethod
    def notes(self) -> list[str]:
        """What a reader of the errors should know."""

    @property
    @abstractmethod
    def root(self) -> Array:
        """The L for which L L' is the covariance of ``estimate.vector``; NaN where it is unknown.

        Working with L keeps the digits that nearly collinear columns would cost the covariance.
        """

    @property
    @abstractmethod
    def df(self) -> Array:
        """The degrees of freedom for each coefficient."""

    @abstractmethod
    def errors(self, statistic: Statistic) -> Array:
        """The standard error of each element of the statistic."""

    @property
    def trusts_model(self) -> bool:
        """Whether the errors need a correct model, as a likelihood-ratio test does."""
        return False

    @property
    def coef_root(self) -> Array:
        return self.root[self.estimate.positions(self.estimate.shown)]

    @property
    def predicts(self) -> bool:
        """Whether every function of the fit has an error."""
        return bool(self.root.size) and not np.isnan(self.root).any()

    @property
    def least_df(self) -> float:
        return float(self.df.min(initial=np.inf))

    def df_of(self, statistic: Statistic) -> Any:
        """The least degrees of freedom among the coefficients that a statistic may use."""
        if not isinstance(statistic, Contrast):
            return self.least_df
        if statistic.matrix is None:
            return self.df
        return np.where(statistic.matrix != 0, self.df, np.inf).min(axis=1)

    def summarise(self, statistic: Statistic, null: Any = 0) -> Columns:
        """The statistic's row of a tidy table, with the two-sided test that it is ``null``."""
        value = statistic(self.estimate)
        known = self.predicts or isinstance(statistic, Contrast)
        errors = self.errors(statistic) if known else np.full(value.shape, np.nan)
        return wald_columns(value, errors, self.df_of(statistic), null)

    def table(self, statistic: Statistic, alpha: float, null: Any = 0) -> dict[str, Array]:
        return self.summarise(statistic, null)(alpha)

    def limits(self, statistic: Statistic, alpha: float) -> tuple[Array, Array]:
        """Pointwise confidence limits."""
        table = self.table(statistic, alpha)
        return table["conf_low"], table["conf_high"]

    def band(self, x: Predictors, alpha: float) -> tuple[Array, Array]:
        """Confidence limits for predictions, formed on the scale on which the model is linear."""
        low, high = self.limits(lambda estimate: estimate.latent(x), alpha)
        return self.estimate.inverse_link(low), self.estimate.inverse_link(high)

    def wald(self, matrix: Array, null: Any = 0) -> Wald:
        """The joint test of R b = ``null``, by (R b − null)' (R V R')⁻¹ (R b − null)."""
        contrast = Contrast(matrix)
        white = whitener(contrast.of(self.coef_root))
        distance = white @ (contrast(self.estimate) - null)
        return Wald(float(distance @ distance), len(white), float(self.df_of(contrast).min()))


def whitener(root: Array) -> Array:
    """The W for which W'W inverts the covariance L L', leaving out what does not vary."""
    errors = np.linalg.norm(root, axis=1)
    scale = np.divide(1, errors, out=np.zeros(len(errors)), where=errors > 0)
    turn, sizes, _ = np.linalg.svd(root * scale[:, None], full_matrices=False)
    real = sizes > 1e-10
    return turn[:, real].T / sizes[real, None] * scale
