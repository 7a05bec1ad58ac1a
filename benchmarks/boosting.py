"""The boosted kernel against XGBoost: ``python benchmarks/boosting.py [cache.json]``.

It needs ``pip install xgboost``. The error is the mean squared distance from the true mean, on new
rows. XGBoost's ``survival:aft`` is told the noise's true distribution and scale, and stops early
on a fifth of the rows. It is run with four settings, of which the first is the usual one, and the
search keeps the one with the best held-out likelihood. Its results are kept in the file named.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import intervalstats.formula.api as ismf

NOISE, WIDTH, PREDICTORS = 2, 3, 20
#: The depth of XGBoost's trees, and its learning rate.
SETTINGS = (6, 0.1), (3, 0.1), (4, 0.3), (8, 0.1)


def friedman(x):
    return 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]


def ridge(x):
    return 4 * np.tanh(x[:10].sum(axis=0) - 5) + 2 * x[10:16].sum(axis=0)


def steps(x):
    jumps = 6 * (x[0] > 0.5) * (x[1] > 0.3) + 4 * (x[2] > 0.8)
    return jumps - 5 * (x[3] < 0.2) * x[4] + 3 * np.sin(12 * x[5]) * (x[6] > 0.5)


def boxes(x):
    """Forty boxes of one to four sides, with heights of all sizes."""
    rng, f = np.random.default_rng(1), np.zeros(x.shape[1])
    for _ in range(40):
        sides = rng.choice(12, rng.integers(1, 5), replace=False)
        cuts, signs = rng.uniform(0.2, 0.8, (len(sides), 1)), rng.choice([-1, 1], (len(sides), 1))
        f += rng.normal(0, 2) * (signs * (x[sides] - cuts) > 0).all(axis=0)
    return f


def mixed(x):
    curves = 6 * np.sin(np.pi * x[0] * x[1]) + 5 * x[2] + 3 * np.cos(5 * x[6])
    return curves + 4 * (x[3] > 0.6) * (x[4] < 0.7) + 3 * (x[5] > 0.25)


def regimes(x):
    """A threshold decides which of two surfaces holds."""
    first = 8 * np.abs(x[1] - x[2]) + 4 * np.sqrt(x[3])
    return np.where(x[0] > 0.4, first, 7 * np.maximum(x[4], x[5]) - np.floor(5 * x[6]))


SIGNALS = friedman, ridge, steps, boxes, mixed, regimes
CASES = [
    *((signal, 5_000, kind) for signal in SIGNALS for kind in ("brackets", "censored")),
    *zip(SIGNALS, [20_000] * 6, ["censored", "brackets"] * 3, strict=True),
    (steps, 100_000, "brackets"),
    (friedman, 100_000, "brackets"),
    (mixed, 200_000, "censored"),
]


def simulate(signal, n, kind, seed=0):
    """Brackets of equal width, or exact values of which a third are censored at random times."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(n, PREDICTORS))
    truth = signal(x.T)
    y = truth + rng.normal(0, NOISE, n)
    if kind == "brackets":
        lo = WIDTH * np.floor(y / WIDTH)
        hi = lo + WIDTH
    else:
        limit = rng.normal(y.mean() + 0.6 * y.std(), y.std(), n)
        lo, hi = np.minimum(y, limit), np.where(y > limit, np.inf, y)
    return pd.DataFrame(x).add_prefix("x").assign(lo=lo, hi=hi), truth


def by_xgboost(train, new, depth, rate):
    """Its predictions and its held-out loss. It takes logarithms, so it is given exp(y / scale)."""
    import xgboost

    def matrix(rows):
        ends = np.exp((rows[["lo", "hi"]].to_numpy() - center) / NOISE).T
        x = rows.drop(columns=["lo", "hi"])
        return xgboost.DMatrix(x, label_lower_bound=ends[0], label_upper_bound=ends[1])

    center, cut = train.lo.mean(), len(train) // 5
    options = {"objective": "survival:aft", "max_depth": depth, "eta": rate, "base_score": 1}
    found = xgboost.train(
        options | {"nthread": 1},
        matrix(train[cut:]),
        3000,
        evals=[(matrix(train[:cut]), "test")],
        early_stopping_rounds=20,
        verbose_eval=False,
    )
    f = found[: found.best_iteration + 1].predict(matrix(new), output_margin=True)
    return center + NOISE * f, found.best_score


def peer(train, new, truth):
    start = time.process_time()
    runs = [by_xgboost(train, new, *setting) for setting in SETTINGS]
    seconds = time.process_time() - start
    usual, best = runs[0][0], min(runs, key=lambda run: run[1])[0]
    errors = {"usual": np.mean((usual - truth) ** 2), "search": np.mean((best - truth) ** 2)}
    return errors | {"search, s": seconds}


def ours(train, new, truth):
    start = time.process_time()
    fit = ismf.svr("[lo, hi] ~ .", train, rule="minimin", kernel="boosted").fit()
    seconds = time.process_time() - start
    return {"boosted": np.mean((fit.predict(new) - truth) ** 2), "boosted, s": seconds}


def main(cache):
    known, rows = json.loads(cache.read_text()) if cache and cache.exists() else {}, {}
    for signal, n, kind in CASES:
        name = f"{signal.__name__}, {n}, {kind}"
        data = simulate(signal, n, kind)[0], *simulate(signal, 20_000, kind, seed=1)
        if name not in known:
            known[name] = peer(*data)
            if cache:
                cache.write_text(json.dumps(known))
        rows[name] = ours(*data) | known[name]
    table = pd.DataFrame(rows).T
    print(table.round(3).to_string())
    for other in ("usual", "search"):
        ratios = table["boosted"] / table[other]
        overall = np.exp(np.log(ratios).mean())
        print(f"Against {other}: geometric mean {overall:.2f}, worst ratio {ratios.max():.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else None)
