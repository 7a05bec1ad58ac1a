# %% [markdown]
# ## Solutions
#
# **1.** The fitted distribution gives a probability at any income, with its confidence interval.

# %%
new = pd.DataFrame({"education": list(EFFECTS), "region": "east", "age": 40}, index=list(EFFECTS))
print(fit.get_prediction(new, which="cdf", y=20_000).summary_frame().round(3))

# %% [markdown]
# **2.** A town without any young person would vanish from its stratum, although it was drawn.
# Give the other rows a weight of zero, and every town still counts.

# %%
young = survey.assign(weight=survey.weight * (survey.age < 40))
part = ismf.intreg(FORMULA, young, dist="lognormal", **design).fit()
print(f"{part.nobs:,} rows, and still {part.df_resid:g} degrees of freedom")
