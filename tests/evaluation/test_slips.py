"""Slips that newcomers make, and data that would mislead if it were taken as it stands."""

import numpy as np
import polars as pl
import pytest

import recproof as rp
from tests.helpers import values


class Counts:
    def __init__(self, form="dict", key=None):
        self.form, self.key = form, key

    def fit(self, train):
        self.counts = dict(zip(train.item_ids, train.popularity + 0.0, strict=True))
        assert self.key in (None, "s3cr3t")

    def recommend(self, request):
        ranked = sorted(self.counts, key=self.counts.get, reverse=True)
        given = {"dict": self.counts, "positions": range(10)}.get(self.form, ranked)
        return dict.fromkeys(request.users, given)


def test_a_dict_of_scores_is_ranked_by_them(shop):
    result = rp.evaluate(shop.log, {"dict": Counts(), "list": Counts("list")}, folds=1)
    assert values(result, "dict") == pytest.approx(values(result, "list"), abs=0.01)


def test_positions_are_refused_even_where_some_pass_for_ids(shop):
    numbered = shop.events.with_columns(item=pl.col("item").str.slice(1).cast(int) * 2)
    with pytest.raises(rp.InputError, match="not positions"):
        rp.evaluate(numbered, Counts("positions"), folds=1)


def test_a_models_secret_comes_from_the_environment_and_is_not_saved(shop, monkeypatch):
    monkeypatch.setenv("KEY", "s3cr3t")
    result = rp.evaluate(shop.log, {"mine": {"model": Counts, "key": "${KEY}"}}, folds=1)
    assert "s3cr3t" not in str(result.to_dict())


def test_a_fitted_model_is_told_what_to_give_instead(shop, tmp_path):
    (fitted := rp.fit(shop.log, "popular")).save(tmp_path)
    for given in (fitted, str(tmp_path)):
        with pytest.raises(rp.InputError, match="already fitted"):
            rp.evaluate(shop.log, [given])


def test_dicts_by_user_are_scored_as_tables_are():
    truth = {"ann": {"A": 3, "B": 1}}
    for recs in ({"ann": ["B", "A"]}, {"ann": {"A": 0.1, "B": 0.9}}):
        assert values(rp.score(recs, truth, metrics="ndcg@2")) == {
            "ndcg@2": pytest.approx(0.7967, 1e-4)
        }
    short = rp.score({"ann": ["B"]}, {"ann": ["A"], "bob": ["B"]}, metrics="recall@50")
    assert short.population["misses"]["empty slots up to 50 in the table recs"] == 49


def test_an_empty_column_of_the_truth_plays_no_role():
    truth = {"user": ["ann"], "item": ["A"], "event": [None]}
    assert values(rp.score({"ann": ["A"]}, truth, metrics="recall@1")) == {"recall@1": 1}


def test_doubtful_hits_are_asked_about(shop):
    bought = pl.col("event") == "purchase"
    clicks = shop.events.select("user", "item", "time", clicked=bought.cast(int))
    with pytest.raises(rp.InputError, match="--relevant 1"):
        rp.evaluate(clicks, "popular", folds=1)
    asked, plain = (
        rp.evaluate(*given, folds=1, **more)
        for given, more in (((clicks, "popular"), {"relevant": 1}), ((shop.events, "popular"), {}))
    )
    assert values(asked) == values(plain)
    orders = shop.events.filter(bought).drop("event")
    with pytest.raises(rp.InputError, match="of its rows have a rating"):
        rp.evaluate(orders, "popular", folds=1)
    with pytest.raises(rp.InputError, match="70% of the highest"):
        rp.evaluate(orders.with_columns(rating=pl.col("price") ** 3), "popular", folds=1)


def test_settings_that_would_be_misread_are_refused(shop):
    with pytest.raises(rp.InputError, match="past the end"):
        rp.evaluate(shop.log, "popular", folds=1, until="2024-07-20")
    with pytest.raises(rp.InputError, match=r"write 5% or 0\.05"):
        rp.evaluate(shop.log, "popular", min_lift=5)
    with pytest.raises(rp.InputError, match="Did you mean 'metrics'"):
        rp.evaluate(shop.log, "popular", metric="ndcg")
    assert rp.evaluate(shop.log, "popular", folds=1, min_lift="5%").protocol["min_lift"] == 0.05


def test_an_items_column_joined_to_the_log_slices_items(shop):
    joined = shop.events.join(shop.items.select("item", "category"), on="item")
    tables = {"items": shop.items.select("item", "category")}
    ours, theirs = (
        rp.evaluate(log, "item-knn", folds=1, by="category", metrics="recall", **more)
        for log, more in ((joined, {}), (shop.events, tables))
    )
    assert ours.table("category").equals(theirs.table("category"))


def test_labels_and_numbers_as_people_type_them(shop):
    tenth = pl.int_range(pl.len()) % 10 == 0
    country, age = pl.col("country"), pl.col("age")
    typed = shop.users.with_columns(
        country=pl.when(tenth).then(country.str.to_lowercase()).otherwise(country),
        age=pl.when(tenth).then(pl.lit("unknown")).otherwise(age),
    )
    clean = shop.users.with_columns(age=pl.when(~tenth).then(age))
    assert rp.read(shop.events, users=typed).users.equals(rp.read(shop.events, users=clean).users)
    ours, theirs = (
        rp.read(shop.events.join(one.drop("age"), on="user")).coded for one in (typed, clean)
    )
    assert ours.equals(theirs)


def test_a_slice_that_names_people_is_user_data(shop, tmp_path):
    users = shop.users.with_columns(mail=pl.col("user") + "@mail.example")
    by = {"by": ["mail", "country"], "user_data": False, "out": tmp_path}
    rp.evaluate(shop.events, "popular", users=users, folds=1, **by)
    assert rp.load(tmp_path).by == ["segment", "country"]
    few = users[:100].with_columns(arm=pl.int_range(100) % 2)
    rp.ab(few, metrics="age", by=["mail", "country"]).report(tmp_path / "ab.html", user_data=False)
    assert [file.name for file in tmp_path.iterdir() if b"@mail" in file.read_bytes()] == []


def test_a_gate_files_current_model_is_the_baseline_everywhere(shop_csv, tmp_path, cli):
    starter = cli("inspect", shop_csv, "--toml", "--folds", 1).out
    (file := tmp_path / "gate.toml").write_text(starter.replace('"popular"', '"buy-again"'))
    assert cli("evaluate", file, "--json").json["protocol"]["baseline"] == "current"
    findings = cli("check", file, "--json", "--fill").json["findings"]
    assert {"beats", "foresight", "gaps"} < {one["check"] for one in findings}


def test_a_split_that_leaves_only_cold_users_says_so(shop):
    visits = shop.events.drop("user")
    (finding,) = rp.evaluate(visits, "item-knn", folds=1).findings
    assert (finding.check, finding.remedy) == ("cold", "Use --split next-item.")


def test_a_leak_at_one_cutoff_of_many_is_found():
    shop = rp.simulate(events=40_000, funnel=False, items=200)
    cutoffs = np.datetime64("2024-05-01") + np.arange(9)

    def dated(leaky):
        return pl.concat(
            rp.fit(shop.log, "item-knn", until=str(cutoff + 30 * (place == leaky)), repeats="allow")
            .recommend(shop.log.user_ids)
            .with_columns(cutoff=pl.lit(str(cutoff)))
            for place, cutoff in enumerate(cutoffs)
        )

    decisions = [
        rp.check(shop.log, {"candidate": dated(at)}, "foresight").decision for at in (None, 3)
    ]
    assert decisions == ["pass", "fail"]
