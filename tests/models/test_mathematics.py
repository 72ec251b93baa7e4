"""Each model against a dense, naive twin."""

import numpy as np
import polars as pl
import pytest

import recproof as rp
from recproof.data.relevance import Relevance
from recproof.data.train import cut_window
from recproof.models.ranking import ItemVectors, Picking, best_by_vectors
from recproof.models.specs import as_model
from tests.helpers import day, events, lists_of, one_fold


@pytest.fixture(scope="module")
def train(shop):
    return cut_window(shop.log, slice(None), Relevance("all"), None, 0)[0]


def assert_best(lists, scores):
    expected = -np.sort(-scores, axis=1)[:, : lists.items.shape[1]]
    np.testing.assert_allclose(np.take_along_axis(scores, lists.items, 1), expected, atol=1e-4)
    np.testing.assert_allclose(lists.scores, expected, atol=1e-4)


def test_item_knn_sums_cosines(train):
    matrix = train.matrix.toarray().astype(float)
    unit = matrix / np.linalg.norm(matrix, axis=0)
    similar = unit.T @ unit - np.eye(matrix.shape[1])
    lists = (
        as_model("item-knn:neighbours=500").fit(train).recommend(train.request(train.user_ids, 5))
    )
    assert_best(lists, matrix @ similar)
    kept = as_model("item-knn:neighbours=3").fit(train).similar.weights.reshape(-1, 3)
    np.testing.assert_allclose(kept, -np.sort(-similar)[:, :3], atol=1e-5)


def test_als_reaches_the_loss_of_exact_least_squares(train):
    liked = train.matrix.toarray().astype(float)
    confidence = 1 + 10 * liked

    def exact(fixed, liked, confidence):
        systems = np.einsum("ui,if,ig->ufg", confidence, fixed, fixed, optimize=True) + 10 * np.eye(
            6
        )
        return np.linalg.solve(systems, ((confidence * liked) @ fixed)[..., None])[..., 0]

    def loss(users, items):
        return (confidence * (liked - users @ items.T) ** 2).sum() + 10 * (
            (users**2).sum() + (items**2).sum()
        )

    items = np.random.default_rng(0).normal(0, 0.1, (liked.shape[1], 6))
    for _ in range(15):
        items = exact(exact(items, liked, confidence), liked.T, confidence.T)
    fitted = as_model("als:factors=6").fit(train)
    our_users, our_items = (
        fitted.user_vectors(train.request(train.user_ids, 1))[:, :6],
        fitted.item_vectors[:, :6],
    )
    np.testing.assert_allclose(our_users, exact(our_items, liked, confidence), atol=0.01)
    assert loss(our_users, our_items) < 1.02 * loss(exact(items, liked, confidence), items)


def test_the_pruned_search_finds_the_true_best(train):
    random = np.random.default_rng(0)
    users = random.normal(size=(len(train.user_ids), 5))
    items = random.normal(size=(len(train.item_ids), 5)) * random.lognormal(
        size=(len(train.item_ids), 1)
    )
    request = train.request(train.user_ids, 7, exclude_seen=True)
    scores = np.where(train.matrix.toarray() > 0, -np.inf, users @ items.T)
    assert_best(best_by_vectors(Picking.of(request), users, ItemVectors.of(items)), scores)


def test_popular_counts_users_not_events():
    log = events(a="C@0 C@0 C@0 C@0 A@0", b="A@0 B@0", c="A@0 B@0", z="C@1 B@1")
    assert lists_of(log, "popular", one_fold(1)) == {("2024-01-02", "z"): ["A", "B", "C"]}


def test_recent_popular_looks_at_the_last_days():
    log = events(a="A@0 B@8", b="A@0 B@9", c="A@0 C@9", d="A@0", z="A@10")
    assert list(lists_of(log, "recent-popular:days=2", one_fold(10)).values()) == [["B", "C", "A"]]


def test_buy_again_ranks_purchases_by_count_then_popularity():
    log = events(a="A@0 B@0 C@0 C@1 D@1 A@2", b="B@0").with_columns(
        event=pl.when(item="D").then(pl.lit("view")).otherwise(pl.lit("purchase"))
    )
    assert list(lists_of(log, "buy-again", one_fold(2, repeats="allow")).values()) == [
        ["C", "B", "A"]
    ]


def test_random_is_even(train):
    strangers = pl.Series([f"s{number}" for number in range(12_000)])
    counts = np.bincount(
        as_model("random").fit(train).recommend(train.request(strangers, 5)).items.ravel()
    )
    assert 0.7 < counts.var() / counts.mean() < 1.3


def test_item_knn_needs_no_item_by_item_matrix():
    users = np.arange(100_000)
    chain = pl.DataFrame(
        {"user": users.repeat(2), "item": (users[:, None] + [0, 1]).ravel(), "time": day(0)}
    )
    log = rp.read(
        pl.concat(
            [chain, pl.DataFrame({"user": 5, "item": 4, "time": day(1)})], how="vertical_relaxed"
        )
    )
    (found,) = lists_of(log, "item-knn", one_fold(1)).values()
    assert sorted(found) == ["4", "7"]
