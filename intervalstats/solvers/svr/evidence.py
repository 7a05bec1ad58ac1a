"""Learning a weight for each predictor from the marginal likelihood of a Gaussian process.

The hidden value is y = f(x) + noise, where f has the covariance

    a M(‖√(s w) ∘ (t − t')‖) + b Σⱼ wⱼ uⱼ u'ⱼ + c Σⱼ wⱼ ⟨hⱼ, h'ⱼ⟩ + 1.

M is Matérn's function, and t, u and h are the smooth, the linear and the additive coordinates of
the predictors. Only an interval around y is seen. Expectation propagation replaces each interval
by a Gaussian observation, a *site*, and L-BFGS maximises the likelihood of the sites times a
prior; the two steps alternate. The result only chooses a kernel, so it need not be an exact
maximum: the fit for that kernel is certified like any other.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas
from scipy.optimize import minimize
from scipy.special import log_ndtr

from intervalstats.arrays import Array
from intervalstats.solvers import lapack

#: Normal priors on the logarithms of a, b, c, s, the noise's variance and a cluster's variance.
_PRIOR_MEAN = np.array([0.0, -0.7, -1.0, -0.6, -1.2, -2.0])
_PRIOR_SD = np.array([1.0, 1.0, 1.0, 1.4, 1.0, 2.0])
#: Each log wⱼ has a t prior around a common level: most predictors are alike, and a few stand out.
_WEIGHT_DF, _WEIGHT_SCALE = 3, 1.0
_ROUNDS, _SWEEPS, _STEPS = 4, 4, 10
_DAMPING = 0.3
_JITTER = 1e-8
_SCALARS = len(_PRIOR_MEAN)


class Views(NamedTuple):
    """One array for each part of the kernel, with a row for each observation."""

    smooth: Array
    linear: Array
    additive: Array


@dataclass
class Batch:
    """Rows that share one covariance matrix. Different batches are treated as independent."""

    x: Views
    lower: Array
    upper: Array
    weights: Array
    clusters: Array | None
    site_mean: Array
    site_variance: Array


@dataclass(frozen=True)
class Evidence:
    """The most probable kernel."""

    amplitude: float
    #: For each part of the kernel, the weight of each column's square.
    column_weights: Views
    #: For each predictor, its share of the weighted variance.
    shares: Array
    noise: float


class Process:
    """The posterior of the kernel's parameters, which are the scalars' logarithms and log w."""

    def __init__(self, batches: list[Batch], owners: Views, variances: Array) -> None:
        """``owners`` gives the predictor of each column, and ``variances`` each predictor's."""
        self.batches, self.owners, self.variances = batches, owners, variances

    def learn(self) -> tuple[Evidence, Array]:
        """The most probable kernel, and its leave-one-out prediction for each row."""
        theta = np.concatenate([_PRIOR_MEAN, np.zeros(len(self.variances))])
        for _ in range(_ROUNDS):
            for batch in self.batches:
                self.propagate(theta, batch)
            theta = minimize(
                self.objective,
                theta,
                jac=True,
                method="L-BFGS-B",
                bounds=[(-14, 8)] * len(theta),
                options={"maxiter": _STEPS, "ftol": 1e-5},
            ).x
        left_out = [_cavity(self.covariance(theta, batch)[0], batch)[0] for batch in self.batches]
        return self.evidence(theta), np.concatenate(left_out)

    def evidence(self, theta: Array) -> Evidence:
        a, b, c, s, noise, between = np.exp(theta[:_SCALARS])
        w = np.exp(theta[_SCALARS:])
        w /= w @ self.variances or 1.0  # so that Σ wⱼ varianceⱼ = 1, unless nothing varies
        weights = Views(*(k * w[own] for k, own in zip((s, b, c), self.owners, strict=True)))
        clustered = self.batches[0].clusters is not None
        return Evidence(a, weights, w * self.variances, noise + between * clustered)

    def covariance(self, theta: Array, batch: Batch) -> tuple[Array, Array, Array]:
        """That of the hidden values; and Matérn's part, with its slope in the squared distance."""
        found, (noise, between) = self.evidence(theta), np.exp(theta[_SCALARS - 2 : _SCALARS])
        t, u, h = (x * np.sqrt(w) for x, w in zip(batch.x, found.column_weights, strict=True))
        r = _outer(t)  # in place, this becomes r = √3 ‖t − t'‖, and then a M = a (1 + r) e⁻ʳ
        half_norms = np.diag(r) / 2
        r -= half_norms[:, None]
        r -= half_norms
        r *= -6
        np.sqrt(np.maximum(r, 0, out=r), out=r)
        decay = np.exp(-np.minimum(r, 100))
        decay *= found.amplitude
        r += 1
        r *= decay
        k = _outer(np.column_stack([u, h, np.ones(len(u))]))
        k += r
        k.flat[:: len(k) + 1] += noise / batch.weights
        if batch.clusters is not None:
            k += between * (batch.clusters[:, None] == batch.clusters)
        decay *= -1.5
        return k, r, decay

    def objective(self, theta: Array) -> tuple[float, Array]:
        """Minus the log posterior, and its gradient."""
        z, log_w = (theta[:_SCALARS] - _PRIOR_MEAN) / _PRIOR_SD, theta[_SCALARS:]
        width = _WEIGHT_DF * _WEIGHT_SCALE**2
        value = z @ z / 2 + (_WEIGHT_DF + 1) / 2 * np.log1p(log_w**2 / width).sum()
        gradient = np.concatenate([z / _PRIOR_SD, (_WEIGHT_DF + 1) * log_w / (width + log_w**2)])
        for batch in self.batches:
            own, slope = self._minus_log_likelihood(theta, batch)
            value, gradient = value + own, gradient + slope
        return value, gradient

    def _minus_log_likelihood(self, theta: Array, batch: Batch) -> tuple[float, Array]:
        """½ y'K⁻¹y + ½ log |K|. Its derivative is the sum of G ∘ dK, with 2G = K⁻¹ − αα'."""
        k, matern, slope = self.covariance(theta, batch)
        g, log_determinant = _inverse(k, batch.site_variance)
        alpha = blas.dsymv(1.0, g, batch.site_mean)
        g -= np.outer(alpha, alpha)
        g /= 2

        found, (t, u, h) = self.evidence(theta), batch.x
        slope *= g
        by_column = (
            2 * ((slope.sum(axis=1)[:, None] * t * t).sum(axis=0) - _quadratic(slope, t)),
            _quadratic(g, u),
            _quadratic(g, h),
        )
        smooth, linear, additive = (
            np.bincount(own, each * w, len(self.variances))
            for own, each, w in zip(self.owners, by_column, found.column_weights, strict=True)
        )
        by_weight = smooth + linear + additive
        by_weight = by_weight - by_weight.sum() * found.shares  # since w is normalised
        noise, between = np.exp(theta[_SCALARS - 2 : _SCALARS])
        within = 0 if batch.clusters is None else g[batch.clusters[:, None] == batch.clusters].sum()
        scalars = [
            np.einsum("ij,ij", g, matern),
            linear.sum(),
            additive.sum(),
            smooth.sum(),
            noise * (np.diag(g) / batch.weights).sum(),
            between * within,
        ]
        return (batch.site_mean @ alpha + log_determinant) / 2, np.concatenate([scalars, by_weight])

    def propagate(self, theta: Array, batch: Batch) -> None:
        """Move each site so that its row has the mean and variance that its interval implies."""
        if not (wide := batch.lower < batch.upper).any():
            return
        k = self.covariance(theta, batch)[0]
        for _ in range(_SWEEPS):
            center, variance = _cavity(k, batch)
            sd = np.sqrt(variance)
            shift, kept = truncated_moments(
                (batch.lower - center) / sd, (batch.upper - center) / sd
            )
            # Sites are damped on the scale 1 / (site + cavity variance), which is always finite.
            old, new = _DAMPING / (batch.site_variance + variance), (1 - _DAMPING) / variance
            total = old + new * (1 - kept)
            mean = (old * batch.site_mean + new * (center * (1 - kept) + sd * shift)) / total
            batch.site_mean[wide] = mean[wide]
            batch.site_variance[wide] = np.maximum(1 / total - variance, 0)[wide]


