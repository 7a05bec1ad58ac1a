"""Arrays as a table and a formula, so that they take the same path as any other data."""

from typing import Any

import numpy as np
import pandas as pd

from intervalstats.errors import InputError
from intervalstats.intervals import columns
from intervalstats.intervals.vector import Intervals


def predictor_frame(exog: Any) -> pd.DataFrame:
    """A table as it is; otherwise columns ``x1``, ``x2``, … from (n,), (n, p) or (n, p, 2)."""
    if isinstance(exog, Intervals):
        return exog.to_pandas("x1").to_frame()
    if isinstance(exog, pd.Series):
        return exog.to_frame("x1" if exog.name is None else exog.name)
    if is_table(exog):
        return columns.as_frame(exog)
    if isinstance(exog, list | tuple) and exog and all(isinstance(x, Intervals) for x in exog):
        exog = np.stack([np.column_stack([x.lower, x.upper]) for x in exog], axis=1)
    array = np.asarray(exog)
    if array.ndim == 3 and array.shape[2] == 2:
        found = [Intervals(*array[:, j].T).to_pandas() for j in range(array.shape[1])]
        frame = pd.concat(found, axis=1)
    elif array.ndim in (1, 2):
        frame = pd.DataFrame(array)
    else:
        raise InputError(
            f"exog must have shape (n,), (n, p) or, for intervals, (n, p, 2), not {array.shape}."
        )
    return frame.set_axis([f"x{j + 1}" for j in range(frame.shape[1])], axis=1)


def is_table(data: Any) -> bool:
    return isinstance(data, dict) or hasattr(data, "columns")


def tabulate(endog: Any, exog: Any, intercept: bool) -> tuple[str, pd.DataFrame, list[str]]:
    """The formula and the table that say what these arrays say, and the predictors' names."""
    if isinstance(endog, str):
        raise InputError("For a formula, call from_formula or use intervalstats.formula.api.")
    if isinstance(endog, Intervals):
        endog = endog.to_frame() if endog.index is not None else endog.to_frame().to_numpy()
    labelled = isinstance(endog, pd.Series | pd.DataFrame)
    if not is_table(endog) and np.ndim(endog) == 1:
        y = columns.as_series(endog, "endog").to_frame("y")
    else:
        y = columns.as_frame(endog) if is_table(endog) else predictor_frame(endog)
    if y.shape[1] not in (1, 2):
        raise InputError(
            f"endog must be one column, or two for the lower and upper ends, not {y.shape[1]}."
        )

    frame = pd.DataFrame(index=y.index) if exog is None else predictor_frame(exog)
    if len(frame) != len(y):
        raise InputError(f"endog has {len(y):,} rows and exog has {len(frame):,}.")
    own_index = exog.index is not None if isinstance(exog, Intervals) else hasattr(exog, "iloc")
    if labelled and not own_index:
        frame = frame.set_axis(y.index)
    names = [str(name) for name in frame.columns]
    ends = ["y"] if y.shape[1] == 1 else ["lower", "upper"]
    own = list(endog.columns) if isinstance(endog, pd.DataFrame) else [getattr(endog, "name", 0)]
    if len(set(own)) == len(ends) and all(isinstance(n, str) and n.isidentifier() for n in own):
        ends = list(map(str, own))
    while set(ends) & set(names):
        ends = [f"{end}_" for end in ends]
    for k, end in enumerate(ends):
        column = y.iloc[:, k]
        frame[end] = columns.align(column if labelled else column.array, frame.index, "endog").array
    response = ends[0] if len(ends) == 1 else f"[`{ends[0]}`, `{ends[1]}`]"
    return f"{response} ~ {int(intercept)}{' + .' if names else ''}", frame, names
