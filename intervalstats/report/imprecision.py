"""A fitted curve within its bands: the range left open, sampling variation, and their sum."""

from typing import Any

import numpy as np

from intervalstats.arrays import Array
from intervalstats.report import canvas, plots
from intervalstats.report.canvas import SECOND, Axes

_OPACITY = {"light": 0.16, "dark": 0.55}


def draw(
    ax: Axes, grid: Array, fitted: Array, name: str, bands: dict[str, Any], discrete: bool
) -> None:
    """``bands`` gives a name and two ends for any of ``"light"``, ``"dark"`` and ``"dashed"``."""
    plots.curve(ax, grid, fitted, None, discrete, (name, ""))
    everything = [end for _, ends in bands.values() for end in ends]
    span = canvas.limits(fitted, *everything)
    far = 100 * (span[1] - span[0])  # an infinite end is drawn beyond the axes
    for style, (label, ends) in bands.items():
        label += " (unbounded)" * bool(np.isinf(ends).any())
        low, high = np.clip(ends, span[0] - far, span[1] + far)
        look = {"color": SECOND, "label": label, "zorder": 3}
        if style == "dashed":
            at = np.repeat(grid, 3) + np.tile([-0.3, 0.3, np.nan], len(grid)) if discrete else grid
            lines = np.repeat([low, high], 3 if discrete else 1, axis=1)
            both = np.concatenate([at, [np.nan], at]), np.insert(lines.ravel(), len(at), np.nan)
            ax.plot(*both, linestyle="--", linewidth=1, **look)
        elif discrete:
            width = 0.6 if style == "light" else 0.25
            ax.bar(grid, high - low, width, low, alpha=_OPACITY[style], **look)
        else:
            ax.fill_between(grid, low, high, alpha=_OPACITY[style], linewidth=0, **look)
    if bands:
        ax.set_ylim(span)
