"""Ordinary least squares as the models use it: refusals by name, and a valid covariance."""

import numpy as np
from scipy import sparse

from intervalstats.arrays import Array
from intervalstats.design.sample import Sample
from intervalstats.errors import InputError
from intervalstats.models.base.estimate import Equation, with_intercept
from intervalstats.solvers.least_squares import QR
from intervalstats.wording import count, listing, quote


def reduce(
    x: Array,
    y: Array,
    sample: Sample,
    names: tuple[str, ...],
    alternative: str,
    among: Array | None = None,
) -> QR:
    """The regression's triangle, once the columns (or those ``among`` them) prove identifiable."""
    intercept = sample.x.intercept
    size = (len(names) if among is None else len(among)) + intercept
    if len(sample) < size:
        raise InputError(
            f"There are too few rows: {count(len(sample), 'row')} for the {size:,} coefficients of "
            f"{listing(with_intercept(names, intercept), 8)}. Remove terms{alternative}."
        )
    reduced = QR.of(x, y, sample.weights, intercept)
    if tied := [names[j] for j in reduced.collinear(among)]:
        constant = "constant, and so collinear with the intercept" if intercept else "always zero"
        raise InputError(
            f"The column {quote(tied[0])} is {constant}. Remove it{alternative}."
            if len(tied) == 1
            else f"The columns {listing(tied, 8)} are collinear, so their coefficients cannot be "
            f"told apart. Remove one{alternative}."
        )
    return reduced


def ordinary(
    x: Array, y: Array, sample: Sample, names: tuple[str, ...], alternative: str
) -> Equation:
    """Least squares with the classical covariance; for sampling weights or clusters, a sandwich."""
    reduced = reduce(x, y, sample, names, alternative)
    names, coef = with_intercept(names, reduced.intercept), reduced.with_constant(reduced.slopes)
    df, clusters = sample.sampling.size - len(coef), sample.sampling.clusters
    if df <= 0:
        return Equation(names, coef)
    whitener = reduced.whitener
    if sample.sampling.is_frequency and clusters is None:
        return Equation(names, coef, whitener @ whitener.T * reduced.mean_square / df, df)
    scores = reduced.whiten(x) * (y - Equation(names, coef)(x))[:, None]
    parts = independent_parts(scores @ whitener.T, sample, clusters)
    cov = parts.T @ parts * small_sample_factor(sample, len(coef), clusters)
    return Equation(names, coef, cov, df if clusters is None else len(parts) - 1)


def independent_parts(scores: Array, sample: Sample, clusters: Array | None) -> Array:
    """The rows P for which P'P is the variance of the weighted mean of these scores.

    A repeated row adds variance once for each copy. G clusters get the factor G / (G − 1).
    """
    weights, total = sample.weights, sample.weights.sum()
    if clusters is None:
        return (
            scores
            * ((np.sqrt(weights) if sample.sampling.is_frequency else weights) / total)[:, None]
        )
    codes = np.unique(clusters, return_inverse=True)[1]
    sums = sparse.csr_array((weights / total, (codes, np.arange(len(codes))))) @ scores
    return sums * np.sqrt(len(sums) / max(len(sums) - 1, 1))


def small_sample_factor(sample: Sample, coefficients: int, clusters: Array | None) -> float:
    """What least squares multiplies a sandwich by, as in Stata and statsmodels."""
    return (sample.sampling.size - (clusters is not None)) / (sample.sampling.size - coefficients)


def cluster_label(clusters: Array) -> str:
    return f"cluster ({clusters.max() + 1:,} groups)"
