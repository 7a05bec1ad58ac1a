# %% [markdown]
# ## Solutions
#
# **1.** It removes the high incomes at high $x$, and flattens the line. This is why a missing end
# is an error until you say what it means.

# %%
large = simulate(rng, ERRORS["normal errors"], n=20_000)
for name, rows in (("all rows", large), ("without the top", large[np.isfinite(large.hi)])):
    print(f"{name}: {ismf.intreg('[lo, hi] ~ x', rows).fit().params['x']:.1f}")

# %% [markdown]
# **2.** The upper bound grows quickly with the limit, and the lower one falls slowly. The bounds
# include zero only if the limit is over a million dollars. With sampling error, a million is enough
# to leave the sign in doubt: the breakdown falls below 1.

# %%
for limit in (120, 200, 500, 1000, 2000):
    fit = ismf.bounds("[lo, np.minimum(hi, limit)] ~ educ", survey).fit()
    (low, high), breakdown = fit.params.loc["educ"], fit.breakdown["educ"]
    print(f"Limit {limit}: slope {low:.1f} to {high:.1f}, breakdown {breakdown:.2f}")

# %% [markdown]
# **3.** With five brackets, very little: the set of lines that it cannot rule out is huge, since
# it reflects both the brackets and sampling error. Finer brackets shrink it. Both sets contain
# the true line.

# %%
coarse = large[:300]
fine = coarse.assign(lo=5 * np.floor(coarse.y / 5), hi=5 * np.floor(coarse.y / 5) + 5)
figure, axes = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
for ax, name, rows in zip(axes, ("Five brackets", "Fine brackets"), (coarse, fine), strict=True):
    imprecise = ismf.lir("[lo, hi] ~ x", rows).fit()
    imprecise.plot_set(ax).plot(15, 40, "k*", markersize=10, label="truth")
    ax.set_title(name)
    ax.legend()
    print(f"{name}: slopes", imprecise.param_ranges.loc["x"].round(1).tolist())
plt.show()
