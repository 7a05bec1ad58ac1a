# %% [markdown]
# # Getting started: which kind of interval do I have?
#
# Two columns that hold a lower and an upper end can mean two quite different things, and the
# meaning decides the model. Ask one question: **was there a single true number that I failed to
# see?**
#
# | | The interval hides a point | The interval is the observation |
# |---|---|---|
# | Examples | an income bracket, a rounded score | a day's temperatures or blood pressure |
# | With a better instrument | it would shrink to a number | it would stay as wide |
# | Its width is | ignorance | something to explain |
# | A prediction is | a number | an interval |
# | Models | `intreg`, `svr`, `bounds`, `lir` | `ls`, `lasso`, and the baselines |

# %%
import matplotlib.pyplot as plt
import pandas as pd

import intervalstats as ism
import intervalstats.formula.api as ismf

# %% [markdown]
# ## An interval that hides a point
#
# Each household in this survey has one income, but reported only its bracket. The top bracket
# has no upper end, which is written as infinity.

# %%
survey = ism.datasets.load_income()
print(survey[["income_lo", "income_hi", "educ", "age"]].iloc[[0, 400, 800, 943]])

# %% [markdown]
# A formula names the two ends in square brackets. `intreg` is the usual first choice. It is the
# regression that you know, $y = x\beta + \sigma e$ with normal errors, fitted by making the
# observed brackets as probable as they can be.

# %%
income = ismf.intreg("[income_lo, income_hi] ~ educ + age", survey).fit()
print(income.summary())

# %% [markdown]
# Read it as you would any regression: one more level of education goes with about \$7,800 more
# income. The notes say that the normal distribution suits these skewed incomes badly, so for a
# real report you would refit with the `dist=` that they name. In the picture, a segment is darker
# where more brackets overlap, and open brackets run off the top.

# %%
income.plot()
plt.show()

# %% [markdown]
# ## An interval that is the observation
#
# A patient's blood pressure really does move through a range in a day. No single number is
# hidden in it, and a wide range is a finding. `ls` explains both where the interval lies (its
# *mid*) and how far it reaches either side (its *spread*). Predictors can be intervals too.

# %%
patients = ism.datasets.load_blood_pressure()
pressure = ismf.ls("[dbp_lo, dbp_hi] ~ [sbp_lo, sbp_hi]", patients, model="M").fit()
print(pressure.summary())

# %% [markdown]
# Now each patient is a rectangle, and so is each prediction.

# %%
pressure.plot()
plt.show()

# %%
print(pressure.predict(pd.DataFrame({"sbp_lo": [110, 90], "sbp_hi": [140, 200]})))

# %% [markdown]
# ## When the data are not two columns
#
# Labels, codes and rounded values each have a reader. The result is one column of intervals,
# which a formula takes by its name.

# %%
answers = pd.Series(["Under $20k", "$20,000-$49,999", "$50k or more", "Refused"])
print(ism.parse_intervals(answers, missing=["Refused"], close_gaps=True))

# %% [markdown]
# ## Choosing within a family
#
# | I want to | Use |
# |---|---|
# | report coefficients with standard errors, and will assume a distribution | `intreg` |
# | fit a curve, or predict without assuming a distribution | `svr` |
# | know what the brackets alone can prove | `bounds` |
# | resist outliers, or use a predictor that is itself a bracket | `lir` |
# | explain a range | `ls` |
# | explain a range with many candidate predictors | `lasso` |
#
# ## Exercises
#
# 1. Which kind of interval is each of these? (a) A share's lowest and highest price each day.
#    (b) The time of an infection, known to lie between two visits. (c) Age, recorded in decades.
# 2. Incomes are skewed. Refit the survey with `dist="lognormal"`. Which fit has the lower AIC, and
#    by what percentage does income rise with each level of education?
# 3. What happens if you give the income brackets to `ls`?
