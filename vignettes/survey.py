# %% [markdown]
# # A survey, from raw labels to a finished table
#
# How does household income differ by education and region? This lesson takes a survey file as it
# arrives, with income as text, and ends with a table for a paper.
#
# **The data are simulated**, so that we can set each answer against the truth. The survey has 20
# strata, and draws three towns from each. It deliberately interviews too many poor households, as
# many real surveys do, and its weights undo that.

# %%
from pathlib import Path
from tempfile import mkdtemp

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import intervalstats as ism
import intervalstats.formula.api as ismf

EFFECTS = {"school": 0.0, "college": 0.3, "university": 0.6}  # on log income; region has none
EDGES = [0, 15_000, 25_000, 40_000, 60_000, 100_000, np.inf]
LABELS = [
    "Under $15,000",
    "$15,000-$24,999",
    "$25,000-$39,999",
    "$40,000-$59,999",
    "$60,000-$99,999",
    "$100,000 or more",
]


def simulate(rng, n=9000):
    town, age = rng.integers(60, size=n), rng.integers(22, 70, n)
    education = rng.choice(list(EFFECTS), n, p=[0.5, 0.3, 0.2])
    log_income = 10.4 + pd.Series(education).map(EFFECTS) - 0.0008 * (age - 50) ** 2
    income = np.exp(log_income + rng.normal(0, 0.2, 60)[town] + rng.normal(0, 0.6, n))
    answer = pd.cut(income, EDGES, labels=LABELS).astype(str)
    chance = np.where(income < 25_000, 0.6, 0.2)  # of being interviewed
    people = pd.DataFrame(
        {
            "stratum": town // 3,
            "town": town % 3,
            "weight": np.round(600 / chance),
            "region": np.array(["east", "north", "south", "west"])[town // 15],
            "education": pd.Categorical(education, list(EFFECTS)),
            "age": age,
            "answer": answer.mask(rng.random(n) < 0.04, "Refused"),
        }
    )
    return people[rng.random(n) < chance].reset_index(drop=True)


survey = simulate(np.random.default_rng(4))
print(survey.head())

# %% [markdown]
# ## From labels to intervals
#
# `parse_intervals` reads the labels. We tell it which answer means "no answer", and that each
# bracket runs up to the start of the next. Always look at what it made of them.

# %%
survey["income"] = ism.parse_intervals(survey.answer, missing=["Refused"], close_gaps=True)
print(survey.groupby("answer").income.first().sort_values())

# %% [markdown]
# ## The design
#
# Incomes are skewed, so we model their logarithm, with `dist="lognormal"`. Three more options
# describe the survey. The weights are whole numbers, which could also be counts of repeated rows,
# so we must say that they are sampling weights. The towns are numbered 0 to 2 in every stratum,
# and are taken as different towns in each.

# %%
FORMULA = "income ~ education + region + age + I(age**2)"
weights = {"weights": "weight", "weight_type": "sampling"}
design = {**weights, "groups": "town", "strata": "stratum"}
fit = ismf.intreg(FORMULA, survey, dist="lognormal", **design).fit()
print(fit.summary())

# %% [markdown]
# The tests use Student's t with 40 degrees of freedom, which is 60 towns minus 20 strata. The
# people who refused are dropped and counted. That is safe here because they refused at random;
# in a real survey it is an assumption.
#
# What would have happened without the design? The figure shows three fits against the truth.

# %%
fits = {
    "No design": ismf.intreg(FORMULA, survey, dist="lognormal").fit(),
    "Weights only": ismf.intreg(FORMULA, survey, dist="lognormal", **weights).fit(),
    "Full design": fit,
}
SOUTH = "region[T.south]"
person = {"education": ["school"], "region": ["north"], "age": [50]}
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 2.6), sharey=True, layout="constrained")
for name, each in fits.items():
    median = each.get_prediction(person).summary_frame().iloc[0, :3]
    gap = each.params[SOUTH], *each.conf_int().loc[SOUTH]
    for ax, (estimate, low, high) in ((left, median), (right, gap)):
        ax.plot([low, estimate, high], [name] * 3, "o-", color="C0", markevery=[1])
for ax, truth in ((left, np.exp(10.4)), (right, 0)):
    ax.axvline(truth, color="black", linestyle="--", linewidth=0.8)
left.set(title="Median income at 50, north, school only", ylim=(2.5, -0.5))
left.locator_params("x", nbins=5)
right.set(title="South minus east, in log income")
figure.supxlabel("estimate and 95% interval; the dashed line is the truth", fontsize="medium")
plt.show()

# %% [markdown]
# The weights move the estimates: without them, the extra poor households make everyone look
# poorer. The towns widen the intervals: people in one town are alike, so a region's 15 towns hold
# much less information than as many independent households would.
#
# ## Does region matter?
#
# A factor with four levels has three coefficients, and each compares one level with the first.
# To ask about the factor as a whole, test the three together.

# %%
for name, each in fits.items():
    print(f"{name}: p = {each.wald_test_terms().table.pvalue['region']:.2g}")

# %% [markdown]
# Region has no effect in this population. The two fits that ignore the towns find one all the same.
#
# ## Effects in dollars
#
# The coefficients are on the log scale, and age has two of them. Marginal effects are easier to
# report. These are effects on the *mean* income, averaged over the population.

# %%
effects = fit.get_margeff(which="mean").summary_frame()
print(effects.drop(columns=["t", "Pr(>|t|)"]).round().astype(int).to_string())

# %% [markdown]
# ## The table
#
# `compare` sets the fits side by side, and says which kind of standard error each has. The same
# table can be written as LaTeX, for a document that loads the package `booktabs`.

# %%
table = ism.compare(fits, statistics=["Rows used", "Scale"], digits=4)
print(table)
path = Path(mkdtemp()) / "income.tex"
path.write_text(table.as_latex(), encoding="utf-8")
print("\n".join(table.as_latex().splitlines()[:10]))

# %% [markdown]
# ## Exercises
#
# 1. What share of households with a 40-year-old head in the east earn at most \$20,000, at each
#    level of education? No bracket ends at \$20,000.
# 2. Fit the model to people under 40 only. Why should you not simply delete the other rows?
