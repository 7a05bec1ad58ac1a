# %% [markdown]
# ## Solutions
#
# **1.** `ls` does, but not with `hukuhara=True`. Always try the naive forecast.

# %%
observed = ism.Intervals.from_pandas(future.today)
guesses = {"same as yesterday": future.yesterday, "ls": fit.predict(future)}
guesses["ls, hukuhara=True"] = held.predict(future)
for name, guess in guesses.items():
    print(f"{name}: {np.mean(observed.distance(ism.Intervals.from_pandas(guess)) ** 2):.2f}")

# %% [markdown]
# **2.** Hardly. With nearly all the weight on the spread, the gap between the groups widens.

# %%
print(ism.cross_validate(models, cv=folds, tau=0.95)["mse"].sort_values().round(2))

# %% [markdown]
# **3.** Newey and West's errors allow for dependence between nearby days. They change little here,
# since yesterday's range has absorbed most of it. The rain is tested in both equations at once.
# It matters, although the summary shows that it does nothing for the mid.

# %%
in_time = fit.model.fit(cov_type="HAC", cov_kwds={"maxlags": 10})
print(fit.bse["mid"].to_frame("usual").assign(HAC=in_time.bse["mid"]).round(3))
print(in_time.wald_test_terms().table.loc[["rained"]])
