from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recproof as rp
from recproof.data.reading.attributes import read_attributes
from recproof.data.reading.options import Format, Reading
from recproof.data.reading.source import Source
from recproof.data.reading.times import as_times
from recproof.data.reading.values import as_numbers

MOMENTS = [datetime(2024, 1, 2, 15, 4), datetime(2024, 3, 25, 0, 30), None]


def read(how, cells, *more, **format):
    column = pl.Series("cells", cells)
    return how(column, Source(column.to_frame(), "table", format=Format(**format)), *more).to_list()


def times(cells, **format):
    return read(as_times, cells, None, **format)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-02T15:04", " 2024-03-25 00:30:00.000 ", ""],
        ["2024-01-02 15:04:00 UTC", "2024-03-25T00:30:00Z", "NaT"],
        ["2024-01-02 17:04:00+02", "2024-03-24T19:00:00.0-0530", None],
        ["2024/1/2 15:04", "2024/3/25 0:30", "NULL"],
        ["02/01/2024 15:04", "25/03/2024 00:30", None],
        ["1/2/2024 3:04 PM", "3/25/2024 12:30:00 am", None],
        ["1/2/24 15:04", "3/25/24 0:30", None],
        ["02.01.24 15:04", "25.03.24 00:30", None],
        ["2 January 2024 15:04", "25-MAR-2024 00:30", None],
        ["Jan 2, 2024, 3:04 PM", "March 25, 2024 at 12:30 AM", None],
        ["Tue, 02 Jan 2024 15:04:00 GMT", "Monday, 25 March 2024 00:30", None],
        ["45293.627778", "45376,020833", None],
        ["20240102150400", "20240325003000", None],
        ["1704207840.0", "1711326600", "NA"],
        [1704207840 * 10**9, 1711326600 * 10**9, None],
        [1704207840e3, 1711326600e3, float("nan")],
    ],
    ids=lambda cells: str(cells[0]),
)
def test_each_spelling_gives_the_same_times(cells):
    assert times(cells) == MOMENTS


@given(
    st.lists(st.datetimes(datetime(1975, 1, 1), datetime(2060, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%m-%d-%y", "%d/%m/%y", "%y-%m-%d", "%Y%m%d"]),
)
def test_dates_are_read_rightly_or_asked_about(moments, format):
    cells = [f"{moment:{format}}" for moment in moments]
    expected = [datetime.strptime(cell, format) for cell in cells]
    order = "".join(filter(str.isalpha, format)).lower()
    assert times(cells, date_order=order) == expected
    try:
        outcome = times(cells)
    except rp.InputError as error:
        outcome = f"--date-order {order}" in str(error) and expected
    assert outcome == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024", "03/04/2024"], "01 February 2024 or 02 January 2024"),
        (["25/01/2024", "26/01/2024", "01/27/2024"], "'01/27/2024'"),
        (["2024-01-02", "25/01/2024"], "'25/01/2024'"),
        (["2024-01-02 10:00 EST"], "EST"),
        (["10:00:00"], "'10:00:00'"),
        (["1704207840", "1704207841", "1704207840000"], "'1704207840000'"),
        (["1704207840000", "1704207841000", "1704207840"], "'1704207840'"),
        (["1704207840", "soon"], "'soon'"),
        (["1.70E+09"], r"'1\.70E\+09'"),
    ],
)
def test_times_with_no_one_reading_are_refused(cells, message):
    with pytest.raises(rp.InputError, match=message):
        times(cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-2", ""],
        ["1,234.50", " -2 ", "n/a"],
        ["1234,5", "−2", "NaN"],
        ["1.234,50 €", "-2,00 €", "-"],
        ["1\u00a0234,5", "-2", None],
        ["CHF 1'234.50", "CHF -2", None],
        ["$1,234.50", "($2.00)", None],
        ["1.2345E+03", "-2e0", None],
    ],
    ids=lambda cells: cells[0],
)
def test_each_spelling_gives_the_same_numbers(cells):
    assert read(as_numbers, cells) == [1234.5, -2, None]


def test_a_decimal_mark_in_doubt_is_asked_for():
    with pytest.raises(rp.InputError, match=r"(?s)may be 1234 or 1\.234.*--decimal"):
        read(as_numbers, ["1,234", "5"])
    assert read(as_numbers, ["1,234", "5"], decimal="comma") == [1.234, 5]
    assert read(as_numbers, ["1.234", "5"], decimal="comma") == [1234, 5]
    assert read(as_numbers, ["1.234", "5"]) == [1.234, 5]


@pytest.mark.parametrize("cells", [["1.5", "2.5", "2,5"], ["$1", "€2"], ["1", "12%"], ["1", "1 2"]])
def test_numbers_with_no_one_reading_are_refused(cells):
    with pytest.raises(rp.InputError, match=rf"\(table, row {len(cells)}, column cells\)"):
        read(as_numbers, cells)


def test_attributes_are_typed_by_what_they_hold():
    columns = {
        "id": (["1", "2"], None),
        "Product Name": (["A | B", "1984"], ["A | B", "1984"]),
        "Release Date": (["1995", "2001"], [datetime(1995, 12, 31), datetime(2001, 12, 31)]),
        "valid_to": (["31/01/2024", ""], [datetime(2024, 1, 31), None]),
        "tags": (["a | b", "c"], [["a", "b"], ["c"]]),
        "vector": (["[0.5, 1]", "[0, 2]"], [[0.5, 1], [0, 2]]),
        "weight": (["1,5", "NA"], [1.5, None]),
        "stock": (["3", "4"], [3, 4]),
        "area": (["02139", "10001"], ["02139", "10001"]),
        "brand_id": (["3", "4"], ["3", "4"]),
        "size": (["38", "XL"], ["38", "XL"]),
        "class:token_seq": (["War Drama", "Noir"], [["War", "Drama"], ["Noir"]]),
    }
    given = {name: cells for name, (cells, _) in columns.items()}
    table = read_attributes("item", Reading(items=given)).table
    assert table.columns[:3] == ["title", "released", "available_until"]
    assert [column.to_list() for column in table] == [typed for _, typed in columns.values()][1:]
    with pytest.raises(rp.InputError, match="--decimal"):
        read_attributes("item", Reading(items={"item": ["1"], "weight": ["1,500"]}))
