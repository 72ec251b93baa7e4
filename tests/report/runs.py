"""One small run of each kind, in which every id, title and label is text that could do harm.

After a change of the saved format, `python -m tests.report.runs` adds that version's fixtures.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import recproof as rp
from recproof.store.runs import FORMAT_VERSION

FIXTURES = Path(__file__).parents[1] / "fixtures" / "runs"
SCRIPT, MARKUP, FORMULA, ESCAPE = "</script><b>", "[red]", "=1+1", "\x1b[31m\"'><img src=x>"
HOSTILE = (SCRIPT, MARKUP, FORMULA, ESCAPE)
USER_MARK = "~who"
MODELS = {SCRIPT: "popular", MARKUP: "recent-popular", FORMULA: "buy-again"}
_KEPT = ("metrics", "comparisons", "findings", "decision", "contents", "trials")
_MOST_ROWS = 12


def _hostile(count):
    return pl.Series(np.resize(HOSTILE, count))


@cache
def shop():
    return rp.simulate(users=150, items=40, events=5_000, days=60, seed=3)


@cache
def log():
    user, item = FORMULA + pl.col("user") + USER_MARK, SCRIPT + pl.col("item")
    users = shop().users.select(user=user, group=_hostile(150), senior=pl.col("age") > 50)
    items = shop().items.select("category", item=item, title=_hostile(40) + pl.col("item"))
    events = shop().events.with_columns(user=user, item=item)
    return rp.read(pl.concat([events, events.tail(200)]), users=users, items=items)


SETTINGS = {"train": "30d", "horizon": "14d", "folds": 3, "baseline": SCRIPT}


def backtest():
    metrics = ["ndcg@5", "coverage@5", "variety@5", "list_accuracy@5", "statistical_parity@5"]
    return rp.evaluate(log(), MODELS, metrics=metrics, by="group", protected="senior", **SETTINGS)


def gate():
    checks = ["beats", "duplicates", {"name": "blocked-items", "items": [f"{SCRIPT}i2"]}]
    models = {SCRIPT: "popular", "candidate": "buy-again"}
    return rp.check(log(), models, checks, metrics="ndcg@5", **SETTINGS)


def scored():
    random = np.random.default_rng(0)
    truth = pl.DataFrame({"user": np.arange(300) // 5, "item": np.arange(300) % 5})
    truth = truth.with_columns(label=random.integers(2, size=300))
    scores = {
        label: truth.select("user", "item", score=pl.col("label") * gap + random.random(300) * 0.7)
        for label, gap in ((SCRIPT, 0.1), (FORMULA, 0.3))
    }
    return rp.score(scores, truth, metrics=["roc_auc", "pr_auc", "accuracy"])


def ab():
    random, count = np.random.default_rng(0), 900
    arm = np.arange(count) % 3
    rows = {
        "user": [f"{number}{USER_MARK}" for number in range(count)],
        "arm": np.array(HOSTILE)[arm],
        "time": np.datetime64("2024-03-01") + random.integers(5, size=count),
        "spend": random.normal(10 + 2 * (arm == 2), 3),
        "group": random.choice(HOSTILE, count),
    }
    return rp.ab(pl.DataFrame(rows), metrics="spend", by="group", control=SCRIPT, variant="arm")


def off_policy():
    random = np.random.default_rng(0)
    item = random.choice(4, 2_000, p=[0.4, 0.3, 0.2, 0.1])
    rows = {
        "item": np.array(HOSTILE)[item],
        SCRIPT: (random.random(2_000) < 0.1 + 0.15 * item).astype(int),
        "propensity": 0.4 - 0.1 * item,
    }
    return rp.off_policy(pl.DataFrame(rows), "uniform", reward=SCRIPT)


def loop():
    return rp.loop(MODELS, shop=shop(), rounds=3, k=3)


def inspect():
    return rp.inspect(shop().events.with_columns(pl.lit(1).alias(one) for one in HOSTILE))


def tuning():
    return rp.tune(log(), "recent-popular", trials=4, train="14d", horizon="7d", folds=2)


MAKERS = {
    make.__name__: cache(make)
    for make in (backtest, gate, scored, ab, off_policy, loop, inspect, tuning)
}


def kept(result):
    """A sample of the figures that a saved run must still give, in every later release."""
    record = json.loads(json.dumps(result.to_dict()))
    parts = {name: record[name] for name in _KEPT if name in record}
    return {
        name: part[:: 1 + len(part) // _MOST_ROWS] if isinstance(part, list) else part
        for name, part in parts.items()
    }


if __name__ == "__main__":
    for name, make in MAKERS.items():
        folder = FIXTURES / f"format-{FORMAT_VERSION}" / name
        folder.mkdir(parents=True)  # a released version's fixtures are never made again
        make().save(folder)
        (folder / "expected.json").write_text(json.dumps(kept(make())) + "\n")
