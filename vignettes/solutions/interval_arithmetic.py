# %% [markdown]
# ## Solutions
#
# **1.** The spreads are $|a + b|$ and $|a| + |b|$ times that of $A$. They agree only if $a$ and $b$
# have the same sign, or $A$ is a point.
#
# **2.** $x^S$ and $x^C$ are symmetric about zero, so a change of sign does nothing to them.

# %%
print((2 - 1) * A, "but", 2 * A + -1 * A)
print(-blocks["S"] == blocks["S"])

# %% [markdown]
# **3.** The mid equation holds $b_1$ and $b_4$, and the spread equation $b_2$ and $b_3$.

# %%
fit = model.fit()
(_, b1, b4), (_, b2, b3) = fit.params["mid"], fit.params["spr"]
by_hand = b1 * blocks["M"] + b2 * blocks["S"] + b3 * blocks["C"] + b4 * blocks["R"] + fit.delta
print(np.allclose(by_hand.to_frame(), fit.fittedvalues))
