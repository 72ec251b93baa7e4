"""From rows to units: the ready metrics, and whatever is left out."""

import numpy as np
import polars as pl
import pytest

import recproof as rp
from recproof.experiments import rows

EVENTS = """user,arm,time,event,item,price,quantity,satisfaction
ann,A,2024-03-01 10:00,impression,hat,,,
ann,A,2024-03-01 10:01,impression,hat,,,
ann,A,2024-03-01 10:05,click,hat,,,
ann,,2024-03-01 10:10,purchase,hat,10,2,
ann,,2024-03-02 09:00,survey,,,,4
ann,,2024-03-02 12:00,survey,,,,5
bob,A,2024-03-01 11:00,impression,hat,,,
bob,A,2024-03-01 12:00,impression,mug,,,
bob,A,2024-03-01 12:02,purchase,mug,5,-1,
cat,A,2024-03-03 08:00,impression,mug,,,
dan,B,2024-03-01 10:00,impression,hat,,,
dan,B,2024-03-01 10:02,click,hat,,,
dan,B,2024-03-03 10:00,purchase,hat,10,1,
dan,B,2024-03-03 12:00,purchase,mug,5,1,3
eve,B,2024-03-01 10:00,impression,mug,,,
"""


@pytest.fixture
def events(tmp_path):
    (tmp_path / "events.csv").write_text(EVENTS)
    return tmp_path / "events.csv"


def means(data, metric, **settings):
    return rp.ab(data, metrics=metric, test="welch", **settings).table()["value"].to_list()


def visits(seed=0, users=300, days=6):
    """Returning users, who enter on different days."""
    random = np.random.default_rng(seed)
    user, day = np.nonzero(random.random((users, days)) < 0.5)
    hours = (24 * day + random.integers(24, size=len(day))).astype("timedelta64[h]")
    return pl.DataFrame(
        {
            "user": user,
            "arm": user % 2,
            "time": np.datetime64("2024-03-01", "us") + hours,
            "event": random.choice(["impression", "click", "purchase"], len(day)),
            "item": random.integers(3, size=len(day)),
            "device": random.choice(["app", "web"], len(day)),
            "value": random.lognormal(0, 1, users)[user] * random.uniform(9, 11, len(day)),
        }
    )


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("ctr", [1 / 5, 1 / 2]),
        ("conversion", [1 / 3, 1 / 2]),
        ("purchases", [1 / 3, 1]),
        ("revenue", [20 / 3, 15 / 2]),
        ("engagement", [5 / 3, 3 / 2]),
        ("time_spent", [12 / 3, 2 / 2]),
        ("diversity", [4 / 5, 1]),
        ("retention@1", [1 / 2, 0]),
        ("satisfaction", [4.5, 3]),
        ("sum(satisfaction)", [3, 1.5]),
        ("mean(price)", [7.5, 7.5]),
        ("purchase/click", [2, 2]),
    ],
)
def test_metrics_worked_by_hand(events, metric, expected):
    assert means(events, metric) == pytest.approx(expected)


def test_lifetime_value_and_return_on_investment(events):
    assert means(events, "clv", margin=0.3) == pytest.approx([2, 2.25])
    days = [2.5 + 2.5 + 0.5, 2.5 + 2.5]
    assert means(events, "clv@100", churn=0, discount=0) == pytest.approx(
        [2000 / days[0], 1500 / days[1]]
    )
    fading = sum(0.5 ** (day / 30) / 1.1 ** (day / 365) for day in range(100))
    assert means(events, "clv@100", churn=0.5)[1] == pytest.approx(3 * fading)
    assert "50.0% of customers leave" in " ".join(
        str(rp.ab(events, metrics="clv@9", churn=0.5)).split()
    )
    roi = rp.ab(events, metrics="roi", margin=0.3, cost=0.2).compare()
    assert roi["difference"].item() == pytest.approx((0.25 - 0.2) / 0.2)


def test_events_suggest_their_own_metrics_and_returns_are_counted(events):
    result = rp.ab(events)
    assert result.compare()["metric"].to_list() == ["conversion", "ctr", "revenue"]
    assert "1 return left out" in str(result)


def test_retention_counts_only_units_observed_that_long(events):
    assert rp.ab(events, metrics="retention@1").table()["missing"].to_list() == [1, 0]
    assert means(events, "retention@2") == [None, None]


def test_event_rows_give_the_result_of_one_row_per_user():
    data = visits().drop("time")
    users = data.group_by("user", "arm").agg(pl.sum("value"))
    ours, theirs = (rp.ab(one, metrics="value").record["comparisons"][0] for one in (data, users))
    assert ours.pop("slice") == theirs.pop("slice")
    assert ours == pytest.approx(theirs)


def test_rows_that_look_like_events_need_a_unit():
    with pytest.raises(rp.InputError, match="look like events"):
        rp.ab(visits().drop("user"), metrics="value")
    household = pl.int_range(400, eager=True) // 4
    table = pl.DataFrame({"household_id": household, "arm": household % 2, "spend": household % 7})
    with pytest.raises(rp.InputError, match="--unit household_id"):
        rp.ab(table, metrics="spend")
    assert rp.ab(table, metrics="spend", unit="none").record["population"]["units"] == 400
    stores = table.with_columns(arm=pl.int_range(400) % 2)  # each has units in both arms
    assert "one for each row" in str(rp.ab(stores, metrics="spend"))


