"""Truncated samples of about 150 rows, under a right model and the default options."""

import numpy as np
import pandas as pd
from studies.small import brackets, holds, skipping_fits_without_maximum

import intervalstats.formula.api as ismf


def below_a_limit(rng):
    x = rng.normal(size=200)
    data = brackets(x / 2 + rng.normal(size=200), 0.25, x=x).query("hi <= 0.75")
    fit = ismf.intreg("[lo, hi] ~ x", data, truncated=(None, 0.75)).fit()
    mean = fit.get_prediction({"x": [0]}).conf_int()
    return holds("Top quarter unseen: slope", fit.conf_int().loc["x"], 0.5) | holds(
        "Top quarter unseen: mean", mean, 0
    )


def delayed_entry(rng):
    x, entry = rng.normal(size=250), rng.uniform(0, 1.2, 250)
    time, end = np.exp(x / 2) * rng.weibull(1.5, 250), entry + 1.5
    ends = {"lo": np.minimum(time, end), "hi": np.where(time > end, np.inf, time)}
    data = pd.DataFrame({"x": x, "entry": entry, **ends})[time > entry]
    fit = ismf.intreg("[lo, hi] ~ x", data, "weibull", truncated=("entry", None)).fit()
    late = fit.get_prediction({"x": [0]}, "quantile", q=0.9).conf_int()
    return holds("Delayed entry: slope", fit.conf_int().loc["x"], 0.5) | holds(
        "Delayed entry: 0.9 quantile", late, np.log(10) ** (1 / 1.5)
    )


STUDIES = [skipping_fits_without_maximum(study) for study in (below_a_limit, delayed_entry)]
