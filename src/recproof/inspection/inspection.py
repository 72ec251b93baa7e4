"""The result of `recproof.inspect`, and its words."""

import html
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from recproof.data.log import Log
from recproof.data.splits import Random, Rolling, Split
from recproof.display import Summary, Table, counted, percent, printable, rows_used
from recproof.errors import InputError
from recproof.evaluation.plan import Plan
from recproof.evaluation.rules import Rules
from recproof.finding import Finding
from recproof.inspection import figures
from recproof.inspection.doubts import doubts_about
from recproof.inspection.starter import starter
from recproof.store.saved import Record, Saved, Tables


@dataclass(frozen=True, repr=False)
class Inspection(Saved):
    """Plain data about a log.

    Attributes:
        input: What became of the source's rows.
        columns: How each column was read.
        contents: Sizes, density, repeats and the long tail.
        timeline: The span, the gaps, ties and each day's events; `None` without times.
        backtest: Its protocol and its segments' sizes; `None` if none can run.
        findings: What looks wrong.
        toml: A starter `recproof.toml`.
    """

    kind = "inspect"

    input: dict[str, Any]
    columns: list[dict[str, Any]]
    contents: dict[str, Any]
    timeline: dict[str, Any] | None
    backtest: dict[str, Any] | None
    findings: list[Finding]
    toml: str

    @classmethod
    def of(cls, given: Any, log: Log, split: Split, rules: Rules) -> Self:
        """Where the split can't run, the finding says why, and the nearest one that can is used."""
        findings: list[Finding] = []
        backtest = None
        for candidate in _splits_to_try(log, split):
            try:
                backtest = figures.backtest_of(Plan.of(log, {}, candidate, rules))
            except InputError as error:
                *message, remedy = (line.strip() for line in str(error).splitlines())
                stopped = Finding("backtest", "warn", " ".join(message), remedy=remedy)
                findings += [stopped] * (stopped not in findings)
            else:
                split = candidate
                break
        timeline = figures.timeline_of(log)
        return cls(
            log.accounting() | {"format": log.format},
            figures.columns_of(log),
            figures.contents_of(log),
            timeline,
            backtest,
            [*findings, *doubts_about(log, timeline, backtest)],
            starter(given, log, split, rules),
        )

    def to_dict(self) -> dict[str, Any]:
        """Everything, as `--json` prints it."""
        return {"kind": self.kind, **asdict(self)}

    @classmethod
    def from_saved(cls, record: Record, tables: Tables) -> Self:
        typed: Record = {"findings": [Finding(**one) for one in record["findings"]]}
        return cls(**record | typed)

    def without_user_data(self) -> Self:
        return replace(self, findings=[replace(one, examples=[]) for one in self.findings])

    def summary(self) -> Summary:
        """The paragraphs and tables, without the starter file."""
        doubts = [("Warning", _in_words(finding)) for finding in self.findings]
        closing = doubts or [("Warnings", "None.")]
        return Summary(list(self._paragraphs()), list(self._tables()), closing)

    def __repr__(self) -> str:
        return (
            f"{self.summary().text()}\n\n# A starter recproof.toml\n{printable(self.toml).strip()}"
        )

    def _repr_html_(self) -> str:
        return f"{self.summary().html()}<pre>{html.escape(self.toml)}</pre>"

    def _paragraphs(self) -> Iterator[tuple[str, str]]:
        source, has, time = self.input, self.contents, self.timeline
        yield "Input", rows_used(source, f" ({source['format']})")
        yield (
            "Size",
            f"{counted(has['users'], 'user')} and {counted(has['items'], 'item')}, in "
            f"{counted(has['pairs'], 'distinct pair')}: a density of {has['density'] * 100:.2g}%. "
            f"{percent(has['repeats'])} of the events repeat a pair.",
        )
        if time:
            yield (
                "Time",
                f"{time['first'][:10]} to {time['last'][:10]}: {counted(time['days'], 'day')}, of "
                f"which {time['empty_days']:,} have no events. {percent(time['ties'])} of the "
                "events share their time with another of the same user.",
            )
        yield (
            "Long tail",
            f"The top 10% of items have {percent(has['long_tail'][9]['pairs'])} of the pairs. The "
            f"median item has {counted(round(has['median_users_per_item']), 'user')}, and "
            f"{percent(has['items_with_one_user'])} have one. The median user has "
            f"{counted(round(has['median_items_per_user']), 'item')}, and "
            f"{percent(has['users_with_one_item'])} have one.",
        )
        for label, key, form in (("Events", "event_types", ""), ("Ratings", "ratings", "g")):
            if has[key]:
                counts = (f"{one['value']:{form}} ({one['events']:,})" for one in has[key])
                yield label, ", ".join(counts) + "."
        if self.backtest:
            yield "Backtest", self.backtest["description"]

    def _tables(self) -> Iterator[tuple[str, Table]]:
        rows = [
            [
                one["column"],
                one["role"] or {"log": "extra"}.get(one["table"], f"of {one['table']}"),
                one["reading"],
                percent(one["empty"]) if one["empty"] else "",
            ]
            for one in self.columns
        ]
        yield "Columns", Table(["column", "role", "read as", "empty"], rows, labels=3)
        if self.backtest and (total := sum(self.backtest["segments"].values())):
            rows = [
                [name, f"{size:,}", f"{size / self.backtest['folds']:,.0f}", percent(size / total)]
                for name, size in {**self.backtest["segments"], "all": total}.items()
            ]
            yield "Users to score", Table(["segment", "all folds", "per fold", "share"], rows)


def _in_words(finding: Finding) -> str:
    named = f"See {', '.join(finding.examples)}." if finding.examples else ""
    return " ".join(filter(None, (finding.message, named, finding.remedy)))


def _splits_to_try(log: Log, split: Split) -> Iterator[Split]:
    yield split
    if not log.has("time") or (log.end - log.first).days < 2:
        yield Random()
    elif isinstance(split, Rolling):
        yield split.fitting(log)
