# %% [markdown]
# # Wine quality: minimin and minimax support vector regression
#
# Does stronger wine taste better? This reproduces the analysis in Wiencierz and Cattaneo, *On the
# validity of minimin and minimax methods for support vector regression with interval data*.
#
# Tasters scored 1,599 red wines with whole numbers from 0 to 10. Taste is continuous, so a score
# of 6 says only that the quality is somewhere in $[5.5, 6.5]$. Each wine is a vertical segment.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import intervalstats as ism
import intervalstats.formula.api as ismf

wine = ism.datasets.load_wine()
FORMULA = "[ql, qh] ~ alcohol"
print(ismf.svr(FORMULA, wine).fit().summary())

# %% [markdown]
# ## Two rules
#
# If the qualities $y_i$ were known, we would minimise the *risk*, the mean loss
# $\psi(|y_i - f(x_i)|)$, plus a penalty $\lambda \lVert f \rVert^2$ that keeps $f$ smooth. Since
# they are not, each residual is only known to lie between
#
# $$\underline r_i = \max(0,\ \mathrm{lo}_i - f(x_i),\ f(x_i) - \mathrm{hi}_i)
#   \quad\text{and}\quad
#   \overline r_i = \max(\mathrm{hi}_i - f(x_i),\ f(x_i) - \mathrm{lo}_i).$$
#
# The optimist's rule, *minimin*, uses the first: a curve that hits an interval has no loss there.
# The pessimist's, *minimax*, uses the second. The paper proves that under either rule the best
# curve is a weighted sum of kernel functions, $f = \sum_i \alpha_i k(\cdot, x_i)$, just as for
# precise data.
#
# ## The paper's figures
#
# The paper works in the data's own units, which is `scale=False`. Figure 1 shows the data, darker
# where more segments overlap. Figure 2 adds the minimax line for the squared loss. Copies of the
# three figures go to the folder `figures`.

# %%
line = ismf.svr(FORMULA, wine, loss="squared", lam=1e-4, scale=False).fit()
AXES = {"xlim": (8, 15), "ylim": (0, 10), "xlabel": "alcohol (% vol.)", "ylabel": "quality"}


def paper_figure(ax, number, title):
    ax.set(**AXES, title=f"Figure {number}: {title}")
    Path("figures").mkdir(exist_ok=True)
    plt.savefig(f"figures/wine_{number}.png", dpi=150)
    plt.show()


paper_figure(line.model.plot(), 1, "the red wines")

# %%
paper_figure(line.plot(), 2, "linear kernel, squared loss, λ = 0.0001")

# %% [markdown]
# Figure 3 drops the straight line for a Gaussian kernel, $k(x, x') = \exp(-(x - x')^2 / \sigma^2)$,
# with the absolute loss and a very small penalty.

# %%
curve = ismf.svr(FORMULA, wine, loss="absolute", kernel="gaussian", sigma=1, lam=1e-6, scale=False)
paper_figure(curve.fit().plot(), 3, "Gaussian kernel, absolute loss, λ = 0.000001")

# %% [markdown]
# Quality rises with alcohol wherever there are many wines. The steps appear because the absolute
# loss fits a median, and the median of whole scores is whole. The swings on the right rest on a
# handful of wines.
#
# ## A table of the fits
#
# The lower and upper risks bracket the risk that the hidden qualities would give. Each rule wins
# on its own criterion.

# %%
fits = {
    f"{rule}, {loss[:2]}.": ismf.svr(FORMULA, wine, rule, loss, lam=1e-4, scale=False).fit()
    for loss in ("squared", "absolute")
    for rule in ("minimax", "minimin")
}
print(ism.compare(fits, statistics=["Lower risk", "Upper risk", "Support vectors"]))

# %% [markdown]
# ## As the intervals widen
#
# For points the two rules are the same. Let us widen each score by a radius $r$ and watch them
# part.

# %%
radii = np.linspace(0, 3, 31)
slopes = pd.DataFrame(index=radii)
for rule in ("minimax", "minimin"):
    slopes[rule] = [
        ismf.svr("[quality - r, quality + r] ~ alcohol", wine.assign(r=r), rule, lam=1e-4)
        .fit()
        .params["alcohol"]
        for r in radii
    ]
slopes.plot(xlabel="radius of the intervals", ylabel="slope on alcohol", ylim=(-0.02, 0.55))
plt.axvline(0.5, color="0.6", linestyle=":")
plt.show()

# %% [markdown]
# Under minimax the loss is $(|y_{\text{mid}} - f| + r)^2$, a mix of the squared and the absolute
# loss about the mid. As $r$ grows the fit moves towards the median line, and stays there. Under
# minimin, every wine that the line hits stops counting. The fit rests on ever fewer extreme wines,
# until a flat line hits them all and **the penalty alone decides**. The summary says so.

# %%
print(ismf.svr("[quality - 3, quality + 3] ~ alcohol", wine, "minimin").fit().summary().notes[-2])

# %% [markdown]
# Neither curve shows how much the rounding leaves unknown, which is the paper's own closing
# objection. `intreg` answers it with an assumption about the errors, and `bounds` without one. The
# bounds on the slope include zero: the scores alone do not prove that it is positive.

# %%
others = {name: getattr(ismf, name)(FORMULA, wine).fit() for name in ("svr", "intreg", "bounds")}
print(ism.compare(others, statistics=["Rows used"]))

# %% [markdown]
# ## Exercises
#
# 1. Show that under minimax with the absolute loss the widths do not matter at all.
# 2. Let cross-validation choose $\lambda$ and $\sigma$ for the Gaussian kernel, and add a bootstrap
#    band. Do the swings of Figure 3 survive?
#
# ### Solutions
#
# **1.** $\overline r_i = |\operatorname{mid}_i - f(x_i)| + \operatorname{spr}_i$, and the second
# term does not depend on $f$.

# %%
for response in ("[ql, qh]", "quality"):
    fit = ismf.svr(f"{response} ~ alcohol", wine, loss="absolute", lam=1e-4, scale=False).fit()
    print(fit.params.round(4).to_dict())

# %% [markdown]
# **2.** They do not. Beyond the last wines a Gaussian fit falls back towards the mean, so the
# droop at the far right is the kernel's doing and not a finding.

# %%
tuned = ismf.svr(FORMULA, wine, kernel="gaussian").fit().bootstrap(200)
tuned.plot().set(**AXES, title=f"λ = {tuned.lam:.2g} and σ = {tuned.sigma:.2g}, for scaled data")
plt.show()
