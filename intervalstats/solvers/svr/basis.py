"""Choosing how to hold f for a kernel and a set of rows, and reading f back out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from intervalstats import memory
from intervalstats.arrays import Array, blocks
from intervalstats.kernels import Custom, Kernel, Polynomial
from intervalstats.solvers.svr import by_osqp, linear
from intervalstats.solvers.svr.factor import Factor, not_a_kernel, pivoted_cholesky
from intervalstats.solvers.svr.rows import Rows
from intervalstats.solvers.svr.spaces import FeatureSpace, GramSpace, Space
from intervalstats.wording import count

MAX_RANK = 2000  # beyond this the kernel matrix is the quicker way
_PROBE = 4 * MAX_RANK
_WAY_ON = "Pass rank=500, say, for a low-rank approximation; the summary will report its error."


@dataclass(frozen=True)
class Function:
    """f(x) = Σⱼ coefⱼ k(x, centersⱼ) or, without centers, ⟨φ(x), coef⟩."""

    kernel: Kernel
    coef: Array
    centers: Array | None = None

    def __call__(self, x: Array) -> Array:
        if self.centers is not None:
            return self.kernel.expand(x, self.centers, self.coef)
        assert isinstance(self.kernel, Polynomial)
        parts = blocks(len(x), len(self.coef))
        return np.concatenate([self.kernel.features(x[part]) @ self.coef for part in parts])

    def linear_coefficients(self) -> Array:
        """The coefficients on φ(x), for a kernel with explicit features."""
        assert isinstance(self.kernel, Polynomial)
        return self.coef if self.centers is None else self.coef @ self.kernel.features(self.centers)


@dataclass(frozen=True)
class Basis:
    space: Space
    function: Callable[[Array], Function]  # from the space's coefficients
    factor: Factor | None = None


def choose(kernel: Kernel, x: Array, rows: Rows, rank: int | None, features_only: bool) -> Basis:
    """Explicit features if the kernel has few, else a factor of low rank, else the matrix."""
    n = len(x)
    problem = f"The kernel on {count(n, 'distinct row')}"
    if rank is not None:
        memory.require(3 * n * min(rank, n), f"{problem} at rank {rank:,}", "Lower rank=.")
        return _from_factor(kernel, x, pivoted_cholesky(kernel, x, min(rank, n), give_up=False))
    if isinstance(kernel, Polynomial):
        dimension = kernel.dimension(x.shape[1])
        if kernel.degree == 1 or dimension <= min(n, MAX_RANK):
            memory.require(2 * n * dimension, f"{problem} with {dimension:,} features", _WAY_ON)
            return _from_features(kernel, x)
    if features_only or n <= 250:
        most = max(min(n, by_osqp.MAX_CELLS // n), 1)
        factor = pivoted_cholesky(kernel, x, most, give_up=False)
        if not factor.complete:
            raise by_osqp.too_large()
        return _from_factor(kernel, x, factor)

    most = min(n // 6 + 60, MAX_RANK)
    if n > 3 * _PROBE:  # learn the rank from a few rows, so that a refusal comes at once
        probe = pivoted_cholesky(kernel, x[:: n // _PROBE], MAX_RANK, give_up=True)
        most = min(2 * len(probe.pivots) + 40, 2 * MAX_RANK) if probe.complete else 0
        memory.require(n * most, f"{problem}, of rank about {len(probe.pivots):,},", _WAY_ON)
    if most and (factor := pivoted_cholesky(kernel, x, most, give_up=n <= 3 * _PROBE)).complete:
        return _from_factor(kernel, x, factor)
    memory.require(3 * n * n, f"{problem} has high rank, and its exact solution", _WAY_ON)
    return _from_gram(kernel, x, rows)


def _from_features(kernel: Polynomial, x: Array) -> Basis:
    features = kernel.features(x)
    n, dimension = features.shape
    some = features[:: max(n // (20 * dimension + 200), 1)]
    _, sizes, rotation = np.linalg.svd(some, full_matrices=False)
    if dimension <= n and sizes[0] < 1e3 * sizes[-1]:
        return Basis(FeatureSpace(features), partial(Function, kernel))
    # A rotation leaves the norm as it is. It separates large directions from small ones, which
    # Newton's equations could not, and drops those that more columns than rows leave unused.
    rotated = (rotation @ features.T).T
    return Basis(FeatureSpace(rotated), lambda coef: Function(kernel, coef @ rotation))


def _from_factor(kernel: Kernel, x: Array, factor: Factor) -> Basis:
    centers = x[factor.pivots]
    return Basis(
        FeatureSpace(factor.features),
        lambda coef: Function(kernel, factor.expansion(coef), centers),
        factor,
    )


def _from_gram(kernel: Kernel, x: Array, rows: Rows) -> Basis:
    n, x = len(x), np.ascontiguousarray(x)
    gram = np.zeros((n, n))
    for part in blocks(n, n):
        gram[part, : part.stop] = kernel(x[part], x[: part.stop])
    if isinstance(kernel, Custom) and not linear.is_semidefinite(gram):
        raise not_a_kernel()
    mostly_curved = rows.curvature and 2 * np.count_nonzero(rows.kink) > n
    space = GramSpace(gram, rows.curvature * rows.weights if mostly_curved else None)
    return Basis(space, lambda alpha: Function(kernel, alpha[alpha != 0], x[alpha != 0]))
