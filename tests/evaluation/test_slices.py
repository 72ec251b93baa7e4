from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import recproof as rp
from benchmarks.weak_spots import weak_slices
from tests.helpers import events, one_fold
from tests.metrics import twins
from tests.metrics.twins import K, World

USERS = pl.DataFrame({"user": np.arange(1000)}).with_columns(
    age=pl.col("user") // 10,
    country=pl.when(pl.col("user") < 20).then(pl.lit("IE")).otherwise(pl.lit("UK")),
    plan=pl.when(pl.col("user") % 2 == 0).then(pl.lit("free")).otherwise(pl.lit("paid")),
)
TRUTH = USERS.select("user", item=1)


def hitting(who):
    return USERS.select("user", item=who.cast(int), rank=1)


def scored(recs, **settings):
    return rp.score(recs, TRUTH, **{"users": USERS, "metrics": "hit_rate@1"} | settings)


def test_numbers_go_into_fifths_or_are_cut_where_asked():
    result = scored(hitting(pl.col("age") < 30))
    assert result.table("age")["age", "value", "n"].rows() == [
        ("under 20", 1, 200),
        ("20 to under 40", 0.5, 200),
        ("40 to under 60", 0, 200),
        ("60 to under 80", 0, 200),
        ("80 and over", 0, 200),
    ]
    assert result.table("age:25,35")["value", "n"].rows() == [(1, 250), (0.5, 100), (0, 650)]


def test_crossed_attributes_and_users_that_the_table_lacks():
    result = scored(hitting(pl.col("plan") == "paid"), users=USERS[:900])
    assert result.table("country+plan")["country", "plan", "value", "n"].rows() == [
        ("IE", "free", 0, 10),
        ("IE", "paid", 1, 10),
        ("UK", "free", 0, 440),
        ("UK", "paid", 1, 440),
        ("(unknown)", "(unknown)", 0.5, 100),
    ]


def test_a_column_is_found_in_any_case_and_searched_once():
    recs, users = hitting(pl.col("plan") == "paid"), USERS.select("user", Plan="plan")
    result = scored(recs, users=users, by="plan")
    assert [row["slice"] for row in result.weak_spots().slices] == [{"plan": "free"}]


def test_codes_are_not_binned():
    result = scored(hitting(pl.lit(1)), users=USERS.with_columns(store_id="age"))
    assert [len(result.table(by)) for by in ("store_id", "age:each")] == [100, 100]


def test_an_attribute_may_share_a_name_that_is_in_use():
    users = USERS.select("user", segment="plan", model="plan", n="plan")
    settings = {"users": users, "history": TRUTH}
    result = scored(hitting(pl.col("plan") == "paid"), **settings, by="user.n")
    assert result.table("segment")["segment"].to_list() == ["new"]
    for by, column in (
        ("user.segment", "user.segment"),
        ("model", "by_model"),
        ("user.n", "user.n"),
    ):
        assert result.table(by)[column, "value"].rows() == [("free", 0), ("paid", 1)]
    assert {"user.segment": "free"} in [row["slice"] for row in result.weak_spots().slices]
    with pytest.raises(rp.InputError, match=r"user\.n"):
        scored(hitting(pl.lit(1)), **settings, by="n")


def test_thin_and_dominant_groups_are_flagged():
    truth = USERS.select("user", item=(pl.col("user") >= 100).cast(int))
    items = {"item": [0, 1], "kind": ["rare", "usual"]}
    result = rp.score(hitting(pl.lit(1)), truth, users=USERS, items=items, metrics="mrr", by="kind")
    flags = {by: result.table(by)["flag"].to_list() for by in ("country", "plan", "kind")}
    assert flags == {
        "country": ["thin", "dominant"],
        "plan": [None, None],
        "kind": [None, "dominant"],
    }


@pytest.mark.parametrize("by", ["category", "category+sex"])
def test_a_slice_of_items_restricts_the_truth_and_leaves_the_lists(by):
    world = World.generate(1)
    names = [f"{name}@{K}" for name in ("ndcg", "r_precision", "disparity", "serendipity")]
    table = rp.score(**world.tables(), metrics=[*names, f"coverage@{K}"], by=by).table(by)
    items = {item for item, traits in world.traits.items() if "x" in traits["category"]}
    users = [user for user, sex in world.groups.items() if sex == "F" or by == "category"]
    truth = {u: {i: g for i, g in world.truth[u].items() if i in items} for u in users}
    part = replace(world, truth=truth)
    rows = [twins.of_user(part, user) for user in users if truth[user]]
    expected = {name: twins.mean(row[name.split("@")[0]] for row in rows) for name in names}
    shown = {item for user in users for item in world.lists[user][:K]}
    expected[f"coverage@{K}"] = len(shown & items) / len(items)
    table = table.filter(category="x", **{"sex": "F"} if "sex" in by else {})
    assert dict(table["metric", "value"].rows()) == pytest.approx(expected)


def test_popularity_bands_new_items_and_repeats():
    crowd = {f"u{n}": " ".join(f"i{item}@0" for item in range(n + 1)) for n in range(19)}
    log = events(me="i0@0 i0@40 i3@40 i4@40 fresh@40 unborn@40", x="fresh@39", **crowd)
    by = ["popularity", "new_item", "repeat", "repeat+new_item"]
    split = one_fold(40, repeats="allow")
    result = rp.evaluate(log, "popular", split=split, metrics="recall@4", by=by)
    assert {name: result.table(name)[name, "value"].rows() for name in by[:3]} == {
        "popularity": [("top 5%", 1), ("next 15%", 1), ("long tail", 0), ("unseen", 0)],
        "new_item": [("new", 0), ("established", 2 / 3)],
        "repeat": [("repeat", 1), ("discovery", 1 / 4)],
    }
    assert result.table(by[3])["value"].to_list() == [1, 0, 1 / 2]
    assert [row["value"] for row in result.to_dict()["repeats"]] == [1, 1 / 4]


