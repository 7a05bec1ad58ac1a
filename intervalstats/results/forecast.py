"""The table and the fan plot of a forecast."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from intervalstats import checks
from intervalstats.arrays import Array
from intervalstats.design.folds import require_honest_terms
from intervalstats.design.future import Future
from intervalstats.errors import InputError
from intervalstats.inference.estimate import Estimate
from intervalstats.inference.forecast import Forecast, recursion_of
from intervalstats.report import canvas, plots
from intervalstats.report.canvas import Axes
from intervalstats.wording import listing

if TYPE_CHECKING:
    from intervalstats.models.base import Model

_MOST_STEPS = 10_000


def forecast_of(
    model: "Model[Any, Any]", estimate: Estimate, steps: int, data: Any, group: Any = None
) -> Forecast:
    """The forecast of every series, or of the one with this label."""
    design, steps = model.design, checks.whole("steps", steps, 1)
    if design.timeline is None or not model.sample.sampling.is_in_time:
        raise InputError(
            "A forecast needs rows at several times. Give the model time=, with the name of the "
            "column that orders them."
        )
    if steps > _MOST_STEPS:
        raise InputError(f"steps can be at most {_MOST_STEPS:,}, not {steps:,}.")
    require_honest_terms(design.specification, design.table)
    future = Future.of(design, design.timeline, steps, model.as_table(data))
    if group is not None:
        future = future.only(group)
    recursion = recursion_of(model.estimator, design, design.specification, future.table, steps)
    return Forecast.of(estimate, future, recursion)


def table(forecast: Forecast, limits: Array, is_interval: bool) -> pd.DataFrame:
    ends = forecast.estimate.inverse_link(forecast.ends).reshape(-1, 2)
    names = ["lower", "upper"] if is_interval else ["predicted"]
    values = np.hstack([ends[:, : len(names)], limits.reshape(-1, 2)])
    return pd.DataFrame(values, forecast.future.index, [*names, "limit_lower", "limit_upper"])


def require_one_series(forecast: Forecast) -> None:
    if len(forecast.future.first) > 1:
        raise InputError(
            "The plot shows one series of a panel. Choose it with group=, from "
            f"{listing(list(forecast.future.index.droplevel(-1).unique()), last='or')}."
        )


def fan(
    model: "Model[Any, Any]",
    forecast: Forecast,
    bands: dict[float, Array],
    history: int,
    ax: Axes | None,
) -> Axes:
    """The last rows of a series, its forecast, and the limits for each α."""
    line, future, ax = model.design.timeline, forecast.future, canvas.axes(ax)
    assert line is not None
    past = line.order.around(future.origins, 1 - history, 1)[0]
    past = past[past >= 0]
    is_dated = future.times.name != "step"
    times = line.times[past] if is_dated else pd.Index(np.arange(1 - len(past), 1))
    at = _positions(ax, times.append(future.times))
    observed = model.design.specification.observed(model.design.table)[past]
    ends = forecast.estimate.inverse_link(forecast.ends[0])
    plots.fan(ax, at[: len(past)], observed, at[len(past) :], ends, bands)
    group = future.index.droplevel(-1)[0] if line.is_panel else ""
    title = ", ".join(map(str, group)) if isinstance(group, tuple) else str(group)
    canvas.label(ax, str(future.times.name or "time"), model.caption, title)
    canvas.legend(ax)
    return ax


def _positions(ax: Axes, times: pd.Index) -> Array:
    if isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
    if isinstance(times, pd.DatetimeIndex):
        return canvas.dates(ax, times.tz_localize(None).to_numpy())
    return np.asarray(times / pd.Timedelta(days=1) if times.dtype.kind == "m" else times, float)
