import tomllib

import polars as pl
import pytest

import recproof as rp
from tests.helpers import events


def checks(inspection):
    return {finding.check for finding in inspection.findings}


def test_the_figures_of_a_small_log():
    found = rp.inspect(events(ann="A@0 B@0 A@4", bob="A@1")).to_dict()
    expected = {"users": 2, "items": 2, "pairs": 3, "density": 3 / 4, "repeats": 1 / 4}
    assert expected.items() <= found["contents"].items()
    assert found["contents"]["long_tail"][49] == {"items": 0.5, "pairs": pytest.approx(2 / 3)}
    expected = {"days": 5, "empty_days": 2, "longest_gap_from": "2024-01-03", "ties": 0.5}
    assert expected.items() <= found["timeline"].items()


def test_the_segments_are_those_of_the_backtest(shop):
    result = rp.evaluate(shop.log, "popular", folds=3, metrics="ndcg@10").to_dict()
    scored = {row["slice"].get("segment"): row["n"] for row in result["metrics"]}
    sizes = rp.inspect(shop.log, folds=3).backtest["segments"]
    assert {segment: size for segment, size in sizes.items() if size}.items() < scored.items()


def test_planted_faults_are_found_and_a_healthy_log_has_none(shop):
    healthy = shop.events
    assert checks(rp.inspect(healthy, folds=1)) <= {"thin"}
    robot = pl.concat([healthy.head(500).with_columns(user=pl.lit("guest"))] * 40)
    faulty = pl.concat([healthy.filter(pl.col("time").dt.month() != 2), robot])
    found = rp.inspect(faulty, items=shop.items.head(5), folds=1)
    assert checks(found) >= {"gap", "duplicates", "placeholder-ids", "heavy-user", "attributes"}


@pytest.mark.parametrize(
    ("cut", "advice"),
    [
        (lambda log: log.filter(pl.col("time").dt.month() == 1), "Try --train"),
        (lambda log: log.drop("time"), "--split random"),
    ],
)
def test_the_starter_runs_where_the_defaults_would_not(cut, advice, shop, cli, tmp_path):
    cut(shop.events).rename({"item": 'the "item"'}).write_csv(log := tmp_path / "log.csv")
    assert advice in " ".join(cli("inspect", log, "--item", 'the "item"').out.split())
    starter = cli("inspect", log, "--item", 'the "item"', "--toml").out
    (tmp_path / "recproof.toml").write_text(starter)
    assert tomllib.loads(starter)["log"]["item"] == 'the "item"'
    assert cli("evaluate", tmp_path / "recproof.toml").code == 0


@pytest.mark.parametrize(
    ("log", "items", "used"),
    [
        ("online-retail", None, 397_924),
        ("movietweetings/ratings.dat", "movietweetings/movies.dat", 100_000),
        ("ml-latest-small/ratings.csv", "ml-latest-small/movies.csv", 100_004),
        ("diginetica/views.csv", None, 12_391),
    ],
)
def test_public_logs_need_no_flags(log, items, used, real_data, cli):
    given = [real_data / log, *(["--items", real_data / items] if items else []), "--json"]
    inspected, evaluated = (
        cli("inspect", *given).json,
        cli("evaluate", *given, "-m", "popular").json,
    )
    assert inspected["input"]["used"] == evaluated["input"]["used"] == used
    assert sum(inspected["backtest"]["segments"].values()) == evaluated["metrics"][0]["n"]
