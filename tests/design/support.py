import numpy as np
import pandas as pd
import pytest

import intervalstats as ism
from intervalstats.design.rows import MissingRule
from intervalstats.design.sample import build_design


def design(formula, data, variables=None, missing="drop", missing_end="raise", **options):
    """The design alone, with an indicator for every level and room for a bar."""
    sampling = dict.fromkeys(["weights", "weight_type", "groups", "strata"])
    options = {**sampling, "by_level": True, "takes_bar": True, **options}
    variables = {"np": np, "pd": pd, **(variables or {})}
    return build_design(formula, data, variables, MissingRule(missing, missing_end), **options)


def refuses(message):
    return pytest.raises(ism.InputError, match=message)
