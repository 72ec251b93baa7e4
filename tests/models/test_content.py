import numpy as np
import polars as pl
import pytest

import recproof as rp
from recproof.models.specs import as_model
from tests.helpers import day, events
from tests.models.measures import assert_best, every_score, new_item_recall, window

LOG = events(a="A@0 B@1", b="C@0")


def fitted_on(model="content", **columns):
    items = pl.DataFrame({"item": list("ABCD"), "released": day(-1), **columns})
    return rp.fit(rp.read(LOG, items=items), model, repeats="exclude", fill=False)


def test_an_untouched_item_scores_its_mean_cosine():
    fitted = fitted_on("content:columns=brand+colour", brand=list("xyzx"), colour=list("rrbr"))
    assert fitted.top("a") == [("D", pytest.approx((1 + 0.5) / 2))]
    assert fitted.similar_items("A")["score"].to_list() == pytest.approx([1, 0.5])


def test_own_vectors_are_used_whole():
    vectors = [[2.0, 0.0], [0.0, 5.0], [-1.0, 0.0], [3.0, 4.0]]
    fitted = fitted_on("content:terms=1", brand=list("xxxy"), vector=vectors)
    assert dict(fitted.top("a")) == pytest.approx({"D": (0.6 + 0.8) / 2, "C": -0.5})


@pytest.mark.parametrize("columns", ["creator+price", "vector"])
def test_lists_and_pair_scores_agree(columns, purchases):
    items = purchases.items.with_columns(vector=np.random.default_rng(0).normal(size=(300, 6)))
    train = window(rp.read(purchases.events, items=items))
    fitted, request = (
        as_model(f"content:columns={columns}").fit(train),
        train.request(train.user_ids, 3),
    )
    assert_best(fitted.recommend(request), every_score(fitted, request))


def test_columns_that_tell_nothing_barely_count(purchases):
    noise = np.random.default_rng(0).choice(list("abc"), (300, 5))
    items = purchases.items.select("item", "category").hstack(pl.DataFrame(noise))
    similar = rp.fit(rp.read(purchases.events, items=items), "content").similar_items("i1", k=20)
    assert similar["score"].min() > 0.8


@pytest.mark.parametrize("model", ["content", "content-regression", "fm"])
def test_new_items_are_found_more_often_than_by_als(model, purchases):
    assert new_item_recall(purchases, model) > 2 * new_item_recall(purchases, "als")


@pytest.mark.parametrize("model", ["content", "content-regression"])
def test_item_attributes_are_required(model):
    with pytest.raises(rp.InputError, match="--items"):
        rp.fit(LOG, model)
    with pytest.raises(rp.InputError, match="--items"):
        fitted_on(model)


def test_a_misspelt_column_is_named():
    with pytest.raises(rp.InputError, match="Did you mean 'brand'"):
        fitted_on("content:columns=brnd", brand=list("xyzx"))
