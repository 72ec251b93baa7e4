import gzip
import json
import subprocess
import sys
import tempfile
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recproof as rp
from recproof.data.ids import id_keys, pair_keys
from tests.helpers import day, events

CSV = "CustomerID,StockCode,InvoiceDate\n1,007,2024-01-01\n1,7,2024-01-02\n2,07,2024-01-03\n"
EXPECTED = [("1", "007", day(0)), ("1", "7", day(1)), ("2", "07", day(2))]


def test_files_globs_folders_and_tables_give_one_log(tmp_path):
    (tmp_path / "days").mkdir()
    header, *lines = CSV.splitlines(keepends=True)
    for number, line in enumerate(lines):
        (tmp_path / f"days/{number}.csv.gz").write_bytes(gzip.compress((header + line).encode()))
    (tmp_path / "log.csv").write_text(CSV)
    table = pl.read_csv(CSV.encode(), infer_schema=False)
    table.write_parquet(tmp_path / "log.parquet")
    paths = [tmp_path / name for name in ("log.csv", "log.parquet", "days", "days/*.gz")]
    for source in (*paths, table, table.lazy(), table.to_pandas(), table.to_arrow()):
        assert rp.read(source).events.rows() == EXPECTED


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
def test_the_unit_of_an_epoch_is_found(scale):
    seconds = [1700000050, 1700000001, 1700000020]
    log = rp.read({"user": [1] * 3, "item": list("CAB"), "time": [s * scale for s in seconds]})
    assert log.events["item"].to_list() == list("ABC")
    assert log.last == datetime(2023, 11, 14, 22, 14, 10)


def test_offsets_become_utc_and_a_timezone_moves_midnight():
    table = {"user": [1], "item": [1], "time": ["2024-06-01T23:30:00-02:00"]}
    assert rp.read(table).last == datetime(2024, 6, 2, 1, 30)
    assert rp.read(table, timezone="America/New_York").last == datetime(2024, 6, 1, 21, 30)
    naive = table | {"time": ["2024-06-01 23:30:00"]}
    assert rp.read(naive, timezone="America/New_York").last == datetime(2024, 6, 1, 23, 30)


def test_bad_rows_are_set_aside_and_counted():
    log = rp.read(
        {
            "user": ["a", "NA", "", "\\N", "b", "c", "d"],
            "item": ["x", "x", "x", "x", None, "x", "x"],
            "event": ["purchase"] * 6 + ["view"],
            "quantity": [1, 1, 1, 1, 1, -1, 0],
        }
    )
    assert log.set_aside == {"no user": 3, "no item": 1, "return": 1}
    assert sorted(log.user_ids) == ["a", "d"]


def test_a_missing_user_falls_back_to_the_session_without_merging_ids():
    log = rp.read({"user": ["1", "NA", "NA"], "session": [5, 1, None], "item": [1, 2, 3]})
    assert (len(log.user_ids), log.set_aside) == (2, {"no user": 1})
    assert "NA" in rp.read({"user": ["NA"], "item": [1]}, missing=[]).user_ids


def test_row_order_never_shows(shop):
    by_day = shop.events.with_columns(pl.col("time").dt.date())
    shuffled = by_day.sample(fraction=1, shuffle=True, seed=1)
    assert rp.read(by_day).events.equals(rp.read(shuffled).events)


def test_two_candidate_columns_are_not_guessed_between():
    table = {"user_id": [1], "customer_id": [2], "item": [3]}
    with pytest.raises(rp.InputError, match="--user"):
        rp.read(table)
    assert rp.read(table, user="customer_id").user_ids.to_list() == ["2"]


def test_attributes_line_up_with_ids():
    items = {"item": ["B", "Z"], "colour": ["blue", "zinc"]}
    log = rp.read(events(u="A@0 B@1"), items=items)
    colours = dict(zip(log.item_ids, log.items["colour"], strict=True))
    assert colours == {"A": None, "B": "blue", "Z": "zinc"}
    with pytest.raises(rp.InputError, match="No items in common"):
        rp.read(events(u="A@0"), items={"item": [1], "colour": ["red"]})


