"""Running each contestant in a process of its own, and each peer in its own environment."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from recproof.display import Table

HERE = Path(__file__).parent
WORK = HERE / ".work"
PEERS = Path(os.environ.get("RECPROOF_PEERS", HERE / ".peers"))
RECTOOLS = ("rectools==0.19.0", "pyarrow<20")  # RecTools holds NumPy at 1.x
TEA_TASTING = ("tea-tasting>=2,<3", "polars", "pyarrow")


def peer_python(name: str, *requirements: str, python: str = sys.executable) -> str:
    """The interpreter of a peer's environment, made on first use. The peers' pins conflict."""
    home = PEERS / name
    if not (home / "ready").exists():
        subprocess.run([python, "-m", "venv", home], check=True)
        install = [home / "bin/python", "-m", "pip", "install", "-q", *requirements]
        subprocess.run(install, check=True, env=os.environ | {"PIP_CONSTRAINT": ""})
        (home / "ready").touch()
    return str(home / "bin/python")


def run(worker: str, *arguments: object, python: str = sys.executable) -> dict[str, Any]:
    """Run a script in `workers/`. Returns the JSON on its last line, and its `peak_gb`."""
    script = HERE / "workers" / f"{worker}.py"
    # A child's own count of its peak starts from its parent's size, so Linux is asked instead.
    measured = (
        "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__');"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    command = [python, "-c", measured, str(script), *map(str, arguments)]
    lines = subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True
    ).stdout.splitlines()
    return {**json.loads(lines[-2]), "peak_gb": int(lines[-1]) * 1024 / 1e9}


def work_file(name: str) -> Path:
    """A path for generated input that later runs may reuse."""
    WORK.mkdir(exist_ok=True)
    return WORK / name


def real_data(name: str) -> Path | None:
    """A data set in the folder that `RECPROOF_DATA` names, or `None` with a note."""
    path = Path(os.environ.get("RECPROOF_DATA", "")) / name
    if "RECPROOF_DATA" in os.environ and path.exists():
        return path
    print(f"Skipped: set RECPROOF_DATA to a folder that holds {name}.\n")
    return None


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print one table of results."""
    print(f"{title}\n{Table(header, rows).text()}\n", flush=True)
