"""The adaptive kernel, learned from the rows of a task."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from intervalstats.arrays import Array, mean, representative
from intervalstats.design.predictors import Column
from intervalstats.kernel.embedding import Embedding
from intervalstats.kernel.task import Task, generator
from intervalstats.kernels import Kernel, MaternPlusLinear, Projected
from intervalstats.losses import narrowed
from intervalstats.solvers.svr.evidence import Batch, Process, Views
from intervalstats.solvers.svr.factor import pivoted_cholesky

#: The likelihood takes a third of the distinct rows, within these limits, in batches of this size.
_LEARNING_ROWS, _BATCH = (1050, 2100), 350
#: Beyond this many distinct rows the kernel is one of finite rank, so that its fit stays quick.
FULL_RANK_ROWS = 5000
_LEARNING_MARGIN = 0.5


@dataclass(frozen=True)
class Adaptation:
    """What was learned. The kernel acts on the embedding of the predictors."""

    embedding: Embedding
    kernel: Kernel
    #: The kernel of the fit to all rows: the same, unless they are too many for its full rank.
    final_kernel: Kernel
    #: The variance of the noise, for the standardised response.
    noise: float
    #: The share of intervals that hold their leave-one-out prediction.
    hit_rate: float
    #: The number of distinct rows that it was learned from.
    rows: int


def adapt(task: Task, columns: tuple[Column, ...], clusters: Array | None) -> Adaptation:
    """Learn one weight for each term of the formula, so that a factor's levels share theirs."""
    size = int(np.clip(task.distinct // 3, *_LEARNING_ROWS))
    thinned = task.weights * task.thinning(size)
    embedding = Embedding.of(task.x, task.weights, thinned)
    terms, owner = terms_of(columns)

    # One row for each distinct one: a repeat adds weight, but is no sign that noise is absent.
    weights = np.bincount(task.numbers, thinned)
    rows, weights = task.firsts[weights > 0], weights[weights > 0] / weights[weights > 0].mean()
    points = np.nan_to_num(representative(task.lower[rows], task.upper[rows]))
    bounded = np.isfinite(task.lower[rows]) | np.isfinite(task.upper[rows])
    center = float(mean(points, weights * bounded)) if bounded.any() else 0.0
    lower, upper = ((end[rows] - center) / task.response_unit for end in (task.lower, task.upper))
    # Minimax draws the fit towards the mids, so its kernel is learned from those.
    margin = _LEARNING_MARGIN if task.rule == "minimin" else 1.0
    low, high = narrowed(lower, upper, margin, task.typical_spread / task.response_unit)

    views = embedding.views(task.x[rows])
    number = max(round(len(rows) / _BATCH), 1)
    parts = np.array_split(generator().permutation(len(rows)), number)
    batches = [
        Batch(
            Views(*(view[part] for view in views)),
            low[part],
            high[part],
            weights[part],
            None if clusters is None else clusters[rows[part]],
            site_mean=np.nan_to_num(representative(low[part], high[part])),
            site_variance=np.minimum((high[part] - low[part]) ** 2 / 12, 1),
        )
        for part in parts
    ]
    variances = np.bincount(owner, mean(views.smooth**2, weights), len(terms))
    found, left_out = Process(batches, embedding.by_view(owner), variances).learn()

    order = np.concatenate(parts)
    hits = (lower[order] <= left_out) & (left_out <= upper[order])
    constant = 1 + (center / task.response_unit) ** 2  # so that it can reach a mean far from zero
    embedding = replace(embedding, learned=np.sqrt(np.concatenate(found.column_weights)))
    kernel = MaternPlusLinear(len(columns), found.amplitude, constant)
    return Adaptation(
        embedding,
        kernel,
        _affordable(kernel, embedding, task, found.noise),
        found.noise,
        float(mean(hits, weights[order])),
        len(rows),
    )


def terms_of(columns: tuple[Column, ...]) -> tuple[list[str], Array]:
    """The terms, and the position of each column's among them."""
    positions: dict[str, int] = {}
    owner = [positions.setdefault(each.term or each.name, len(positions)) for each in columns]
    return list(positions), np.array(owner, dtype=int)


def _affordable(kernel: Kernel, embedding: Embedding, task: Task, noise: float) -> Kernel:
    """The kernel itself or, for many rows, its part that a few hundred landmark rows span.

    Landmarks are added until what they leave out is slight next to the noise.
    """
    if task.distinct <= FULL_RANK_ROWS or task.rank is not None:
        return kernel
    x = embedding(task.distinct_x[task.thinning(FULL_RANK_ROWS)[task.firsts] > 0])
    most = int(np.clip(1e8 / task.distinct, 300, 1000))
    factor = pivoted_cholesky(kernel, x, most, give_up=False, tolerance=0.001 * noise)
    corner = factor.features[factor.pivots]
    return Projected(
        kernel, x[factor.pivots], solve_triangular(corner, np.eye(len(corner)), lower=True)
    )
