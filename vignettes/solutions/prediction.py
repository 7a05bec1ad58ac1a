# %% [markdown]
# ## Solutions
#
# **1.** We vary one predictor at a time, and hold the others at zero. The same fit has a smooth
# wave and a sharp step.

# %%
values = np.linspace(-3, 3, 200)
zeros = pd.DataFrame(0.0, index=range(200), columns=train.columns)
truths = {"x0": 2 * np.sin(2 * values), "x3": 3 * (values > 1)}
figure, axes = plt.subplots(1, 2, figsize=(8, 3.3), sharey=True, layout="constrained")
for ax, (name, truth) in zip(axes, truths.items(), strict=True):
    ax.plot(values, truth, "k--", label="truth")
    ax.plot(values, best.predict(zeros.assign(**{name: values})), label="boosted fit")
    ax.set_xlabel(name)
axes[0].set_ylabel("response")
figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
plt.show()

# %% [markdown]
# **2.** It does, but by far less, since much of a wine's score cannot be predicted from its
# chemistry. Some wines are in the file twice. We remove the copies first, or a flexible model
# would be rewarded for remembering them.

# %%
wine = ism.datasets.load_wine().drop(columns="quality").drop_duplicates()
models = {
    kernel: ismf.svr("[ql, qh] ~ .", wine, rule="minimin", kernel=kernel)
    for kernel in ("linear", "boosted")
}
print(ism.cross_validate(models).round(3))
print(models["boosted"].fit().relevance.nlargest(3).round(2))
