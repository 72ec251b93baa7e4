"""Stopping a fit that would exhaust memory, or that has diverged."""

import math
from collections.abc import Sequence
from pathlib import Path

from recproof.errors import ModelError

_NOT_WORTH_ASKING = 100e6
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_BLOWN_UP = 100


def require_memory(spec: str, size: float, purpose: str, advice: str) -> None:
    """Refuse up front to take `size` bytes where they are not free."""
    if size > _NOT_WORTH_ASKING and size > (free := free_memory()):
        raise ModelError(
            f"{spec} needs {size / 1e9:,.1f} GB for {purpose}, and {free / 1e9:,.1f} GB is free.\n"
            + advice
        )


def free_memory() -> int:
    """The bytes available on the machine, or in the container if that is less."""
    import psutil

    free = int(psutil.virtual_memory().available)
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdecimal():
        return min(free, int(limit) - int(psutil.Process().memory_info().rss))
    return free


def require_convergence(spec: str, losses: Sequence[float]) -> None:
    """Training has diverged once the latest loss is not finite, or dwarfs the first."""
    if not math.isfinite(losses[-1]) or losses[-1] > _BLOWN_UP * max(abs(losses[0]), 1):
        shown = ", ".join(f"{loss:.3g}" for loss in losses[-3:])
        raise ModelError(
            f"{spec} diverged in epoch {len(losses)}. Its latest losses: {shown}\n"
            "Lower its learning rate or raise its regularization, and look for extreme values "
            "in the log."
        )
