"""The standard normal and logistic laws, and the log-probability of an interval under them."""

from typing import NamedTuple

import numpy as np
from scipy import special

from intervalstats.arrays import Array

_NODES, _SHARES = np.polynomial.legendre.leggauss(3)
_NARROW = 0.01  # half-width × steepness, below which differences cancel and quadrature is exact


class Law:
    """A symmetric law with a log-concave density f and distribution function F."""

    sd: float

    def log_pdf(self, u: Array) -> Array:
        raise NotImplementedError

    def log_cdf(self, u: Array) -> Array:
        raise NotImplementedError

    def score(self, u: Array) -> tuple[Array, Array]:
        """The first two derivatives of log f."""
        raise NotImplementedError

    def quantile(self, p: float) -> float:
        raise NotImplementedError

    def log_tail_moment(self, u: Array) -> Array:
        """log ∫ t f(t) dt from |u| to infinity."""
        raise NotImplementedError

    def log_mass(self, a: Array, b: Array) -> Array:
        """log(F(b) − F(a)), taken in the left tail, where F keeps its digits."""
        near, far = self.log_cdf(np.minimum(b, -a)), self.log_cdf(np.minimum(a, -b))
        with np.errstate(divide="ignore"):
            return near + np.log(-np.expm1(far - near))

    def truncated_mean(self, a: Array, b: Array) -> Array:
        """E[u | a ≤ u ≤ b]."""
        with np.errstate(invalid="ignore", over="ignore"):
            mass = self.log_mass(a, b)
            mean = np.exp(self.log_tail_moment(a) - mass) - np.exp(self.log_tail_moment(b) - mass)
            return np.where(b - a < 1e-5, (a + b) / 2, np.clip(mean, a, b))


class Normal(Law):
    sd = 1.0

    def log_pdf(self, u: Array) -> Array:
        return -0.5 * u * u - 0.5 * np.log(2 * np.pi)

    def log_cdf(self, u: Array) -> Array:
        return special.log_ndtr(u)

    def score(self, u: Array) -> tuple[Array, Array]:
        return -u, np.full(u.shape, -1.0)

    def quantile(self, p: float) -> float:
        return float(special.ndtri(p))

    def log_tail_moment(self, u: Array) -> Array:
        return self.log_pdf(u)


class Logistic(Law):
    sd = np.pi / np.sqrt(3)

    def log_pdf(self, u: Array) -> Array:
        return -np.abs(u) - 2 * np.log1p(np.exp(-np.abs(u)))

    def log_cdf(self, u: Array) -> Array:
        return np.minimum(u, 0) - np.log1p(np.exp(-np.abs(u)))

    def score(self, u: Array) -> tuple[Array, Array]:
        tail = np.exp(-np.abs(u))
        return -np.tanh(u / 2), -2 * tail / (1 + tail) ** 2

    def quantile(self, p: float) -> float:
        return float(special.logit(p))

    def log_tail_moment(self, u: Array) -> Array:
        size = np.minimum(np.abs(u), 1e300)
        tail = np.exp(-np.minimum(size, 700))
        return -size + np.log(size / (1 + tail) + np.log1p(tail) / tail)


class Terms(NamedTuple):
    """Each row's log-likelihood, and its derivatives in η = x·β/σ and θ = 1/σ."""

    value: Array
    eta: Array
    theta: Array
    eta_eta: Array
    eta_theta: Array
    theta_theta: Array


def row_terms(
    law: Law, lower: Array, upper: Array, width: Array, eta: Array, theta: float
) -> Terms:
    """log(F(θ·upper − η) − F(θ·lower − η)), or the log-density where the width is zero.

    The width comes separately because ``upper − lower`` has lost its digits when it is tiny.
    """
    a, b = theta * lower - eta, theta * upper - eta
    steepness = 1 + np.abs(law.score(np.clip(a, -1e6, 1e6))[0])
    narrow = theta / 2 * width * steepness < _NARROW
    if not narrow.any():
        return _by_difference(law, lower, upper, a, b)
    terms, wide = np.empty((6, len(eta))), ~narrow
    terms[:, wide] = _by_difference(law, lower[wide], upper[wide], a[wide], b[wide])
    terms[:, narrow] = _by_quadrature(law, lower[narrow], width[narrow], eta[narrow], theta)
    return Terms(*terms)


def _by_difference(law: Law, lower: Array, upper: Array, a: Array, b: Array) -> Terms:
    value = law.log_mass(a, b)
    sums = np.zeros((5, len(a)))
    for end, u, sign in ((upper, b, 1), (lower, a, -1)):
        ratio = sign * np.exp(law.log_pdf(u) - value)  # ±f(u) over the mass: zero at an open end
        open_ = np.isinf(end)
        y = np.where(open_, 0, end)
        bent = ratio * law.score(np.where(open_, 0, u))[0]
        sums += (ratio, ratio * y, bent, bent * y, bent * y * y)
    eta, theta = -sums[0], sums[1]
    return Terms(
        value, eta, theta, sums[2] - eta * eta, -sums[3] - eta * theta, sums[4] - theta * theta
    )


def _by_quadrature(law: Law, lower: Array, width: Array, eta: Array, theta: float) -> Terms:
    """The mass as θ·width times a mean density, whose derivatives are moments over the nodes."""
    nodes, shares = (_NODES, _SHARES / 2) if width.any() else (np.zeros(1), np.ones(1))
    y = lower + width * (1 + nodes[:, None]) / 2
    u = theta * y - eta
    log_pdf = law.log_pdf(u)
    peak = log_pdf.max(axis=0)
    weights = shares[:, None] * np.exp(log_pdf - peak)
    total = weights.sum(axis=0)
    weights /= total
    slope, bend = law.score(u)

    def mean(values: Array) -> Array:
        return (weights * values).sum(axis=0)

    in_eta, in_theta = -mean(slope), mean(y * slope)
    off_eta, off_theta = -slope - in_eta, y * slope - in_theta
    return Terms(
        np.log(theta * np.where(width > 0, width, 1) * total) + peak,
        in_eta,
        in_theta + 1 / theta,
        mean(bend + off_eta**2),
        mean(-y * bend + off_eta * off_theta),
        mean(y * y * bend + off_theta**2) - 1 / theta**2,
    )
