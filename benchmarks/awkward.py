"""Fit 1,000 awkward, ordinary problems: ``python -m benchmarks.awkward [seed | first:last] ...``.

Each seed gives one estimator, with random options, and data with a few of the traits in TRAITS.
The fit, its summary and its predictions must end without a ConvergenceError, a warning, or an
exception from outside the package. A refusal that names its cause is allowed, and each kind is
listed so that it can be judged. A share of the fits is checked against an independent solver.
The exit status is 1 if anything failed. Given one seed, the script shows that problem in full.
"""

import os
import re
import sys
import time
import traceback
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

import intervalstats as ism
import intervalstats.formula.api as ismf
from benchmarks import independent

POINTS = ["svr"] * 5 + ["intreg"] * 4 + ["bounds", "lir"]
RANGES = ["ls"] * 3 + ["lasso", "lasso_ir"] * 2 + ["cm", "minmax", "crm", "ccrm"]
ESTIMATORS = POINTS + RANGES
TRAITS = [
    *["heavy tails", "outlier", "timestamp", "raw cubic", "near copies", "extreme units"],
    *["rare levels", "many levels", "unequal weights", "clusters", "far response", "ties"],
    *["mostly censored", "tiny noise", "zero widths", "offset", "bar"],
]
POSITIVE = ["lognormal", "weibull", "exponential", "loglogistic"]


@dataclass(frozen=True)
class Problem:
    estimator: str
    formula: str
    data: pd.DataFrame
    options: dict
    traits: set

    def model(self):
        return getattr(ismf, self.estimator)(self.formula, self.data, **self.options)

    def __str__(self):
        traits = ", ".join(sorted(self.traits))
        return (
            f"{self.estimator}({self.formula!r}, {self.options}), {len(self.data)} rows: {traits}"
        )


def problem(seed):
    rng = np.random.default_rng(seed)
    estimator = ESTIMATORS[seed % len(ESTIMATORS)]
    traits = {str(trait) for trait in rng.choice(TRAITS, rng.integers(2, 6), replace=False)}
    traits -= inapplicable(estimator)
    n = 400 if "many levels" in traits else pick(rng, 30, 60, 150, 400)
    options = random_options(rng, estimator)
    if options.get("rule") == "minimax":
        traits -= {"mostly censored"}

    data, terms, signal = predictors(rng, n, traits, intervals=estimator in RANGES)
    noise = rng.standard_t(pick(rng, 1, 2), n) if "heavy tails" in traits else rng.normal(size=n)
    noise *= 1e-4 if "tiny noise" in traits else 1
    noise[0] += 1000 * ("outlier" in traits)
    if estimator in RANGES:
        lower, upper = observed_ranges(rng, signal + noise, data, traits)
    else:
        lower, upper = brackets(rng, signal + noise, traits)
    if options.get("dist") in POSITIVE:
        lower, upper = (np.exp(np.arcsinh(end / 3)) for end in (lower, upper))
    elif "far response" in traits:
        lower, upper = lower + 1e7, upper + 1e7
    unit = 10.0 ** pick(rng, -6, 6) if "extreme units" in traits else 1
    data["lo"], data["hi"] = lower * unit, upper * unit

    if "unequal weights" in traits:
        data["w"], options["weights"] = np.exp(pick(rng, 2, 4) * rng.normal(size=n)), "w"
    if "clusters" in traits:
        data["school"], options["groups"] = rng.permutation(n) % 15, "school"
    if "offset" in traits:
        data["known"] = rng.normal(size=n) * (1 if options.get("dist") in POSITIVE else unit)
        terms.append("offset(known)")
    formula = "[lo, hi] ~ " + " + ".join(terms[-1:] if estimator == "lir" else terms)
    if "bar" in traits:
        after = [term for term in terms if term in ("stamp", "x", "[a0, b0]")]
        formula += " | " + " + ".join(after)
    return Problem(estimator, formula, data, options, traits)


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def inapplicable(estimator):
    """The traits that the manual says this estimator does not take."""
    traits = set() if estimator in ("svr", "intreg", "lir") else {"mostly censored"}
    if estimator not in ("intreg", "ls", "lasso", "crm", "ccrm"):
        traits |= {"bar"}
    if estimator == "lir":
        traits |= {"unequal weights", "clusters", "offset", "rare levels", "many levels"}
    return traits


def random_options(rng, estimator):
    if estimator == "svr":
        options = {
            "rule": pick(rng, "minimax", "minimin"),
            "loss": pick(rng, "squared", "absolute", "huber"),
            "kernel": pick(rng, *["linear"] * 2, "gaussian", "laplacian", "polynomial", "adaptive"),
        }
        return options | pick(rng, {}, {}, {"lam": 1e-4})
    if estimator == "intreg":
        return {"dist": pick(rng, "normal", "normal", "logistic", "extreme", *POSITIVE)}
    if estimator in ("ls", "lasso"):
        return {"model": pick(rng, "M", "MG")} | {"hukuhara": pick(rng, "auto", True, False)}
    return {"tau": pick(rng, 0.5, 0.5, 0.05, 0.95)} if estimator == "lasso_ir" else {}


