# %% [markdown]
# ## Solutions
#
# **1.** The test finds no sign of it, and rightly: the simulation gave everyone the same slope.

# %%
slopes = ismf.intreg("np.log10(load) ~ month + (1 + month | patient)", visits).fit()
print(f"p = {slopes.compare_lr_test(mixed)[1]:.2f}")

# %% [markdown]
# **2.** A typical patient starts far above the limit, and one visit hardly ever strays so low. The
# population also holds patients whose own level is near the limit.

# %%
for kind in ("typical", "population"):
    print(kind, mixed.for_group(kind).predict_cdf(limit, {"month": [0]}).round(3).item())
