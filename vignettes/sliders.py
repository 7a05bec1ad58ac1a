# %% [markdown]
# # Three sliders: the width, λ and σ
#
# Forty points lie around a wave, but we see only an interval around each. `svr` fits a curve by one
# of two rules. {term}`Minimin <minimin>` measures the distance to the nearest point of each
# interval, and {term}`minimax` to the farthest. The {term}`range <identified range>` holds every
# curve that the {term}`hidden values <hidden value>` could have given.

# %%
import html
import itertools
import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import intervalstats.formula.api as ismf

rng = np.random.default_rng(3)
x = np.sort(rng.uniform(0, 10, 40))
y = 1.5 * np.sin(x) + rng.normal(0, 0.3, 40)
position = rng.random(40)  # of each hidden value within its interval
grid = pd.DataFrame({"x": np.linspace(0, 10, 101)})


def intervals(width):
    return pd.DataFrame({"x": x, "lo": y - position * width, "hi": y + (1 - position) * width})


def curves(width, lam, sigma):
    """The two rules' curves and the ends of the range, with λ and σ in the data's own units."""
    options = {"kernel": "gaussian", "lam": lam, "sigma": sigma, "scale": False}
    fits = {
        rule: ismf.svr("[lo, hi] ~ x", intervals(width), rule, **options).fit()
        for rule in ("minimin", "minimax")
    }
    predictions = {rule: fit.predict(grid) for rule, fit in fits.items()}
    return fits["minimax"].predict_range(grid).assign(**predictions)


figure, axes = plt.subplots(1, 3, figsize=(9, 3.2), sharey=True, layout="constrained")
for ax, width in zip(axes, (0, 1, 3), strict=True):
    data, fitted = intervals(width), curves(width, lam=0.01, sigma=2)
    ax.fill_between(grid.x, fitted.lower, fitted.upper, color="#cce3f0", label="range")
    ax.vlines(x, data.lo, data.hi, color="0.6", linewidth=1)
    ax.plot(x, y, ".", color="0.3", markersize=4, label="hidden values")
    ax.plot(grid.x, fitted.minimax, color="#d55e00", label="minimax")
    ax.plot(grid.x, fitted.minimin, "--", color="#009e73", label="minimin")
    ax.set(xlabel="x", title=f"width {width}")
figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
plt.show()

# %% [markdown]
# For points, the two rules agree and the range is that one curve. As the intervals widen, minimin
# flattens, since a curve that passes through an interval loses nothing there. Minimax follows the
# {term}`mids <mid>`. Both stay inside the range.
#
# ## Move them yourself
#
# λ weighs the {term}`penalty`, and σ is the width of the Gaussian {term}`kernel`. Every setting is
# fitted beforehand, so the sliders need only a browser. Running the lesson saves them as
# `figures/sliders.html`.

# %% tags=["hide-input"]
STEPS = {"width": [0, 0.5, 1, 2, 3, 5], "λ": [0.0001, 0.001, 0.01, 0.1, 1], "σ": [0.25, 1, 2, 5]}
PAGE = """<!doctype html><meta charset="utf-8"><title>Minimin, minimax and the range</title>
<style>
  html { height: 100%; background: white; font: 15px sans-serif; }
  body { height: 100%; margin: 0; display: flex; flex-direction: column; }
  form { display: flex; flex-wrap: wrap; justify-content: center; gap: 0.4em 1em; padding: 0.6em; }
  label { display: flex; align-items: center; gap: 0.4em; }
  output { width: 3.5em; }
  svg { flex: 1; min-height: 0; }
</style>
<form></form>
<svg viewBox="-40 -35 760 440" text-anchor="middle" role="img" aria-label="The fitted curves"></svg>
<script>
const {steps, x, y, position, grid, fits} = DATA;
const form = document.querySelector("form"), X = x => 70 * x, Y = y => 180 - 30 * y;
form.innerHTML = Object.entries(steps).map(([name, values]) => `<label>${name}
  <input type="range" max="${values.length - 1}" value="2"><output></output></label>`).join("");
const points = values => values.map((value, i) => [X(grid[i]), Y(value)]);
const line = (values, style) => `<polyline points="${points(values)}" fill="none" ${style}/>`;
const text = (x, y, words, fill = "black") => `<text x=${x} y=${y} fill=${fill} >${words}</text>`;
(form.oninput = () => {
  const chosen = Object.values(steps).map((values, k) =>
    form.querySelectorAll("output")[k].value = values[form.querySelectorAll("input")[k].value]);
  const fit = fits[chosen.join(" ")], width = chosen[0];
  document.querySelector("svg").innerHTML = `<svg width="700" height="360">
    <polygon points="${[...points(fit.lower), ...points(fit.upper).reverse()]}" fill="#cce3f0"/>
    ${x.map((at, i) => `<circle cx="${X(at)}" cy="${Y(y[i])}" r="2" fill="#444"/>
      <path d="M${X(at)} ${Y(y[i] - position[i] * width)} V${Y(y[i] + (1 - position[i]) * width)}"
      stroke="#999"/>`).join("")}
    ${line(fit.minimax, 'stroke="#d55e00" stroke-width="3"')}
    ${line(fit.minimin, 'stroke="#009e73" stroke-width="3" stroke-dasharray="9 5"')}</svg>
    <path d="M0 0 V360 H700" fill="none" stroke="black"/>
    ${[0, 2, 4, 6, 8, 10].map(at => text(X(at), 380, at)).join("") + text(350, 398, "x")}
    ${[-4, -2, 0, 2, 4].map(at => text(-15, Y(at) + 5, at)).join("")}
    ${text(140, -15, "█ range", "#5ba3cd") + text(280, -15, "• hidden values", "#444")}
    ${text(430, -15, "━ minimax", "#d55e00") + text(560, -15, "╍ minimin", "#009e73")}`;
})();
</script>"""


class Sliders:
    """A page that draws these values, which a notebook shows in a frame."""

    def __init__(self, **values):
        self.page = PAGE.replace("DATA", json.dumps(values, default=list))
        Path("figures").mkdir(exist_ok=True)
        Path("figures/sliders.html").write_text(self.page, encoding="utf-8")

    def _repr_html_(self):
        look = 'title="Sliders" style="width: 100%; height: 500px; border: 0"'
        return f'<iframe {look} srcdoc="{html.escape(self.page)}"></iframe>'


fits = {
    " ".join(map(str, setting)): curves(*setting).round(2).to_dict("list")
    for setting in itertools.product(*STEPS.values())
}
Sliders(steps=STEPS, x=x, y=y, position=position, grid=grid.x, fits=fits)

# %% [markdown]
# ## Exercises
#
# Begin each with width 1, λ = 0.01 and σ = 2. Say what you expect before you move a slider.
#
# 1. Widen the intervals. How does the range grow, and what becomes of minimin?
# 2. Raise λ to 1. The range narrows. Do we now know more about the wave?
# 3. Set λ = 0.0001 and σ = 0.25. Where is the range widest, and why?
