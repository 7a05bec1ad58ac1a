"""The slope of a linear ``svr``, on designs that are unkind to it, with limits by formula.

The truth is the slope of the same loss on 200,000 hidden values. Neither the rule nor the penalty
enters these limits, except to widen them.
"""

from functools import cache

import numpy as np
import pandas as pd

import intervalstats as ism
import intervalstats.formula.api as ismf

LOSSES = ("squared", "absolute", "huber")
ALCOHOL = ism.datasets.load_wine().alcohol.to_numpy()
EDGES = np.array([0, 10, 20, 35, 50, 75, 100, 250])


def rounded(x, y, step=1.0):
    score = np.round(y / step) * step
    return pd.DataFrame({"x": x, "y": y, "lo": score - step / 2, "hi": score + step / 2})


def wine_scores(rng, n=1599):
    x = np.resize(ALCOHOL, n)
    return rounded(x, 1.9 + 0.36 * x + rng.normal(0, 0.65, n))


def capped_income_bands(rng, n=500):
    """Lognormal incomes in seven unequal bands. The top band is given the limit 250."""
    x = rng.integers(1, 8, n)
    y = np.minimum(np.exp(2.8 + 0.2 * x + rng.normal(0, 0.7, n)), 249)
    band = np.searchsorted(EDGES, y)
    return pd.DataFrame({"x": x, "y": y, "lo": EDGES[band - 1], "hi": EDGES[band]})


def detection_limits(rng, n=400):
    """Two groups with the same values around 10, and the limits 8 and 11."""
    x, y = np.arange(n) % 2, rng.normal(10, 2, n)
    limit = np.where(x, 11, 8)
    return pd.DataFrame(
        {"x": x, "y": y, "lo": np.where(y < limit, 0, y), "hi": np.maximum(y, limit)}
    )


def skewed_errors(rng, n=200):
    x = rng.uniform(-3, 3, n)
    return rounded(x, 1 + x / 2 + rng.exponential(size=n), 0.25)


def unequal_variance(rng, n=200):
    x = rng.uniform(-3, 3, n)
    return rounded(x, 1 + x / 2 + np.exp(x / 3) * rng.normal(size=n), 0.25)


@cache
def large_sample_slope(design, loss):
    data = design(np.random.default_rng(10**6), 200_000)
    return ismf.svr("y ~ x", data, loss=loss, lam=1e-7).fit().params["x"]


def study(design):
    def one_sample(rng):
        data, found = design(rng), {}
        for loss in LOSSES:
            low, high = (
                ismf.svr("[lo, hi] ~ x", data, loss=loss, lam=1e-4).fit().conf_int().loc["x"]
            )
            name = f"{design.__name__.replace('_', ' ')}, {loss}"
            found[name] = low - 1e-6 <= large_sample_slope(design, loss) <= high + 1e-6
            found[f"{name}, width"] = high - low
        return found

    return one_sample


DESIGNS = wine_scores, capped_income_bands, detection_limits, skewed_errors, unequal_variance
STUDIES = tuple(map(study, DESIGNS))
