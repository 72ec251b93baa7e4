"""Each feature as a function that sets it up, untimed, and yields the call to time."""

import gzip
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

import recproof as rp
from benchmarks.servers import serving
from recproof.checks import CHECKS
from recproof.data.shop import Shop
from recproof.data.splits import SPLITS
from recproof.metrics import METRICS
from recproof.models.builtin import NAMES, model_class

Call = Callable[[], Any]
Features = Iterator[tuple[str, Callable[[], Call]]]

_EXCEL_ROWS = 1_000_000
_WRAPPERS = {
    "mmr": {"base": "item-knn"},
    "unlike-recent": {"base": "item-knn"},
    "popularity-penalty": {"base": "item-knn"},
    "fallback": {"models": ["buy-again", "item-knn"]},
    "blend": {"models": ["buy-again", "item-knn"]},
    "objective": {"base": "item-knn", "events": {"view": 1, "purchase": 5}},
    "switch": {"models": ["popular", "item-knn"]},
}
_CHECKED = {
    "session-lists": "markov",
    "session-topic": "markov",
    "hidden-states": "gru:epochs=1",
}
_GATE = """
[log]
path = "log.csv"
[split]
folds = 3
[evaluate]
metrics = ["ndcg@{k}"]
[models]
current = "popular"
candidate = "als:factors=32"
"""
# The odd shapes rightly fail these, which would leave nothing to serve.
_LENIENT = "".join(
    f'[[check]]\nname = "{name}"\nwarn = true\n' for name in ("beats", "no-worse", "bots", "volume")
)


@dataclass(eq=False)
class Inputs:
    """A shop in each form that some feature takes, made on first use."""

    shop: Shop
    folder: Path
    k: int = 10

    def file(self, name: str, table: pl.DataFrame | None = None) -> Path:
        """The events, or another table, in the format of the name's suffix."""
        path, table = self.folder / name, self.shop.events if table is None else table
        if path.exists():
            return path
        if path.suffix == ".gz":
            path.write_bytes(gzip.compress(table.write_csv().encode(), 1))
        elif path.suffix == ".db":
            with closing(sqlite3.connect(path)) as database:
                table.to_pandas().to_sql("log", database, index=False)
        else:
            writer = {".jsonl": "ndjson", ".xlsx": "excel"}.get(path.suffix, path.suffix[1:])
            getattr(table, f"write_{writer}")(path)
        return path

    def evaluate(self, model: Any, metric: str = "ndcg", **settings: Any) -> Call:
        """One fold."""
        metric += f"@{self.k}" * METRICS[metric].is_cut
        settings |= {} if "split" in settings else {"folds": 1}
        models = {"model": model}
        return partial(
            rp.evaluate, self.shop.log, models, metrics=metric, baseline="model", **settings
        )

    def check(self, name: str) -> Call:
        """One check alone, on two folds. One that is skipped counts as refused."""
        rows = self.shop.events.select("user", "item", "time", "price")
        settings: dict[str, Callable[[], dict[str, Any]]] = {
            "feature-consistency": lambda: {"training": rows, "serving": rows},
            "leaky-features": lambda: {"table": rows},
            "fresh-embeddings": lambda: dict.fromkeys(
                ("served", "trained"), self.fitted.embeddings()
            ),
            "floor": lambda: {"limit": 0},
            "ceiling": lambda: {"limit": 1},
            "schema": lambda: {"columns": {"price": "number"}},
            "statistic": lambda: {"of": "distinct", "expected": 1},
            "length-bias": lambda: {"length": "price"},
        }
        check, group = {"name": name, **settings.get(name, dict)()}, CHECKS[name].group
        model = _CHECKED.get(name, "als:factors=8,sweeps=4,validation=0.05")
        models = None if group in ("data", "features") else {"candidate": model}

        def call() -> None:
            gate = rp.check(self.shop.log, models, check, folds=2, protected="country")
            if gate.findings[0].status == "skip":
                raise rp.InputError(gate.findings[0].message)

        return call

    @cached_property
    def fitted(self) -> rp.Fitted:
        return rp.fit(self.shop.log, "als:factors=32", until="2024-05-01")

    @cached_property
    def lists(self) -> pl.DataFrame:
        return self.fitted.recommend(k=self.k)

    @cached_property
    def truth(self) -> pl.DataFrame:
        return self.shop.events.filter(pl.col("time").dt.month() == 5).select("user", "item")

    @cached_property
    def result(self) -> rp.Result:
        out = self.folder / "run"
        return rp.evaluate(self.shop.log, "item-knn", folds=3, metrics=f"ndcg@{self.k}", out=out)

    @cached_property
    def experiment(self) -> pl.DataFrame:
        arm = pl.when(pl.col("user").hash() % 2 == 0).then(pl.lit("A")).otherwise(pl.lit("B"))
        return self.shop.events.select("user", "item", "time", "event", "price", arm=arm)

    def gate(self, name: str = "gate.toml", more: str = "") -> Path:
        self.file("log.csv")
        (self.folder / name).write_text(_GATE.format(k=self.k) + more)
        return self.folder / name

    @cached_property
    def store(self) -> Path:
        store = self.folder / "store"
        outcome = rp.release(self.gate("lenient.toml", _LENIENT), store=store, force=True)
        if outcome.status != "published":
            raise rp.InputError("The release was rejected, so there is nothing to serve.")
        return store


