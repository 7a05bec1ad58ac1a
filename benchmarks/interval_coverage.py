"""How often intervals cover the truth: ``python benchmarks/interval_coverage.py [n]``.

Each of the n samples has 200 rows and its own seed. The bootstrap uses 399 replicates.
"""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats

import intervalstats.formula.api as ismf

N, REPS = 200, 399


def brackets(rng, noise):
    """y = 1 + x/2 + noise, seen only as the unit bracket that holds it."""
    x = rng.uniform(-3, 3, N)
    y = 1 + x / 2 + noise
    return pd.DataFrame({"x": x, "y": y, "lo": np.floor(y), "hi": np.floor(y) + 1})


def ranges(rng, floor):
    """mid y = 1 + mid x / 2 + noise, and spr y = spr x / 2 + a residual of at least ``floor``."""
    mid, spr = rng.uniform(-3, 3, N), rng.uniform(0, 2, N)
    y_mid, y_spr = 1 + mid / 2 + rng.normal(size=N), spr / 2 + floor + rng.uniform(0, 1, N)
    return pd.DataFrame({"lo": y_mid - y_spr, "hi": y_mid + y_spr, "a": mid - spr, "b": mid + spr})


def covers(limits, truth):
    low, high = limits
    return low <= truth <= high


def support_vectors(rng):
    data, found = brackets(rng, rng.normal(size=N)), {}
    for name, options in (("defaults", {}), ("minimin", {"rule": "minimin"})):
        limits = ismf.svr("[lo, hi] ~ x", data, **options).fit().bootstrap(REPS).conf_int()
        found[f"`svr`, {name}: slope, bootstrap"] = covers(limits.loc["x"], 0.5)
        found[f"`svr`, {name}: intercept, bootstrap"] = covers(limits.loc["Intercept"], 1)
    return found


def set_arithmetic(rng):
    free, tight = (ismf.ls("[lo, hi] ~ [a, b]", ranges(rng, floor), "M").fit() for floor in (1, 0))
    limits, at_constraint = (fit.bootstrap(REPS).conf_int() for fit in (free, tight))
    mid, spr = ("mid", "mid([a, b])"), ("spr", "spr([a, b])")
    return {
        "`ls`: mid slope, formula": covers(free.conf_int().loc[mid], 0.5),
        "`ls`: mid slope, bootstrap": covers(limits.loc[mid], 0.5),
        "`ls`: spread slope, bootstrap": covers(limits.loc[spr], 0.5),
        "`ls`: spread slope when residual spreads reach zero, bootstrap": covers(
            at_constraint.loc[spr], 0.5
        ),
    }


def likelihood(rng):
    data = brackets(rng, rng.normal(size=N))
    model = ismf.intreg("[lo, hi] ~ x", data)
    at_2 = model.fit().get_prediction({"x": [2]}).summary_frame().iloc[0]
    groups = np.arange(N) // 4
    shared = brackets(rng, (rng.normal(size=N // 4)[groups] + rng.normal(size=N)) / np.sqrt(2))
    clustered = ismf.intreg("[lo, hi] ~ x", shared).fit("cluster", {"groups": groups})
    return {
        "`intreg`: slope": covers(model.fit().conf_int().loc["x"], 0.5),
        "`intreg`: slope, HC0": covers(model.fit("HC0").conf_int().loc["x"], 0.5),
        "`intreg`: intercept, 50 clusters": covers(clustered.conf_int().loc["Intercept"], 1),
        "`intreg`: mean at x = 2": covers(at_2[["mean_ci_lower", "mean_ci_upper"]], 2),
        "`intreg`: new value at x = 2": covers(
            at_2[["obs_ci_lower", "obs_ci_upper"]], 2 + rng.normal()
        ),
    }


def identification(rng):
    data = brackets(rng, rng.normal(size=N))
    fit = ismf.bounds("[lo, hi] ~ x", data).fit()
    slope, at_2 = fit.conf_int().loc["x"], fit.get_prediction({"x": [2]}).conf_int().iloc[0]
    # A prediction's weights are 1 + x₀x/3, so its bounds are E|1 + x₀x/3| / 2 either side.
    return {
        "`bounds`: slope, truth inside the bounds": covers(slope, 0.5),
        "`bounds`: slope, truth at the upper bound": covers(slope, 0.5 + 1.5 / 3 / 2),
        "`bounds`: prediction at x = 2, truth at the upper bound": covers(at_2, 2 + 1.25 / 2),
    }


def imprecise(rng):
    data = brackets(rng, rng.normal(size=N))
    exact, coarse = (ismf.lir(f"{y} ~ x", data, beta=0.15).fit() for y in ("y", "[lo, hi]"))
    residuals = np.sort(np.abs(data.y - 1 - data.x / 2))
    quantile = residuals[exact.k_lower], residuals[exact.k_upper - 1]
    level = f"guaranteed {exact.guaranteed_level:.1%}, linLIR's level {exact.confidence_level:.1%}"
    return {
        f"`lir`, exact data: residual median ({level})": covers(quantile, stats.norm.ppf(0.75)),
        "`lir`, exact data: true line undominated": exact.is_undominated(1, 0.5),
        "`lir`, brackets: true line undominated": coarse.is_undominated(1, 0.5),
    }


def one_sample(seed):
    rng, found = np.random.default_rng(seed), {}
    for study in (support_vectors, set_arithmetic, likelihood, identification, imprecise):
        found |= study(rng)
    return found


if __name__ == "__main__":
    samples = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    hits = pd.DataFrame(Parallel(-1)(delayed(one_sample)(seed) for seed in range(samples)))
    print(
        f"{samples:,} samples; at 95% the simulation's error is {(0.0475 / samples) ** 0.5:.1%}\n"
    )
    print("| Interval | Coverage |\n| --- | --- |")
    for name, share in hits.mean().items():
        print(f"| {name} | {share:.1%} |")
