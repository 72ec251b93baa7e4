"""Fitting on a whole log, and judging on a part of one."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl

import recproof as rp
from recproof.data.relevance import Relevance
from recproof.data.rows import Rows
from recproof.data.train import cut_window
from recproof.models.base import Model
from recproof.models.ranking import fill
from recproof.models.specs import as_model
from tests.helpers import day, one_fold, values


def window(log):
    return cut_window(log, slice(None), Relevance("all"), None, 0)[0]


def every_score(fitted, request):
    """Users by items, from `score_pairs`."""
    users, width = len(request), len(request.train.item_ids)
    pairs = Rows.of_lengths(np.full(users, width), np.tile(np.arange(width, dtype=np.int32), users))
    return fitted.score_pairs(request, pairs).reshape(users, width)


def assert_best(lists, scores):
    expected = -np.sort(-scores, axis=1)[:, : lists.items.shape[1]]
    np.testing.assert_allclose(np.take_along_axis(scores, lists.items, 1), expected, atol=1e-4)
    np.testing.assert_allclose(lists.scores, expected, atol=1e-4)


def next_item_hit_rate(shop, model):
    """How often a user's last item is among 10, given all their earlier events."""
    log = shop.log
    last = log.coded.select(pl.col("user").is_last_distinct()).to_series().to_numpy()
    train, _, codes = cut_window(log, np.flatnonzero(~last), Relevance("all"), None, 0)
    held = log.events.filter(last)
    lists = as_model(model).fit(train).recommend(train.request(held["user"], 10))
    wanted = codes[log.coded.filter(last)["item"].to_numpy()]
    return ((lists.items == wanted[:, None]) & (lists.items >= 0)).any(axis=1).mean()


def new_item_recall(shop, model):
    """Recall among a fifth of the items, whose events before the cutoff are taken away.

    Only they may be recommended, so a model that knows nothing of them does as well as chance.
    """
    new = shop.items["item"].gather_every(5)
    is_new, is_past = pl.col("item").is_in(new.implode()), pl.col("time") < day(120)
    items = shop.items.with_columns(released=day(0))
    log = rp.read(shop.events.filter(is_new != is_past), items=items, users=shop.users)
    result = rp.evaluate(
        log, OnlyUntouched(inner=model), split=one_fold(120, 59), metrics="recall@10"
    )
    return values(result)["recall@10"]


class OnlyUntouched(Model):
    name = "only-untouched"
    inner: str

    def fit(self, train):
        fitted = as_model(self.inner).fit(train)

        def recommend(request):
            request = replace(request, blocked=train.popularity > 0)
            return fill(fitted.recommend(request), request)

        return SimpleNamespace(recommend=recommend)
