"""Compiled kernels, and the one thread pool that runs them."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar, cast

import numba
from threadpoolctl import threadpool_limits

from recproof.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])
Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

_WORKER = "recproof-worker"
# Sums may be reordered, which lets them vectorise; infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz"}


def kernel(function: Function) -> Function:
    """Compile a function with Numba on its first call. It runs without the GIL."""
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        pass  # nowhere is writable, so each process compiles for itself
    return cast(Function, compiled)


def thread_count() -> int:
    """`RECPROOF_THREADS`, or else every core that this process may use."""
    asked = os.environ.get("RECPROOF_THREADS")
    if not asked:
        return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    if not asked.isdecimal() or int(asked) == 0:
        raise InputError(f"RECPROOF_THREADS is '{asked}'. Set it to a whole number, 1 or more.")
    return int(asked)


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits a pool whose threads are gone."""
    return ThreadPoolExecutor(threads, _WORKER)


def in_parallel(work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> list[Outcome]:
    """`work` applied to each task on the shared pool, with the outcomes in the tasks' order."""
    tasks = list(tasks)
    # A worker that waited for other workers could deadlock the pool.
    nested = threading.current_thread().name.startswith(_WORKER)
    if len(tasks) < 2 or nested or thread_count() == 1:
        return [work(task) for task in tasks]
    return list(_pool(thread_count(), os.getpid()).map(work, tasks))


def in_blocks(
    work: Callable[[int, int], Outcome], count: int, size: int | None = None
) -> list[Outcome]:
    """`work(start, stop)` over `range(count)`, in parallel.

    The blocks never depend on the thread count, so neither do sums taken over them.
    """
    step = size or max(256, -(-count // 32))
    return in_parallel(lambda start: work(start, min(start + step, count)), range(0, count, step))


def single_blas_thread() -> AbstractContextManager[Any]:
    """Keep BLAS from competing with the pool, and its sums from depending on the core count."""
    return cast(AbstractContextManager[Any], threadpool_limits(1, "blas"))
