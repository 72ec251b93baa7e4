"""The section that shows real users' lists."""

from collections.abc import Sequence

import polars as pl

from recproof.display import counted
from recproof.report.charts import Cell
from recproof.report.layout import Person, Section
from recproof.report.pages.run import Run
from recproof.report.words import Row


def people(run: Run, sample: pl.DataFrame | None) -> Section:
    """`sample` is the table that the `Sampler` kept."""
    users = [] if sample is None else sample.partition_by("user", "segment", maintain_order=True)
    lede = (
        "A few users from each segment, picked at random in the last fold. A tick marks a hit, "
        "and grey a slot filled by popularity. They can be left out with --no-user-data."
    )
    return Section("Real lists", lede, people=[_person(run, one.to_dicts()) for one in users])


def _person(run: Run, rows: list[Row]) -> Person:
    def part(name: str, title: str, order: str) -> tuple[Cell, Sequence[Cell]]:
        own = [row for row in rows if row["part"] == name]
        total = own[0]["total"] if own else 0
        note = counted(total, "item") if total == len(own) else f"{order}{len(own)} of {total:,}"
        return Cell(title, note if own else "nothing"), list(map(_item, own))

    def listed(model: str) -> tuple[Cell, Sequence[Cell]]:
        own = [row for row in rows if row["model"] == model]
        note = counted(sum(row["hit"] for row in own), "hit") if own else "no list"
        return run.named(model, note), list(map(_item, own))

    history, chosen = part("history", "History", "latest "), part("chosen", "Then chose", "")
    return Person(rows[0]["user"], rows[0]["segment"], history, chosen, list(map(listed, run.keys)))


def _item(row: Row) -> Cell:
    name = row.get("title") or row["item"] or "(not in the catalogue)"
    return Cell(name[:120], strong=row["hit"], tone="unsure" if row["filled"] else "")
