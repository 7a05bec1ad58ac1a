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
# ## The contestants
#
# | Model | The mid is explained by | The spread is explained by | Constraints |
# |---|---|---|---|
# | `cm` | mids | spreads, with the mid's slopes | |
# | `minmax` | (each end by the same ends) | | |
# | `crm` | mids | spreads | |
# | `ccrm` | mids | spreads | no negative coefficient |
# | `lasso_ir` | mids | spreads, with slopes near the mid's | |
# | `ls`, model M | mids | spreads | and every residual exists |
# | `ls`, model MG | mids and spreads | spreads and absolute mids | the same |
# | `lasso` | as MG, shrunk | as MG, shrunk | the same |
#
# The score is the mean of
# $d_\tau^2 = (1 - \tau)(\text{error of the mid})^2 + \tau (\text{error of the spread})^2$,
# with $\tau = 1/2$.
#
# Neighbouring days are alike, so random folds would let a model peek at the days around the one
# that it predicts. `TimeSeriesSplit` always trains on the past and tests on what follows, and the
# lasso's own tuning is repeated inside each training period.

# %%
models = {name: getattr(ismf, name)(FORMULA, days) for name in ("cm", "minmax", "crm", "ccrm")}
models["lasso_ir"] = ismf.lasso_ir(FORMULA, days, cv=TimeSeriesSplit(3))
models["ls, M"] = ismf.ls(FORMULA, days, model="M")
models["ls, MG"] = ismf.ls(FORMULA, days, model="MG")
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
ax.legend()
plt.show()

# %% [markdown]
# Two groups stand apart in every period. The best let the season and the rain explain the
# *spread* freely: summer days have wider ranges. `cm` cannot, since it has no spread equation.
# `ls` and `lasso` have one, yet do no better than `cm`. Why?
#
# ## What the constraint costs

# %%
fit = ismf.ls(FORMULA, past).fit()
print(fit.summary())

# %% [markdown]
# One day with a very narrow range holds all the spread slopes down, since every residual must
# exist. That makes the model coherent as interval arithmetic, and costs accuracy when the only aim
# is to forecast. The forecasts follow the level well, but their widths vary too little.

# %%
shown = future.loc["2015-04":"2015-06"]
forecast = fit.predict(shown)
ax = plt.subplots(figsize=(8, 3.6), layout="constrained")[1]
ax.vlines(shown.index, shown.temp_min, shown.temp_max, color="0.4", linewidth=2.5, label="observed")
ax.fill_between(
    shown.index, forecast.lower, forecast.upper, color="C1", alpha=0.4, label="forecast"
)
ax.set(ylabel="temperature (°C)")
ax.legend(loc="upper left")
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Does any model beat the forecast "the same as yesterday" in 2015?
# 2. `ls` gave the same estimates whatever $\tau$ is. Does the *ranking* depend on $\tau$?
# 3. Days are not independent, so the usual standard errors are doubtful. Bootstrap whole months.
#
# ### Solutions
#
# **1.** `crm` does, but `ls` does not. Always try the naive forecast.

# %%
observed = ism.Intervals.from_pandas(future.today)
guesses = {"same as yesterday": future.yesterday, "ls": fit.predict(future)}
guesses["crm"] = ismf.crm(FORMULA, past).fit().predict(future)
for name, guess in guesses.items():
    print(f"{name}: {np.mean(observed.distance(ism.Intervals.from_pandas(guess)) ** 2):.2f}")

# %% [markdown]
# **2.** Hardly. With nearly all the weight on the spread, the gap between the groups widens.

# %%
print(ism.cross_validate(models, cv=folds, tau=0.95)["mse"].sort_values().round(2))

# %% [markdown]
# **3.** Resampling months keeps neighbouring days together. The errors change little here, since
# yesterday's range has absorbed most of the dependence.

# %%
by_month = fit.bootstrap(200, groups=past.index.strftime("%Y-%m"))
print(fit.bse["mid"].to_frame("formula").assign(months=by_month.bse["mid"]).round(3))