def truncated_moments(a: Array, b: Array) -> tuple[Array, Array]:
    """The mean and variance of a standard normal within [a, b], to the few digits a site needs."""
    flip = a > -b  # work in the lower tail, where log Φ is accurate
    a, b = np.where(flip, -b, a), np.where(flip, -a, b)
    b = np.clip(b, -40, 40)
    a = np.clip(a, -80, b - 0.01)
    upper = log_ndtr(b)
    log_mass = upper + np.log1p(-np.exp(log_ndtr(a) - upper)) + np.log(2 * np.pi) / 2
    at_a, at_b = np.exp(-a * a / 2 - log_mass), np.exp(-b * b / 2 - log_mass)
    mean = at_a - at_b
    variance = np.clip(1 + a * at_a - b * at_b - mean**2, 1e-6, 1 - 1e-6)
    return np.where(flip, -mean, mean), variance


def _cavity(k: Array, batch: Batch) -> tuple[Array, Array]:
    """The mean and variance of each hidden value, given the other rows' sites.

    With A = (K + diag(v))⁻¹ for sites (m, v), they are mᵢ − (Am)ᵢ / Aᵢᵢ and 1 / Aᵢᵢ − vᵢ.
    """
    inverse = _inverse(k.copy(), batch.site_variance)[0]
    variance = 1 / np.diag(inverse)
    center = batch.site_mean - variance * blas.dsymv(1.0, inverse, batch.site_mean)
    return center, np.maximum(variance - batch.site_variance, _JITTER)


# These keep to SciPy's BLAS, whose threads would compete with NumPy's.


def _inverse(k: Array, diagonal: Array) -> tuple[Array, float]:
    """(K + diag)⁻¹ and the log determinant. K is overwritten."""
    k.flat[:: len(k) + 1] += diagonal + _JITTER * np.diag(k)
    factor = lapack.call("potrf", k.T, overwrite_a=True)
    log_determinant = 2 * np.log(np.diag(factor)).sum()
    upper = lapack.call("potri", factor, overwrite_c=True)
    inverse = upper + upper.T
    inverse.flat[:: len(k) + 1] /= 2
    return inverse, log_determinant


def _outer(x: Array) -> Array:
    """XX'."""
    return blas.dgemm(1.0, x.T, x.T, trans_a=True).T if x.size else np.zeros((len(x), len(x)))


def _quadratic(matrix: Array, x: Array) -> Array:
    """x'Mx for each column x, with a symmetric M."""
    return np.einsum("ij,ij->j", blas.dgemm(1.0, matrix.T, x), x) if x.size else np.zeros(0)
