"""Score ``range_svr`` on real ranges: ``python benchmarks/range_prediction.py [folder]``.

The folder, ``../shared/data/peers`` by default, holds data sets from R packages. Each interval of
each set is in turn the response, and the others are its predictors. The one series, of oil prices,
is predicted from its last two days, on folds that look only backwards.

The peers fit centres and ranges apart, as R's RSDA does, but each from all the predictors' centres
and ranges. The SVM's cost and width are tuned. A score is the held-out mean of d_τ², with τ = ½.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import intervalstats as ism

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data" / "peers"
SETS = ["abalone", "cardiological", "cars", "china_temp", "igap_face", "mushroom", "soccer"]
OURS, TARGET = "range_svr", 0.90


def read(path):
    """The names of a set's intervals, and their ends, shape (n, p, 2)."""
    if path.stem == "igap_face":  # each cell is "lo,hi"
        cells = pd.read_csv(path, index_col=0)
        return list(cells), np.array(np.char.split(cells.to_numpy(str), ",").tolist(), float)
    data = pd.read_csv(path)
    names = [name.removesuffix("_lo") for name in data if name.endswith("_lo")]
    return names, np.stack([data[[f"{x}_lo", f"{x}_hi"]].to_numpy(float) for x in names], axis=1)


def tasks(folder):
    """The set's and the response's names, the response, the predictors and the folds."""
    for name in SETS:
        columns, ends = read(folder / f"{name}.csv")
        folds = list(KFold(5, shuffle=True, random_state=0).split(ends))
        for j, column in enumerate(columns):
            yield (name, column), ends[:, j], np.delete(ends, j, axis=1), folds
    price = read(folder / "oil.csv")[1][:, 0]
    y, x = price[2:], np.stack([price[1:-1], price[:-2]], axis=1)
    yield ("oil", "price"), y, x, list(TimeSeriesSplit(5).split(y))


def ours(model):
    return lambda y, x, new: model(y, x).fit().predict(new).to_numpy()


def on_centres_and_ranges(regressor):
    def predict(y, x, new):
        x, new = (np.hstack([ends.mean(axis=2), np.ptp(ends, axis=2)]) for ends in (x, new))
        mid = regressor.fit(x, y.mean(axis=1)).predict(new)
        spr = np.maximum(regressor.fit(x, np.ptp(y, axis=1) / 2).predict(new), 0)
        return np.column_stack([mid - spr, mid + spr])

    return predict


def tuned_svm(y, x, new):
    grid = {"C": [1, 10], "gamma": np.array([0.1, 1]) / (2 * x.shape[1])}
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(SVR(), grid, scoring="neg_mean_squared_error", cv=folds)
    svm = TransformedTargetRegressor(search, transformer=StandardScaler())
    return on_centres_and_ranges(make_pipeline(StandardScaler(), svm))(y, x, new)


METHODS = {
    OURS: ours(ism.RangeSVR),
    "crm": ours(ism.CRM),
    "forest": on_centres_and_ranges(RandomForestRegressor(100, max_features=1 / 3, random_state=0)),
    "svm": tuned_svm,
}


def score(method, y, x, folds):
    """With τ = ½, d_τ² is half the mean of the two ends' squared errors."""
    errors = [method(y[train], x[train], x[test]) - y[test] for train, test in folds]
    return np.mean(np.vstack(errors) ** 2) / 2


def report(scores):
    peers = scores.drop(columns=OURS)
    ratios, ranks = scores.div(peers.min(axis=1), axis=0), scores.rank(axis=1).mean()
    overall = np.exp(np.log(ratios).mean())
    print("Each score over that of the task's best peer:\n", ratios.round(2).to_string(), sep="\n")
    table = {
        "mean rank": ranks,
        "over the task's best peer": overall,
        "over the best peer overall": overall / overall[peers.columns].min(),
    }
    print("", pd.DataFrame(table).sort_values("mean rank").round(2).to_string(), "", sep="\n")
    print("First mean rank:", "met" if ranks[OURS] < ranks.drop(OURS).min() else "MISSED")
    for name in list(table)[1:]:
        print(f"At most {TARGET:.2f} {name}:", "met" if table[name][OURS] <= TARGET else "MISSED")


if __name__ == "__main__":
    start, folder = time.process_time(), Path(sys.argv[1]) if len(sys.argv) > 1 else FOLDER
    found = {
        key: {name: score(method, *task) for name, method in METHODS.items()}
        for key, *task in tasks(folder)
    }
    report(pd.DataFrame(found).T)
    print(f"{time.process_time() - start:.0f} CPU seconds")
