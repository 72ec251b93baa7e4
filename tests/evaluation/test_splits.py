from collections import Counter

import numpy as np
import polars as pl
import pytest

import recproof as rp
from recproof.data.splits import SPLITS, KFold, Last, PerUser, Random, Time
from tests.helpers import day, events, lists_of, one_fold, values


class Spy:
    """Recommends nothing, and records all that it is told."""

    def __init__(self):
        self.trained, self.told = [], []

    def __deepcopy__(self, memo):
        return self

    def fit(self, train):
        self.trained.append(train.events)

    def recommend(self, request):
        ids, events = request.train.item_ids, request.history
        self.told += [
            (user, "".join(ids.gather(events.items[row]))) for row, user in enumerate(request.users)
        ]
        return {}


def held_out(log, split, seed=0):
    return [log.events[fold.test] for fold in split.plan(log, seed)]


def observed(result):
    return {finding.check: finding.observed for finding in result.findings}


@pytest.mark.parametrize("split", [Time(), Random(), PerUser(), Last(last=2), KFold(folds=3)])
def test_each_row_trains_or_is_judged_whatever_the_order_of_rows(shop, split):
    shuffled = rp.read(shop.events.sample(fraction=1, shuffle=True, seed=0))
    rows = np.arange(len(shuffled))
    for fold in split.plan(shuffled):
        assert sorted([*rows[fold.train], *rows[fold.test]]) == rows.tolist()
    for one, other in zip(
        held_out(shuffled, split), held_out(rp.read(shop.events), split), strict=True
    ):
        assert one.equals(other)


def test_kfold_holds_each_row_out_once_and_the_seed_deals_them(shop):
    folds = KFold(folds=7).plan(shop.log)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(shop.log)))
    assert np.ptp([len(fold.test) for fold in folds]) <= 1
    assert len(np.intersect1d(folds[0].test, KFold(folds=7).plan(shop.log, 1)[0].test)) < 400


def test_per_user_takes_a_rounded_share_and_leaves_one_event():
    sizes = {"one": 1, "two": 2, "five": 5, "ten": 10}
    log = rp.read(events(**{u: " ".join(f"i{n}@{n}" for n in range(s)) for u, s in sizes.items()}))
    for share, expected in ((0.3, [0, 1, 2, 3]), (0.99, [0, 1, 4, 9])):
        counts = Counter(held_out(log, PerUser(test_share=share))[0]["user"])
        assert [counts[user] for user in sizes] == expected


def test_a_row_on_a_time_splits_cutoff_is_judged():
    log = rp.read(events(u="A@10 B@20 C@20 D@30"))
    assert sorted(held_out(log, Time(cutoff=day(20)))[0]["item"]) == ["B", "C", "D"]


@pytest.mark.parametrize("unit", [1, 10**3, 10**6])
def test_the_last_event_is_found_to_the_second_in_any_unit(unit):
    times = [unit * second for second in (1700000050, 1700000001, 1700000020)]
    log = rp.read({"user": ["u"] * 3, "item": list("CAB"), "time": times})
    assert held_out(log, Last())[0]["item", "time"].cast(pl.String).rows() == [
        ("C", "2023-11-14 22:14:10.000000")
    ]


def test_equal_times_are_not_ordered_by_id_and_are_reported():
    tied = {f"u{n}": "Z@1 A@5 B@5 C@5" for n in range(300)}
    log = rp.read(events(**tied, **{f"v{n}": "A@1 Z@2" for n in range(100)}))
    counts = Counter(held_out(log, Last())[0]["item"])
    assert all(70 < counts[item] < 130 for item in "ABC")
    assert observed(rp.evaluate(log, "popular", split="last"))["tied-times"] == 0.75


def test_a_split_by_user_reports_the_future_that_it_lets_in():
    log = events(u1="A@1 X@2", u2="X@8 B@9", u3="X@7 C@10")
    assert observed(rp.evaluate(log, "popular", split="last")) == {
        "future-rows": 2,
        "tiny-sample": 3,
    }
    assert "future-rows" not in observed(rp.evaluate(log, "popular", split="time", cutoff=day(8)))


def test_the_whole_catalogue_is_ranked():
    crowd = {f"u{n}": " ".join(f"{item}@0" for item in "ABCDE"[: n + 1]) for n in range(5)}
    result = rp.evaluate(
        events(me="C@1", **crowd), "popular", split=one_fold(1), metrics=["hit_rate@1", "mrr@5"]
    )
    assert values(result) == {"hit_rate@1": 0, "mrr@5": 1 / 3}


@pytest.mark.parametrize(("expanding", "trained"), [(False, ["BC", "CD"]), (True, ["ABC", "ABCD"])])
def test_a_model_is_shown_its_window_and_nothing_later(expanding, trained):
    spy, log = Spy(), events(u="A@0 B@1 C@2 D@3 E@4")
    rp.evaluate(log, {"spy": spy}, train=2, horizon=1, folds=2, expanding=expanding)
    assert ["".join(table["item"]) for table in spy.trained] == trained


