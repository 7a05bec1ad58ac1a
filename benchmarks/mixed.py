"""Time random effects, in CPU seconds: ``python benchmarks/mixed.py [large [effects]]``.

If R has GLMMadaptive, it fits the same rows at its defaults.
"""

import resource
import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd

import intervalstats.formula.api as ismf

PEER = """
if (requireNamespace("GLMMadaptive", quietly = TRUE)) {{
  d <- read.csv("stdin")
  taken <- system.time(fit <- GLMMadaptive::mixed_model(
    cbind(hi, 1 * is.infinite(lo)) ~ t + x, ~ {} | id, d, GLMMadaptive::censored.normal()))
  cat(sprintf("%.1f s, log-likelihood %.3f", sum(taken[1:2]), logLik(fit)))
}}
"""


def visits(groups, size, slope):
    """Groups with a level and perhaps a slope of their own. The lowest 30% are non-detects."""
    rng, group = np.random.default_rng(0), np.repeat(np.arange(groups), size)
    t, x = np.tile(np.linspace(0, 1, size), groups), rng.normal(size=len(group))
    y = t + x / 2 + rng.normal(size=groups)[group] + rng.normal(0, 0.7, len(group))
    y += slope * rng.normal(size=groups)[group] * t
    limit = np.quantile(y, 0.3)
    ends = {"lo": np.where(y < limit, -np.inf, y), "hi": np.maximum(y, limit)}
    return pd.DataFrame({"id": group, "t": t, "x": x, **ends})


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def ours(effects, data):
    """From the formula to the standard errors."""
    fit = ismf.intreg(f"[lo, hi] ~ t + x + ({effects} | id)", data).fit()
    fit.conf_int()
    return fit


def against_peer(effects, slope):
    data = visits(1000, 8, slope)
    fits, times = zip(*(timed(lambda: ours(effects, data)) for _ in range(3)), strict=True)
    print(f"({effects} | id): {np.median(times):.2f} s, log-likelihood {fits[0].llf:.3f}")
    if shutil.which("Rscript"):
        command, rows = ["Rscript", "-e", PEER.format(effects)], data.to_csv(index=False)
        peer = subprocess.run(command, input=rows, capture_output=True, text=True, check=True)
        print("GLMMadaptive:", peer.stdout or "not installed")


def large(effects="1"):
    data = visits(100_000, 10, 0.7 * (effects != "1"))
    fit, taken = timed(lambda: ours(effects, data))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"1,000,000 rows in 100,000 groups: {taken:.1f} s, {peak:.2f} GB for the whole process")
    for name in ("summary", "predict", "random_effects_frame", "get_margeff"):
        print(f"{name}: {timed(getattr(fit, name))[1]:.1f} s")
    print(f"limits of all predictions: {timed(fit.get_prediction().summary_frame)[1]:.1f} s")
    print(f"one imputation: {timed(lambda: fit.impute(1))[1]:.1f} s")


if __name__ == "__main__":
    if sys.argv[1:2] == ["large"]:
        large(*sys.argv[2:])
    else:
        against_peer("1", 0)
        against_peer("1 + t", 0.7)
