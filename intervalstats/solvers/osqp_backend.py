"""The one call to OSQP."""

import contextlib
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from intervalstats.arrays import Array


def refinements(
    hessian: Any, gradient: Array, constraints: Any, lower: Array, upper: Array
) -> Iterator[tuple[Array, Array]]:
    """Ever tighter solutions (x, multipliers) of min ½ x'Px + q'x with lower ≤ Ax ≤ upper.

    OSQP's "solved" proves nothing, so its status is not passed on: the caller checks each
    solution, and stops asking once one is good enough.
    """
    import osqp

    problem = osqp.OSQP()
    problem.setup(
        sparse.csc_matrix(sparse.triu(sparse.csc_matrix(hessian))),
        gradient,
        sparse.csc_matrix(constraints),
        lower,
        upper,
        verbose=False,
        polishing=True,
        polish_refine_iter=10,
        max_iter=10_000,
    )
    for tolerance in (1e-4, 1e-7, 1e-10):
        problem.update_settings(eps_abs=tolerance, eps_rel=tolerance)
        with contextlib.redirect_stdout(io.StringIO()):  # polishing prints, even when not verbose
            result = problem.solve(raise_error=False)
        if result.info.status == "interrupted":  # OSQP catches Ctrl-C itself
            raise KeyboardInterrupt
        if np.isfinite(result.x).all() and np.isfinite(result.y).all():
            yield np.array(result.x), np.array(result.y)
