"""Imported by a fork server, so that each release that it forks starts warm.

Nothing here may start Polars' threads, which a fork would lose.
"""

import os
import sys
from pathlib import Path

import numpy as np

import recproof.data.reading.delimited
import recproof.models.builtin.als  # noqa: F401
from recproof.cli import release  # noqa: F401
from recproof.cli.app import main
from recproof.data.ids import pair_keys

pair_keys(np.zeros(1, np.uint64), np.zeros(1, np.uint64))  # loads Numba's compiler


def command(arguments: list[str], log: Path) -> None:
    """Run the command line, with its output in a file."""
    with log.open("w") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    main(arguments)
