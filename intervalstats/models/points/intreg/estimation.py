"""The censored likelihood in the data's units: its maximum, or why there is none."""

from dataclasses import dataclass, replace

import numpy as np

from intervalstats.arrays import Array
from intervalstats.design.predictors import Predictors
from intervalstats.design.sample import Sample
from intervalstats.errors import ConvergenceError, NoMaximumError
from intervalstats.inference.estimate import (
    Influence,
    with_intercept,
)
from intervalstats.models.base import linear
from intervalstats.models.points.family import representative
from intervalstats.sampling import Sampling
from intervalstats.solvers import censored
from intervalstats.solvers.distributions import Law, Logistic, Normal
from intervalstats.solvers.duplicates import distinct_rows
from intervalstats.wording import listing, rows

LAWS: dict[str, Law] = {"normal": Normal(), "logistic": Logistic(), "lognormal": Normal()}


def latent_ends(dist: str, lower: Array, upper: Array) -> tuple[Array, Array, Array]:
    """The two ends and the width, on the scale on which the model is linear."""
    if dist != "lognormal":
        return lower, upper, upper - lower
    floor = np.maximum(lower, 0)
    with np.errstate(divide="ignore"):
        return np.log(floor), np.log(upper), np.log1p((upper - floor) / floor)


@dataclass(frozen=True)
class LikelihoodInfluence(Influence):
    """The scores and the information in the solver's coordinates, with the way back from them."""

    likelihood: censored.Likelihood
    point: Array
    information: Array
    jacobian: Array

    parts = ("", "scale")

    def bread(self) -> Array:
        return np.linalg.solve(self.information, self.jacobian.T).T

    def scores(self) -> Array:
        return self.likelihood.scores(self.point)

    def model_meat(self) -> Array:
        return self.information


@dataclass(frozen=True)
class Maximum:
    """The estimate (β, σ), with the log-likelihood and the rows' influence on (β, log σ)."""

    beta: Array
    scale: float
    llf: float
    influence: LikelihoodInfluence


def maximise(dist: str, sample: Sample) -> Maximum:
    law, weights, total = LAWS[dist], sample.weights, sample.weights.sum()
    lower, upper, width = latent_ends(dist, sample.lower, sample.upper)
    _require_both_sides(lower, upper)

    # Least squares on rough points gives the start, and units in which Newton's method is safe.
    points = representative(lower, upper)
    blank = np.isnan(points)
    points[blank] = points[~blank].mean()
    x, names = sample.x.lower, with_intercept(sample.x.names, sample.x.intercept)
    informative = replace(sample, sampling=Sampling(weights * ~blank)) if blank.any() else sample
    reduced = linear.factorise(x, points, informative, sample.x.names, "")
    rough = reduced.with_constant(reduced.slopes)
    z = reduced.whiten(x)
    line = reduced.y_mean + z[:, int(reduced.intercept) :] @ reduced.root[:-1, -1]
    bounded = np.isfinite(width)
    unit = float(np.sqrt(reduced.mean_square + weights[bounded] @ width[bounded] ** 2 / total / 12))
    exact_fit = unit <= 1e-13 * np.abs(points).max()
    unit = (float(np.ptp(points)) or 1.0) if exact_fit else unit
    likelihood = censored.Likelihood(
        law, z, (lower - line) / unit, (upper - line) / unit, width / unit, weights / total
    )

    ascent = censored.maximise(likelihood, np.append(np.zeros(len(names)), law.sd))
    doubtful = not ascent.converged or np.linalg.eigvalsh(ascent.information)[0] < 1e-7
    if doubtful or exact_fit:
        _explain(likelihood, ascent, reduced.whitener, sample, names)

    gamma, theta = ascent.point[:-1], ascent.point[-1]
    jacobian = np.zeros((len(names) + 1,) * 2)  # of (β, log σ) in (γ, θ)
    jacobian[:-1] = (
        unit / theta * reduced.whitener @ np.column_stack([np.eye(len(gamma)), -gamma / theta])
    )
    jacobian[-1, -1] = -1 / theta
    exact = width == 0  # only a density changes with the units
    log_jacobian = weights[exact] @ (np.log(unit) + lower[exact] * (dist == "lognormal"))
    return Maximum(
        beta=rough + unit * reduced.whitener @ gamma / theta,
        scale=float(unit / theta),
        llf=float(total * ascent.value - log_jacobian),
        influence=LikelihoodInfluence(
            likelihood, ascent.point, ascent.information * total, jacobian
        ),
    )


def null_sample(sample: Sample) -> Sample:
    """The same response with an intercept alone, and repeated intervals merged."""
    lower, upper, weights = sample.lower, sample.upper, sample.weights
    if (distinct := distinct_rows([lower, upper])) is not None:
        first, number = distinct
        lower, upper, weights = lower[first], upper[first], np.bincount(number, weights)
    nothing = np.empty((len(lower), 0))
    return Sample(
        Predictors((), nothing, nothing, True),
        lower,
        upper,
        sample.index[: len(lower)],
        Sampling(weights),
    )


def _no_maximum(cause: str) -> NoMaximumError:
    return NoMaximumError(f"The likelihood has no maximum: {cause}")


def _require_both_sides(lower: Array, upper: Array) -> None:
    for end, side in ((lower, "below"), (upper, "above")):
        if np.isinf(end).all():
            raise _no_maximum(
                f"every row is open on the same side ({side}), so the fit improves without limit "
                "as it moves that way. Some rows need a finite end on that side."
            )


def _explain(
    likelihood: censored.Likelihood,
    ascent: censored.Ascent,
    whitener: Array,
    sample: Sample,
    names: tuple[str, ...],
) -> None:
    """Raise the reason that there is no maximum. Return only if a maximum was found after all."""
    if censored.rising_direction(likelihood, move_scale=True) is not None:
        ends = np.concatenate([sample.lower, sample.upper])
        if len(np.unique(ends[np.isfinite(ends)])) == 1 and np.isinf(likelihood.width).all():
            raise _no_maximum(
                "all rows are split at one threshold, so one line passes through every interval "
                "and the scale is not identified. Fit a probit or a logit."
            )
        raise _no_maximum(
            "one line passes through every interval, so the likelihood rises as the scale "
            "shrinks to zero. Use fewer predictors, or see bounds for what the data do say."
        )
    if (direction := censored.rising_direction(likelihood, move_scale=False)) is not None:
        moved = np.abs(likelihood.x @ direction[:-1]) > 1e-5
        sizes = np.append(np.ones(int(sample.x.intercept)), np.abs(sample.x.lower).max(axis=0))
        shares = np.abs(whitener @ direction[:-1]) * sizes
        terms = [
            name for name, share in zip(names, shares, strict=True) if share > 1e-5 * shares.max()
        ]
        raise _no_maximum(
            f"there is separation. Moving {listing(terms)} without limit only improves the fit of "
            f"the open intervals in {rows(sample.index[moved])}. Merge that level with another, "
            "or remove the term."
        )
    if ascent.converged:
        return
    if np.isinf(likelihood.width).all() and ascent.point[-1] < 1e-3:
        raise _no_maximum(
            "every row is open, and higher thresholds are exceeded no less often than lower ones, "
            "so the likelihood rises as the scale grows. Check that the ends are coded correctly."
        )
    raise ConvergenceError(
        "Newton's method did not reach the maximum of the likelihood. "
        "Look for extreme outliers, and for columns that are close to collinear."
    )
