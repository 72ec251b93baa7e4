"""A standalone master with two workers on loopback: the driver's memory, and a killed worker."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
import psutil

from benchmarks.harness import run, show
from benchmarks.score import parts

LOOPBACK = "127.0.0.1"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, standalone(Path(folder)) as (url, workers):
        runs = {millions: run("cluster_driver", url, *parts(millions)) for millions in (1, 10)}
        rows = [
            [f"{millions}M", f"{one['peak_gb']:.2f}", f"{one['jvm_gb']:.2f}"]
            for millions, one in runs.items()
        ]
        show("The driver's peak memory", ["users", "Python GB", "JVM GB"], rows)

        written = Path(folder, "users")
        with ThreadPoolExecutor(1) as pool:
            scoring = pool.submit(run, "cluster_driver", url, *parts(1), written)
            while len(judged := list(written.glob("*.parquet"))) < 2 and not scoring.done():
                time.sleep(0.05)
            _kill(workers[0])
            whole, maimed = runs[1]["rows"], scoring.result()["rows"]
        buckets, users = len(list(written.glob("*.parquet"))), pl.read_parquet(written)["user"]
        if len(judged) == buckets:
            raise SystemExit("The run was over before the worker was killed.")
        local = run("stream_recproof", *parts(1), 0)["values"]
        gap = max(abs(one["value"] - local[one["metric"]]) for one in maimed)
        row = [f"{len(judged)} of {buckets}", str(whole == maimed), f"{gap:.0e}", f"{len(users):,}"]
        header = ["buckets judged by then", "same as unharmed", "gap to local", "users written"]
        show("One of the two workers killed, on 1M users", header, [row])


@contextmanager
def standalone(folder: Path) -> Iterator[tuple[str, list[psutil.Popen]]]:
    """The master's URL, and its workers, which have one core each."""
    import pyspark

    with socket.create_server((LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    url, home = f"spark://{LOOPBACK}:{port}", Path(pyspark.__file__).parent
    environment = os.environ | {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": LOOPBACK,
        "SPARK_LOCAL_DIRS": str(folder),
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        "PYSPARK_PYTHON": sys.executable,
    }

    def start(kind: str, *arguments: object) -> psutil.Popen:
        command = [home / "bin/spark-class", f"org.apache.spark.deploy.{kind.lower()}.{kind}"]
        command += ["--host", LOOPBACK, "--webui-port", "0", *map(str, arguments)]
        return psutil.Popen(command, env=environment, stderr=subprocess.DEVNULL)

    processes = [start("Master", "--port", port)]
    try:
        for number in range(2):
            sizes = "--cores", 1, "--memory", "2g"
            processes.append(start("Worker", *sizes, "--work-dir", folder / str(number), url))
        while not any(one.laddr.port == port for one in processes[0].net_connections()):
            time.sleep(0.2)
        yield url, processes[1:]
    finally:
        for process in processes:
            _kill(process)


def _kill(process: psutil.Process) -> None:
    """With its executors and their Python workers, as when a machine is lost."""
    with suppress(psutil.NoSuchProcess):
        for one in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                one.kill()
