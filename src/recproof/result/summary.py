"""A result in words and tables, for the terminal and for notebooks."""

from collections.abc import Iterator
from typing import Any

from recproof.display import (
    Summary,
    Table,
    counted,
    number,
    percent,
    rows_used,
    tally,
    with_interval,
)
from recproof.result.figures import Row
from recproof.result.verdict import Verdict

Record = dict[str, Any]
_JUDGED = {"lists": "relevant item", "ratings": "rating", "labels": "labelled pair"}
_MOST_ROWS = 50
_SCORED = {"kfold": "user-fold", "next-item": "step"}


def as_text(record: Record) -> str:
    """The protocol, the population, the tables, then the verdict."""
    return Summary(preamble(record), tables(record), conclusions(record)).text()


def as_html(record: Record) -> str:
    """The same, for a notebook."""
    return Summary(preamble(record), tables(record), conclusions(record)).html()


def preamble(record: Record) -> Iterator[tuple[str, str]]:
    """What was tested, on whom."""
    protocol, source, population = record["protocol"], record["input"], record["population"]
    yield "Protocol", protocol["description"]
    yield "Input", rows_used(source)
    if not population:
        return
    scored = counted(population["users"], "user")
    if population["n"] != population["users"]:
        unit = _SCORED.get(protocol["split"], "user-day")
        scored = f"{counted(population['n'], unit)} from {scored}"
    counts = {"lists": population["relevant"], **population.get("pairs", {})}
    judged = " and ".join(
        counted(count, _JUDGED[reads]) for reads, count in counts.items() if count
    )
    yield (
        "Population",
        f"{scored}, with {judged}."
        + tally("Left out", population["left_out"])
        + tally("Counted as misses", population["misses"]),
    )


def conclusions(record: Record) -> Iterator[tuple[str, str]]:
    """The verdicts, then whatever else needs saying."""
    for place, verdict in enumerate(record["verdicts"]):
        yield "" if place else "Verdict", str(Verdict(**verdict))
    if record["verdicts"] and (period := record["protocol"].get("period")):
        yield "", f"This holds for {period[0]} to {period[1]}, and may not for other seasons."
    lacking: dict[tuple[str, str], list[str]] = {}
    for row in _of(record["metrics"], ()):
        if row["value"] is None:
            lacking.setdefault((row["reason"], row["metric"]), []).append(row["model"])
    undefined: dict[tuple[str, str], list[str]] = {}
    for (reason, metric), models in lacking.items():
        undefined.setdefault((reason, ", ".join(models)), []).append(metric)
    for (reason, whose), metrics in undefined.items():
        yield "Undefined", f"{', '.join(metrics)} for {whose}: {reason}."
    for finding in record["findings"]:
        yield finding["status"].capitalize(), f"{finding['message']} {finding['remedy']}".strip()
    if record["decision"]:
        yield "Gate", record["decision"]


def tables(record: Record) -> Iterator[tuple[str, Table]]:
    """The overall figures, the deciding metric by segment, and every metric by other slices."""
    if not record["metrics"]:
        return
    yield "Overall (95% interval, clustered by user)", _overall(record)
    deciding = record["metrics"][0]["metric"]
    if any(row["value"] for row in record["filling"] if row["metric"].startswith("filled@")):
        yield "Slots filled by popularity", _filling(record)
    if record["confusion"]:
        header = ["model", "metric", "true +", "false +", "false -", "true -"]
        counts = [
            [c if isinstance(c, str) else f"{c:,}" for c in row.values()]
            for row in record["confusion"]
        ]
        yield "Confusion matrix", Table(header, counts, labels=2)
    metrics = list(dict.fromkeys(row["metric"] for row in record["metrics"]))
    note = " (* differs from the baseline, after correction)" if record["comparisons"] else ""
    for names in dict.fromkeys(tuple(row["slice"]) for row in record["metrics"] if row["slice"]):
        for metric in [deciding] if names == ("segment",) else metrics:
            rows = [row for row in _of(record["metrics"], names) if row["metric"] == metric]
            if metric == deciding or len({row["value"] for row in rows} - {None}) > 1:
                title = f"{metric} by {' and '.join(names)}{note * (metric == deciding)}"
                yield title, _sliced(record, names, rows)


def _overall(record: Record) -> Table:
    """Metrics go across the page while they fit, and down it otherwise."""
    cells = {
        (row["model"], row["metric"]): with_interval(row) for row in _of(record["metrics"], ())
    }
    models, metrics = (list(dict.fromkeys(side)) for side in zip(*cells, strict=True))
    if len(metrics) > max(5, len(models)):
        return Table(
            ["metric", *models], [[m, *(cells[one, m] for one in models)] for m in metrics]
        )
    return Table(["model", *metrics], [[one, *(cells[one, m] for m in metrics)] for one in models])


def _filling(record: Record) -> Table:
    half = len(record["filling"]) // 2
    shares, unfilled = record["filling"][:half], record["filling"][half:]
    rows = [
        [share["model"], percent(share["value"]), with_interval(own)]
        for share, own in zip(shares, unfilled, strict=True)
    ]
    return Table(["model", "filled", unfilled[0]["metric"]], rows)


def _sliced(record: Record, names: tuple[str, ...], levels: list[Row]) -> Table:
    """A lift on a thin slice would mislead, so there the interval is shown instead."""
    changes = {
        (*row["slice"].values(), row["model"]): row
        for row in _of(record["comparisons"], names)
        if row["metric"] == levels[0]["metric"] and row["lift"] is not None
    }
    lines: dict[tuple[str, ...], list[str]] = {}
    sizes: dict[tuple[str, ...], tuple[int, str]] = {}
    models: dict[str, None] = {}
    for row in levels:
        labels = tuple(row["slice"].values())
        change = row["flag"] != "thin" and changes.get((*labels, row["model"]))
        cell = f"{number(row['value'])} {_lift(change)}" if change else with_interval(row)
        lines.setdefault(labels, []).append(cell)
        if row["n"] >= sizes.get(labels, (0, ""))[0]:
            sizes[labels] = row["n"], f"{row['flag'] or ''} {row['n']:,}".strip()
        models[row["model"]] = None
    rows = [[*labels, sizes[labels][1], *cells] for labels, cells in lines.items()]
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS:] = [[f"and {len(rows) - _MOST_ROWS:,} more", *[""] * (len(rows[0]) - 1)]]
    return Table([*names, "n", *models], rows, labels=len(names))


def _lift(change: Row) -> str:
    clear = change["p_value"] is not None and change["p_value"] < 0.05
    return f"{change['lift']:>+5.0%}{'*' if clear else ' '}"


def _of(rows: list[Row], names: tuple[str, ...]) -> list[Row]:
    return [row for row in rows if tuple(row["slice"]) == names]
