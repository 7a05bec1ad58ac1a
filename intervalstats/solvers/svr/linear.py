"""The linear systems behind a Newton step.

NumPy and SciPy each bring a BLAS with its own threads, and the two slow each other down when
they alternate. So work on features keeps to NumPy's, and work on the kernel matrix to SciPy's.
"""

import numpy as np
from scipy.linalg import blas, lapack

from intervalstats.arrays import EPS, Array, blocks
from intervalstats.solvers.least_squares import solve_factored


def cross_product(features: Array, weights: Array) -> Array:
    """Φ' diag(weights) Φ, touching only the rows that have a weight."""
    active = np.flatnonzero(weights)
    dense = 2 * len(active) > len(weights)
    product = np.zeros((features.shape[1],) * 2)
    for part in blocks(len(weights) if dense else len(active), min(features.shape[1], 128)):
        rows = part if dense else active[part]
        scaled = features[rows] * np.sqrt(weights[rows])[:, None]
        product += scaled.T @ scaled
    return product


def solve_features(matrix: Array, right: Array) -> Array:
    """Solve with a matrix that is positive definite but for rounding."""
    jitter = 0.0
    while len(right) and jitter < 1:
        try:
            factor = np.linalg.cholesky(matrix + np.diag(jitter * np.diag(matrix)))
            return solve_factored(factor.T, right)
        except np.linalg.LinAlgError:  # a slightly damped Newton step still descends
            jitter = max(100 * jitter, EPS * len(right))
    return np.zeros_like(right)


def principal(gram: Array, rows: Array, dtype: type = np.float64) -> Array:
    """The lower triangle of K[rows, rows], for ascending rows. The rest is never read."""
    part: Array = np.zeros((len(rows), len(rows)), dtype)
    flat = gram.ravel()
    for block in blocks(len(rows), 1, cells=32):
        part[block, : block.stop] = flat.take(rows[block, None] * len(gram) + rows[: block.stop])
    return part


def multiply(gram: Array, vector: Array) -> Array:
    """K·vector, from the lower triangle of K."""
    return blas.dsymv(1.0, gram.T, vector)


def ridge_inverse(gram: Array, ridge: Array) -> Array | None:
    """The lower triangle of (K + diag(ridge))⁻¹, or None if rounding leaves it singular."""
    system = gram.copy()
    system.flat[:: len(gram) + 1] += ridge
    factor, failed = lapack.dpotrf(system.T, clean=False, overwrite_a=True)
    return None if failed else lapack.dpotri(factor, overwrite_c=True)[0].T


def solve_symmetric(lower: Array, right: Array) -> Array:
    """Solve with a symmetric matrix, definite or not, given by its lower triangle."""
    if not len(right):
        return right
    return lapack.dsysv(lower.T, right, lwork=64 * len(right), overwrite_a=True)[2]


def is_semidefinite(gram: Array) -> bool:
    """Whether K is positive semi-definite, up to rounding."""
    system = gram.copy()
    system.flat[:: len(gram) + 1] += 1e-10 * np.trace(gram)
    return not lapack.dpotrf(system.T, clean=False, overwrite_a=True)[1]