@given(
    st.lists(
        st.tuples(
            st.integers(0, 3),
            st.integers(0, 3),
            st.sampled_from([0, 1, 2, 10**6, 86_400 * 10**6, 10**17]),
            st.integers(1, 2),
        ),
        min_size=1,
    ),
    st.booleans(),
)
def test_events_are_ordered_as_a_plain_sort_would(rows, positioned):
    last = "position" if positioned else "rating"
    table = pl.DataFrame(rows, schema=["user", "item", "time", last], orient="row")
    log = rp.read(table.cast({"time": pl.Datetime("us")}))
    users, items = (id_keys(log.events[role]) for role in ("user", "item"))
    keyed = log.events.with_columns(key=pair_keys(users, items))
    assert keyed.equals(keyed.sort("time", *([last, "key"] if positioned else ["key", last])))
    assert sorted(log.events.select(table.columns).cast(pl.Int64).rows()) == sorted(rows)


def test_a_further_column_changes_no_order(shop):
    by_day = shop.events.with_columns(pl.col("time").dt.date())
    wider = rp.read(by_day.with_columns(note=pl.int_range(pl.len()).cast(pl.String)))
    assert wider.events.drop("note").equals(rp.read(by_day).events)
    assert wider.events["note"].dtype == pl.Int64


@pytest.mark.parametrize(
    ("header", "roles"),
    [
        ("timestamp visitorid event itemid transactionid", "time user event item order"),
        ("reviewerID asin overall unixReviewTime reviewTime", "user item rating time"),
        ("t_dat customer_id article_id price sales_channel_id", "time user item price"),
        ("order_id user_id product_id add_to_cart_order", "order user item position"),
        ("event_time event_type product_id user_id user_session", "time event item user session"),
        ("User-ID ISBN Book-Rating", "user item rating"),
        ("userID artistID weight", "user item"),
        ("user_id product_id product product_name", "user item"),
        ("user_id:token item_id:token rating:float timestamp:float", "user item rating time"),
    ],
)
def test_the_usual_names_are_known(header, roles):
    log = rp.read({name: [1] for name in header.split()})
    names = (name.partition(":")[0] for name in header.split())
    assert log.columns == dict(zip(roles.split(), names, strict=False))


def test_a_role_can_be_switched_off():
    table = {"user": [1], "item": [1], "units": ["kg"]}
    with pytest.raises(rp.InputError, match=r"'kg' \(the log, row 1, column units\)"):
        rp.read(table)
    assert not rp.read(table, quantity="none").has("quantity")


def test_sessions_stand_in_for_users_and_nested_events_become_rows(tmp_path):
    lines = [
        {"session": 7, "events": [{"aid": 1, "ts": 1704067200000, "type": "clicks"}] * 2},
        {"session": 8, "events": [{"aid": 2, "ts": 1704153600000, "type": "orders"}]},
    ]
    (tmp_path / "otto.jsonl").write_text("\n".join(map(json.dumps, lines)))
    rows = rp.read(tmp_path / "otto.jsonl").events.select("user", "item", "time", "event").rows()
    assert rows == [("7", "1", day(0), "clicks")] * 2 + [("8", "2", day(1), "orders")]


def test_a_pandas_frame_needs_no_pyarrow():
    script = """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "pyarrow" else find(name, *rest)
import pandas as pd, recproof as rp
frame = pd.DataFrame({
    "user": [1.0, None, 2.0], "item": [7, "B", "A"], 0: pd.Categorical(list("xyz")),
    "time": pd.to_datetime(["2024-01-01T01:00+01:00"] * 3),
}).set_index("item")
print(sorted(rp.read(frame).events.select("user", "item", "0").rows()), rp.read(frame).last)
open("log.csv", "w").write("user,item\\n1,2\\n"); print(len(rp.read("log.csv")))
"""
    with tempfile.TemporaryDirectory() as folder:
        printed = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=folder)
    assert printed == "[('1', '7', 'x'), ('2', 'A', 'z')] 2024-01-01 00:00:00\n1\n"


def test_the_callers_table_is_left_whole():
    table = events(u="A@0 B@1")
    rp.read(table)
    assert table.equals(events(u="A@0 B@1"))


def test_ids_that_a_spreadsheet_rounded_are_refused():
    with pytest.raises(rp.InputError, match="spreadsheet has rounded"):
        rp.read({"user": ["1"], "item": ["5.01235E+12"]})
