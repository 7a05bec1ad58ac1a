"""Fits without one fold, and the prediction intervals that their errors give."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from intervalstats.arrays import Array
from intervalstats.design.sample import Design, Sample
from intervalstats.errors import InputError, IntervalStatsError
from intervalstats.inference.estimator import E, Estimator
from intervalstats.resampling.folds import Fold, Splitting
from intervalstats.resampling.parallel import Runner
from intervalstats.sampling import Sampling


def fit_without(
    fold: Fold, estimator: Estimator[E], design: Design, sampling: Sampling, name: str
) -> tuple[E, Sample]:
    """The fit to the other rows, with its design and its tuning redone, and the rows held out."""
    if not design.sample.sampling.is_grouped:  # tuning inside the fold must respect clusters too
        design = replace(design, sample=replace(design.sample, sampling=sampling))
    weights = sampling.weights
    train, test = design.rebuilt(fold.training(weights), fold.testing(len(weights)))
    try:
        return estimator.fit(train), test
    except IntervalStatsError as error:
        raise type(error)(f"{name} cannot be fitted without one of the folds. {error}") from None


@dataclass(frozen=True)
class Conformal:
    """How far each held-out interval reaches below and above its prediction, shape (n, 2).

    A hidden value lies within its interval, so limits that hold the interval hold the value too.
    """

    excess: Array
    weights: Array
    #: The weight of a new unit, which must be allowed to be worse than all those seen.
    newcomer: float
    unit: str

    @classmethod
    def of(cls, estimator: Estimator[Any], design: Design, sampling: Sampling) -> "Conformal":
        folds = Splitting(None, estimator.splitting.seed, 5).folds(sampling)
        with Runner("Prediction intervals", estimator.n_jobs) as runner:
            parts = runner.map(_excess, [(fold, estimator, design, sampling) for fold in folds])
        totals = np.bincount(sampling.unit, sampling.weights)
        return cls(
            np.vstack(parts),
            np.concatenate([fold.held for fold in folds]),
            float(totals @ (totals / sampling.copies) / totals.sum()),
            "rows" if sampling.clusters is None else "clusters",
        )

    def margins(self, alpha: float, inverse_link: Callable[[Array], Array]) -> Array:
        """What to add below and above a prediction, before the inverse link.

        One margin serves both sides, unless skew or open ends make it clearly wider than two
        margins with α / 2 each. An infinite side never misses, and leaves all α to the other.
        """
        least = self.newcomer / (self.weights.sum() + self.newcomer)
        if alpha < least * (1 - 1e-9):
            raise InputError(
                f"There are too few {self.unit} for a {100 * (1 - alpha):g}% prediction interval, "
                f"since a new one may differ more than any seen. The highest level that these data "
                f"support has alpha={np.ceil(1000 * least) / 1000:g}."
            )
        both = self._quantile(self.excess.max(axis=1), alpha)
        half = self._by_side(alpha / 2)
        if np.isfinite(both):
            pairs = np.array([half, [both, both]])
            apart, together = inverse_link(pairs * [-1, 1]) @ [-1, 1]
            return pairs[0 if apart < together - 0.1 * abs(together) else 1]
        whole = self._by_side(alpha)
        endless = np.isinf(whole) if np.isinf(whole).any() else np.isinf(half)
        return np.where(endless, np.inf, whole) if endless.any() else half

    def _by_side(self, alpha: float) -> Array:
        return np.array([self._quantile(side, alpha) for side in self.excess.T])

    def _quantile(self, scores: Array, alpha: float) -> float:
        """With equal weights, the ⌈(n + 1)(1 − α)⌉-th smallest of n scores."""
        order = np.argsort(scores)
        needed = (1 - alpha) * (self.weights.sum() + self.newcomer) * (1 - 1e-12)
        return float(
            np.append(scores[order], np.inf)[
                np.searchsorted(np.cumsum(self.weights[order]), needed)
            ]
        )


def _excess(fold: Fold, estimator: Estimator[Any], design: Design, sampling: Sampling) -> Array:
    estimate, test = fit_without(
        fold, estimator, design, sampling, "For its held-out errors, the model"
    )
    ends = np.reshape(estimate.latent(test.x), (len(test), -1))
    lower, upper = estimator.link(test.lower), estimator.link(test.upper)
    excess = np.column_stack([ends[:, 0] - lower, upper - ends[:, -1]])
    return np.where(np.isnan(excess), np.inf, excess)  # no prediction holds nothing
