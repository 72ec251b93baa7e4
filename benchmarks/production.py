"""What a store and a server withstand: kills, a full disk, swaps under load, and fuzzing.

The tests run each of these in a small way, with a limit on file sizes for the full disk.
"""

import io
import multiprocessing
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stderr, suppress
from pathlib import Path

import psutil

import recproof as rp
from benchmarks.harness import show
from benchmarks.servers import Server, serving, start_wrk, until, wrk_figures
from recproof.releasing.pipeline import STEPS

CONFIG = """
[log]
path = "orders.parquet"
[split]
folds = 1
[models]
candidate = "{}"
[release]
store = "store"
keep = 2
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shop = rp.simulate(users=800, items=150, events=30_000, seed=1)
        shop.events.write_parquet(folder / "orders.parquet")
        for model in ("popular", "als:factors=8"):
            (folder / "recproof.toml").write_text(CONFIG.format(model))
            rp.release(folder / "recproof.toml")
        store = rp.Store(folder / "store")
        with serving(store.root) as server:
            load = swaps(server, store, 20)
            cases = fuzz(server, 300, folder)
        rows = [
            ["20 swaps under wrk", f"{load['failed']} of {load['requests']:,} requests failed"],
            ["Schemathesis", f"no server error in {cases:,} cases"],
        ]
        show("A server", ["trial", "outcome"], rows)
        steps = kills(folder / "recproof.toml", store, 100)
        rows = [[step, str(steps[step])] for step in (*STEPS, "after publishing")]
        show("100 kills; the champion was whole after each", ["during", "kills"], rows)
        # A namespace of its own lets any user mount a small disk, which ends with the process.
        alone = ["unshare", "--map-root-user", "--mount", sys.executable, "-m", __name__, name]
        subprocess.run(alone, check=True)


def require_whole(store: rp.Store) -> str:
    """Raises unless every version is intact and the champion gives lists. Returns its name."""
    for record in store.versions():
        store.verify(record["version"])
    assert len(rp.Fitted.load(store.folder()).top("u1")) == 10
    return store.folder().name


def kills(config: Path, store: rp.Store, count: int) -> Counter[str]:
    """Kill releases at random moments, and count the steps that they died in.

    Moments go by each process's CPU time, which holds on a busy machine.
    """
    from benchmarks.servers.warm import command

    context, log = multiprocessing.get_context("forkserver"), config.with_suffix(".log")
    context.set_forkserver_preload([command.__module__])

    def run(seconds: float) -> tuple[int | None, float]:
        child = context.Process(target=command, args=(["release", str(config), "--force"], log))
        child.start()
        used = 0.0
        with suppress(psutil.NoSuchProcess):
            while child.is_alive() and used < seconds:
                used = sum(psutil.Process(child.pid).cpu_times()[:2])
                time.sleep(0.005)
        child.kill()
        child.join()
        require_whole(store)
        return child.exitcode, used

    code, whole = run(float("inf"))
    assert code == 0, log.read_text()
    draw, steps = random.Random(0), Counter[str]()
    while steps.total() < count:
        log.write_text("")
        code, used = run(draw.uniform(0, whole))
        if code == -signal.SIGKILL:
            steps[(*STEPS, "after publishing")[log.read_text().count('"event": "step"')]] += 1
        else:
            assert code == 0, log.read_text()
            whole = used
    return steps


def full_disk(folder: Path, count: int = 50) -> None:
    """Release onto a real file system that has from no room to just enough."""
    (disk := folder / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], check=True)
    store = rp.Store(shutil.copytree(folder / "store", disk / "store"))
    shutil.rmtree(store.draft, ignore_errors=True)  # what the last kill left
    needed = 1.3 * sum(file.stat().st_size + 4096 for file in store.folder().iterdir())
    endings = Counter[str]()
    for turn in range(count):
        before, room = store.folder().name, int(needed * turn / (count - 1))
        with (disk / "ballast").open("wb") as ballast:
            os.posix_fallocate(ballast.fileno(), 0, shutil.disk_usage(disk).free - room)
        try:
            with redirect_stderr(io.StringIO()):
                ending = rp.release(folder / "recproof.toml", store=store.root, force=True).status
        except rp.InputError as error:
            ending = str(error).replace(f"{disk}/", "")
        assert (require_whole(store) != before) == (ending == "published")
        endings[ending] += 1
    rows = [[ending, str(times)] for ending, times in endings.items()]
    show(f"{count} releases on a filling disk; the champion stayed whole", ["ending", "n"], rows)


def swaps(server: Server, store: rp.Store, count: int) -> dict[str, float]:
    """Switch between the last two champions under load, and check the lists after each switch."""
    names = store.pointer().history[-2:]
    models = {name: rp.Fitted.load(store.folder(name)) for name in names}
    users = store.root.parent / "users.txt"
    users.write_text("\n".join(models[names[0]].train.user_ids))
    wrk = start_wrk(server, users, 3600)
    try:
        until(lambda: 'path="/recommend"' in server.text("/metrics"), "the load to start")
        for name in (names[turn % 2] for turn in range(count)):
            store.rollback(to=name)
            server.await_version(name)
            served = [tuple(one.values()) for one in server.ask("/recommend?user=u1")["items"]]
            assert served == models[name].top("u1")
    finally:
        wrk.send_signal(signal.SIGINT)
    return wrk_figures(wrk)


def fuzz(server: Server, examples: int, folder: Path) -> int:
    """Raises on a 5xx, or on an answer that the OpenAPI page denies. Returns the cases tried."""
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    command += ["--checks", checks, "--max-examples", str(examples), "--seed", "0", "--no-color"]
    command += ["--phases", "coverage,fuzzing" if examples > 20 else "fuzzing"]
    command += ["--suppress-health-check", "all", "--request-timeout", "120"]
    ran = subprocess.run(command, capture_output=True, text=True, cwd=folder, check=False)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return int(re.findall(r"(\d+) generated", ran.stdout)[0])


if __name__ == "__main__":
    full_disk(Path(sys.argv[1]))
