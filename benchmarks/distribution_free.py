"""Time phreg, ordinal, ecdf and rank_test: ``python -m benchmarks.distribution_free [rows]``.

Times are processor seconds. If R has icenReg, its ``ic_sp`` fits the same rows without a bootstrap,
and so without errors, for up to 100,000 rows in intervals.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np

import intervalstats as ism
import intervalstats.formula.api as ismf
from benchmarks.studies.semiparametric import seen, value

FORMULA = "[lo, hi] ~ x0 + x1 + x2 + x3 + x4"
IC_SP = """
if (suppressMessages(require(icenReg))) {
  d <- read.csv(commandArgs(TRUE)[1])
  formula <- cbind(lo, hi) ~ x0 + x1 + x2 + x3 + x4
  taken <- system.time(fit <- ic_sp(formula, d, model = commandArgs(TRUE)[2]))
  cat(sprintf("%.12g", c(sum(taken[1:2]), fit$llk, fit$coefficients)))
}
"""


def simulated(n, design):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5, n))
    y = value(np.log(rng.exponential(size=n)) - np.linspace(-0.5, 0.5, 5) @ x)
    return seen(y, design, rng, g=rng.choice(list("abc"), n), **{f"x{j}": x[j] for j in range(5)})


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def with_errors(model, data):
    fit = model(FORMULA, data).fit()
    fit.conf_int()
    return fit


def icenreg(data, model):
    """Its time, log-likelihood and coefficients, or nothing."""
    if not shutil.which("Rscript"):
        return []
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        data.to_csv(file.name, index=False)
        run = subprocess.run(["Rscript", "-e", IC_SP, file.name, model], capture_output=True)
    return [float(each) for each in run.stdout.split()]


def afterwards(fit, data):
    ends = data[["lo", "hi"]]
    return {
        "summary": fit.summary,
        "medians with limits": lambda: fit.get_prediction().summary_frame(),
        "marginal effects": lambda: fit.get_margeff().summary_frame(),
        "ecdf by group, with its summary": lambda: ism.ecdf(ends, by=data.g).summary(),
        "rank_test": partial(ism.rank_test, "[lo, hi] ~ g", data),
    }


def main(n=100_000):
    small = simulated(300, "visits")
    for work in afterwards(with_errors(ismf.phreg, small), small).values():
        work()  # which imports what it needs
    for design in ("visits", "one visit", "right-censored"):
        data = simulated(int(n), design)
        for model, name in ((ismf.ordinal, "po"), (ismf.phreg, "ph")):
            fit, taken = timed(partial(with_errors, model, data))
            line = f"{design}, {model.__name__}: {taken:.2f} s"
            if design != "right-censored" and int(n) <= 100_000 and (peer := icenreg(data, name)):
                line += (
                    f"; icenReg {peer[0]:.1f} s; likelihoods differ by {abs(fit.llf - peer[1]):.0e}"
                    f"; coefficients differ by {np.abs(fit.params - peer[2:]).max():.0e}"
                )
            print(line, flush=True)
        for name, work in afterwards(fit, data).items():
            print(f"    {name}: {timed(work)[1]:.2f} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
