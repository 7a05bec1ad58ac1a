"""Least squares with an L1 penalty, signs, and one inequality for each row of the data.

Only a few rows bind, so they are taken in as they are violated. OSQP gives a first answer on those
rows, an active-set method makes it exact, and the Karush–Kuhn–Tucker conditions are then checked.
Along a path of penalties, each answer is the next one's start.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from intervalstats.arrays import Array
from intervalstats.errors import ConvergenceError
from intervalstats.solvers.active_set import ActiveSet
from intervalstats.solvers.osqp_backend import refinements

KKT_TOLERANCE = 1e-8
_BATCH = 20  # penalties whose answers are checked against all rows in one product


@dataclass(frozen=True)
class Program:
    """Minimise ½ x'Gx − c'x + Σ penaltyⱼ |xⱼ| with rows·x ≤ limits and x[positive] ≥ 0.

    The limits are not negative, so x = 0 is feasible. ``size`` is the response's root mean square.
    """

    gram: Array
    c: Array
    size: float
    positive: Array | bool = False
    rows: Array | None = None
    limits: Array | None = None

    @classmethod
    def of(
        cls,
        x: Array,
        y: Array,
        positive: Array | bool,
        rows: Array | None = None,
        limits: Array | None = None,
    ) -> "Program":
        """The programme that minimises ½‖y − Xb‖²."""
        return cls(x.T @ x, y @ x, float(np.linalg.norm(y)), positive, rows, limits)


@dataclass(frozen=True)
class Solution:
    coef: Array  # one row for each penalty
    working: Array  # the rows that were ever violated, a good guess for a similar problem


def solve(program: Program, penalties: Array | None = None, guess: Array | None = None) -> Solution:
    """Solve for each row of ``penalties``, best given in decreasing order; by default for none."""
    p = len(program.c)
    penalties = np.zeros((1, p)) if penalties is None else penalties
    working = np.zeros(0, dtype=int) if guess is None else guess
    coef = np.zeros(penalties.shape)
    if not p or not program.size:
        return Solution(coef, working)

    lengths = np.sqrt(np.maximum(np.diag(program.gram), 0))
    scale = np.divide(1, lengths, out=np.zeros(p), where=lengths > 0)  # an empty column stays at 0
    gram = program.gram * scale * scale[:, None]
    np.fill_diagonal(gram, 1)
    c, penalties = program.c * scale / program.size, penalties * scale / program.size
    positive, unit = np.broadcast_to(program.positive, p), scale * program.size

    done, start, method = 0, np.zeros(p), None
    while done < len(penalties):
        if method is None:
            a, b = _working_rows(program, working, unit)
            if len(b) and len(penalties) == 1 and guess is None:
                start = _first_answer(gram, c, penalties[0], positive, a, b)
            method = ActiveSet(gram, c, positive, a, b, _made_feasible(start, a, b))
        batch = penalties[done : done + _BATCH]
        x, multipliers = map(np.array, zip(*map(method.solve, batch), strict=True))
        _check_optimality(method, batch, x, multipliers)
        good, violated = _violations(program, x * unit, working)
        coef[done : done + good] = x[:good] * unit
        done += good
        if len(violated):
            working, start, method = np.concatenate([working, violated]), x[good], None
    return Solution(coef, working)


def _working_rows(program: Program, working: Array, unit: Array) -> tuple[Array, Array]:
    if program.rows is None or program.limits is None:
        return np.zeros((0, len(unit))), np.zeros(0)
    a, b = program.rows[working] * unit, program.limits[working]
    lengths = np.linalg.norm(a, axis=1)
    real = (lengths > 0) & np.isfinite(b)
    return a[real] / lengths[real, None], b[real] / lengths[real]


def _made_feasible(x: Array, a: Array, b: Array) -> Array:
    """x shrunk towards zero, which is feasible, until it meets the constraints."""
    reached = a @ x
    over = reached > b
    return x * (b[over] / reached[over]).min(initial=1)


def _first_answer(
    gram: Array, c: Array, penalty: Array, positive: Array, a: Array, b: Array
) -> Array:
    """OSQP's answer. Problems with rows penalise only positive variables, which is linear."""
    p = len(c)
    candidates = refinements(
        gram,
        penalty * positive - c,
        np.vstack([a, np.eye(p)]),
        np.concatenate([np.full(len(b), -np.inf), np.where(positive, 0, -np.inf)]),
        np.concatenate([b, np.full(p, np.inf)]),
    )
    x = next((x for x, _ in candidates), np.zeros(p))
    x = np.where((np.abs(x) < 1e-4) | (positive & (x < 0)), 0, x)
    # OSQP shares a coefficient among collinear columns; the exact method starts from one of them.
    _, order, rank, _ = lapack.dpstrf(gram * np.outer(x, x), tol=1e-12 * (x @ x))
    x[order[rank:] - 1] = 0
    return x


def _violations(program: Program, coef: Array, working: Array) -> tuple[int, Array]:
    """How many of these answers, from the first, satisfy every row; and the worst rows missed."""
    if program.rows is None or program.limits is None:
        return len(coef), working[:0]
    excess = coef @ program.rows.T
    excess -= program.limits
    excess[:, working] = 0  # those are held by the check of optimality
    allowed = 1e-11 * program.size
    failing = np.flatnonzero(excess.max(axis=1) > allowed)
    if not len(failing):
        return len(coef), working[:0]
    worst = excess[failing].max(axis=0)
    rows = np.flatnonzero(worst > allowed)
    most = 30 + coef.shape[1]
    if len(rows) > most:
        # By share, since scaling x down is what cures a violation.
        share = worst[rows] / (worst[rows] + program.limits[rows] + 1e-3 * program.size)
        rows = rows[np.argpartition(-share, most)[:most]]
    return int(failing[0]), rows


def _check_optimality(method: ActiveSet, penalties: Array, x: Array, multipliers: Array) -> None:
    """The KKT conditions, from the answers alone. For a convex problem they prove the minimum."""
    pull = method.c - x @ method.gram - multipliers @ method.a
    at_zero = np.where(method.positive, pull, np.abs(pull)) - penalties
    slack = method.b - x @ method.a.T
    worst = max(
        np.where(x == 0, at_zero, np.abs(pull - penalties * np.sign(x))).max(),
        -x[:, method.positive].min(initial=0),
        -slack.min(initial=0),
        -multipliers.min(initial=0),
        np.minimum(np.abs(slack), multipliers).max(initial=0),
    )
    if not worst <= KKT_TOLERANCE:
        raise ConvergenceError(
            f"The constrained fit misses the conditions of optimality by {worst:.1e}. "
            "Its columns are probably close to collinear: remove or rescale some."
        )
