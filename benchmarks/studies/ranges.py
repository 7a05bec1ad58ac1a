"""The range models: coverage under both kinds of spread noise, and the size of their tests."""

import numpy as np
import pandas as pd

import intervalstats.formula.api as ismf

REPS = 199
FORMULA, MID, SPR = "[lo, hi] ~ [a, b]", ("mid", "mid([a, b])"), ("spr", "spr([a, b])")

#: The response's spread, given the slopes' part of it. Each has the mean 1 + part.
NOISES = {
    "added": lambda rng, part: part + rng.exponential(size=len(part)),
    "multiplied": lambda rng, part: (1 + part) * rng.gamma(4, 1 / 4, len(part)),
}


def ranges(rng, n, noise, slope=0.6, levels=6):
    """mid y = 1 + mid x / 2 + noise. The spread of x is skewed, and the factor g has no effect."""
    mid, spr = rng.uniform(-3, 3, n), rng.gamma(4, 1 / 2, n)
    y_spr = NOISES[noise](rng, slope * spr)
    y_mid = 1 + mid / 2 + rng.normal(size=n)
    ends = {"lo": y_mid - y_spr, "hi": y_mid + y_spr, "a": mid - spr, "b": mid + spr}
    # A second interval, correlated with the first, whose true slopes are zero.
    other, width = rng.normal(size=n), spr + rng.gamma(2, 1 / 2, n)
    ends |= {"c": other - width, "d": other + width}
    return pd.DataFrame({**ends, "g": pd.Categorical(np.arange(n) % levels)})


def covers(fit, key, truth):
    low, high = fit.conf_int().loc[key]
    return bool(low <= truth <= high)


def slopes(rng):
    """With few rows and multiplied noise, the data often fail to reject a false constraint."""
    found = {}
    for noise in NOISES:
        for n in (20, 50, 100, 200, 2000):
            data, design = ranges(rng, n, noise), f"{noise} noise, {n:,} rows"
            fit = ismf.ls(FORMULA, data, "M").fit()
            found[f"`ls`, {design}: spread slope"] = covers(fit, SPR, 0.6)
            found[f"`crm`, {design}: spread slope"] = covers(
                ismf.crm(FORMULA, data).fit(), SPR, 0.6
            )
            if n == 200:
                found[f"`ls`, {design}: mid slope"] = covers(fit, MID, 0.5)
                band = fit.get_prediction({"a": [-4], "b": [4]}).conf_int().to_numpy()[0]
                found[f"`ls`, {design}: band of a wide row's upper end"] = band[2] <= 4.4 <= band[3]
                held = ismf.ls(FORMULA, data, "M", hukuhara=True).fit()
                found[f"`ls(hukuhara=True)`, {design}: spread slope"] = covers(held, SPR, 0.6)
    return found


def skewed_spreads(rng):
    """The noise is in proportion to a long-tailed spread, which is worst for classical errors."""
    mid, spr = rng.uniform(-3, 3, 200), rng.exponential(size=200)
    y_mid, y_spr = mid + rng.normal(size=200) / 2, spr * rng.gamma(4, 1 / 4, 200)
    data = {"lo": y_mid - y_spr, "hi": y_mid + y_spr, "a": mid - spr, "b": mid + spr}
    crm, design = ismf.crm(FORMULA, data), "noise in proportion to a skewed spread"
    return {
        f"`crm`, {design}": covers(crm.fit(), SPR, 1),
        f"`crm`, {design}, classical errors": covers(crm.fit("nonrobust"), SPR, 1),
        f"`ccrm`, {design}": covers(ismf.ccrm(FORMULA, data).fit(), SPR, 1),
        f"`ls`, {design}": covers(ismf.ls(FORMULA, data).fit(), SPR, 1),
        f"`minmax`, {design}": covers(ismf.minmax(FORMULA, data).fit(), ("upper", "[a, b]"), 1),
    }


def bootstrapped_slopes(rng):
    fits = {noise: ismf.ls(FORMULA, ranges(rng, 200, noise), "M").fit() for noise in NOISES}
    return {
        f"`ls`, {noise} noise, 200 rows: spread slope, bootstrap": covers(
            fit.bootstrap(REPS), SPR, 0.6
        )
        for noise, fit in fits.items()
    }


def slopes_at_zero(rng):
    found = {}
    for noise in NOISES:
        fit = ismf.ls(f"{FORMULA} + [c, d]", ranges(rng, 200, noise), hukuhara=False).fit()
        name = f"`ls(hukuhara=False)`, {noise} noise, 200 rows"
        found[f"{name}: spread slope at zero"] = covers(fit, ("spr", "spr([c, d])"), 0)
        found[f"{name}: spread slope beside three at zero"] = covers(fit, SPR, 0.6)
    return found


def constraint_test(rng):
    """Added noise that reaches zero is the model at its edge, where rows bind most often."""
    found = {}
    for noise, claim in (("added", "true model kept"), ("multiplied", "false model rejected")):
        for n in (50, 200, 2000):
            data = ranges(rng, n, noise)
            for name, fit in (
                ("1 slope", ismf.ls(FORMULA, data, "M").fit()),
                ("4 slopes and a factor", ismf.ls(f"{FORMULA} + [c, d] + g", data).fit()),
            ):
                right = (fit.constraint_pvalue >= 0.05) == (noise == "added")
                found[f"`constraint_pvalue`, {name}, {n:,} rows: {claim}"] = right
                kept = fit.constraints == "all"
                found[f"`ls`, {name}, {noise} noise, {n:,} rows: all constraints kept"] = kept
    return found


def factor_test(rng):
    found = {}
    for noise in NOISES:
        for n, levels in ((60, 6), (200, 6), (200, 20)):
            data = ranges(rng, n, noise, levels=levels)
            for name, model in (("ls", ismf.ls), ("crm", ismf.crm)):
                fit = model(f"{FORMULA} + g", data).fit()
                label = f"`{name}`, {noise} noise, {n} rows: idle factor of {levels} levels kept"
                found[label] = bool(fit.wald_test_terms().table.loc["g", "pvalue"] >= 0.05)
                if (name, n, levels) == ("ls", 200, 6):
                    low, high = fit.conf_int().loc["spr", "g[0]"]
                    label = f"`ls`, {noise} noise, 200 rows: one of 6 equal levels in the spread"
                    found[label] = not (low > 0 or high < 0)  # the narrowest has no interval
    return found


STUDIES = (
    slopes,
    skewed_spreads,
    bootstrapped_slopes,
    slopes_at_zero,
    constraint_test,
    factor_test,
)
