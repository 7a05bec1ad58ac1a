"""The bootstrap, as repeated fits with redrawn weights."""

from collections import Counter
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from intervalstats.arrays import Array
from intervalstats.errors import ConvergenceError, InputError, TooLargeError
from intervalstats.resampling.parallel import Runner

T = TypeVar("T")


def replicate(
    fit: Callable[[Array], T],
    weights: Array,
    counted: bool,
    clusters: Array | None,
    reps: int,
    seed: int,
    n_jobs: int | None,
) -> tuple[list[T], Counter[str]]:
    """The fits that succeeded, and a count of the others by their message.

    Each replicate has its own random stream, so the draws do not depend on ``n_jobs``.
    """
    size = -(-reps // 100)  # tasks carry the data, so do not make one for each replicate
    tasks = [
        (fit, weights, counted, clusters, seed, range(first, min(first + size, reps)))
        for first in range(0, reps, size)
    ]
    with Runner("Bootstrap", n_jobs) as runner:
        outcomes = [outcome for batch in runner.map(_batch, tasks) for outcome in batch]
    failures = Counter(outcome for outcome in outcomes if isinstance(outcome, str))
    return [outcome for outcome in outcomes if not isinstance(outcome, str)], failures


def _batch(
    fit: Callable[[Array], T],
    weights: Array,
    counted: bool,
    clusters: Array | None,
    seed: int,
    numbers: range,
) -> list[T | str]:
    outcomes: list[T | str] = []
    for number in numbers:
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(number,)))
        try:
            outcomes.append(fit(_redraw(rng, weights, counted, clusters)))
        except TooLargeError:
            raise
        except (InputError, ConvergenceError) as error:
            outcomes.append(str(error))
    return outcomes


def _redraw(
    rng: np.random.Generator, weights: Array, counted: bool, clusters: Array | None
) -> Array:
    """Weights that amount to drawing observations, rows or clusters with replacement."""
    total = weights.sum()
    if clusters is None and counted and total > len(weights):
        return rng.multinomial(round(total), weights / total).astype(float)
    units = len(weights) if clusters is None else clusters.max() + 1
    times = np.bincount(rng.integers(units, size=units), minlength=units)
    return weights * (times if clusters is None else times[clusters])
