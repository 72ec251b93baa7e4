import gzip
from datetime import datetime

import polars as pl
import pytest

import recproof as rp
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
    with pytest.raises(rp.InputError, match="None of the 1 ids"):
        rp.read(events(u="A@0"), items={"item": [1], "colour": ["red"]})
