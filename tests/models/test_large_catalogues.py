"""Catalogues in which most items have no event."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import recproof as rp
from recproof.data.rows import Rows
from recproof.models import guards
from recproof.models.ranking import ItemVectors, Picking, best_by_vectors


@pytest.mark.parametrize(("shift", "is_centred"), [(0, False), (3, True)])
def test_a_search_over_many_tiles_finds_the_true_best(shift, is_centred):
    random = np.random.default_rng(0)
    users = random.normal(size=(40, 250)).astype(np.float32)
    items = (shift + random.normal(size=(3_001, 250))).astype(np.float32)
    scores = users.astype(float) @ items.T
    excluded = np.argsort(-scores)[:, :6:2].astype(np.int32)
    blocked = random.random(len(items)) < 0.1
    np.put_along_axis(scores, excluded, -np.inf, 1)
    scores[:, blocked] = -np.inf
    keys = np.arange(len(items), dtype=np.uint64)
    picking = Picking(7, keys[:40], keys, Rows.of_lengths([3] * 40, excluded.ravel()), blocked)
    index = ItemVectors.of(items)
    assert index.centre.any() == is_centred
    found = best_by_vectors(picking, users, index).items
    assert found.tolist() == np.argsort(-scores)[:, :7].tolist()


@pytest.fixture(scope="module")
def logs(shop):
    """One log, without and with 20,000 items that nobody has."""
    events = shop.events.select("user", "item", "time")
    unsold = pl.select(item=pl.format("a{}", pl.int_range(20_000)), released=date(2020, 1, 1))
    return rp.read(events), rp.read(
        events,
        items=pl.concat([unsold, shop.items[:1]], how="diagonal_relaxed").select(unsold.columns),
    )


@pytest.mark.parametrize("model", ["ease", "als:factors=8"])
def test_items_with_no_event_change_no_list_and_need_no_room(model, logs, monkeypatch):
    monkeypatch.setattr(guards, "free_memory", lambda: 200e6)
    small, large = (rp.fit(log, model, repeats="exclude") for log in logs)
    assert len(large.train.item_ids) > 20_000
    one, other = small.recommend(k=3), large.recommend(k=3)
    assert one["item"].equals(other["item"])
    np.testing.assert_allclose(one["score"], other["score"], atol=1e-3)
    assert large.top(history=["a1", "i1"], k=3)[0][0] == small.top(history=["i1"], k=3)[0][0]


def test_ease_scores_an_item_with_no_event_0(logs):
    fitted = rp.fit(logs[1], "ease")
    request = fitted.request(history=["i1"])
    paired = [request.train.item_ids.index_of(one) for one in ("a7", "i2")]
    pairs = Rows.of_lengths([3], np.array([*paired, -1], np.int32))
    unsold, sold, unknown = fitted.recommender.score_pairs(request, pairs)
    assert unsold == 0
    assert sold == pytest.approx(dict(fitted.top(history=["i1"], k=500))["i2"])
    assert np.isnan(unknown)


def test_tables_of_ids_alone_change_no_figure(shop):
    events = shop.events.select("user", "item", "time")
    tables = {"items": shop.items.select("item"), "users": shop.users.select("user")}
    plain, listed = (rp.evaluate(events, "fm", folds=1, **more).table() for more in ({}, tables))
    assert plain.equals(listed)
