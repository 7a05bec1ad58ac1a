"""Running tasks on joblib, with a progress bar when they take long."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from numbers import Integral
from typing import Any, TypeVar

from joblib import Parallel, delayed
from tqdm import tqdm

from intervalstats.errors import InputError

T = TypeVar("T")

#: Seconds of work before a progress bar appears.
PATIENCE = 3.0

_inside_task = ContextVar("inside_task", default=False)


def check_jobs(n_jobs: Any) -> int | None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(
            f"n_jobs must be a count of processes, -1 for all or None, not {n_jobs!r}."
        )
    return n_jobs if n_jobs is None else int(n_jobs)


class Runner:
    """One progress bar over one or more batches of tasks. Work inside a task shows none."""

    def __init__(self, label: str, n_jobs: int | None) -> None:
        self.n_jobs = check_jobs(n_jobs)
        self.bar = tqdm(
            desc=label,
            total=0,
            delay=PATIENCE,
            mininterval=0.5,
            leave=False,
            unit="task",
            disable=_inside_task.get(),
        )

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        self.bar.close()

    def map(self, function: Callable[..., T], tasks: Sequence[tuple[Any, ...]]) -> list[T]:
        """``function(*task)`` for each task, in order.

        With ``n_jobs=None`` an enclosing ``joblib.parallel_config`` decides where they run.
        """
        self.bar.total += len(tasks)
        n_jobs = 1 if _inside_task.get() else self.n_jobs
        results = []
        for result in Parallel(n_jobs, return_as="generator")(
            delayed(_run_task)(function, *task) for task in tasks
        ):
            results.append(result)
            self.bar.update()
        return results


def _run_task(function: Callable[..., T], *arguments: Any) -> T:
    token = _inside_task.set(True)
    try:
        return function(*arguments)
    finally:
        _inside_task.reset(token)