def predictors(rng, n, traits, intervals):
    """The table, its terms, and the part of the response that they explain."""
    x = rng.standard_t(1.5, n) if "heavy tails" in traits else rng.normal(size=n)
    x = np.round(x) if "ties" in traits else x
    data, terms, signal = pd.DataFrame({"x": x}), ["x"], np.arcsinh(x) * 2
    if "near copies" in traits:
        data["copy"] = x + 1e-4 * rng.normal(size=n)
        terms.append("copy")
    if "extreme units" in traits:
        data["x"] *= 10.0 ** pick(rng, -8, 8)
    for j in range(rng.integers(1, 5) if intervals else 0):
        mid, spr = rng.normal(size=n), rng.gamma(2, 0.25, n)
        spr = np.round(2 * spr) / 2 if "ties" in traits else spr
        signal = signal + mid * rng.normal()
        if j == 1 and "timestamp" in traits:
            mid, spr = 1.7e9 + 1000 * mid, 60 * spr
        data[f"a{j}"], data[f"b{j}"] = mid - spr, mid + spr
        terms.append(f"[a{j}, b{j}]")
    if traits & {"rare levels", "many levels"}:
        levels = 60 if "many levels" in traits else 3
        codes = rng.permutation(n) % levels
        if "rare levels" in traits:
            codes[-6:] = levels + np.array([0, 1, 1, 2, 2, 2])
        data["g"] = [f"g{code:02}" for code in rng.permutation(levels + 3)[codes]]
        signal = signal + rng.normal(size=levels + 3)[codes]
        terms.append("g")
    if "raw cubic" in traits:
        data["year"] = rng.integers(1980, 2025, n).astype(float)
        signal = signal + ((data["year"].to_numpy() - 2002) / 15) ** 3
        terms += ["year", "I(year**2)", "I(year**3)"]
    if "timestamp" in traits:
        share = rng.uniform(size=n)
        data["stamp"], signal = 1.7e9 + np.round(3600 * share), signal + 2 * share
        terms.append("stamp")
    return data, terms, signal


def brackets(rng, y, traits):
    """Intervals that hide y: a grid of some width, exact rows, and open ends."""
    width = pick(rng, 0.01, 0.5, 1.5) * (1e-4 if "tiny noise" in traits else 1)
    lower = np.floor(y / width) * width
    exact = rng.uniform(size=len(y)) < (0.7 if "zero widths" in traits else 0)
    lower, upper = np.where(exact, y, lower), np.where(exact, y, lower + width)
    if "mostly censored" in traits:
        limit = np.quantile(y, pick(rng, 0.6, 0.85))
        lower, upper = np.where(y < limit, -np.inf, lower), np.where(y < limit, limit, upper)
    return lower, upper


def observed_ranges(rng, mid, data, traits):
    """Ranges about these mids, whose widths have added or multiplied noise."""
    n, own = len(mid), (data["b0"] - data["a0"]).to_numpy() / 2
    spr = pick(rng, own + rng.exponential(0.3, n), (0.2 + own) * rng.lognormal(0, 0.7, n))
    spr = own + 1e-4 * rng.uniform(size=n) if "tiny noise" in traits else spr
    spr = np.round(spr) if "ties" in traits else spr
    spr = spr * (rng.uniform(size=n) > 0.2) if "zero widths" in traits else spr
    return mid - spr, mid + spr


def attempt(case):
    """Use the problem as a user would. Returns how far an independent solver differs, if tried."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fit = case.model().fit()
        fit.summary().as_text()
        if not np.isfinite(np.asarray(fit.predict(case.data), dtype=float)).all():
            raise FloatingPointError("A prediction is not finite.")
    return independent.difference(case, fit)


def sweep(seeds):
    """Print each failure as it happens, then the counts. Returns the number of failures."""
    counts, refusals, slowest = defaultdict(Counter), defaultdict(list), (0, 0)
    for seed in seeds:
        case, start, failure = problem(seed), time.process_time(), None
        tally = counts[case.estimator]
        try:
            difference = attempt(case)
            tally.update(["fitted"] + ["checked"] * (difference is not None))
            if difference is not None and not difference <= independent.TOLERANCE:
                failure = f"an independent solver is better by {difference:.1e}"
        except ism.InputError as error:
            tally["refused"] += 1
            refusals[re.sub(r"'.*'|\d[\d,.]*", "_", str(error))[:70]].append(seed)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            failure = f"{error!r} at {os.path.basename(place.filename)}:{place.lineno}"
        if failure:
            tally["failed"] += 1
            print(f"Seed {seed}: {failure}\n    {case}", flush=True)
        slowest = max(slowest, (time.process_time() - start, seed))

    table = pd.DataFrame(counts, ["fitted", "refused", "failed", "checked"]).T.fillna(0).astype(int)
    table.loc["all"] = table.sum()
    print(f"\n{table}\n\nThe slowest was seed {slowest[1]}, with {slowest[0]:.1f} s.\n")
    for message, refused in refusals.items():
        print(f"{len(refused):4} refused, first {refused[:3]}: {message}")
    return table.loc["all", "failed"]


def main(arguments):
    os.environ["TQDM_DISABLE"] = "1"
    spans = [[int(end) for end in text.split(":")] for text in arguments or ["0:999"]]
    seeds = [seed for span in spans for seed in range(span[0], span[-1] + 1)]
    if len(seeds) > 1:
        return int(sweep(seeds) > 0)
    print(case := problem(seeds[0]))
    print("Difference from an independent solver:", attempt(case))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
