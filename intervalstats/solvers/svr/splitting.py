"""Rough fits to all folds and a few λs at once, by Douglas–Rachford splitting (ADMM).

The iteration alternates a ridge regression on *all* rows with a step of each row towards its
zone. Only that step knows which rows a fold holds out, and λ only sets its length. So one inverse
serves every fit, and an iteration is one matrix product, where Newton's method needs new factors
for each fold and each λ. It gives three or four digits, which is enough to compare the fits.
"""

import numpy as np

from intervalstats.arrays import Array
from intervalstats.solvers.svr.rows import Rows
from intervalstats.solvers.svr.spaces import Space

_MAX_ITERATIONS = 150
_RELAXATION = 1.7
#: A fit is done when its two halves differ by this share of a typical residual.
_TOLERANCE = 5e-4
#: The largest ratio between λs that are fitted together.
LAMBDA_RANGE = 20


def fit_folds(space: Space, rows: Rows, shares: Array, lams: Array) -> Array:
    """f at every row, with shape (λs, folds, rows); NaN for a fit that did not settle.

    ``shares`` has the training weights of each fold, which sum to one.
    """
    n = len(rows)
    found = np.full((len(lams) * len(shares), n), np.nan)
    # It is quickest if the ridge regression has the loss's typical curvature, which kinks raise.
    curvature = (3 if rows.kink.any() else 0.7) / (rows.natural_tau(np.zeros(n)) or 1.0)
    ridge = 2 * np.exp(np.log(lams).mean()) / curvature
    if (smooth := space.smoother(rows.weights, ridge)) is None:
        return found.reshape(len(lams), len(shares), n)
    step = (ridge / (2 * lams[:, None, None]) * shares / rows.weights).reshape(found.shape)
    # The proximal step of the loss moves a row by min(d, at_zero + rate·d, most) at a distance d.
    damping = step / (1 + rows.curvature * step)
    at_zero, rate = damping * rows.kink, damping * rows.curvature
    most = step * rows.cap if rows.cap < np.inf else np.full((len(step), 1), np.inf)
    point, running = np.zeros(found.shape), np.arange(len(found))
    for iteration in range(1, _MAX_ITERATIONS + 1):
        way = rows.shortfall(point)
        move = np.abs(way)
        np.minimum(move, np.minimum(at_zero + rate * move, most), out=move)
        near = point + np.copysign(move, way, out=move)
        f = smooth(near + move)
        difference = f - near
        point += _RELAXATION * difference
        if iteration % 5 == 0:
            residual = rows.shortfall(f) ** 2 @ rows.weights
            done = difference**2 @ rows.weights <= _TOLERANCE**2 * residual
            found[running[done]] = f[done]
            running, point, at_zero, rate, most = (
                each[~done] for each in (running, point, at_zero, rate, most)
            )
            if not len(running):
                break
    return found.reshape(len(lams), len(shares), n)
