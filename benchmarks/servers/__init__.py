"""Starting a server on loopback, and loading it with wrk."""

import json
import re
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_SCRIPT = Path(__file__).parent / "users.lua"
_MILLISECONDS = {"us": 0.001, "ms": 1, "s": 1000}


@dataclass
class Server:
    url: str
    process: subprocess.Popen[bytes]

    def ask(self, path: str, body: Any = None) -> Any:
        """GET, or POST with a body."""
        return json.loads(self.text(path, body))

    def text(self, path: str, body: Any = None) -> str:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self.url + path, data, {"Content-Type": "application/json"}
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=120) as answer:
            return answer.read().decode()

    def await_version(self, version: str) -> None:
        until(lambda: self.ask("/health")["version"] == version, f"the server to load {version}")


def until(condition: Callable[[], Any], what: str, seconds: float = 300) -> None:
    """Wait for something that another process does."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(0.05)


@contextmanager
def started(command: Sequence[object], **options: Any) -> Iterator[Server]:
    """Runs a command with `--port` added, until the block ends."""
    # While this socket is bound, the system gives the port to nobody who doesn't ask for it.
    reserved = socket.socket()
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserved.bind(("127.0.0.1", 0))
    port = reserved.getsockname()[1]
    process = subprocess.Popen([*map(str, command), "--port", str(port)], **options)
    server = Server(f"http://127.0.0.1:{port}", process)

    def answers() -> Any:
        if process.poll() is not None:
            raise RuntimeError(f"The server ended with code {process.returncode}.")
        with suppress(OSError):
            return server.ask("/openapi.json")

    try:
        until(answers, "the server to start")
        yield server
    finally:
        reserved.close()
        process.terminate()
        process.wait()


def serving(store: Path, *flags: object, **options: Any) -> Any:
    """`recproof serve`, as a process of its own."""
    return started([sys.executable, "-m", "recproof", "serve", store, *flags], **options)


def start_wrk(server: Server, users: Path, seconds: int, rate: float = 0) -> subprocess.Popen[str]:
    """32 connections ask for random users. With a `rate`, each pauses to give about that in all."""
    pause = 32_000 / rate if rate else 0
    command = ["wrk", "-t1", "-c32", f"-d{seconds}s", "--timeout=60s", "--latency", "-s", _SCRIPT]
    command += [server.url, "--", users, pause]
    return subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)


def wrk_figures(wrk: subprocess.Popen[str]) -> dict[str, float]:
    """Requests, failures of any kind, the rate, and percentiles in milliseconds."""
    text = wrk.communicate()[0]
    faults = " ".join(re.findall(r"(?:Socket errors|responses):(.*)", text))
    figures = {
        "requests": int(re.findall(r"(\d+) requests in", text)[0]),
        "failed": sum(map(int, re.findall(r"\d+", faults))),
        "rate": float(re.findall(r"Requests/sec:\s*([\d.]+)", text)[0]),
    }
    for point, value, unit in re.findall(r"^\s+(50|99)%\s+([\d.]+)(us|ms|s)", text, re.MULTILINE):
        figures[f"p{point}"] = float(value) * _MILLISECONDS[unit]
    return figures
