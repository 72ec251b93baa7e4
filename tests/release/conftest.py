import json
import shutil
import sys
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import polars as pl
import pytest

import recproof as rp

_NO_REPORT = (
    "recproof.releasing.pipeline.saved",
    lambda gate, to: gate.save(to, {"report.html": "A page"}),
)


@dataclass
class Project:
    """A folder with a log and a config file."""

    folder: Path
    events: pl.DataFrame

    @property
    def file(self):
        return self.folder / "recproof.toml"

    @property
    def store(self):
        return rp.Store(self.folder / "store")

    def configure(self, candidate="item-knn", more="", log='path = "orders.parquet"', split=""):
        self.file.write_text(
            f'[release]\nstore = "store"\n[log]\n{log}\n[split]\nfolds = 1\n{split}\n'
            f'[models]\ncandidate = "{candidate}"\n{more}'
        )
        return self

    def export(self, days_ago=0):
        """Write the log as it stood some days ago."""
        end = pl.col("time").max() - pl.duration(days=days_ago)
        self.events.filter(pl.col("time") <= end).write_parquet(self.folder / "orders.parquet")
        return self

    def release(self, **settings):
        return rp.release(self.file, **settings)


@pytest.fixture(scope="session")
def larger_shop():
    """Large enough for a personal model to be shown to beat popular."""
    return rp.simulate(users=800, items=150, events=30_000, seed=1)


@pytest.fixture
def project(larger_shop, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    return Project(tmp_path, larger_shop.events).configure().export(days_ago=2)


@pytest.fixture
def no_report(monkeypatch):
    """The page takes longer than the rest of a small release."""
    monkeypatch.setattr(*_NO_REPORT)


@pytest.fixture(scope="session")
def _two_champions(larger_shop, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("released"), larger_shop.events).export(days_ago=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(*_NO_REPORT)
        for model in ("popular", "als:factors=8"):
            assert project.configure(model).release().status == "published"
    return project


@pytest.fixture
def released(_two_champions, project):
    """A project whose store has v1, which is popular, and the champion v2, which is als."""
    shutil.copytree(_two_champions.folder, project.folder, dirs_exist_ok=True)
    return project


@pytest.fixture
def webhook():
    """A server on loopback. `posts` holds what it was sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.posts, server.status = [], 200
    server.url = f"http://127.0.0.1:{server.server_port}/hooks/s3cr3t-path"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
