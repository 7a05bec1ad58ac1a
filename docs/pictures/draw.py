"""Draw the pictures of the theory pages: ``python docs/pictures/draw.py``."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import intervalstats as ism
import intervalstats.formula.api as ismf

ORANGE, GREEN, BLUE, GREY = "#d55e00", "#009e73", "#0072b2", "0.55"


def risks(figure):
    left, right = figure.subplots(1, 2)
    x, lo, hi = np.array([[1, 2, 3, 4], [1.8, 1.2, 0.8, 3.3], [2.8, 2.6, 2.0, 5.2]])
    line = 0.8 * x + 0.4
    left.vlines(x, lo, hi, color=GREY, linewidth=6)
    left.axline((1, line[0]), slope=0.8, color="black", label="f")
    farthest = np.where(hi - line > line - lo, hi, lo)
    left.vlines(x - 0.12, line, line.clip(lo, hi), color=GREEN, linewidth=2, label="nearest")
    left.vlines(x + 0.12, line, farthest, color=ORANGE, linewidth=2, label="farthest")
    left.set(xlabel="x", ylabel="y", xticks=x, title="Two distances for each row")

    f = np.linspace(0, 4, 201)
    least, most = (f - f.clip(1, 3)) ** 2, np.maximum(3 - f, f - 1) ** 2
    right.fill_between(f, least, most, color="0.92")
    right.plot(f, most, color=ORANGE, label="farthest")
    right.plot(f, (f - 2.6) ** 2, ":", color="black", label="if y = 2.6")
    right.plot(f, least, color=GREEN, label="nearest")
    right.set(xlabel="f(x)", ylabel="squared loss", title="The loss of the interval [1, 3]")
    left.legend(frameon=False, loc="upper left")
    right.legend(frameon=False, loc="upper center")


def representer(figure):
    ax, grid = figure.subplots(), np.linspace(0, 10, 301)
    mid = np.array([1.2, 2.4, 1.0, -1.6, -0.9, 1.7])
    data = pd.DataFrame({"x": [1, 2.6, 3.9, 5.6, 7, 8.8], "lo": mid - 0.5, "hi": mid + 0.5})
    options = {"kernel": "gaussian", "sigma": 1.5, "lam": 0.003, "scale": False}
    fit = ismf.svr("[lo, hi] ~ x", data, "minimin", **options).fit()
    bumps = np.exp(-(np.subtract.outer(grid, data.x.to_numpy()) ** 2) / 1.5**2) * [fit.dual_coef]
    ax.vlines(data.x, data.lo, data.hi, color=GREY, linewidth=6)
    ax.plot(grid, bumps, color=BLUE, linewidth=1)[0].set_label(r"$\alpha_j\, k(x, x_j)$")
    ax.plot(grid, fit.predict({"x": grid}), color=GREEN, linewidth=2.5, label="their sum, f")
    for row in data[fit.dual_coef.abs() < 1e-8].itertuples():
        ax.annotate("α = 0", (row.x, row.hi), (6, -6), textcoords="offset points")
    ax.set(xlabel="x", ylabel="y")
    ax.legend(frameon=False, loc="lower left")


def arithmetic(figure):
    x, y, fitted = ism.Intervals(3, 7), ism.Intervals(4, 10), ism.Intervals(3, 5)
    point, around_zero = ism.Intervals(x.mid, x.mid), ism.Intervals(-x.spr, x.spr)
    panels = {
        "The canonical decomposition": {"$x$": x, "$x^M$": point, "$x^S$": around_zero},
        "Two ways to subtract": {
            "$A$": y,
            "$B$": fitted,
            "$A - B$": y - fitted,
            "$A -_H B$": y.hukuhara(fitted),
        },
    }
    for ax, (title, intervals) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for row, each in enumerate(intervals.values()):
            ax.plot([each.lower, each.upper], [row, row], "|-", color=BLUE, lw=3, ms=12)
            ax.plot(each.mid, row, "o", color="black")
        ax.set(yticks=range(len(intervals)), yticklabels=list(intervals), title=title)
        ax.set_ylim(len(intervals) - 0.5, -0.5)
        ax.grid(axis="x", alpha=0.3)


def constraints(figure):
    patients = ism.datasets.load_blood_pressure()
    patients.loc[0, ["dbp_lo", "dbp_hi"]] = 77, 89
    formula = "[dbp_lo, dbp_hi] ~ [sbp_lo, sbp_hi] + [pulse_lo, pulse_hi]"
    fit = ismf.ls(formula, patients, model="M", hukuhara=True).fit()
    y, *x = ((patients[f"{v}_hi"] - patients[f"{v}_lo"]) / 2 for v in ("dbp", "sbp", "pulse"))
    x, y = np.column_stack(x), y.to_numpy()
    free, held = fit.unconstrained_params.to_numpy()[-2:], fit.params["spr"].to_numpy()[-2:]

    def error(slopes):
        return np.var(y - slopes @ x.T, axis=-1)

    ax, first = figure.subplots(), np.linspace(0, 0.7, 200)
    plane = np.meshgrid(first, first)
    levels = error(free) + (error(held) - error(free)) * np.array([0.25, 1, 2.25])
    ax.contour(*plane, error(np.stack(plane, axis=-1)), levels, colors=BLUE, linewidths=0.8)
    limits = (y - np.outer(first, x[:, 0])) / x[:, 1]
    ax.plot(first, limits, color="0.8", linewidth=0.6, zorder=1)
    ax.plot(first, limits[:, 0], color=ORANGE, label="the binding row")
    ax.fill_between(first, limits.min(axis=1).clip(0), color=GREEN, alpha=0.2, label="allowed")
    ax.plot(*free, "o", color=BLUE, label="ordinary least squares")
    ax.plot(*held, "D", color="black", label="the estimate")
    ax.set(xlim=(0, 0.7), xlabel="slope on the systolic spread")
    ax.set(ylim=(0, 0.5), ylabel="slope on the pulse's spread")
    figure.legend(frameon=False, loc="outside right center")


def main(folder):
    for draw in (risks, representer, arithmetic, constraints):
        figure = plt.figure(figsize=(8, 2.2 if draw is arithmetic else 3.2), layout="constrained")
        draw(figure)
        figure.savefig(folder / f"{draw.__name__}.png", dpi=110)
        plt.close(figure)


if __name__ == "__main__":
    main(Path(__file__).parent)
