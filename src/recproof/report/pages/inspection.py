"""The page of `inspect`."""

from collections.abc import Iterator, Sequence

from recproof.display import counted
from recproof.inspection.inspection import Inspection
from recproof.report.axes import Axis, day_number
from recproof.report.charts import Cell, Grid, Interval, Intervals, Key, Plot, Trace
from recproof.report.command import command
from recproof.report.layout import Figure, Page, Panel, Section
from recproof.report.pages.shared import method, notes_of, notes_panel
from recproof.report.words import Digits, Row, period

_SHARE = Digits(1, percent=True)


def page(result: Inspection, record: Row) -> Page:
    source, has, timeline = record["input"], record["contents"], record["timeline"]
    notes, summary = notes_of(record["findings"]), result.summary()
    paragraphs, tables = dict(summary.preamble), dict(summary.tables)
    doubts = f"{counted(len(notes), 'thing')} in this log need{'s' * (len(notes) == 1)} a look."
    when = period(timeline and [timeline["first"], timeline["last"]])
    lede = (
        f"It holds {counted(has['events'], 'event')} by {counted(has['users'], 'user')} on "
        f"{counted(has['items'], 'item')}{f', from {when}' * bool(when)}."
    )
    used = Cell(f"{source['used']:,}", f"of {counted(source['rows'], 'row')}")
    reasons = [
        f"Set aside, {reason}: {count:,}." for reason, count in source["set_aside"].items() if count
    ]
    panels = [
        Panel("Rows used", reasons or ["None was set aside."], used),
        notes_panel("What looks wrong", notes, "No check on the log found anything."),
    ]
    columns = tables["Columns"]
    width = len(columns.header) - (not any(row[-1] for row in columns.rows))
    header = [name.capitalize() for name in columns.header[:width]]
    grid = Grid.plain(header, [row[:width] for row in columns.rows], columns.labels)
    sections = [
        Section(
            "Columns",
            figures=[Figure("columns", "How each was read", "", [grid], record["columns"])],
        ),
        Section("Time", paragraphs.get("Time", ""), list(_timeline(timeline))),
        Section("Users and items", paragraphs["Long tail"], [_activity(has), _long_tail(has)]),
        Section("Events", figures=list(_kinds(has))),
        Section("Backtest", paragraphs.get("Backtest", ""), list(_segments(record["backtest"]))),
        Section("Findings", notes=notes),
        method(
            [(name, paragraphs[name]) for name in ("Input", "Size")],
            command("inspect", [source["source"]], source["settings"]),
        ),
    ]
    headline = doubts if notes else "Nothing in this log looks wrong."
    return Page(
        "Inspection",
        source["source"],
        headline,
        lede,
        panels,
        sections,
        when,
        "unsure" if notes else "good",
    )


def _timeline(timeline: Row | None) -> Iterator[Figure]:
    if timeline and len(rows := timeline["daily"]) > 1:
        days = [row["day"] for row in rows]
        traces = [
            Trace.exact(
                Key("events"), list(map(day_number, days)), [row["events"] for row in rows], "bars"
            )
        ]
        y = Axis.of([0, *(row["events"] for row in rows)], Digits(), "Events")
        yield Figure("daily", "Events each day", "", [Plot(traces, Axis.of_days(days), y)], rows)


def _activity(has: Row) -> Figure:
    def histogram(name: str, noun: str) -> Plot:
        labels = [
            f"{one['from']:,}" + f"–{one['to']:,}" * (one["to"] != one["from"]) for one in has[name]
        ]
        counts = [one["count"] for one in has[name]]
        trace = Trace.exact(Key(noun), range(len(counts)), counts, "bars")
        x = Axis.of_labels(labels, name.replace("_", " ").capitalize())
        return Plot([trace], x, Axis.of([0, *counts], Digits(), noun.capitalize()))

    kinds = {"items_per_user": "users", "users_per_item": "items"}
    rows = [{"count of": name} | one for name in kinds for one in has[name]]
    return Figure(
        "activity", "How much each has", "", [histogram(*kind) for kind in kinds.items()], rows
    )


def _long_tail(has: Row) -> Figure:
    rows = has["long_tail"]
    traces = [
        Trace.exact(Key("the log"), [row["items"] for row in rows], [row["pairs"] for row in rows]),
        Trace.exact(Key("", 0), [0, 1], [0, 1], "guide"),
    ]
    x = Axis.of([0, 1], _SHARE, "Share of the items, most popular first")
    chart = Plot(traces, x, Axis.of([0, 1], _SHARE, "Share of the user-item pairs"))
    caption = "If every item were as popular as the next, the curve would follow the diagonal."
    return Figure("long-tail", "The long tail", caption, [chart], rows)


def _kinds(has: Row) -> Iterator[Figure]:
    for name, title, form in (("event_types", "Event types", ""), ("ratings", "Ratings", "g")):
        if rows := has[name]:
            chart = _bars([(f"{row['value']:{form}}", row["events"]) for row in rows])
            yield Figure(name.replace("_", "-"), title, "", [chart], rows)


def _segments(backtest: Row | None) -> Iterator[Figure]:
    if backtest and any(backtest["segments"].values()):
        sizes = list(backtest["segments"].items())
        rows = [{"segment": name, "users": size} for name, size in sizes]
        caption = "A user counts once in each fold that scores them."
        yield Figure("segment", "Users to score, by segment", caption, [_bars(sizes)], rows)


def _bars(counts: Sequence[tuple[str, int]]) -> Intervals:
    rows = [Interval(Cell(label), (count, None, None), Key(label)) for label, count in counts]
    return Intervals.of(rows, Digits(), bars=True)
