"""Ids are text. Ties and random draws hang on a hash of that text, never on row order."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from recproof.arrays import Array, Codes, Keys
from recproof.data.codes import encode, pieces
from recproof.errors import InputError, examples
from recproof.threads import inlined, kernel

# No space at either end, and not what a spreadsheet makes of a long number.
_TIDY = re.compile(r"(?!\d[.,]\d+[Ee]\+\d+$)\S(.*\S)?")


def encode_ids(
    column: pl.Series, where: str, missing: Sequence[str] = (), joined: bool = False
) -> tuple[Codes, pl.Series]:
    """Each row's code (-1 for a missing id), and the distinct ids as text.

    A column that is `joined` from several files may hold floats from some and integers from others.
    """
    codes, distinct = encode(column)
    text = as_text(distinct, where, missing)
    if joined and text.str.contains(r"^-?\d+(\.0)?$").all():
        text = text.str.strip_suffix(".0")
    if not text.has_nulls() and (distinct.dtype.is_integer() or text.equals(distinct)):
        return codes, text
    # Tidying can merge values, such as " 7" and "7".
    merged, ids = encode(pl.concat([pl.Series([None], dtype=pl.String), text]))
    return (merged[1:] - np.int32(1))[codes], ids[1:]


def as_text(ids: pl.Series, where: str, missing: Sequence[str] = ()) -> pl.Series:
    """`7`, `"7"` and a float column's `7.0` are one id; `"007"` and `"1e3"` stay as written."""
    if ids.dtype.is_nested() or ids.dtype == pl.Object:
        raise InputError(f"The ids in {where} are of type {ids.dtype}. Give one id in each row.")
    if ids.dtype.is_integer() and not any(marker.lstrip("-").isdecimal() for marker in missing):
        return ids.cast(pl.String)
    if ids.dtype.is_float():
        ids = _float_text(ids, where)
    text = ids.cast(pl.String)
    plain = all(map(_is_plain, pieces(text)))
    text = text if plain else text.str.strip_chars()
    if ids.dtype == pl.Decimal:
        text = text.str.replace(r"\.0*$", "")
    if not plain and (text.str.len_bytes() != text.str.len_chars()).any():
        text = text.str.normalize("NFC")  # macOS stores an accent apart from its letter
    text = text.set(text.is_in(["", *missing]).fill_null(False), None)
    if all(some.str.contains(r"^-?\d+\.0$|^(nan|NaN)$").all() for some in (text[:100], text)):
        return _float_text(text.cast(pl.Float64), where)
    signed = text.clear() if plain else text.filter(text.str.contains("+", literal=True))
    if len(rounded := signed.filter(signed.str.contains(r"^\d[.,]\d+[Ee]\+\d\d$"))):
        raise InputError(
            f"{where} holds ids that a spreadsheet has rounded, such as {examples(rounded)}.\n"
            "Export the ids as text."
        )
    return text


def tidied(text: str, where: str) -> str | None:
    """One id as a column of text would give it. `as_text` costs more than a whole request."""
    if _TIDY.fullmatch(text):
        return unicodedata.normalize("NFC", text)
    settled: str | None = as_text(pl.Series([text, "text"]), where)[0]
    return settled


def _is_plain(text: pl.Series) -> bool:
    """Most ids hold no space, plus or accent, and one look at their bytes spares three searches."""
    letters = np.frombuffer(text.str.join("").cast(pl.Binary).item(), np.uint8)
    return bool(letters.min(initial=127) > ord("+") and letters.max(initial=0) < 128)


def _float_text(ids: pl.Series, where: str) -> pl.Series:
    bits = 53 if ids.dtype == pl.Float64 else 24
    ids = ids.cast(pl.Float64).fill_nan(None)
    inexact = ids.filter(ids.abs() >= 2.0**bits)
    if len(inexact):
        raise InputError(
            f"{where} holds ids as floats of 2^{bits} or more, where neighbouring ids merge.\n"
            f"  For example: {examples(inexact)}\n"
            "Export the ids as text or as integers."
        )
    return ids.cast(pl.String).str.strip_suffix(".0")


def id_keys(ids: pl.Series, seed: int = 0) -> Keys:
    """A 64-bit hash of each id's text and the seed, the same in every process and release."""
    if len(ids) < 100:  # as in serving, where each Polars expression costs more than the request
        parts = [name.encode() for name in ids.to_list()]
        text, lengths = b"".join(parts), np.array([len(part) for part in parts], np.int64)
    else:
        text = ids.str.join("").cast(pl.Binary).item()
        lengths = ids.str.len_bytes().to_numpy().astype(np.int64)
    keys = np.empty(len(ids), np.uint64)
    _hash_text(np.frombuffer(text, np.uint8), lengths, np.uint64(seed), keys)
    return keys


def pair_keys(user_keys: Keys, item_keys: Keys) -> Keys:
    """A hash of each (user, item) pair."""
    keys = np.empty(len(user_keys), np.uint64)
    _hash_pairs(user_keys, item_keys, keys)
    return keys


@inlined
def scramble(key: Any) -> Any:
    """The SplitMix64 finaliser: every input bit reaches every output bit."""
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@inlined
def pair_key(user_key: Any, item_key: Any) -> Any:
    # The multiplier keeps user 7 with item 9 apart from user 9 with item 7.
    return scramble(user_key * np.uint64(3) + item_key)


@kernel
def _hash_pairs(user_keys: Array, item_keys: Array, keys: Array) -> None:
    for row in range(len(keys)):
        keys[row] = pair_key(user_keys[row], item_keys[row])


@kernel
def _hash_text(text: Array, lengths: Array, seed: Any, keys: Array) -> None:
    """FNV-1a, scrambled with the seed."""
    start = 0
    for row in range(len(keys)):
        key = np.uint64(0xCBF29CE484222325)
        for place in range(start, start + lengths[row]):
            key = (key ^ np.uint64(text[place])) * np.uint64(0x100000001B3)
        start += lengths[row]
        keys[row] = scramble(scramble(key) + seed)