def test_between_refits_the_old_model_is_told_the_newer_history():
    spy, log = Spy(), events(other="B@0 C@0 D@0", u="A@0 B@1 C@2 D@3")
    result = rp.evaluate(log, {"spy": spy}, train=1, horizon=1, folds=3, expanding=True, refit="2d")
    assert [len(table) for table in spy.trained] == [4, 6]
    assert spy.told == [("u", "A"), ("u", "AB"), ("u", "ABC")]
    assert "refit every 2d" in result.protocol["description"]


def test_refitting_every_day_changes_nothing(shop):
    runs = (rp.evaluate(shop.log, "item-knn", folds=2, refit=refit) for refit in (None, "1d"))
    assert next(runs).rows() == next(runs).rows()


SESSIONS = events(old="A@0 B@0.1 C@0.2", more="A@0 B@0.1", u="A@1 B@1.1 C@1.2 C@2 A@2.1", v="B@1")
SESSIONS = SESSIONS.with_columns(session=pl.Series([1, 1, 1, 2, 2, 3, 3, 3, 4, 4, 5]))


def test_next_item_tells_a_model_the_session_so_far_and_no_more():
    spy = Spy()
    result = rp.evaluate(SESSIONS, {"spy": spy}, split="next-item", cutoff=day(1))
    assert [len(table) for table in spy.trained] == [5]
    assert spy.told == [("u", "A"), ("u", "AB"), ("u", "C")]
    assert (result.population["n"], result.population["users"]) == (3, 1)
    assert result.population["left_out"] == {"first events of sessions": 3}


def test_next_item_has_a_worked_value():
    settings = {"split": "next-item", "cutoff": day(1), "metrics": "hit_rate@1", "fill": False}
    assert values(rp.evaluate(SESSIONS, "markov", **settings)) == {"hit_rate@1": 2 / 3}
    short = rp.evaluate(SESSIONS, "markov", steps=2, **settings)
    assert (values(short), short.population["left_out"]["steps past --steps"]) == (
        {"hit_rate@1": 1},
        1,
    )


def test_given_tables_equal_the_split_that_made_them(shop, cli, tmp_path):
    cutoff, files = day(150), (tmp_path / "train.csv", tmp_path / "test.csv")
    for file, side in zip(files, (True, False), strict=True):
        shop.events.filter((pl.col("time") < cutoff) == side).write_csv(file)
    given = cli("evaluate", files[0], "--test", files[1], "-m", "item-knn", "--json").json
    timed = rp.evaluate(shop.events, "item-knn", split="time", cutoff=cutoff).to_dict()
    assert (given["metrics"], given["findings"]) == (timed["metrics"], [])


def test_given_tables_that_share_rows_or_no_items_are_caught():
    train = events(u="A@0 B@1", v="A@0")
    assert (
        observed(rp.evaluate(train, "popular", test=events(u="B@1", v="B@2")))["shared-rows"] == 1
    )
    with pytest.raises(rp.InputError, match="No items in common"):
        rp.evaluate(train, "popular", test=events(u="SKU-A@2"))
    with pytest.raises(rp.InputError, match="column for the time"):
        rp.evaluate(train, "popular", test=train.drop("time"))


@pytest.mark.parametrize("name", sorted(SPLITS.keys() - {"given"}))
def test_a_log_without_times_runs_or_is_told_why_not(shop, name):
    def run():
        return rp.evaluate(shop.events["user", "item"], "popular", split=name)

    if name in ("random", "per-user", "kfold"):
        assert run().findings == []
    else:
        with pytest.raises(rp.InputError, match="--time"):
            run()


STOCK = events(
    p="post@0 gone@0 today@0 soon@0 A@0",
    q="post@0 gone@0 today@0 soon@0",
    me="post@1 gone@1 today@1 soon@1 A@1",
)
ELIGIBILITY = {
    "ignore_items": "post",
    "items": {
        "item": ["gone", "today", "soon", "A"],
        "available_from": [None, None, "2024-01-03", "2024-01-02"],
        "available_until": ["2024-01-01", "2024-01-02", None, None],
    },
}


@pytest.mark.parametrize("model", ["popular", "random", "item-knn", "als:factors=2", "buy-again"])
def test_ineligible_items_leave_every_models_lists_and_the_truth(model):
    listed = lists_of(STOCK.vstack(events(me="post@0 A@0")), model, one_fold(1), **ELIGIBILITY)
    assert set(listed["2024-01-02", "me"]) <= {"today", "A"}
    metrics = ["recall@2", "coverage@2"]
    result = rp.evaluate(STOCK, model, split=one_fold(1), metrics=metrics, **ELIGIBILITY)
    assert values(result) == {"recall@2": 1, "coverage@2": 1}
    assert result.population["left_out"] == {"events on ineligible items": 3}


def test_an_ignored_item_in_given_lists_keeps_its_slot_and_misses():
    recs = {"user": ["me", "me"], "item": ["post", "A"], "rank": [1, 2]}
    settings = {"metrics": "mrr@2", "ignore_items": ["post", "typo"]}
    assert values(rp.score(recs, STOCK, **settings))["mrr@2"] == 0.5 / 3
    dated = pl.DataFrame(recs).with_columns(cutoff=day(1))
    result = rp.evaluate(STOCK, {"ours": dated}, split=one_fold(1), **settings)
    assert values(result) == {"mrr@2": 0.5}
    assert "typo" in result.findings[0].message