def test_doubtful_units_and_rows_are_left_out_and_counted():
    data = {
        "user": ["7", " 7", "8", "8", "NA", "", "9", "10", "11", "12", "13"],
        "arm": ["A", "A", "A", "B", "A", "B", "", "A", "B", "B", "B"],
        "y": [1, 2, 50, 50, 50, 50, 50, 5, 7, 9, None],
    }
    result = rp.ab(data, metrics="y")
    assert result.table().select("value", "n", "missing").rows() == [(4, 2, 0), (8, 2, 1)]
    assert result.record["population"]["left_out"] == {
        "in two arms": 1,
        "in no arm during the test": 1,
    }
    assert (result.record["input"]["used"], result.record["input"]["set_aside"]["no unit"]) == (
        6,
        2,
    )


def test_assignments_bring_in_those_who_did_nothing(events):
    listed = {"user_id": ["ann", "bob", "cat", "dan", "fay", "gus"], "variant": list("AAABBB")}
    result = rp.ab(events, metrics=["revenue", "satisfaction"], assignments=listed)
    assert result.table()["value"].to_list() == pytest.approx([20 / 3, 15 / 3, 4.5, 3])
    assert result.record["population"] == {"units": 6, "left_out": {"not in the assignments": 1}}
    assert result.record["protocol"]["cuped"] == []


def test_ids_match_across_types():
    listed = {"user": ["1", "2", "3", "4"], "arm": list("AABB")}
    assert means({"user": [1.0, 3.0, 3.0], "y": [2, 3, 5]}, "y", assignments=listed) == [1, 4]


def test_earlier_rows_only_reduce_noise():
    data = visits(days=40)
    during = data.filter(pl.col("time") >= pl.datetime(2024, 3, 21))
    plain, adjusted = (rp.ab(one, metrics="value", start="2024-03-21") for one in (during, data))
    assert adjusted.table()["value"].to_list() == pytest.approx(plain.table()["value"].to_list())
    assert adjusted.compare()["error"].item() < plain.compare()["error"].item() / 2
    assert "CUPED" in str(adjusted)
    assert "CUPED" not in str(plain)


@pytest.mark.parametrize("listed", [False, True])
def test_a_segment_is_what_the_unit_was_at_first(listed):
    data = visits().sort("time")
    users = data.group_by("user", "arm").agg(pl.first("device"), pl.sum("value"))
    settings = {"assignments": users.select("user", "arm")} if listed else {}
    result = rp.ab(data, metrics="value", by="device", **settings)
    expected = users.group_by("device", "arm").agg(pl.mean("value")).sort("device", "arm")
    assert result.table(by="device")["value"].to_list() == pytest.approx(
        expected["value"].to_list()
    )
    assert result.compare().equals(rp.ab(data, metrics="value", **settings).compare())


def test_without_times_a_unit_in_several_segments_is_named_so():
    result = rp.ab(visits().drop("time"), metrics="value", by="device")
    assert set(result.table(by="device")["device"]) == {"(several)", "app", "web"}


@pytest.mark.parametrize("metric", ["revenue", "ctr", "conversion"])
def test_each_daily_look_is_the_result_of_that_day(metric):
    data = visits()
    look = rp.ab(data, metrics=metric, test="welch").compare(by="day").row(2, named=True)
    then = rp.ab(data.filter(pl.col("time").dt.day() <= 3), metrics=metric, test="welch").compare()
    assert look["day"] == "2024-03-03"
    assert [look["low"], look["high"], look["p_value"]] == pytest.approx(
        then["low", "high", "p_value"].row(0)
    )


def test_a_stray_date_changes_nothing():
    data = visits(days=12)
    stray = pl.concat([data, data[:1].with_columns(time=pl.datetime(2099, 1, 1))])
    ours, theirs = (rp.ab(one, metrics="retention@3") for one in (stray, data))
    assert ours.compare().equals(theirs.compare())
    assert ours.record["input"]["set_aside"] == {"after the end": 1}


def test_neither_row_order_nor_buckets_change_the_result(monkeypatch):
    data = visits().with_columns(arm=pl.when(user=5, item=1).then(0).otherwise("arm"))
    metrics = ["ctr", "revenue", "diversity", "time_spent", "retention@1"]
    settings = {"metrics": metrics, "by": "device", "start": "2024-03-02"}
    whole = rp.ab(data, **settings).to_dict()
    monkeypatch.setattr(rows, "_MOST_AT_ONCE", 100)
    monkeypatch.setattr(rows, "_BUCKET", 300)
    split = rp.ab(data.sample(fraction=1, shuffle=True, seed=0), **settings).to_dict()
    assert (split["input"], split["population"]) == (whole["input"], whole["population"])
    for part in ("metrics", "comparisons", "daily"):
        for ours, theirs in zip(split[part], whole[part], strict=True):
            assert ours.pop("slice") == theirs.pop("slice")
            assert ours == pytest.approx(theirs)
