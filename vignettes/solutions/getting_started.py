# %% [markdown]
# ## Solutions
#
# **1.** (a) is the observation; (b) and (c) hide a point.
#
# **2.** Both likelihoods are for the same brackets, so their AICs can be compared, and the
# Weibull's is far lower. It models the logarithm of income, so a slope $b$ multiplies income by
# $e^b$.

# %%
import numpy as np

skewed = ismf.intreg("[income_lo, income_hi] ~ educ + age", survey, dist="weibull").fit()
print(f"AIC: normal {income.aic:.0f}, Weibull {skewed.aic:.0f}")
print(f"Rise for each level of education: {np.expm1(skewed.params['educ']):.0%}")

# %% [markdown]
# **3.** It refuses the open bracket. With closed brackets it would run, and explain the widths that
# the questionnaire happened to use. No program can tell which kind you have: only you can.

# %%
try:
    ismf.ls("[income_lo, income_hi] ~ educ", survey)
except ism.InputError as error:
    print(error)
