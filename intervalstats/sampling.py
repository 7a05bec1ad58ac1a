"""How the rows were drawn: weights and their type, clusters and strata.

Standard errors, bootstrap replicates and folds all read this one record, so they cannot disagree.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.errors import InputError
from intervalstats.wording import count, listing, quote, rows

WEIGHT_TYPES = ("sampling", "frequency")


@dataclass(frozen=True)
class Sampling:
    """The sampling design of some rows. Rows without weights have frequency weights of one.

    A *unit* is what was drawn independently: a cluster, or else one observation.
    """

    weights: Array
    weight_type: str = "frequency"
    #: A code for each row. No cluster reaches across strata.
    clusters: Array | None = None
    strata: Array | None = None
    #: For each stratum, the units that were drawn but have no row in the fit. They still count,
    #: since it is chance that they have none.
    empty_units: Array | None = None

    @classmethod
    def weighted(cls, weights: Array, weight_type: str | None, index: pd.Index) -> "Sampling":
        """The design for positive weights. Sampling weights are rescaled to a mean of one."""
        fractional = weights != np.round(weights)
        countable = not fractional.any() and weights.sum() < 2**53
        if weight_type is None:
            if countable and (weights != 1).any():
                raise InputError(
                    "The weights are whole numbers, which can mean two things with very different "
                    "standard errors. If a row stands for that many people in the population, as "
                    "in a survey, pass weight_type='sampling'. If the row was observed that many "
                    "times, pass weight_type='frequency'."
                )
            weight_type = "frequency" if countable else "sampling"
        if checks.choice("weight_type", weight_type, WEIGHT_TYPES) == "sampling":
            return cls(weights / weights.mean(), weight_type)
        if not countable:
            cause = f"have a fraction in {rows(index[fractional])}"
            raise InputError(
                "Frequency weights count repeated rows, and these weights "
                f"{cause if fractional.any() else 'are too large to be counts'}. "
                "Correct them, or pass weight_type='sampling'."
            )
        return cls(weights)

    def grouped(self, groups: pd.DataFrame | None, strata: pd.DataFrame | None) -> "Sampling":
        """These weights with clusters and strata, from columns of labels.

        The rows of the fit come first in each frame. Any others are rows that were dropped.
        """
        n = len(self.weights)
        if strata is None:
            clusters = None if groups is None else _codes(groups.iloc[:n])
            if clusters is not None and clusters.max() == 0:
                raise InputError(
                    "groups has the same label in every row, and two or more are needed."
                )
            return Sampling(self.weights, self.weight_type, clusters)

        # Codes follow the order of appearance, so those of the fitted rows come first.
        stratum = _codes(strata)
        size = stratum[:n].max() + 1
        if groups is None:
            clusters, is_empty = None, np.arange(len(stratum)) >= n
        else:
            stratum, label = stratum[: len(groups)], _codes(groups)[: len(stratum)]
            stratum = np.where(label < 0, -1, stratum)
            cluster = _codes(pd.DataFrame({0: stratum, 1: label}))
            clusters = cluster[:n]
            is_empty = (cluster > clusters.max()) & ~pd.Series(cluster).duplicated().to_numpy()
        empty = np.bincount(stratum[is_empty & (stratum >= 0)], minlength=size)[:size]
        sampling = Sampling(self.weights, self.weight_type, clusters, stratum[:n], empty)
        if len(lonely := np.flatnonzero(sampling.units_by_stratum < 2)):
            first = np.unique(stratum[:n], return_index=True)[1][lonely]
            names = [", ".join(map(str, row)) for row in strata.iloc[first].itertuples(index=False)]
            subject = f"stratum {quote(names[0])} has" if len(names) == 1 else ""
            raise InputError(
                f"The {subject or f'strata {listing(names)} each have'} only one "
                f"{'row' if groups is None else 'cluster'}, and a variance needs two. Merge such a "
                "stratum with a similar one, keeping their clusters apart. To study a part of a "
                "survey, keep all its rows and give the others a weight of 0."
            )
        return sampling

    def take(self, keep: Array, weights: Array) -> "Sampling":
        """The design of some of the rows, with new weights for them."""
        return replace(
            self,
            weights=weights if self.is_frequency else weights / weights.mean(),
            clusters=None if self.clusters is None else self.clusters[keep],
            strata=None if self.strata is None else self.strata[keep],
        )

    @property
    def is_frequency(self) -> bool:
        return self.weight_type == "frequency"

    @property
    def is_grouped(self) -> bool:
        """Whether there are clusters or strata."""
        return self.clusters is not None or self.strata is not None

    @property
    def has_repeats(self) -> bool:
        """Whether a row stands for several observations."""
        return self.is_frequency and bool((self.weights != 1).any())

    @property
    def size(self) -> int:
        """The number of observations, counting a row as often as a frequency weight says."""
        return round(self.weights.sum()) if self.is_frequency else len(self.weights)

    @cached_property
    def unit(self) -> Array:
        """Each row's cluster, numbered from zero; without clusters, its position."""
        return np.arange(len(self.weights)) if self.clusters is None else _codes(self.clusters)

    @cached_property
    def copies(self) -> Array:
        """How many units each number in ``unit`` stands for: more than one for a repeated row."""
        if self.clusters is None and self.is_frequency:
            return self.weights
        return np.ones(self.unit.max() + 1)

    @cached_property
    def stratum_of_unit(self) -> Array:
        stratum = np.zeros(len(self.copies), dtype=int)
        if self.strata is not None:
            stratum[self.unit] = self.strata
        return stratum

    @cached_property
    def units_by_stratum(self) -> Array:
        """The number n_h of units that were drawn in each stratum."""
        empty = np.zeros(1) if self.empty_units is None else self.empty_units
        filled = np.bincount(self.stratum_of_unit, self.copies, len(empty))
        return np.round(filled + empty).astype(int)

    @property
    def df(self) -> int:
        """The design's degrees of freedom: units minus strata, among the rows of the fit."""
        return max(round(self.copies.sum()) - len(self.units_by_stratum), 1)

    @property
    def units_label(self) -> str:
        """``'31 clusters in 15 strata'``, ``'rows'``."""
        label = "observations" if self.has_repeats else "rows"
        if self.clusters is not None:
            label = count(len(self.copies), "cluster")
        if self.strata is not None:
            number = len(self.units_by_stratum)
            label += f" in {number:,} {'stratum' if number == 1 else 'strata'}"
        return label


def _codes(labels: pd.DataFrame | Array) -> Array:
    """Codes 0, 1, … for the distinct rows, in order of appearance, and -1 for a missing label."""
    if not isinstance(labels, pd.DataFrame):
        return pd.factorize(labels)[0]
    numbers = labels.groupby(list(labels.columns), sort=False, observed=True).ngroup()
    return pd.factorize(numbers)[0]
