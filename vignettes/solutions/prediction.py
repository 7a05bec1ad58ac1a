# %% [markdown]
# ## Solutions
#
# **1.** We vary `x0`, and hold the other predictors at zero.

# %%
grid = pd.DataFrame(0.0, index=range(200), columns=train.columns).assign(x0=np.linspace(-3, 3, 200))
figure, ax = plt.subplots(figsize=(6, 3.3), layout="constrained")
ax.plot(grid.x0, 2 * np.sin(2 * grid.x0), "k--", label="truth")
ax.plot(grid.x0, best.predict(grid), label="adaptive fit")
ax.set(xlabel="x0", ylabel="response")
figure.legend(loc="outside upper center", ncols=2, frameon=False)
plt.show()

# %% [markdown]
# **2.** It does, but by far less, since much of a wine's score cannot be predicted from its
# chemistry. Some wines are in the file twice. We remove the copies first, or a flexible model
# would be rewarded for remembering them.

# %%
wine = ism.datasets.load_wine().drop(columns="quality").drop_duplicates()
models = {
    kernel: ismf.svr("[ql, qh] ~ .", wine, rule="minimin", kernel=kernel)
    for kernel in ("linear", "adaptive")
}
print(ism.cross_validate(models).round(3))
print(models["adaptive"].fit().relevance.nlargest(3).round(2))