def test_a_day_crossed_with_an_attribute_equals_that_days_run(shop):
    both = rp.evaluate(shop.log, "popular", folds=2, by="day+country").table("day+country")
    last = rp.evaluate(shop.log, "popular", folds=1, by="country").table("country")
    assert both.filter(day=both["day"].max()).drop("day", "flag").equals(last.drop("flag"))


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("contry", "Did you mean 'country'"),
        ("plan:3", "holds text: free, paid"),
        ("day", "cutoffs"),
    ],
)
def test_a_slice_that_cannot_be_made_is_refused(by, message):
    log = USERS.select("user", item=pl.col("user") % 7)
    with pytest.raises(rp.InputError, match=message):
        rp.evaluate(log, "popular", split="random", users=USERS, by=by)


def test_a_planted_slice_is_found_among_two_hundred():
    assert weak_slices(0, rate=0.2, planted=0.1) == {"town 0"}
    assert weak_slices(1, rate=0.2, planted=0.2) == set()


def test_weak_spots_tell_a_weak_slice_from_one_that_loses_and_can_cross():
    usual, paid = pl.col("user") % 10 < 8, pl.col("plan") == "paid"
    hole = (pl.col("age") >= 80) & paid
    result = scored({"old": hitting(usual), "new": hitting(usual & ~hole)})
    assert result.weak_spots(model="old").slices == []
    found = {(row["kind"], *row["slice"].values()) for row in result.weak_spots().slices}
    assert {("weak", "80 and over"), ("loses", "80 and over"), ("loses", "paid")} <= found
    assert not any("free" in one for one in found)
    worst = result.weak_spots(pairs=True).slices[0]
    assert (worst["slice"], worst["value"]) == ({"age": "80 and over", "plan": "paid"}, 0)


def test_weak_spots_look_at_each_whole_number_and_at_the_recall_of_items():
    users = USERS.select("user", shop=pl.col("user") % 25)
    recs = hitting((pl.col("user") % 25 != 7) & (pl.col("user") % 3 > 0))
    assert scored(recs, users=users).weak_spots().slices[0]["slice"] == {"shop": "7"}
    truth = pl.concat([TRUTH, TRUTH[:200].with_columns(item=2)])
    result = rp.score(recs, truth, metrics=["ndcg@1", "recall@1"], by="item")
    assert result.weak_spots().slices == []
    assert [row["slice"] for row in result.weak_spots("recall@1").slices] == [{"item": "2"}]


def test_for_an_error_the_highest_is_worst():
    noise = np.random.default_rng(0).normal(size=1000)
    spread = pl.when(plan="paid").then(3).otherwise(1)
    table = USERS.select("user", item=1, rating=3, score=3 + spread * noise)
    spots = rp.score(table, users=USERS, metrics="rmse").weak_spots(limit=3)
    assert [row["slice"] for row in spots.slices] == [{"plan": "paid"}]
    worst = table.sort((pl.col("score") - 3).abs(), descending=True)["user"][:3]
    assert spots.hardest_users["user"].equals(worst.cast(pl.String))


def test_divisive_items_and_grey_sheep():
    rows = [
        (f"u{user}", f"i{item}", 1 + 4 * (user % 2) if item == 7 else 1 if user == 3 else 4)
        for user in range(20)
        for item in range(12)
    ]
    log = pl.DataFrame(rows, ["user", "item", "rating"], orient="row")
    spots = rp.evaluate(log, "bias", split="random", metrics="rmse").weak_spots(limit=1)
    assert spots.divisive_items.rows() == [("i7", 2, 20)]
    assert spots.grey_sheep.rows() == [("u3", pytest.approx(((11 * 2.85**2 + 4) / 12) ** 0.5), 12)]
    assert "Grey sheep" in str(spots)


def test_a_model_cannot_win_by_skipping_the_hard_pairs():
    errors = np.random.default_rng(0).normal(size=1000)
    truth = TRUTH.with_columns(rating=3)
    whole = TRUTH.with_columns(score=3 + errors)
    easy, better = whole.filter(np.abs(errors) < 1), TRUTH.with_columns(score=3 + errors / 2)
    result = rp.score({"all": whole, "easy": easy, "better": better}, truth, metrics="rmse")
    assert [verdict.outcome for verdict in result.verdicts] == ["inconclusive", "beats"]
    assert f"only {len(easy)} cases, against 1,000 for all" in str(result.verdicts[0])
    lead = result.to_dict()["lead"]
    assert (lead["model"], lead["baseline"]) == ("better", "easy")


def test_movietweetings_gives_every_family_by_genre_in_one_command(real_data, cli):
    folder, names = real_data / "movietweetings", ["ndcg@10", "rmse", "disparity@10", "gini@10"]
    flags = [word for name in names for word in ("--metric", name)]
    flags += ["--items", folder / "movies.dat", "--by", "genres", "--folds", 2, "--json"]
    rows = cli("evaluate", folder / "ratings.dat", "-m", "item-knn", *flags).json["metrics"]
    for genre in ("Action", "Drama", "Horror"):
        ours = [r for r in rows if r["model"] == "item-knn" and r["slice"] == {"genres": genre}]
        assert {row["metric"] for row in ours if row["value"]} >= {*names, "log_gini"}
