"""Runs in buckets of users on this machine equal runs in memory. Spark takes the same road."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import recproof as rp
from recproof.api import score as score_api
from recproof.data import buckets as bucket_files

BY = ["country", "age", "category", "popularity", "country+category", "repeat"]


@pytest.mark.parametrize("protected", ["country", "category"])
def test_every_metric_that_merges_agrees(case, merging_metrics, agree, protected):
    settings = {"metrics": merging_metrics, "history": case.history, "protected": protected}
    whole = rp.score(case.recs, case.truth, **settings, **case.tables)
    assert [row["metric"] for row in whole.rows() if row["value"] is None] == []
    agree(rp.score(case.recs, case.truth, buckets=3, **settings, **case.tables), whole)


def test_slices_of_users_and_of_items_agree(case, agree):
    settings = {"metrics": ["ndcg@5", "coverage@5", "rmse"], "history": case.history, "by": BY}
    whole = rp.score(case.recs, case.truth, **settings, **case.tables)
    agree(rp.score(case.recs, case.truth, buckets=4, **settings, **case.tables), whole)


def test_more_buckets_than_users(case, agree):
    few = pl.col("user").is_in(case.truth["user"].unique().sort()[:6].implode())
    recs, truth = case.recs["new"].filter(few), case.truth.filter(few)
    settings = {"metrics": ["ndcg", "gini", "mae", "novelty"], "history": case.history.filter(few)}
    agree(rp.score(recs, truth, buckets=12, **settings), rp.score(recs, truth, **settings))


def test_one_id_spelt_in_three_ways_lands_in_one_bucket():
    users = np.arange(50)
    recs = pl.DataFrame({"user": users, "item": "a", "rank": 1})
    for spelt in (users.astype(float), [f"{n}.0" for n in users], [f" {n}" for n in users]):
        result = rp.score(recs, {"user": spelt, "item": ["a"] * 50}, metrics="mrr", buckets=5)
        assert (result.rows()[0]["value"], result.population["users"]) == (1, 50)


def test_large_parquet_is_streamed_unasked(case, agree, tmp_path, monkeypatch):
    paths = tmp_path / "recs.parquet", tmp_path / "truth.parquet"
    case.recs["new"].sample(fraction=1, shuffle=True, seed=0).write_parquet(paths[0])
    case.truth.write_parquet(paths[1])
    whole = rp.score(*paths)
    monkeypatch.setattr(score_api, "_ROWS_IN_MEMORY", 1_000)
    monkeypatch.setattr(bucket_files, "BUCKET_ROWS", 1_000)
    streamed = rp.score(*paths)
    assert ("sums" in whole.tables, "sums" in streamed.tables) == (True, False)
    agree(streamed, whole)
    assert "sums" in rp.score(*paths, metrics="roc_auc").tables


def test_rows_without_ids_stay_apart_across_slices(agree, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    table = pl.DataFrame({"score": random.random(300), "label": random.integers(2, size=300)})
    table.write_parquet(path := tmp_path / "scored.parquet")
    monkeypatch.setattr(bucket_files, "BUCKET_ROWS", 100)
    streamed = rp.score(path, metrics="log_loss", buckets=2)
    assert streamed.population["users"] == 300
    agree(streamed, rp.score(path, metrics="log_loss"))


def test_a_figure_undefined_in_one_bucket_is_undefined(case):
    scored = case.truth.with_columns(
        score=pl.when(pl.int_range(pl.len()) == 0).then(2).otherwise(0.5)
    )
    result = rp.score(scored, metrics=["log_loss", "accuracy"], buckets=4)
    assert [row["value"] for row in result.rows()[:2]] == [None, None]
    assert "not probabilities" in result.rows()[0]["reason"]
    assert result.to_dict()["confusion"] == []


def test_a_fitted_models_own_lists_are_accepted(case):
    lists = rp.fit(case.history, "buy-again").recommend()
    assert lists["score"].has_nulls()
    assert rp.score(lists, case.truth).rows() == rp.score(lists.drop("score"), case.truth).rows()


def test_exposure_alone_of_many_users():
    lists = pl.DataFrame({"user": np.arange(30_000), "item": "a", "rank": 1})
    result = rp.score(lists, lists, metrics="coverage", items={"item": ["a", "b"], "n": [1, 2]})
    assert result.rows()[0]["value"] == 0.5


@pytest.mark.parametrize("metric", ["roc_auc", "pr_auc", "spearman"])
def test_a_metric_that_cannot_merge_says_so(case, metric):
    with pytest.raises(rp.InputError, match=f"{metric} can't be merged exactly"):
        rp.score(case.recs, case.truth, metrics=metric, buckets=2)


def test_a_distance_learnt_from_the_log_says_that_it_cannot_merge(case):
    result = rp.score(case.recs, case.truth, metrics="disparity", history=case.history, buckets=2)
    assert result.rows()[0]["value"] is None
    assert "can't be merged" in result.rows()[0]["reason"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"user": "x" + pl.col("user")}, "No users in common"),
        ({"item": "sku-" + pl.col("item")}, "No items in common"),
        ({"score": pl.lit(np.nan)}, "NaN or empty score"),
        ({"cutoff": pl.date(2024, 1, 1 + pl.col("user").hash() % 2)}, "several cutoffs"),
    ],
)
def test_bad_lists_are_refused(case, change, message, tmp_path):
    with pytest.raises(rp.InputError, match=message):
        rp.score(case.recs["new"].with_columns(**change), case.truth, buckets=3, per_user=tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("buckets", [1, 3])
def test_each_users_figures_are_written(case, buckets, tmp_path):
    folder = tmp_path / "users"
    result = rp.score(case.recs, case.truth, metrics="ndcg@5", per_user=folder, buckets=buckets)
    users = pl.read_parquet(folder)
    assert users.select("user", "model").is_unique().all()
    for row in result.rows():
        own = users.filter(model=row["model"])["ndcg@5"]
        assert (own.mean(), len(own)) == (pytest.approx(row["value"]), row["n"])
    with pytest.raises(rp.InputError, match="is not empty"):
        rp.score(case.recs, case.truth, per_user=folder)


@pytest.mark.parametrize("settings", [{"repeats": "exclude"}, {"expanding": True, "fill": False}])
def test_dated_lists_agree(case, agree, settings):
    late = case.log.tail(2).with_columns(pl.col("time") + timedelta(days=400))
    broken = case.log.head(3).with_columns(user=None)
    log = pl.concat([case.log, late, broken]).with_columns(hour=pl.col("time").dt.hour())
    models = {"ours": case.dated, "again": "buy-again"}
    settings |= case.tables | {
        "metrics": ["ndcg@10", "coverage@10", "novelty@10", "gini@10", "calibration@10"],
        "by": ["age", "new_item", "hour:12", "day+segment"],
    }
    whole = rp.evaluate(log, models, **settings)
    assert whole.input["set_aside"] == {"no user": 3, "stray late date": 2}
    agree(rp.evaluate(log, models, buckets=3, **settings), whole)


def test_dated_lists_in_more_buckets_than_users(case, agree):
    few = pl.col("user").is_in(case.log["user"].value_counts(sort=True)["user"][:4].implode())
    log, lists = case.log.filter(few), case.dated.filter(few)
    settings = {"horizon": "20d", "train": "60d"}
    agree(rp.evaluate(log, lists, buckets=8, **settings), rp.evaluate(log, lists, **settings))


def test_what_buckets_cannot_backtest_is_refused(case):
    log = case.log.with_columns(hour=pl.col("time").dt.hour())
    with pytest.raises(rp.InputError, match="needs all users at once"):
        rp.evaluate(log, {"ours": case.dated, "als": "als"}, buckets=2)
    with pytest.raises(rp.InputError, match="--by hour:25,40"):
        rp.evaluate(log, case.dated, by="hour", buckets=2)
    with pytest.raises(rp.InputError, match="No users in common"):
        rp.evaluate(log, case.dated.with_columns(user="x" + pl.col("user")), buckets=2)
