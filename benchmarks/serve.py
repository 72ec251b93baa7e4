"""`recproof serve` against a plain FastAPI endpoint around implicit: ALS on 50,000 items."""

import os
import shutil
from pathlib import Path

import numpy as np

import recproof as rp
from benchmarks.harness import HERE, peer_python, show, work_file
from benchmarks.servers import Server, serving, start_wrk, started, wrk_figures

PEER = "implicit==0.7.3", "fastapi", "uvicorn", "httptools", "uvloop"
SECONDS = 6
CONFIG = """
[log]
path = "orders.parquet"
[split]
folds = 1
repeats = "exclude"
[models]
candidate = "als:factors=64"
"""


def main() -> None:
    folder, python = prepared(), peer_python("implicit-fastapi", *PEER)
    users, store = folder / "users.txt", folder / "store"
    fitted, sample = rp.Fitted.load(rp.Store(store).folder()), users.read_text().split()[:300]
    peer = [python, "-m", "uvicorn", "serve_implicit:app", "--app-dir", HERE / "workers"]
    peer += ["--no-access-log", "--log-level", "warning"]
    settings = {"PEER_MODEL": str(folder / "peer.npz"), "OPENBLAS_NUM_THREADS": "1"}
    rows, lists, theirs = [], [], 0.0
    for name, server_of in {
        "implicit and FastAPI": lambda: started(peer, env=os.environ | settings),
        "recproof": lambda: serving(store),
        "recproof, recording impressions": lambda: serving(store, "--impressions"),
    }.items():
        with server_of() as server:
            lists.append([_items(server, user) for user in sample])
            full = wrk_figures(start_wrk(server, users, SECONDS))
            half = wrk_figures(start_wrk(server, users, SECONDS, 0.56 * full["rate"]))
        theirs = theirs or full["rate"]
        rows += [[name, f"{full['rate']:,.0f}", f"{full['rate'] / theirs:.1f}x"]]
        rows[-1] += [f"{half['rate']:,.0f}", f"{half['p50']:.1f}", f"{half['p99']:.1f}"]
        rows[-1] += [f"{full['failed'] + half['failed']}"]
    shutil.rmtree(store / "events")
    same = sum(ours == peers for peers, ours in zip(*lists[:2], strict=True))
    show(
        f"{fitted}, one worker; {same} of {len(sample)} lists are the same",
        ["", "requests/s", "ratio", "half load", "p50 ms", "p99 ms", "failed"],
        rows,
    )


def prepared() -> Path:
    """A released model, with its vectors for the peer, so that both do the same search."""
    folder = work_file("serve")
    if not (folder / "users.txt").exists():
        folder.mkdir(exist_ok=True)
        shop = rp.simulate(users=100_000, items=56_000, events=2_000_000, days=121, funnel=False)
        shop.events.write_parquet(folder / "orders.parquet")
        (folder / "recproof.toml").write_text(CONFIG)
        print(rp.release(folder / "recproof.toml", store=folder / "store").message)
        fitted = rp.Fitted.load(rp.Store(folder / "store").folder())
        train, seen = fitted.train, fitted.train.history.seen
        vectors = {of: fitted.embeddings(f"{of}s")["vector"].to_numpy() for of in ("user", "item")}
        np.savez(
            folder / "peer.npz", user_vectors=vectors["user"], item_vectors=vectors["item"],
            user_ids=train.user_ids.to_list(), item_ids=train.item_ids.to_list(),
            seen=seen.values, starts=seen.starts,
        )  # fmt: skip
        (folder / "users.txt").write_text("\n".join(train.user_ids))
    return folder


def _items(server: Server, user: str) -> list[str]:
    return [one["item"] for one in server.ask(f"/recommend?user={user}")["items"]]
