"""The loop with real processes, and small versions of `benchmarks.production`."""

import json
import random
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from http.client import HTTPException

import polars as pl
import pytest

from benchmarks import production
from benchmarks.servers import serving, until
from recproof.store import events

pytest.importorskip("uvicorn")
RECPROOF = sys.executable, "-m", "recproof"


def recproof(*arguments):
    return subprocess.run([*RECPROOF, *arguments], capture_output=True, text=True, check=False)


def test_the_whole_loop(project, webhook, monkeypatch):
    monkeypatch.chdir(project.folder)
    (inbox := project.folder / "inbox").mkdir()
    project.configure("popular", log='path = "inbox"')
    flags = "--watch", "inbox", "--settle", "0.3", "--webhook", webhook.url
    watcher = subprocess.Popen([*RECPROOF, "release", *flags])
    users = project.events["user"].unique().sort().to_list()

    def lists():
        return server.ask("/batch", {"users": users})["lists"]

    def arrive(name, text):
        (aside := project.folder / name).write_bytes(text)
        aside.rename(inbox / name)

    try:
        arrive("first.csv", project.events[:-200].write_csv().encode())
        until(lambda: (project.folder / "store/versions/v1").exists(), "the first release")
        until(lambda: project.store.pointer().champion, "it to be published")
        split = "--split", "champion=50,challenger=50", "--experiment", "spring"
        with serving(project.store.root, *split) as server:
            arrive("second.csv", project.events[-200:].write_csv().encode())
            server.await_version("v2")
            earlier = lists()

            with project.store.releasing(wait=True):
                project.configure("item-knn", log='path = "inbox"')
            assert recproof("release", "--challenger").returncode == 0
            until(lambda: server.ask("/health")["challenger"] == "v3", "the challenger")
            draw, planted = random.Random(0), {"v2": 0.1, "v3": 0.2}
            clicks = [
                {"user": answer["user"], "item": one["item"], "event": "click"}
                for answer in lists()
                for one in answer["items"]
                if draw.random() < planted[answer["version"]]
            ]
            parts = (clicks[at : at + 500] for at in range(0, len(clicks), 500))
            assert sum(server.ask("/feedback", part)["recorded"] for part in parts) == len(clicks)
            found = json.loads(
                recproof("ab", "store/events/spring", "--metric", "ctr", "--json").stdout
            )
            (effect,) = found["comparisons"]
            assert 0 < effect["low"] < 0.1 < effect["high"]
            assert found["verdicts"][0]["outcome"] == "beats"
            assert recproof("promote", "store").returncode == 0
            server.await_version("v3")
            promoted = lists()

            project.configure("random", log='path = "inbox"')
            assert recproof("release").returncode == 1
            project.configure("item-knn", log='path = "inbox"')
            arrive("third.csv", b"user,item,time\n\xff\xfe\x00garbage")
            until(lambda: webhook.posts, "the alarm")
            assert webhook.posts[0]["status"] == "failed"
            assert "third.csv" in webhook.posts[0]["text"]
            assert lists() == promoted != earlier

            assert recproof("rollback", "store").returncode == 0
            server.await_version("v2")
            assert lists() == earlier
    finally:
        watcher.terminate()
    assert watcher.wait() == 0
    assert [one["status"] for one in project.store.versions()] == [
        "rejected", "withdrawn", "champion", "earlier",
    ]  # fmt: skip
    assert "<html" in (project.store.folder() / "report.html").read_text()


def test_killed_releases_leave_a_whole_champion(released):
    assert production.kills(released.file, released.store, 3).total() == 3


def test_a_server_withstands_swaps_and_fuzzing_and_keeps_feedback_when_killed(released):
    pytest.importorskip("schemathesis")
    if not shutil.which("wrk"):
        pytest.skip("install wrk")
    acknowledged = []

    def send(sender):
        with suppress(OSError, HTTPException, ValueError):
            for number in range(10**6):
                user = f"sender {sender}, event {number}"
                server.ask("/feedback", {"user": user, "item": "i1", "event": "click"})
                acknowledged.append(user)

    with serving(released.store.root) as server:
        load = production.swaps(server, released.store, 4)
        assert (load["failed"], load["requests"] > 0) == (0, True)
        assert production.fuzz(server, 10, released.folder) > 40
        senders = [threading.Thread(target=send, args=(number,)) for number in range(4)]
        for sender in senders:
            sender.start()
        until(lambda: len(acknowledged) > 100, "feedback")
        server.process.kill()
        for sender in senders:
            sender.join()
    stored = events.read_feedback(released.store.events).filter(pl.col("user").is_in(acknowledged))
    assert sorted(stored["user"]) == sorted(acknowledged)
