# %% [markdown]
# ## Solutions
#
# **1.** At a given systolic level, a wider systolic range goes with a lower diastolic pressure.

# %%
tidy = ismf.ls(FORMULA, patients).fit().tidy()
print(tidy.query("equation == 'mid'")[["term", "estimate", "pvalue"]].round(3))

# %% [markdown]
# **2.** A range of 12 mmHg moves the slopes by no more than chance could. One of 2 mmHg cannot be
# reconciled with them, so the default fit then keeps only the signs. Look at the rows without a
# residual first, since such a row may be a recording error.

# %%
print(f"12 mmHg: p = {capped.constraint_pvalue:.3f}")
altered.loc[0, ["dbp_lo", "dbp_hi"]] = 82, 84
narrow = ismf.ls(FORMULA, altered, "M").fit()
print(f" 2 mmHg: p = {narrow.constraint_pvalue:.3f}; constraints kept: {narrow.constraints}")
print("patients without a residual:", narrow.rows_without_residual.tolist())

# %% [markdown]
# **3.** Far less often than systolic pressure.

# %%
tidy = fits["Lasso 1se"].bootstrap(300).tidy()
print(tidy.query("term != 'Intercept'")[["term", "estimate", "selected"]].round(2))
