# %% [markdown]
# ## Solutions
#
# **1.** The range grows in proportion to the width. Minimin flattens, because the penalty picks the
# smallest of the many curves that pass through nearly all the intervals.

# %%
for width in (1, 2, 5):
    fitted = curves(width, lam=0.01, sigma=2)
    size, swing = (fitted.upper - fitted.lower).mean(), np.ptp(fitted.minimin.to_numpy())
    print(f"width {width}: the range is {size:.2f} wide on average; minimin swings by {swing:.2f}")

# %% [markdown]
# **2.** No. The range is that of the *penalised* fit, and a large penalty pulls every curve towards
# zero, whatever the hidden values are. The range then misses most of the wave.

# %%
wave = 1.5 * np.sin(grid.x)
for lam in (0.01, 1):
    fitted = curves(1, lam, sigma=2)
    print(f"λ = {lam}: the range holds {wave.between(fitted.lower, fitted.upper).mean():.0%} of it")

# %% [markdown]
# **3.** In a gap beside rows that lie close together. If one of those is high and the next low, a
# curve that chases every value must be steep between them, and it overshoots in the gap.

# %%
fitted = curves(1, lam=0.0001, sigma=0.25)
size = fitted.upper - fitted.lower
widest = grid.x[size.idxmax()]
print(f"The range is {size.max():.1f} wide at x = {widest:.1f}.")
print("The nearest rows are at", np.sort(x[np.argsort(np.abs(x - widest))[:4]]).round(2))
