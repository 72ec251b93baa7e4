"""Compiled kernels, and the one thread pool that runs them."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import cache, lru_cache
from typing import Any, TypeVar, cast

import numba
from threadpoolctl import ThreadpoolController

from recproof.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])
Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

# Sums may be reordered, which lets them vectorise; infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz"}


def kernel(function: Function) -> Function:
    """Compile a function with Numba on its first call. It runs without the GIL."""
    compiled = _compile(function)
    with suppress(RuntimeError):  # if nowhere is writable, each process compiles for itself
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A step of other kernels, compiled into each of them so that calling it costs nothing."""
    return cast(Function, _compile(function, forceinline=True, no_cpython_wrapper=True))


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    options |= {"nogil": True, "no_cfunc_wrapper": True}
    return numba.njit(fastmath=_FAST_MATH, error_model="numpy", **options)(function)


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
    return ThreadPoolExecutor(threads, "recproof")


def in_parallel(work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> list[Outcome]:
    """`work` applied to each task on the shared pool, with the outcomes in the tasks' order."""
    queue = deque(enumerate(tasks))
    outcomes: list[Any] = [None] * len(queue)

    def drain() -> None:
        try:
            while True:
                try:
                    place, task = queue.popleft()
                except IndexError:
                    return
                outcomes[place] = work(task)
        finally:
            queue.clear()  # an error or Ctrl-C in one thread stops the others

    # The caller works too and waits only for helpers that started, so calls can nest.
    spare = thread_count() - 1
    helpers = [_pool(spare, os.getpid()).submit(drain) for _ in range(min(spare, len(queue) - 1))]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return outcomes


def in_blocks(
    work: Callable[[int, int], Outcome], count: int, size: int | None = None
) -> list[Outcome]:
    """`work(start, stop)` over `range(count)`, in parallel.

    The blocks never depend on the thread count, so neither do sums taken over them.
    """
    step = size or max(256, -(-count // 16))
    if 0 < count <= step:
        return [work(0, count)]
    return in_parallel(lambda start: work(start, min(start + step, count)), range(0, count, step))


def single_blas_thread() -> AbstractContextManager[Any]:
    """Keep BLAS from competing with the pool, and its sums from depending on the core count."""
    return cast(
        AbstractContextManager[Any],
        _loaded_libraries(len(sys.modules)).limit(limits=1, user_api="blas"),
    )


@lru_cache(1)
def _loaded_libraries(modules: int) -> Any:
    """Looking takes milliseconds, and only an import can bring another BLAS."""
    return ThreadpoolController()
