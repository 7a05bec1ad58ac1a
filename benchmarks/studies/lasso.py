"""The debiased lasso: coverage with many predictors, of which five matter."""

import numpy as np

import intervalstats as ism

SLOPES = np.array([1, 0.5, 0.5, 0.3, 0.2])


def debiased(rng):
    """Neighbouring mids correlate by 0.5, and the spread's noise multiplies."""
    found = {}
    for n, p in ((100, 20), (60, 100)):
        mid, spr = rng.normal(size=(n, p)), rng.gamma(2, 1 / 2, (n, p))
        for j in range(1, p):
            mid[:, j] = mid[:, j - 1] / 2 + np.sqrt(3 / 4) * mid[:, j]
        y = ism.Intervals.from_mid_spr(
            1 + mid[:, :5] @ SLOPES + rng.normal(size=n),
            (1 + spr[:, :5] @ SLOPES) * rng.gamma(16, 1 / 16, n),
        )
        fit = ism.Lasso(y, np.stack([mid - spr, mid + spr], axis=2), "M", cv=5).fit()
        truth = np.concatenate([[1], SLOPES, np.zeros(p - 5)])
        for part in ("mid", "spr"):
            low, high = fit.conf_int()[part].to_numpy().T
            held, name = (low <= truth) & (truth <= high), f"{n} rows, {p} predictors, {part}"
            found[f"{name}: intercept"] = held[0]
            found[f"{name}: slopes that matter"] = held[1:6].mean()
            found[f"{name}: idle slopes"] = held[6:].mean()
            found[f"{name}: slopes that matter, width"] = (high - low)[1:6].mean()
    return found


STUDIES = (debiased,)
