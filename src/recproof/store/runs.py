"""A saved run: `run.json`, a `run.NAME.parquet` for each table, and any pages beside them."""

import io
import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from recproof.errors import InputError
from recproof.store.durable import require_format

FORMAT_VERSION = 1
RECORD, REPORT = "run.json", "report.html"
_MARK = "recproof_run"


def check_writable(folder: Path) -> None:
    """Refuse a folder that a run could not be saved in."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Can't save the run in {folder}: {nearest} is not a writable folder.")
    if (folder / RECORD).exists() and _MARK not in _record(folder):
        raise InputError(f"{folder / RECORD} is not a recproof run. Choose another folder.")


def save_run(
    folder: Path,
    record: Mapping[str, Any],
    tables: Mapping[str, pl.DataFrame],
    pages: Mapping[str, str],
) -> None:
    """Write every file aside first, so that a failure leaves an earlier run whole.

    Files in the folder that belong to no run are left alone.
    """
    check_writable(folder)
    text = json.dumps({_MARK: FORMAT_VERSION, "tables": list(tables), **record}, allow_nan=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        stale = set(_record(folder).get("tables", ())) - set(tables)
        with tempfile.TemporaryDirectory(prefix=".saving-", dir=folder) as aside:
            for name, table in tables.items():
                write_table(table, Path(aside, _table_file(name)))
            for name, page in {**pages, RECORD: text}.items():
                Path(aside, name).write_text(page, encoding="utf-8")
            for name in [*map(_table_file, tables), *pages, RECORD]:
                Path(aside, name).replace(folder / name)
        for name in stale:
            (folder / _table_file(name)).unlink(missing_ok=True)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Can't save the run in {folder}: {error}") from error


def write_table(table: pl.DataFrame, path: Path, **options: Any) -> None:
    """By way of memory, because Polars' own error for a full disk doesn't say so."""
    table.write_parquet(parquet := io.BytesIO(), **options)
    path.write_bytes(parquet.getbuffer())


def load_run(folder: Path) -> tuple[dict[str, Any], dict[str, pl.DataFrame]]:
    """The record and the tables that `save_run` wrote."""
    record = _record(folder)
    version = record.pop(_MARK, None)
    if version is None:
        raise InputError(f"{folder} holds no saved run. Make one with --out {folder}.")
    require_format(f"The run in {folder}", version, FORMAT_VERSION)
    try:
        files = {name: folder / _table_file(name) for name in record.pop("tables")}
        return record, {name: pl.read_parquet(file.read_bytes()) for name, file in files.items()}
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"The run in {folder} is damaged: {error}") from error


def _table_file(name: str) -> str:
    return f"run.{Path(name).name}.parquet"


def _record(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
