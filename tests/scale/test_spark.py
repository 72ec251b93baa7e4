"""Spark gives the figures of a local run. These need the `spark` extra and Java."""

import importlib
import sys
from datetime import datetime

import numpy as np
import polars as pl
import psutil
import pytest

import recproof as rp
from recproof.metrics import METRICS

pytest.importorskip("pyspark", reason="needs the spark extra")

from recproof.spark.session import session_of


@pytest.fixture(scope="module")
def spark():
    with session_of("local[2]") as session:
        yield session


@pytest.fixture(scope="module")
def frame(spark):
    return lambda table: spark.createDataFrame(table.to_arrow(compat_level=pl.CompatLevel.oldest()))


@pytest.mark.parametrize("buckets", [None, 5])
def test_every_metric_that_merges_agrees(case, frame, merging_metrics, agree, buckets):
    settings = {"metrics": merging_metrics, "protected": "country", "by": "age"}
    ours = rp.score(
        {label: frame(table).repartition(2) for label, table in case.recs.items()},
        frame(case.truth),
        history=frame(case.history),
        users=frame(case.tables["users"]),
        items=case.tables["items"],
        buckets=buckets,
        **settings,
    )
    assert "sums" not in ours.tables
    agree(ours, rp.score(case.recs, case.truth, history=case.history, **settings, **case.tables))


def test_lists_from_sparks_als_are_scored_checked_and_reported(case, frame, agree, tmp_path):
    """They come as an array of structs for each user."""
    numbers = pl.col("user", "item").str.slice(1).cast(pl.Int32)
    truth = case.truth.select(numbers)
    lists = case.recs["new"].with_columns(numbers, rating=-pl.int_range(pl.len()))
    nested = lists.group_by("user").agg(recommendations=pl.struct("item", "rating"))
    ours = rp.score(
        frame(nested), frame(truth), buckets=2, out=tmp_path / "run", per_user=tmp_path / "users"
    )
    agree(ours, rp.score(lists.select("user", "item", score="rating"), truth))
    ndcg = ours.rows()[0]["value"]
    assert pl.read_parquet(tmp_path / "users")["ndcg@10"].mean() == pytest.approx(ndcg)
    assert "ndcg@10" in (tmp_path / "run" / "report.html").read_text().lower()
    floors = [{"name": "floor", "metric": "ndcg@10", "limit": ndcg * by} for by in (0.5, 2)]
    assert [rp.check(ours, checks=floor).decision for floor in floors] == ["pass", "fail"]


def test_the_command_reads_parquet_on_executors_and_text_on_the_driver(case, spark, cli, tmp_path):
    case.recs["new"].write_parquet(recs := tmp_path / "recs.parquet")
    case.truth.write_csv(truth := tmp_path / "truth.csv")
    ours, local = cli("score", recs, truth, "--spark", "local[2]"), cli("score", recs, truth)
    assert (ours.code, ours.out) == (0, local.out)


def test_folds_and_models_are_spread(case, spark, agree):
    class Own:
        """Defined here, so that it must travel by value. A task has one core."""

        def fit(self, train):
            from recproof.threads import thread_count

            assert (thread_count(), pl.thread_pool_size()) == (1, 1)
            return self

        def recommend(self, request):
            return {user: ["i1", "i2"] for user in request.users}

    log = case.log.with_columns(hour=pl.col("time").dt.hour())
    settings = {"folds": 3, "refit": "2d", "by": ["country", "new_item"], **case.tables}
    ours = rp.evaluate(log, ["item-knn"], spark=spark, **settings)
    local = rp.evaluate(log, ["item-knn"], **settings)
    agree(ours, local)
    assert ours.tables["people"].equals(local.tables["people"])
    assert ours.table(by="age").equals(local.table(by="age"))
    own = rp.evaluate(log, {"own": Own()}, split="random", by="hour", baseline="own", spark=spark)
    assert own.rows()[0]["value"] > 0


def test_online_retail_agrees(real_data, spark, frame, merging_metrics, agree):
    """Spark reads every cell as text, with ids spelt 17850.0, and recproof types them."""
    log = rp.read(real_data / "online-retail")
    dated = [
        rp.fit(log, "item-knn", train="90d", until=day).recommend().with_columns(cutoff=day)
        for day in (datetime(2011, 10, 1), datetime(2011, 10, 8))
    ]
    lists = pl.concat(dated).drop("score")
    raw = spark.read.csv(str(real_data / "online-retail"), header=True, escape='"')
    learnt = ("disparity", "serendipity")
    metrics = [
        name for name in merging_metrics if not METRICS[name].of_pairs and name not in learnt
    ]
    settings = {"metrics": metrics, "by": "popularity"}
    ours = rp.evaluate(raw, {"knn": frame(lists)}, buckets=3, **settings)
    local = rp.evaluate(log, {"knn": lists}, **settings)
    assert ours.input["set_aside"] == {"no user": 135_080, "return": 8_905}
    ours.input["source"] = local.input["source"]
    agree(ours, local)


def test_an_experiment_is_rolled_up_there(frame, agree):
    random = np.random.default_rng(0)
    users, days = random.integers(400, size=3_000), random.integers(1, 15, size=3_000)
    events = pl.DataFrame({"user": users, "day": days, "spend": random.exponential(5, 3_000)})
    events = events.select(
        "user", "spend", variant=pl.col("user") % 2, time=pl.datetime(2024, 1, "day", 12)
    )
    agree(rp.ab(frame(events), metrics="spend"), rp.ab(events, metrics="spend"))


def test_a_workers_refusal_reaches_the_driver_as_it_was_worded(case, frame):
    twice = case.recs["new"].select("user", "item", rank=1)
    with pytest.raises(rp.InputError, match=r"(?s)^the table recs has two items.*a file each.$"):
        rp.score(frame(twice), case.truth)


def test_a_module_that_workers_lack_is_named(case, spark, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("class Model:\n    def fit(self, train): ...")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    model = importlib.import_module("only_here").Model()
    with pytest.raises(rp.InputError, match="workers can't import only_here"):
        rp.evaluate(case.log, model, folds=1, spark=spark)


def test_without_java_it_says_what_to_install(case, monkeypatch):
    monkeypatch.setattr("pyspark.sql.SparkSession.getActiveSession", lambda: None)
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(rp.InputError, match="needs Java 17"):
        rp.score(case.recs, case.truth, spark="local[2]")


def test_every_port_is_on_loopback(spark):
    processes = psutil.Process().children(recursive=True)
    listening = [one for p in processes for one in p.net_connections() if one.status == "LISTEN"]
    assert {one.laddr.ip.removeprefix("::ffff:") for one in listening} == {"127.0.0.1"}
