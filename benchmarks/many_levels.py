"""Factors with many levels: ``python -m benchmarks.many_levels [times | cap] [--cpu]``.

``times`` compares each fit with the same fit without the factor. A time is the median of three
runs, from formula and DataFrame to results, and ``--cpu`` counts processor time, for a busy
machine. Memory is the peak that the fit allocates. ``cap`` runs large fits in processes whose
address space is capped at 2 GB (Linux only). Each must end in a result or in a TooLargeError.
"""

import os
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pandas as pd

import intervalstats as ism
import intervalstats.formula.api as ismf
from benchmarks.speed import duration, header, row

clock = time.process_time if "--cpu" in sys.argv else time.perf_counter

POINTS = ["intreg", "bounds", "svr"]
LEAST_SQUARES = ["bounds", "ls", "cm", "minmax", "crm", "ccrm"]
CAPPED = [("lasso", 300), ("lasso_ir", 300), ("ls", 5000), ("intreg", 5000), ("lasso", 5000)]


def fitting(name, n, levels):
    """The default fit, with and without the factor, on three predictors and a fixed effect.

    Points are rounded. The widths of ranges have multiplied noise, so about a row a level binds.
    """
    rng = np.random.default_rng(0)
    x, codes = rng.normal(size=(n, 3)), rng.permutation(n) % levels
    y = x @ [1, -1, 0.5] + rng.normal(size=levels)[codes] + rng.normal(size=n)
    data = pd.DataFrame(x).add_prefix("x").assign(g=pd.Series(codes).map("g{:04}".format))
    if name in POINTS:
        data, terms = data.assign(lo=np.round(y) - 0.5, hi=np.round(y) + 0.5), "x0"
    else:
        own = rng.uniform(size=n)
        spr = (own + rng.uniform(0.5, 1.5, levels)[codes]) * rng.gamma(8, 1 / 8, n)
        data = data.assign(lo=y - spr, hi=y + spr, a=x[:, 0] - own, b=x[:, 0] + own)
        terms = "[a, b]"
    formula, model = f"[lo, hi] ~ {terms} + x1 + x2", getattr(ismf, name)
    return lambda: model(formula + " + g", data).fit(), lambda: model(formula, data).fit()


def seconds(work):
    times = []
    for _ in range(3):
        start = clock()
        work()
        times.append(clock() - start)
    return float(np.median(times))


def megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def times():
    header("Fit", "Rows", "Levels", "Time", "Memory", "Without", "Times as long", "Target")
    cases = [(name, 100_000, 1000) for name in ["intreg", *LEAST_SQUARES, "lasso", "lasso_ir"]]
    for name, n, levels in [*cases, ("svr", 5000, 500)]:
        work, plain = fitting(name, n, levels)
        taken, base, peak = seconds(work), seconds(plain), megabytes(work)
        met = taken <= 3 if name == "svr" else taken <= 50 * base and peak < 300
        target = "3 s" if name == "svr" else "50 times, 300 MB"
        cells = duration(taken), f"{peak:,.0f} MB", duration(base), f"{taken / base:.0f}"
        row(
            f"`{name}`",
            f"{n:,}",
            f"{levels:,}",
            *cells,
            f"{target}: {'met' if met else '**missed**'}",
        )


def capped(name, levels):
    """Run in a process of its own, since the cap cannot be lifted again."""
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)
    work, start = fitting(name, 100_000, levels)[0], clock()
    try:
        work().summary().as_text()
        outcome = "fitted"
    except ism.TooLargeError as error:
        outcome = f"refused: {error}"
    print(f"{duration(clock() - start)} | {outcome}")


def cap():
    header("Fit to 100,000 rows under 2 GB", "Levels", "Time", "Outcome")
    for name, levels in CAPPED:
        code = f"from benchmarks.many_levels import capped; capped({name!r}, {levels})"
        command = [sys.executable, "-c", code, *sys.argv[1:]]
        run = subprocess.run(command, capture_output=True, text=True)
        failure = f" | **failed**: {run.stderr.strip().rpartition(os.linesep)[2]}"
        row(f"`{name}`", f"{levels:,}", failure if run.returncode else run.stdout.strip())


if __name__ == "__main__":
    os.environ["TQDM_DISABLE"] = "1"
    for part in [part for part in (times, cap) if part.__name__ in sys.argv] or (times, cap):
        part()
