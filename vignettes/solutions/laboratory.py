# %% [markdown]
# ## Solutions
#
# **1.** `predict` gives the median. A lognormal distribution has a long upper tail, so its mean is
# larger by the factor $e^{\sigma^2/2}$.

# %%
both = {"median": lognormal.predict(new), "mean": lognormal.predict_mean(new)}
print(pd.DataFrame(both).round(2))

# %% [markdown]
# **2.** `bounds` lets every non-detect lie anywhere from zero to its limit. It gives the range of
# the least-squares difference in µg/L, and then the confidence interval around that range. The
# interval includes zero, so the finding above does rest on the distribution. That is why we
# checked it.

# %%
bounds = ismf.bounds(FORMULA, wells).fit()
print(bounds.params.loc["site[T.downhill]"].round(2).tolist())
print(bounds.conf_int().loc["site[T.downhill]"].round(2).tolist())
