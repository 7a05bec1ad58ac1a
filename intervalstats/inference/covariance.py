"""The choices of ``cov_type``: the sandwich's meat, its corrections and its degrees of freedom."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from intervalstats.arrays import Array, dense, scale_rows
from intervalstats.errors import InputError
from intervalstats.sampling import Sampling

COV_TYPES = ("nonrobust", "HC0", "HC1", "cluster", "HAC")


@dataclass(frozen=True)
class Covariance:
    """A formula for the variance of a weighted sum of scores, under a sampling design."""

    kind: str
    sampling: Sampling
    maxlags: int = 0
    use_t: bool | None = None
    #: Whether the user asked for this kind.
    chosen: bool = False

    @classmethod
    def default(cls, sampling: Sampling, has_model: bool = False) -> "Covariance":
        """Trust the model only where nothing in the design speaks against it."""
        if sampling.is_grouped:
            return cls("cluster", sampling)
        return cls("nonrobust" if has_model and sampling.is_frequency else "HC1", sampling)

    def meat(self, scores: Any) -> Array:
        """The variance of Σᵢ wᵢ scoresᵢ.

        With clusters it is Σ_h n_h / (n_h − 1) Σ_c (t_c − t̄_h)(t_c − t̄_h)', where t_c is the total
        of cluster c and stratum h has n_h of them.
        """
        return dense(sum(left.T @ right for left, right in self._products(scores)))

    def variances(self, scores: Array) -> Array:
        """The diagonal of the meat alone."""
        products = self._products(scores)
        return np.maximum(sum(np.einsum("ij,ij->j", left, right) for left, right in products), 0)

    def _products(self, scores: Any) -> list[tuple[Any, Any]]:
        """Pairs (A, B) whose products A'B add up to the meat."""
        design, n = self.sampling, len(self.sampling.weights)
        if self.kind == "HAC":
            weighted = scale_rows(design.weights, scores)
            return [(weighted, self._bartlett(weighted))]
        if self.kind != "cluster":  # a repeated row adds its variance once for each copy
            size = np.sqrt(design.weights) if design.is_frequency else design.weights
            return [(weighted := scale_rows(size, scores), weighted)]

        stratum, drawn, copies = design.stratum_of_unit, design.units_by_stratum, design.copies
        totals = sparse.csr_array((design.weights, (design.unit, np.arange(n)))) @ scores
        own = scale_rows(np.sqrt((drawn / (drawn - 1))[stratum] / copies), totals)
        if design.strata is None:  # the scores add up to zero, so there is nothing to centre
            return [(own, own)]
        share = 1 / np.sqrt(drawn - 1)[stratum]
        centre = sparse.csr_array((share, (stratum, np.arange(len(stratum))))) @ totals
        return [(own, own), (centre, -centre)]

    def _bartlett(self, scores: Any) -> Any:
        """Each row plus its neighbours, the one at lag l with Newey and West's 1 − l / (L + 1)."""
        lags = np.arange(-self.maxlags, self.maxlags + 1)
        window = 1 - np.abs(lags) / (self.maxlags + 1)
        if sparse.issparse(scores):
            return sparse.diags_array(window, offsets=lags, shape=(scores.shape[0],) * 2) @ scores
        from scipy.signal import oaconvolve  # slow to import

        return oaconvolve(scores, window[:, None], mode="same", axes=0)

    def correction(self, coefficients: Any, least_squares: bool) -> Any:
        """What the sandwich is multiplied by, for an equation with this many coefficients.

        These are the factors of statsmodels and Stata. Like R's survey, a design with strata has
        none beyond the meat's own.
        """
        n = self.sampling.size
        left = np.where(n > coefficients, n - coefficients, np.nan)
        if self.kind == "HC1":
            return n / left
        if self.kind == "cluster" and least_squares and self.sampling.strata is None:
            return (n - 1) / left
        return left / left

    def df_resid(self, coefficients: Any) -> Any:
        if self.kind == "cluster":
            return np.full(np.shape(coefficients), self.sampling.df)
        return self.sampling.size - coefficients

    def df(self, coefficients: Any, least_squares: bool) -> Any:
        """The degrees of freedom of a test; infinite for the normal distribution."""
        classical = self.kind == "nonrobust" or not self.sampling.is_frequency
        usual = self.kind == "cluster" or (least_squares and classical)
        use_t = usual if self.use_t is None else self.use_t
        return np.where(use_t, self.df_resid(coefficients), np.inf)

    @property
    def label(self) -> str:
        return f"HAC ({self.maxlags:,} lags)" if self.kind == "HAC" else self.kind

    @property
    def description(self) -> str:
        """What the errors assume, to follow the words "Standard errors"."""
        if self.kind == "cluster":
            return f"allow for the sampling of {self.sampling.units_label}"
        if self.kind == "HAC":
            return "allow for autocorrelation, with the rows in the order of time"
        ignored = ["clusters and strata"] * self.sampling.is_grouped
        if self.kind == "nonrobust":
            ignored += ["sampling weights"] * (not self.sampling.is_frequency)
        claim = "assume that the model is right" if self.kind == "nonrobust" else "are robust"
        if ignored:
            return f"{claim}, and take no account of the {' or the '.join(ignored)}"
        return claim + (", as sampling weights require" * (not self.sampling.is_frequency))


def require_series(sampling: Sampling, option: str, length: int) -> None:
    """Refuse a method for time series unless the rows can be one series, longer than this."""
    if sampling.is_grouped or sampling.has_repeats:
        raise InputError(
            f"{option} treats the rows as one series in time, so it cannot be combined with "
            "groups, strata or frequency weights. For several series, give groups alone."
        )
    if 2 * length > len(sampling.weights):
        raise InputError(
            f"{option} can be at most half of the {len(sampling.weights):,} rows, not {length:,}."
        )
