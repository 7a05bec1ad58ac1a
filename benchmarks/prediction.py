"""Score the adaptive kernel on a published benchmark: ``python benchmarks/prediction.py [folder]``.

The folder, ``../shared/data/benchmark`` by default, holds data sets from the comparative study of
interval regression at arXiv:2503.02011. Each has the columns ``fold``, ``lo``, ``hi`` and the
predictors, and ``published_losses.csv`` has the study's own scores for seven methods. A score is
the mean over the folds of the held-out mean of max(0, lo − f, f − hi)².
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import intervalstats.formula.api as ismf

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data" / "benchmark"
OURS, TARGET = "adaptive svr", 0.90


def score(data):
    losses = []
    for fold, test in data.groupby("fold"):
        train = data[data["fold"] != fold].drop(columns="fold")
        fit = ismf.svr("[lo, hi] ~ .", train, rule="minimin", kernel="adaptive").fit()
        f = fit.predict(test)
        losses.append(((f - f.clip(test["lo"], test["hi"])) ** 2).mean(skipna=False))
    return np.mean(losses)


def main(folder):
    scores = pd.read_csv(folder / "published_losses.csv", index_col="data")
    best, start = scores.min(axis=1), time.process_time()
    scores[OURS] = [score(pd.read_csv(folder / f"{name}.csv")) for name in scores.index]
    ratios, ranks = scores.div(best, axis=0), scores.rank(axis=1).mean()
    overall = np.exp(np.log(ratios).mean())
    print("Each score over the best published one:\n", ratios.round(2).to_string(), sep="\n")
    table = {"mean rank": ranks, "geometric mean": overall, "median": ratios.median()}
    print("", pd.DataFrame(table).sort_values("mean rank").round(2).to_string(), sep="\n")

    # One set with a score near zero can carry a geometric mean.
    luckiest = ratios[OURS].idxmin()
    rest = np.exp(np.log(ratios[OURS].drop(luckiest)).mean())
    print(f"\nWithout {luckiest}, our best set, the geometric mean is {rest:.2f}.")
    print("First mean rank:", "met" if ranks[OURS] < ranks.drop(OURS).min() else "MISSED")
    print(f"Geometric mean at most {TARGET:.2f}:", "met" if overall[OURS] <= TARGET else "MISSED")
    print(f"{time.process_time() - start:.0f} CPU seconds")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else FOLDER)
