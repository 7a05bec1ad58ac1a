"""The parts of a plot of a distribution function."""

import numpy as np

from intervalstats.arrays import Array
from intervalstats.report import canvas
from intervalstats.report.canvas import SECOND, Axes, Ends


def log_axis(ax: Axes, which: str, *values: Array) -> tuple[float, float]:
    """Make the "x" or "y" axis logarithmic and wide enough for these values; return its range."""
    from matplotlib.ticker import LogLocator, NullFormatter

    with np.errstate(divide="ignore"):
        low, high = np.exp(canvas.limits(*(np.log(np.maximum(each, 0)) for each in values)))
    ax.set(**{f"{which}scale": "log", f"{which}lim": (low, high)})
    if low > 1e-7 and high < 1e8:
        axis = getattr(ax, f"{which}axis")
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
        axis.set_major_formatter("{x:,.10g}")
        axis.set_minor_formatter(NullFormatter())
    return low, high


def frame(ax: Axes, ends: Array, log: bool) -> Array:
    """Set limits that show all these ends, and return them. Data from zero up stay above zero."""
    floor = 0 if ends.min() >= 0 else -np.inf
    span = np.maximum(log_axis(ax, "x", ends) if log else canvas.limits(ends), floor)
    ax.set(xlim=span, ylim=(-0.02, 1.02))
    return span


def p_box(ax: Axes, steps: Array, least: Array, most: Array) -> None:
    """The region between two distribution functions that jump at these steps."""
    name = "bounds that assume nothing"
    ax.fill_between(steps, least, most, step="post", color="0.87", linewidth=0, label=name)


def estimate(ax: Axes, cells: Ends, below: Array, span: Array) -> None:
    """Turnbull's estimate: solid between the cells and at points, and dotted across a cell."""
    lower, upper = (np.clip(end, *span) for end in cells)
    gap, point = np.full(len(lower), np.nan), cells[0] == cells[1]
    x = np.concatenate([span[:1], np.column_stack([lower, lower, upper]).ravel(), span[1:]])
    y = np.column_stack([below[:-1], np.where(point, below[1:], gap), below[1:]]).ravel()
    y = np.concatenate([[0], y, [1]])
    # Neighbouring brackets leave no room for a line, so mark the values that are known.
    marks = np.flatnonzero(np.repeat(~point, 3) & (x[1:-1] > span[0]) & (x[1:-1] < span[1])) + 1
    style = {"marker": "o", "markersize": 3, "markevery": list(marks)} if len(marks) < 300 else {}
    ax.plot(x, y, color=SECOND, linewidth=1.5, label="Turnbull's estimate", **style)

    # The mass of an open cell may lie anywhere beyond the axes, so no line crosses it.
    crossed = ~point & (cells[0] >= span[0]) & (cells[1] <= span[1])
    across = (
        np.column_stack([start, stop, gap])[crossed].ravel()
        for start, stop in ((lower, upper), (below[:-1], below[1:]))
    )
    ax.plot(*across, color=SECOND, linewidth=1.2, linestyle=":")
