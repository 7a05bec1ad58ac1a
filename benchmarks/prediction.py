"""Score the learned kernels on a published benchmark: ``python benchmarks/prediction.py [folder]``.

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
#: The sets that were not at hand while the adaptive kernel was designed.
UNSEEN = """autohorse autoprice bodyfat cholesterol cloud echomonths fishcatch housing
lymphoma.mkatayama machine.cpu meta pharynx pwlinear sensory simulated.abs simulated.sin stock
triazines vineyard""".split()


def score(data, kernel):
    losses = []
    for fold, test in data.groupby("fold"):
        train = data[data["fold"] != fold].drop(columns="fold")
        f = ismf.svr("[lo, hi] ~ .", train, rule="minimin", kernel=kernel).fit().predict(test)
        losses.append(((f - f.clip(test["lo"], test["hi"])) ** 2).mean(skipna=False))
    return np.mean(losses)


def table(scores, best):
    ratios = scores.div(best, axis=0)
    columns = {
        "mean rank": scores.rank(axis=1).mean(),
        "geometric mean": np.exp(np.log(ratios).mean()),
        "median": ratios.median(),
    }
    return pd.DataFrame(columns).sort_values("mean rank").round(3).to_string()


def main(folder):
    published = pd.read_csv(folder / "published_losses.csv", index_col="data")
    best, sets = published.min(axis=1), [pd.read_csv(folder / f"{k}.csv") for k in published.index]
    for kernel in ("adaptive", "boosted"):
        start = time.process_time()
        scores = published.assign(**{kernel: [score(data, kernel) for data in sets]})
        ratios = scores[kernel] / best
        print(f"\n== {kernel}, in {time.process_time() - start:.0f} CPU seconds")
        print("Its score over the best published one:", ratios.round(2).to_dict())
        print("All sets:", table(scores, best), sep="\n")
        print("Unseen sets:", table(scores.loc[UNSEEN], best[UNSEEN]), sep="\n")
        # One set with a score near zero can carry a geometric mean.
        rest = np.exp(np.log(ratios.drop(ratios.idxmin())).mean())
        print(f"Without {ratios.idxmin()}, its best set, the geometric mean is {rest:.2f}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else FOLDER)
