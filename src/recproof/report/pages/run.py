"""A backtest's record, arranged for the sections that show it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from recproof.report.charts import Cell, Key, keys_of
from recproof.report.pages.shared import about, explained, slice_name
from recproof.report.words import Row

Family = tuple[str, ...]
SEGMENT: Family = ("segment",)


def by_model(rows: Iterable[Row]) -> dict[str, Row]:
    return {row["model"]: row for row in rows}


@dataclass(frozen=True)
class Run:
    """`record` is what `--json` prints. A family is the names of what is sliced by."""

    record: Row

    @property
    def protocol(self) -> Row:
        return dict(self.record["protocol"])

    @property
    def baseline(self) -> str:
        return str(self.protocol["baseline"])

    @cached_property
    def keys(self) -> dict[str, Key]:
        return keys_of(list(self.protocol.get("models", ())), self.protocol.get("baseline"))

    @property
    def candidates(self) -> list[str]:
        """Best first."""
        return [row["model"] for row in self.ranked(self.deciding) if row["model"] != self.baseline]

    @cached_property
    def measures(self) -> dict[str, Row]:
        return {measure["name"]: measure for measure in self.record["measures"]}

    @property
    def deciding(self) -> str:
        return next(iter(self.measures))

    @property
    def families(self) -> list[Family]:
        return list(dict.fromkeys(key[1] for key in self._rows if key[0] == "metrics" and key[1]))

    def higher_is_better(self, metric: str) -> bool:
        return bool(self.measures[metric]["higher_is_better"])

    def about(self, metric: str) -> str:
        return about(self.measures[metric]["summary"], self.measures[metric]["higher_is_better"])

    def explain(self, metric: str) -> str:
        return explained(metric, self.about(metric))

    def levels(self, metric: str, family: Family = (), part: str = "metrics") -> list[Row]:
        return self._rows.get((part, family, metric), [])

    def changes(self, metric: str, family: Family = ()) -> list[Row]:
        return self.levels(metric, family, "comparisons")

    def ranked(self, metric: str) -> list[Row]:
        """The models' overall figures, best first."""
        sign = -1 if self.higher_is_better(metric) else 1
        return sorted(
            self.levels(metric), key=lambda r: (r["value"] is None, sign * (r["value"] or 0))
        )

    def named(self, model: str, note: str = "") -> Cell:
        return Cell(model, note, self.keys.get(model))

    def slice_label(self, labels: Row) -> Cell:
        """A slice's name, and for a segment, who is in it."""
        if tuple(labels) != SEGMENT:
            return Cell(slice_name(labels))
        (regular, vip), noun = self.protocol["segments"], self.protocol["segment_count"]
        meanings = {
            "cold": "no recent history",
            "new": f"1 to {regular - 1} {noun}" if regular > 2 else f"1 {noun[:-1]}",
            "regular": f"{regular} to {vip - 1} {noun}",
            "vip": f"{vip} or more {noun}",
        }
        return Cell(labels["segment"], meanings.get(labels["segment"], ""))

    @cached_property
    def _rows(self) -> dict[tuple[str, Family, str], list[Row]]:
        rows = defaultdict(list)
        for part in ("metrics", "comparisons", "daily", "cold"):
            for row in self.record[part]:
                rows[part, tuple(row["slice"]), row["metric"]].append(row)
        return dict(rows)
