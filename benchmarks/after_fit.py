"""Every public method against the fit: ``python benchmarks/after_fit.py [model ...]``.

Each call is timed once on fresh results, in CPU seconds, at 2,000 and 20,000 rows. The data are
narrow (3 predictors), wide (30), or have a factor of 100 levels. The lists at the end give the
calls that take more than three fits and a second, and those that grow fastest with the rows.
"""

import copy
import inspect
import os
import sys
import time

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import intervalstats as ism
import intervalstats.formula.api as ismf
import intervalstats.sklearn

ROWS = 2_000, 20_000
SHAPES = {"narrow": (3, 0), "wide": (30, 0), "levels": (3, 100)}
MODELS = {name: (name, {}) for name in ismf.__all__} | {
    "intreg, lognormal": ("intreg", {"dist": "lognormal"}),
    "intreg, clusters": ("intreg", {"groups": "id"}),
    "intreg, mixed": ("intreg", {}, " + (1 | id)"),
    "intreg, truncated": ("intreg", {"truncated": (10, None)}),
    "crm, series": ("crm", {}, " + lag([lo, hi])"),
    "svr, gaussian": ("svr", {"kernel": "gaussian"}),
    "svr, adaptive": ("svr", {"kernel": "adaptive"}),
    "svr, boosted": ("svr", {"kernel": "boosted"}),
}
#: These refit the model many times.
RESAMPLING = "bootstrap", "predict_interval", "forecast"
#: A kernel on 20,000 rows of many columns takes minutes to fit.
KERNELS = "svr, gaussian", "svr, adaptive", "svr, boosted", "range_svr"


def simulated(n, p, levels):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    y = 20 + data.x0 + np.sin(data.x1) + rng.normal(size=n)
    lower = np.floor(y)
    data = data.assign(lo=lower, hi=lower + rng.integers(1, 3, n), id=rng.integers(200, size=n))
    terms = [f"x{j}" for j in range(p)] + ["C(g)"] * bool(levels)
    return data.assign(g=rng.integers(max(levels, 1), size=n)), " + ".join(terms)


def arguments(name, fit):
    """What a method cannot do without."""
    return {
        "t_test": ["x0 = 0"],
        "wald_test": ["x0 = 0"],
        "compare_lr_test": [fit],
        "predict_quantile": [0.9],
        "predict_cdf": [20],
        "impute": [5],
        "is_undominated": [0, 1],
        "plot_sensitivity": ["x0"],
        "bootstrap": [10],
        "for_group": ["typical"],
        "forecast": [5],
        "plot_forecast": [5],
    }.get(name, [])


def seconds(call):
    start = time.process_time()
    try:
        found = call()
    except ism.IntervalStatsError:  # such as the coefficients of a curve
        return np.nan, None
    if hasattr(found, "summary_frame") and not hasattr(found, "distribution"):  # tests are done
        found.summary_frame()
    if hasattr(found, "as_text"):
        found.as_text()
    plt.close("all")
    return time.process_time() - start, found


def by_formula(data, terms, name, options, more=""):
    terms = "x0" if name == "lir" else terms + more
    took, fit = seconds(lambda: getattr(ismf, name)(f"[lo, hi] ~ {terms}", data, **options).fit())
    yield "fit", took
    for member in (each for each in dir(type(fit)) if fit and not each.startswith("_")):
        # New results and a new inference, so that no call profits from another's caches.
        inference = fit.model.by_formula(fit._fit, fit._inference.covariance)
        fresh = type(fit)(fit.model, copy.copy(fit._fit), inference)

        def call(fresh=fresh, member=member):
            found = getattr(fresh, member)
            return found(*arguments(member, fit)) if inspect.ismethod(found) else found

        yield member, seconds(call)[0]


def by_sklearn(estimator, data):
    x, y = data.filter(like="x"), data[["lo", "hi"]]
    for member, given in (("fit", (x, y)), ("predict", (x,)), ("score", (x, y))):
        yield member, seconds(lambda m=member, g=given: getattr(estimator, m)(*g))[0]


def main(wanted):
    os.environ["TQDM_DISABLE"], found = "1", {}
    plt.switch_backend("agg")
    for n in (200, *ROWS):  # the first round loads the libraries
        for shape, (p, levels) in SHAPES.items() if n in ROWS else [("narrow", (3, 0))]:
            data, terms = simulated(n, p, levels)
            runs = {
                label: by_formula(data, terms, *own)
                for label, own in MODELS.items()
                if shape == "narrow" or not (label == "lir" or (label in KERNELS and n == ROWS[1]))
            }
            for label in intervalstats.sklearn.__all__ if not levels else ():
                runs[label] = by_sklearn(getattr(intervalstats.sklearn, label)(), data)
            for label, run in runs.items():
                if not wanted or label in wanted:
                    found |= {(label, shape, n, member): took for member, took in run}
    times = pd.Series(found).dropna().rename_axis(["model", "shape", "rows", "call"])
    times = times.drop(200, level="rows")
    table = times.to_frame("seconds")
    table["fits"] = (
        times / times.xs("fit", level="call").reindex(times.index.droplevel(3)).to_numpy()
    )
    table = table.drop(list(RESAMPLING), level="call", errors="ignore")
    slow = table.query("seconds > 1 and fits > 3").sort_values("seconds", ascending=False)
    print(f"{len(slow)} of {len(table):,} calls take more than three fits and one second.")
    print(slow.round(1).to_string() if len(slow) else "")
    by_size = times.unstack("rows").dropna()
    growth = (by_size[ROWS[1]] / by_size[ROWS[0]])[by_size[ROWS[1]] > 0.3]
    print("\nThe largest growth for ten times the rows, among calls of over 0.3 s:")
    print(growth.nlargest(12).round(1).to_string())


if __name__ == "__main__":
    main(sys.argv[1:])
