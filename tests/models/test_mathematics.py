"""Each model against a dense, naive twin."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import recproof as rp
from recproof.api.fit import fit
from recproof.data.ids import pair_keys
from recproof.data.labels import WEIGHT
from recproof.data.relevance import Relevance
from recproof.data.rows import Rows
from recproof.data.train import cut_window
from recproof.models import guards
from recproof.models.inputs.links import Links
from recproof.models.learning.inverse import invert
from recproof.models.ranking import ItemVectors, Picking, best_by_links, best_by_vectors, heap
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


@pytest.fixture(scope="module")
def weighted(train):
    weights = np.random.default_rng(0).choice([0.5, 1, 3], len(train.coded))
    return replace(train, coded=train.coded.with_columns(pl.Series(WEIGHT, weights)))


def dense(train, combine=np.maximum, column=WEIGHT):
    matrix = np.zeros((len(train.user_ids), len(train.item_ids)))
    values = train.coded[column].to_numpy() if column else 1
    combine.at(matrix, (train.coded["user"], train.coded["item"]), values)
    return matrix


def everyone(train, k=5):
    return train.request(train.user_ids, k)


def test_user_knn_sums_the_nearest_users(weighted):
    matrix = dense(weighted)
    unit = matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
    similar = unit @ unit.T - np.eye(len(unit))
    nearest = np.sort(similar)[:, -8:]
    untied = np.flatnonzero(nearest[:, 1] - nearest[:, 0] > 1e-5)
    scores = np.where(similar >= nearest[:, 1:2], similar, 0) @ matrix
    fitted = as_model("user-knn:neighbours=7").fit(weighted)
    assert len(untied) > 200
    assert_best(fitted.recommend(everyone(weighted).take(untied)), scores[untied])


def test_ease_is_a_ridge_regression_of_each_item_on_the_others(weighted):
    matrix, weights = dense(weighted), np.zeros((len(weighted.item_ids),) * 2)
    gram = matrix.T @ matrix + 50 * np.eye(len(weights))
    for item in range(len(weights)):
        others = np.arange(len(weights)) != item
        weights[others, item] = np.linalg.solve(gram[others][:, others], gram[others, item])
    lists = as_model("ease:regularization=50").fit(weighted).recommend(everyone(weighted))
    assert_best(lists, matrix @ weights)


def test_the_tiled_inverse_is_the_inverse():
    tall = np.random.default_rng(0).normal(size=(1300, 1100)).astype(np.float32)
    matrix = tall.T @ tall + 100 * np.eye(1100, dtype=np.float32)
    inverse = matrix.copy()
    invert(inverse)
    np.testing.assert_allclose(inverse @ matrix, np.eye(1100), atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "strengths", "power"),
    [
        ("", dense, 0),
        (",confidence=count,log_confidence=true", lambda t: np.log1p(dense(t, np.add, None)), 0),
        (f",confidence={WEIGHT},frequency_scaling=0.3", lambda t: dense(t, np.add), 0.3),
    ],
)
def test_als_reaches_and_reports_the_loss_of_exact_least_squares(
    settings, strengths, power, weighted
):
    confidence = 1 + 10 * strengths(weighted)
    liked = (confidence > 1).astype(float)

    def penalties(liked):
        return 10 * liked.sum(axis=1) ** power

    def exact(fixed, liked, confidence):
        systems = np.einsum("ui,if,ig->ufg", confidence, fixed, fixed, optimize=True)
        systems += penalties(liked)[:, None, None] * np.eye(6)
        return np.linalg.solve(systems, ((confidence * liked) @ fixed)[..., None])[..., 0]

    def loss(users, items):
        sizes = penalties(liked) @ (users**2).sum(1) + penalties(liked.T) @ (items**2).sum(1)
        return (confidence * (liked - users @ items.T) ** 2).sum() + sizes

    items = np.random.default_rng(0).normal(0, 0.1, (liked.shape[1], 6))
    for _ in range(15):
        items = exact(exact(items, liked, confidence), liked.T, confidence.T)
    fitted = as_model(f"als:factors=6{settings}").fit(weighted)
    ours = fitted.embeddings(weighted)
    np.testing.assert_allclose(ours.users, exact(ours.items, liked, confidence), atol=0.04)
    assert loss(ours.users, ours.items) < 1.05 * loss(exact(items, liked, confidence), items)
    reported = fitted.losses.training[-1] * (confidence * liked).sum()
    assert reported == pytest.approx(loss(ours.users, ours.items), rel=0.01)


@pytest.mark.parametrize("sampling", ["uniform", "popularity"])
@pytest.mark.parametrize("model", ["bpr", "logistic-mf"])
def test_sampled_models_report_their_expected_loss(model, sampling, weighted):
    spec = f"{model}:sampling={sampling},negatives=3,epochs=150,learning_rate=0.002"
    fitted, weights = as_model(spec).fit(weighted), dense(weighted)
    scores = fitted.user_vectors(everyone(weighted)) @ fitted.item_vectors.T
    chances = weighted.popularity if sampling == "popularity" else np.ones(weights.shape[1])
    draws = 3 * (weights == 0) * chances / chances.sum()
    if model == "bpr":
        steps = weights[:, :, None] * draws[:, None, :]
        margins = scores[:, :, None] - scores[:, None, :]
    else:
        steps = weights + draws * weights.sum(axis=1, keepdims=True)
        margins = np.where(weights > 0, scores, -scores)
    expected = np.average(np.logaddexp(0, -margins), weights=steps)
    assert fitted.losses.training[-1] == pytest.approx(expected, rel=0.04)
    assert expected < 0.95 * fitted.losses.training[0]


@pytest.mark.parametrize("model", ["item-knn", "user-knn", "ease", "als", "bpr"])
def test_pairs_score_as_they_do_in_lists(model, weighted):
    fitted, request = as_model(model).fit(weighted), everyone(weighted)
    lists = Links.from_lists(fitted.recommend(request))
    np.testing.assert_allclose(fitted.score_pairs(request, lists.rows), lists.weights, atol=1e-4)


def test_popularity_follows_the_weights(weighted):
    lists = as_model("popular").fit(weighted).recommend(everyone(weighted))
    assert_best(lists, np.tile(dense(weighted).sum(axis=0), (len(lists.items), 1)))


def test_popular_in_category_goes_by_the_most_seen_category():
    log = events(me="A@0 B@0 X@0 X@0 X@0 Z@1", a="A@0 Y@0 Z@0", b="A@0 Y@0", c="Y@0")
    items = pl.DataFrame({"item": list("ABXYZ"), "genres": [[1], [1], [2], [1, 2], [2]]})
    split = one_fold(1, repeats="exclude")
    assert list(lists_of(log, "popular-in-category", split, items=items).values()) == [["Y", "Z"]]
    with pytest.raises(rp.InputError, match="needs each item's category"):
        lists_of(log, "popular-in-category", split)


@pytest.mark.parametrize("model", ["ease", "als:factors=2048", "item-knn:neighbours=10000"])
def test_a_model_too_large_for_memory_says_so_first(model, monkeypatch):
    monkeypatch.setattr(guards, "free_memory", lambda: 200e6)
    log = pl.DataFrame({"user": np.arange(10_000), "item": np.arange(10_000)})
    with pytest.raises(rp.InputError, match=r"needs \d\.\d GB for .* 0\.2 GB is free"):
        fit(log, model)


def test_the_pruned_search_finds_the_true_best(train):
    random = np.random.default_rng(0)
    users = random.normal(size=(len(train.user_ids), 5))
    items = random.normal(size=(len(train.item_ids), 5)) * random.lognormal(
        size=(len(train.item_ids), 1)
    )
    request = train.request(train.user_ids, 7, exclude_seen=True)
    scores = np.where(train.matrix.toarray() > 0, -np.inf, users @ items.T)
    assert_best(best_by_vectors(Picking.of(request), users, ItemVectors.of(items)), scores)


@pytest.mark.parametrize("width", [heap.FEW // 2, heap.FEW * 2])
def test_ties_fall_the_same_way_among_few_candidates_and_many(width):
    random = np.random.default_rng(0)
    keys, scores = random.integers(2**63, size=width, dtype=np.uint64), random.integers(1, 3, width)
    scores[10:] = 1
    picking = Picking(20, keys[:1], keys, Rows.empty(1))
    row = Links.of(Rows.of_lengths([width], np.arange(width, dtype=np.int32)), scores)
    (found,) = best_by_links(picking, row, Links.of(Rows.identity(width))).items
    expected = np.lexsort((pair_keys(keys[:1].repeat(width), keys), scores))[::-1][:20]
    assert found.tolist() == expected.tolist()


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
