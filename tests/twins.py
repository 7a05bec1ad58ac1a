"""Slow, obvious versions of the fast solvers: each problem as its paper states it."""

import itertools
import warnings

import cvxpy as cp
import numpy as np


def _minimum(objective, constraints=()):
    problem = cp.Problem(cp.Minimize(objective), list(constraints))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # "may be inaccurate" at these tolerances
        problem.solve("CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11, tol_feas=1e-11)
    assert problem.status.startswith("optimal")
    return problem.value


def gram(kernel, x, sigma=1.0, degree=3):
    distance = np.sqrt(((x[:, None] - x) ** 2).sum(axis=2))
    return {
        "linear": x @ x.T + 1,
        "polynomial": (x @ x.T + 1) ** degree,
        "gaussian": np.exp(-(distance**2) / sigma**2),
        "laplacian": np.exp(-distance / sigma),
    }[kernel]


def svr(k, lower, upper, weights, rule, loss, epsilon, lam, delta=None):
    """The objective and the fitted values, from the full kernel matrix."""
    values, vectors = np.linalg.eigh(k)
    keep = values > 1e-14 * values.max()
    root = vectors[:, keep] * np.sqrt(values[keep])
    beta, u = cp.Variable(keep.sum()), cp.Variable(len(k), nonneg=True)
    f = root @ beta
    a, b = (lower, upper) if rule == "minimin" else (upper, lower)
    has_a, has_b = np.flatnonzero(np.isfinite(a)), np.flatnonzero(np.isfinite(b))
    constraints = [
        u[has_a] >= a[has_a] - f[has_a] - epsilon,
        u[has_b] >= f[has_b] - b[has_b] - epsilon,
    ]
    psi = {"squared": cp.square(u), "absolute": u, "huber": cp.huber(u, delta or 1) / 2}[loss]
    objective = _minimum(weights / weights.sum() @ psi + lam * cp.sum_squares(beta), constraints)
    return objective, f.value


def lasso(x, y, weights, lam, spread, hukuhara=True):
    """One equation of the set-arithmetic lasso, with an intercept: its objective and fit."""
    w = weights / weights.sum()
    centred = x - w @ x
    sd, b = np.sqrt(w @ centred**2), cp.Variable(x.shape[1])
    loss = w @ cp.square(y - w @ y - centred @ b) / 2
    constraints = [b >= 0] * spread + [x @ b <= y] * (spread and hukuhara)
    objective = _minimum(loss + lam * sd @ cp.abs(b), constraints)
    return objective, w @ y + centred @ b.value


def lasso_ir(mids, spreads, mid, spr, t, tau):
    mids, spreads = (np.column_stack([np.ones(len(mid)), x]) for x in (mids, spreads))
    b, a = cp.Variable(mids.shape[1]), cp.Variable(mids.shape[1])
    loss = (1 - tau) * cp.sum_squares(mid - mids @ b) + tau * cp.sum_squares(
        spr - spreads @ (b + a)
    )
    _minimum(loss / len(mid), [spreads @ (b + a) >= 0, cp.norm1(a) <= t])
    return b.value, b.value + a.value


def shadows(x, y, slope):
    """The intercepts of the lines of this slope that touch each box from below and above."""
    if slope == 0:
        return y[:, 0], y[:, 1]
    return y[:, 0] - (slope * x).max(axis=1), y[:, 1] - (slope * x).min(axis=1)


def _crossings(x, y, reach=0.0):
    corners = [
        (u, v + side * reach)
        for xs, ys in zip(x, y, strict=True)
        for u in xs
        for v, side in zip(ys, (-1, 1), strict=True)
        if np.isfinite([u, v]).all()
    ]
    pairs = itertools.combinations(corners, 2)
    return {0.0, *((p[1] - q[1]) / (p[0] - q[0]) for p, q in pairs if p[0] != q[0])}


def lir_bandwidth(x, y, k):
    """Try every slope through two corners, and every set of k boxes."""
    subsets = np.array(list(itertools.combinations(range(len(x)), k)))
    found = (shadows(x, y, slope) for slope in _crossings(x, y))
    return (
        min((top[subsets].max(axis=1) - low[subsets].min(axis=1)).min() for low, top in found) / 2
    )


def lir_ranges(x, y, reach, k, far=1e6):
    """The extremes of (intercept, slope) over the undominated lines; huge where unbounded."""
    lines = []
    for slope in {*_crossings(x, y, reach), -far, far}:
        low, top = shadows(x, y, slope)
        for level in np.clip([*(low - reach), *(top + reach)], -(far**2), far**2):
            tie = 1e-9 + 1e-13 * abs(slope)
            if ((low - reach <= level + tie) & (level - tie <= top + reach)).sum() >= k:
                lines.append((level, slope))
    return np.column_stack([np.min(lines, axis=0), np.max(lines, axis=0)])
