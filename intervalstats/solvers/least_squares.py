"""Weighted least squares by QR, with the columns that are collinear identified."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from intervalstats.arrays import Array, blocks, is_constant, mean

#: A column is collinear when the others explain all but this share of its length, as in R's lm.
TOLERANCE = 1e-7


def solve_factored(upper: Array, right: Array) -> Array:
    """Solve U'U x = right. These BLAS calls start no threads to compete with NumPy's."""
    substitute = blas.get_blas_funcs("trsv", (upper,))
    return substitute(upper, substitute(upper, right, trans=1))


def _triangle(matrix: Array) -> Array:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


@dataclass(frozen=True)
class QR:
    """A regression reduced to a triangle: with weights summing to one, [X y]'W[X y] = R'R.

    With an intercept, X and y are centred.
    """

    root: Array
    x_mean: Array
    y_mean: float
    intercept: bool

    @classmethod
    def of(cls, x: Array, y: Array, weights: Array, intercept: bool) -> "QR":
        p = x.shape[1]
        x_mean = mean(x, weights) if intercept else np.zeros(p)
        y_mean = float(mean(y, weights)) if intercept else 0.0
        roots = np.sqrt(weights / weights.sum())
        triangles = [np.zeros((p + 1, p + 1))]
        for part in blocks(len(y), p + 1, cells=max(2**13, 8 * (p + 1) ** 2)):
            block = np.empty((part.stop - part.start, p + 1), order="F")
            np.subtract(x[part], x_mean, out=block[:, :p])
            block[:, p] = y[part] - y_mean
            block *= roots[part, None]
            triangles.append(_triangle(block))
        root = _triangle(np.vstack(triangles))
        # All that centring leaves of a constant is rounding error, which must not pass for data.
        sizes = np.abs(np.append(x_mean, y_mean))
        for j in np.flatnonzero(np.linalg.norm(root, axis=0) <= 1e-9 * sizes):
            if is_constant(x[:, j] if j < p else y):
                root[:, j] = 0
        return cls(root, x_mean, y_mean, intercept)

    def collinear(self, among: Array | None = None) -> list[int]:
        """The first column that earlier ones explain, after those that it needs; or nothing."""
        among = np.arange(len(self.x_mean)) if among is None else among
        lengths = np.linalg.norm(self.root[:, among], axis=0)
        root = _triangle(self.root[:, among] / np.where(lengths, lengths, 1))
        for j in np.flatnonzero(np.abs(np.diag(root)) < TOLERANCE)[:1]:
            shares = np.abs(np.linalg.solve(root[:j, :j], root[:j, j]))
            return [*among[:j][shares > 1e-5 * shares.max(initial=0)], among[j]]
        return []

    @property
    def slopes(self) -> Array:
        return np.linalg.solve(self.root[:-1, :-1], self.root[:-1, -1])

    @property
    def mean_square(self) -> float:
        """The weighted mean of the squared residuals."""
        return float(self.root[-1, -1] ** 2)

    def with_constant(self, slopes: Array) -> Array:
        """The intercept that goes with these slopes, if there is one, and then the slopes."""
        return np.append(self.y_mean - self.x_mean @ slopes, slopes) if self.intercept else slopes

    @property
    def whitener(self) -> Array:
        """The T for which the columns [1, X] T are orthonormal under the weights."""
        inverse = np.linalg.inv(self.root[:-1, :-1])
        if not self.intercept:
            return inverse
        whitener = np.eye(len(inverse) + 1)
        whitener[0, 1:], whitener[1:, 1:] = -self.x_mean @ inverse, inverse
        return whitener

    def whiten(self, x: Array) -> Array:
        """[1, X] T, computed from the centred columns so that a far origin costs no digits."""
        white = np.empty((len(x), x.shape[1] + self.intercept), order="F")
        white[:, : self.intercept] = 1
        inverse = np.linalg.inv(self.root[:-1, :-1])
        for part in blocks(*white.shape):
            white[part, self.intercept :] = (x[part] - self.x_mean) @ inverse
        return white
