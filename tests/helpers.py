"""Small logs written by hand, and ways to look inside a run."""

from datetime import datetime, timedelta

import polars as pl

import recproof as rp
from recproof.engine.backtests import run_plan
from recproof.engine.planning import make_plan
from recproof.metrics import choose
from recproof.models.specs import labelled_models

START = datetime(2024, 1, 1)


def day(number):
    return START + timedelta(days=number)


def events(**users):
    """`events(ann="A@1 B@5")` is user ann choosing A on day 1 and B on day 5."""
    pairs = [(user, *event.split("@")) for user, text in users.items() for event in text.split()]
    rows = [(user, item, day(float(when))) for user, item, when in pairs]
    return pl.DataFrame(rows, schema=["user", "item", "time"], orient="row")


def one_fold(train, horizon=1, **settings):
    """Trains on the days before day `train`, and is judged on those from it."""
    until = day(train + horizon)
    return rp.Rolling(train=train, horizon=horizon, folds=1, until=until, **settings)


def lists_of(log, model, split, k=10, **settings):
    """Each scored user's unfilled list, by fold and user."""
    lists = {}

    def keep(attempt):
        request = attempt.exam.request
        ids = request.train.item_ids.to_list()
        for user, row in zip(request.users, attempt.lists.items, strict=True):
            lists[attempt.exam.fold.name, user] = [ids[item] for item in row if item >= 0]

    plan = make_plan(
        log, labelled_models({"model": model}), split, {"baseline": "model", **settings}
    )
    run_plan(plan, choose(f"ndcg@{k}"), (), progress=False, watchers=[keep])
    return lists


def values(result, model=None):
    """The overall figures of one model (by default the last), by metric."""
    model = model or result.models[-1]
    return {row["metric"]: row["value"] for row in result.rows() if row["model"] == model}
