"""``svr`` on exact data, where its intervals have no range to hide behind and the rules agree."""

import intervalstats.formula.api as ismf

N, REPS = 200, 149


def lines(rng):
    x, found = rng.uniform(-3, 3, N), {}
    data = {"x": x, "y": 1 + x / 2 + rng.normal(size=N)}
    for loss in ("squared", "absolute", "huber"):
        fit = ismf.svr("y ~ x", data, loss=loss).fit().bootstrap(REPS)
        for target in ("hidden", "fit"):
            low, high = fit.conf_int(target=target).loc["x"]
            found[f"Slope, {loss}: {target}"] = low <= 0.5 <= high
            found[f"Slope, {loss}: {target}, width"] = high - low
    return found


STUDIES = (lines,)
