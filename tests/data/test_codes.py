import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recproof as rp
from recproof.data.codes import encode, number_rows, positions
from recproof.data.ids import encode_ids, id_keys
from recproof.data.rows import Rows


@given(
    st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(0, 5)) | st.lists(st.text(max_size=2))
)
def test_codes_follow_first_appearance(items):
    codes, distinct = encode(pl.Series(items))
    assert distinct.to_list() == list(dict.fromkeys(items))
    assert [distinct[int(code)] for code in codes] == items


def test_the_table_grows_without_losing_keys():
    keys = np.random.default_rng(0).integers(0, 600_000, 900_000) << 20
    codes, first_rows = number_rows(keys)
    assert np.array_equal(keys[first_rows][codes], keys)
    assert np.array_equal(first_rows, np.sort(np.unique(keys, return_index=True)[1]))


def test_positions_mark_absent_values():
    assert positions(pl.Series(["b", "z", "a"]), pl.Series(["a", "b"])).tolist() == [1, -1, 0]


@pytest.mark.parametrize(
    ("column", "ids"),
    [
        ([7, 8], ["7", "8"]),
        ([7.0, 1.5, 1e15], ["7", "1.5", "1000000000000000"]),
        (["7.0", "8.0"], ["7", "8"]),
        (["7.0", "8"], ["7.0", "8"]),
        (["007", "7", "07", "1e3"], ["007", "7", "07", "1e3"]),
        ([" 7", "7 ", "", None], ["7"]),
    ],
)
def test_ids_are_text(column, ids):
    assert encode_ids(pl.Series(column), "here")[1].to_list() == ids


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([2.0**53]),
        pl.Series(["9007199254740993.0"]),
        pl.Series([2.0**24], dtype=pl.Float32),
    ],
)
def test_inexact_float_ids_are_refused(column):
    with pytest.raises(rp.InputError, match="ids as floats"):
        encode_ids(column, "here")


def test_keys_hang_on_text_and_seed_alone():
    keys = id_keys(pl.Series(["ab", "c", "é"]))
    assert id_keys(pl.Series(["é", "ab"])).tolist() == [keys[2], keys[0]]
    assert not set(id_keys(pl.Series(["ab", "c", "é"]), seed=1)) & set(keys)


ragged = st.lists(st.lists(st.integers(0, 6), max_size=6), min_size=1, max_size=6)


def rows_of(lists):
    flat = np.array([value for row in lists for value in row], np.int32)
    return Rows.of_lengths(np.array([len(row) for row in lists]), flat)


def lists_in(rows):
    return [rows[row].tolist() for row in range(len(rows))]


@given(ragged, st.data())
def test_rows_agree_with_plain_lists(lists, data):
    rows = rows_of(lists)
    barred = [data.draw(st.lists(st.integers(0, 6), max_size=2)) for _ in lists]
    chosen = data.draw(st.lists(st.integers(-1, len(lists) - 1)))
    assert lists_in(rows.take(np.array(chosen, int))) == [
        lists[i] if i >= 0 else [] for i in chosen
    ]
    assert lists_in(rows.where(rows.values > 2)) == [[v for v in row if v > 2] for row in lists]
    assert lists_in(rows.merged(7, rows_of(barred))[0]) == [
        [value for value in dict.fromkeys(row) if value not in bar]
        for row, bar in zip(lists, barred, strict=True)
    ]
    assert lists_in(rows.transposed(7)) == [
        [i for i, row in enumerate(lists) for v in row if v == value] for value in range(7)
    ]
