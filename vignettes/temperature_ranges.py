# %% [markdown]
# # Daily temperature ranges: which model forecasts best?
#
# A day's temperature runs from a minimum to a maximum, so the interval is the observation. We
# forecast Seattle's range from the day before, and judge all the range models on days that they
# have not seen.

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.model_selection import TimeSeriesSplit

import intervalstats as ism
import intervalstats.formula.api as ismf

days = ism.datasets.load_seattle_weather().set_index("date")
angle = 2 * np.pi * days.index.day_of_year / 365.25
days = days.assign(
    today=ism.Intervals(days.temp_min, days.temp_max).to_pandas(),
    yesterday=ism.Intervals(days.temp_min.shift(), days.temp_max.shift()).to_pandas(),
    rained=days.precipitation.shift() > 0,
    summer=(1 - np.cos(angle)) / 2,  # 0 at the new year, 1 half a year later
    spring=(1 + np.sin(angle)) / 2,
).iloc[1:]
past, future = days.loc[:"2014"], days.loc["2015":]
FORMULA = "today ~ yesterday + rained + summer + spring"

# %% [markdown]
# ## A first look
#
# The Aumann mean runs from the mean minimum to the mean maximum. The spread is half the width.
# Summer days are warmer, and their ranges are also wider.

# %%
ism.plot_intervals(days, "today").set_ylabel("temperature (°C)")
plt.show()
by_quarter = ism.describe(days, "today", by=days.index.quarter.rename("quarter"))
print(by_quarter[["count", "mean_lower", "mean_upper", "spr_mean"]].round(1))
print(ism.corr(days).round(2))

# %% [markdown]
# ## The contestants
#
# The season and the rain are points. They explain the mid in every model, but not always the
# spread.
#
# | Model | The spread is explained by | Constraints on the spread |
# |---|---|---|
# | `cm` | yesterday's spread, with the mid's slope | none |
# | `minmax` | the gap between two fits, one for each end | none |
# | `lasso_ir` | yesterday's spread, with a slope near the mid's | no negative fitted spread |
# | `crm` | yesterday's spread, the season and the rain | none |
# | `ccrm` | the same | no negative part |
# | `ls`, model M | the same | those that the data allow |
# | `ls`, model MG | the same, and yesterday's absolute mid | the same |
# | `lasso` | as MG, but shrunk | the same |
# | `ls`, `hukuhara=True` | as MG | no negative part, and every residual exists |
#
# The score is the mean of
# $d_\tau^2 = (1 - \tau)(\text{error of the mid})^2 + \tau (\text{error of the spread})^2$,
# with $\tau = 1/2$. The `overlap` is the length that forecast and observed range share, as a
# fraction of the length that they cover together.
#
# Neighbouring days are alike, so random folds would let a model peek at the days around the one
# that it predicts. `TimeSeriesSplit` always trains on the past and tests on what follows, and the
# lasso's own tuning is repeated inside each training period.

# %%
models = {name: getattr(ismf, name)(FORMULA, days) for name in ("cm", "minmax", "crm", "ccrm")}
models["lasso_ir"] = ismf.lasso_ir(FORMULA, days, cv=TimeSeriesSplit(3))
models["ls, M"] = ismf.ls(FORMULA, days, model="M")
models["ls, MG"] = ismf.ls(FORMULA, days, model="MG")
models["ls, hukuhara=True"] = ismf.ls(FORMULA, days, hukuhara=True)
models["lasso"] = ismf.lasso(FORMULA, days, cv=TimeSeriesSplit(3))

folds = TimeSeriesSplit(4, test_size=182)
scores = ism.cross_validate(models, cv=folds).sort_values("mse")
print(scores.round(3))

# %% [markdown]
# Is the ranking luck? Compare the models within each half-year.

# %%
by_fold = ism.cross_validate(models, cv=folds, by_fold=True)["mse"].unstack().loc[scores.index]
ax = plt.subplots(figsize=(7, 3.6), layout="constrained")[1]
for fold, name in enumerate(("early 2014", "late 2014", "early 2015", "late 2015")):
    ax.plot(by_fold[fold], by_fold.index, "o-", label=name, linewidth=0.7)
ax.set(xlabel="held-out mean squared distance")
ax.invert_yaxis()
ax.legend(loc="upper right")
plt.show()

# %% [markdown]
# Two groups stand apart in every period. The best, `ls`, `lasso`, `crm` and `ccrm`, let yesterday's
# spread, the season and the rain all explain the spread. `minmax` and `lasso_ir` come close. `cm`
# is far behind, since it has no spread equation. `ls` with `hukuhara=True`, the paper's estimator,
# has a full one, yet does little better than `cm`. Why?
#
# ## What the constraint costs

# %%
fit = ismf.ls(FORMULA, past).fit()
print(fit.summary())

# %% [markdown]
# The header and the first note say that the default fit kept only the signs. Here is what happens
# if we insist that every residual exists.

# %%
held = ismf.ls(FORMULA, past, hukuhara=True).fit()
print(ism.compare({"default": fit, "hukuhara=True": held}))
print(past.today[held.binding_rows])

# %% [markdown]
# A single June day with a range of 2.2 °C holds all the spread's slopes down. That of yesterday's
# spread falls from 0.43 to 0.09, and its error grows to match that bias. Even in June a day can be
# narrow, so the spread is not a fixed part plus something that can only widen.
#
# The constraint makes the model coherent as interval arithmetic, but these data contradict it. Both
# fits follow the level equally well, and the constrained widths vary too little.

# %%
shown = future.loc["2015-05":"2015-10"]
axes = plt.subplots(2, figsize=(8, 5.5), sharex=True, layout="constrained")[1]
for ax, name, results in zip(axes, ("ls", "ls, hukuhara=True"), (fit, held), strict=True):
    forecast = results.predict(shown)
    ism.plot_intervals(shown, "today", ax=ax)
    ax.fill_between(shown.index, forecast.lower, forecast.upper, color="C1", alpha=0.4)
    ax.set(xlabel="", ylabel="temperature (°C)", title=f"Observed ranges, and forecasts by {name}")
plt.show()

# %% [markdown]
# The default plot and the R² of each equation show the same: the mids are easy, and the spreads
# are where the models differ.

# %%
fit.plot()
plt.show()
print(fit.rsquared_by_equation.to_frame("ls").assign(held=held.rsquared_by_equation).round(2))

# %% [markdown]
# ## Exercises
#
# 1. Does any model beat the forecast "the same as yesterday" in 2015?
# 2. `ls` gave the same estimates whatever $\tau$ is. Does the *ranking* depend on $\tau$?
# 3. Days are not independent, so the usual standard errors are doubtful. Allow for that, and test
#    whether the rain matters.
