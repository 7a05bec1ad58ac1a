"""Ordinary least squares as the models use it: refusals by name, and a valid covariance."""

import numpy as np

from intervalstats.arrays import Array
from intervalstats.design.sample import Sample
from intervalstats.errors import InputError
from intervalstats.models.base.estimate import Equation, with_intercept
from intervalstats.solvers.least_squares import Reduced
from intervalstats.wording import count, listing, quote


def reduce(
    x: Array,
    y: Array,
    sample: Sample,
    names: tuple[str, ...],
    alternative: str,
    among: Array | None = None,
) -> Reduced:
    """The regression's triangle, once the columns (or those ``among`` them) prove identifiable."""
    intercept = sample.x.intercept
    size = (len(names) if among is None else len(among)) + intercept
    if len(sample) < size:
        raise InputError(
            f"There are too few rows: {count(len(sample), 'row')} for the {size:,} coefficients of "
            f"{listing(with_intercept(names, intercept), 8)}. Remove terms{alternative}."
        )
    reduced = Reduced.of(x, y, sample.weights, intercept)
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
    """Least squares with the classical covariance, or under sampling weights the HC1 sandwich."""
    reduced = reduce(x, y, sample, names, alternative)
    names, coef = with_intercept(names, reduced.intercept), reduced.with_constant(reduced.slopes)
    df = sample.size - len(coef)
    if df <= 0:
        return Equation(names, coef)
    whitener = reduced.whitener
    if sample.counted:
        return Equation(names, coef, whitener @ whitener.T * reduced.mean_square / df, df)
    scores = reduced.whiten(x) * ((y - Equation(names, coef)(x)) * influence_scale(sample))[:, None]
    scores = scores @ whitener.T
    return Equation(names, coef, scores.T @ scores * sample.size / df, df)


def influence_scale(sample: Sample) -> Array:
    """What multiplies a row's score in a sandwich: a repeated row adds variance once per copy."""
    return (np.sqrt(sample.weights) if sample.counted else sample.weights) / sample.weights.sum()
