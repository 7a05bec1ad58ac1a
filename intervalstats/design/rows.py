"""The one row mask: which rows a fit uses, and why each other row is dropped."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from intervalstats.arrays import Array
from intervalstats.design.expression import Expression, Sources, absent
from intervalstats.errors import InputError
from intervalstats.intervals import columns
from intervalstats.wording import rows


@dataclass(frozen=True)
class MissingRule:
    """The options ``missing`` and ``missing_end``."""

    missing: str
    missing_end: str

    def gaps(
        self, expression: Expression, sources: Sources, index: pd.Index
    ) -> tuple[Array, Array]:
        """The rows to drop for this atom: where it is missing, and where one of its ends is."""
        whole = absent(sources, expression.required, len(index))
        half = np.zeros_like(whole)
        for pair in expression.pairs:
            label, *reads = pair
            lower, upper = (absent(sources, keys, len(index)) for keys in reads)
            one = lower != upper
            whole |= lower & upper
            own = expression.is_pair and pair is expression.pairs[-1]
            if self.missing_end == "drop":
                half |= one
            elif one.any() and not (own and self.missing_end == "open"):
                remedy = (
                    "If a missing end means an open one, as in Stata, pass missing_end='open'."
                    if own
                    else "An open interval has no mid or spread, so fill in a limit."
                )
                raise InputError(
                    f"{label} has one end missing in {rows(index[one])}. {remedy} "
                    "To leave these rows out, pass missing_end='drop'."
                )
        if self.missing == "raise" and whole.any():
            raise InputError(
                f"{expression.label!r} is missing in {rows(index[whole])}. "
                "Fill in the values, or pass missing='drop' to leave these rows out."
            )
        return whole, half


def read_weights(weights: pd.Series) -> Array:
    values = columns.to_numbers(weights, "weights")
    bad = ~(np.isfinite(values) & (values >= 0))
    if bad.any():
        raise InputError(
            f"weights must be zero or positive, and are negative, infinite or missing in "
            f"{rows(weights.index[bad])}. Correct them; a weight of 0 leaves a row out."
        )
    return values