def python(given: Inputs) -> Features:
    """What Python callers use."""
    shop, k = given.shop, given.k
    for suffix in ("csv", "csv.gz", "parquet", "jsonl"):
        yield f"read {suffix}", lambda s=suffix: partial(rp.read, given.file(f"log.{s}"))
    if len(shop.events) < _EXCEL_ROWS:
        yield "read xlsx", lambda: partial(rp.read, given.file("log.xlsx"))
    yield "read sql", lambda: partial(rp.read, f"sqlite:///{given.file('log.db')}#log")
    yield "read pandas", lambda: partial(rp.read, shop.events.to_pandas())
    yield (
        "read attributes",
        lambda: partial(rp.read, shop.events, items=shop.items, users=shop.users),
    )
    yield "inspect", lambda: partial(rp.inspect, shop.log)
    for name in SPLITS:
        settings: dict[str, Any] = {"folds": 3} if name in ("rolling", "kfold") else {}
        if name == "given":
            settings = {"test": shop.events[-len(shop.events) // 10 :], "repeats": "allow"}
        yield f"split {name}", partial(given.evaluate, "item-knn", split=name, **settings)
    for name, metric in METRICS.items():
        model = "bias" if metric.of_pairs else "popular-in-category"
        settings = {"protected": "country", "threshold": 3.5}
        yield f"metric {name}", partial(given.evaluate, model, name, **settings)
    for name in NAMES:
        settings = dict.fromkeys({"epochs", "sweeps"} & set(model_class(name).model_fields), 2)
        yield f"model {name}", partial(given.evaluate, {"model": name, **settings})
    for name, settings in _WRAPPERS.items():
        yield f"wrapper {name}", partial(given.evaluate, {"model": name, **settings})
    for by in ("country", "category"):
        yield f"slice by {by}", partial(given.evaluate, "popular", by=by)
    yield "weak spots", lambda: given.result.weak_spots
    yield "score", lambda: partial(rp.score, given.lists, given.truth, metrics=f"ndcg@{k}")
    yield "tune", lambda: partial(rp.tune, shop.log, "item-knn", trials=2, folds=1, train=60)
    yield "fit and list everyone", lambda: lambda: rp.fit(shop.log, "als").recommend(k=k)
    yield "save and load a model", lambda: partial(_round_trip, given.fitted, given.folder / "als")
    for name in CHECKS:
        yield f"check {name}", partial(given.check, name)
    metrics = ["conversion", "price", "rate=purchase/view", "retention@7"]
    yield "ab", lambda: partial(rp.ab, given.experiment, control="A", metrics=metrics)
    yield "off-policy", lambda: partial(rp.off_policy, _logged(shop), "uniform")
    yield "report", lambda: partial(given.result.report, given.folder / "report.html")


def commands(given: Inputs) -> Features:
    """Whole processes, start-up included."""

    def cli(*words: object) -> Call:
        return partial(_run, "recproof", *words)

    def run() -> Path:
        return given.result and given.folder / "run"

    log, metric = partial(given.file, "log.csv"), ("--metric", f"ndcg@{given.k}")
    yield "CLI inspect", lambda: cli("inspect", log())
    yield "CLI evaluate", lambda: cli("evaluate", log(), "--folds", 3, *metric)
    tables = {"lists.csv": lambda: given.lists, "truth.csv": lambda: given.truth}
    yield (
        "CLI score",
        lambda: cli("score", *(given.file(n, t()) for n, t in tables.items()), *metric),
    )
    yield "CLI check", lambda: cli("check", given.gate())
    yield "pytest gate", lambda: partial(_run, "pytest", "-p", "no:cacheprovider", given.gate())
    yield "CLI report", lambda: cli("report", run())
    yield "CLI ab", lambda: cli("ab", given.file("ab.csv", given.experiment), "--control", "A")
    yield "CLI release", lambda: cli("release", given.gate(), "--store", given.folder / "new")
    yield "CLI export", lambda: cli("export", given.store, given.folder / "all.parquet")


def requests(given: Inputs, stack: Any) -> Features:
    """200 requests in turn, or one for 1,000 users."""
    servers: list[Any] = []
    users, k = given.shop.events["user"].unique(maintain_order=True)[:1_000].to_list(), given.k
    items = given.shop.events["item"][-200:].to_list()

    def asking(path: str, bodies: list[Any]) -> Call:
        if not servers:
            servers.append(stack.enter_context(serving(given.store, stderr=subprocess.DEVNULL)))
        return lambda: [servers[0].ask(path, body | {"k": k}) for body in bodies]

    yield "HTTP one user", partial(asking, "/batch", [{"users": [one]} for one in users[:200]])
    yield "HTTP history", partial(asking, "/recommend", [{"history": [one]} for one in items])
    yield "HTTP batch", partial(asking, "/batch", [{"users": users}])


def _round_trip(fitted: rp.Fitted, folder: Path) -> None:
    fitted.save(folder)
    rp.Fitted.load(folder)


def _logged(shop: Shop) -> pl.DataFrame:
    propensity = pl.len().over("item") / pl.len()
    return shop.events.select("item", reward=pl.col("event") == "cart", propensity=propensity)


def _run(module: str, *words: object) -> None:
    """Exit code 1 is a verdict, and so a finished run."""
    command = [sys.executable, "-m", module, *map(str, words)]
    ran = subprocess.run(command, capture_output=True, text=True)
    if ran.returncode > 1:
        raise rp.InputError(ran.stderr.strip().splitlines()[-1])
