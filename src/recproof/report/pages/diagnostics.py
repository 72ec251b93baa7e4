"""The sections on what lies behind a backtest's figures."""

from collections.abc import Iterator
from dataclasses import replace

from recproof.report.axes import Axis
from recproof.report.charts import Cell, Chart, Grid, Interval, Intervals, Key, Plot, Style, Trace
from recproof.report.layout import Figure, Section
from recproof.report.pages.accuracy import levels_charts
from recproof.report.pages.run import Run, by_model
from recproof.report.pages.shared import attribute_name
from recproof.report.words import Digits, Row, p_value, span

_REACH = (
    "coverage",
    "variety",
    "disparity",
    "balance",
    "novelty",
    "personalisation",
    "serendipity",
)
_PARITY = ("statistical_parity", "disparate_impact", "quality_gap")
_LOSSES: dict[str, Style] = {"training": "line", "validation": "dashed"}
_MOST_SPOTS = 12
_SHARE = Digits(1, percent=True)


def weak_spots(run: Run) -> Section:
    spots = sorted(run.record["weak_spots"], key=lambda spot: spot["kind"] != "loses")
    if not spots:
        return Section("")
    digits = Digits.of(spot[name] for spot in spots for name in ("value", "reference"))
    lines = [
        [
            Cell(_where(spot["slice"]), f"n = {spot['n']:,}"),
            run.named(spot["model"]),
            Cell(digits(spot["value"])),
            Cell(
                digits(spot["reference"]),
                f"{run.baseline}, same users" if spot["kind"] == "loses" else "its own, overall",
            ),
            Cell(p_value(spot["p_value"])),
        ]
        for spot in spots[:_MOST_SPOTS]
    ]
    metric = spots[0]["metric"]
    grid = Grid(list(map(Cell, ["Slice", "Model", metric, "Against", "Corrected p"])), lines, 2)
    caption = f"{run.explain(metric)} Each p allows for the number of slices searched."
    if len(spots) > _MOST_SPOTS:
        caption += f" These are the first {_MOST_SPOTS} of {len(spots):,}."
    title = "Where a model is clearly weaker than usual, or than the baseline"
    return Section("Weak spots", figures=[Figure("weak-spots", title, caption, [grid], spots)])


def repeats(run: Run) -> Section:
    rows = [row for row in run.record["repeats"] if row["value"] is not None]
    if not rows:
        return Section("")
    lede = (
        "A repeat is an item that the user had chosen before, and is easier to predict. A "
        "discovery is new to them."
    )
    metric = rows[0]["metric"]
    caption = f"{metric}: the share of the user's repeats, or discoveries, that were in the list."
    figure = Figure("repeats", f"{metric} on each", caption, levels_charts(run, rows), rows)
    return Section("Repeats and discoveries", lede, [figure])


def reach(run: Run) -> Section:
    lede = "A model can be accurate while showing everyone the same few items."
    return Section("Reach", lede, [*_trade_offs(run), *_long_tail(run)])


def parity(run: Run) -> Section:
    def figure(metric: str) -> Figure:
        levels = run.levels(metric)
        rows = [Interval(run.named(r["model"]), span(r), run.keys[r["model"]]) for r in levels]
        chart = Intervals.of(rows, Digits.fitting(map(span, levels)))
        return Figure("parity", metric, run.about(metric), [chart], levels, metric)

    groups = attribute_name(run.protocol.get("protected") or "")
    lede = f"Whether the groups by {groups} are served alike."
    return Section("Parity", lede, list(map(figure, _among(run, _PARITY))))


def classification(run: Run) -> Section:
    roc = _curve(
        run,
        "roc",
        "ROC curve",
        "How many of the true items a model accepts, against how many of the others, as its "
        "threshold falls. Guessing would follow the diagonal.",
        ("False positive rate", "True positive rate"),
    )
    precision = _curve(
        run,
        "precision_recall",
        "Precision-recall curve",
        "The share of accepted items that are true, against the share of the true items found.",
        ("Recall", "Precision"),
    )
    curves = [replace(figure, half=True) for figure in (*roc, *precision)]
    return Section("Classification", figures=[*curves, *_confusion(run)])


def training(run: Run) -> Section:
    return Section("Training", figures=[*_losses(run), *_drift(run)])


def _where(labels: Row) -> str:
    return ", ".join(f"{attribute_name(name)}: {label}" for name, label in labels.items())


def _among(run: Run, names: tuple[str, ...]) -> list[str]:
    """The metrics of these names that have a value."""
    metrics = [metric for metric in run.measures if metric.partition("@")[0] in names]
    return [metric for metric in metrics if run.ranked(metric)[0]["value"] is not None]


def _trade_offs(run: Run) -> Iterator[Figure]:
    accuracy = by_model(run.levels(run.deciding))
    for metric in _among(run, _REACH):
        rows = [row for row in run.levels(metric) if row["value"] is not None]
        if metric == run.deciding or len(rows) < 2:
            continue
        traces = [
            Trace(run.keys[r["model"]], [(r["value"], span(accuracy[r["model"]]))], "dots")
            for r in rows
        ]
        x = Axis.of([0, *(row["value"] for row in rows)], Digits.fitting(map(span, rows)), metric)
        chart = Plot(traces, x, Plot.y_for(traces, run.deciding), named=True)
        title, both = f"{run.deciding} against {metric}", [*accuracy.values(), *rows]
        caption = f"{run.explain(metric)} {run.explain(run.deciding)}"
        yield Figure("trade-off", title, caption, [chart], both, metric)


def _long_tail(run: Run) -> Iterator[Figure]:
    caption = (
        "The share of the log, and of each model's lists, that their own top items take. A "
        "curve above the log's makes popular items more popular still."
    )
    titles = ("Share of the catalogue, most popular first", "Share taken")
    yield from _curve(run, "long_tail", "The long tail", caption, titles)


def _curve(
    run: Run, name: str, title: str, caption: str, axes: tuple[str, str]
) -> Iterator[Figure]:
    if not (curve := run.record["curves"].get(name)):
        return
    traces = [Trace.exact(run.keys[model], curve["x"], ys) for model, ys in curve["y"].items()]
    if "log" in curve:
        traces.append(Trace.exact(Key("the log", 0), curve["x"], curve["log"], "dashed"))
    rows = [
        {"curve": trace.key.label, axes[0]: x, axes[1]: figure[0]}
        for trace in traces
        for x, figure in trace.points
    ]
    if name == "roc":
        traces.append(Trace.exact(Key("", 0), [0, 1], [0, 1], "guide"))
    heights = [0, *(y for trace in traces for _, y, *_ in trace.known)]
    chart = Plot(traces, Axis.of([0, 1], _SHARE, axes[0]), Axis.of(heights, _SHARE, axes[1]))
    yield Figure(name.replace("_", "-"), title, caption, [chart], rows)


def _confusion(run: Run) -> Iterator[Figure]:
    def matrix(row: Row) -> Chart:
        def cell(name: str, note: str) -> Cell:
            return Cell(f"{row[name]:,.0f}", note)

        lines = [
            [Cell("Accepted"), cell("tp", "true positives"), cell("fp", "false positives")],
            [Cell("Rejected"), cell("fn", "false negatives"), cell("tn", "true negatives")],
        ]
        return Grid(
            list(map(Cell, ["", "Relevant", "Not relevant"])), lines, 1, run.named(row["model"])
        )

    every = run.record["confusion"]
    for metric in dict.fromkeys(row["metric"] for row in every):
        rows = [row for row in every if row["metric"] == metric]
        caption = run.explain(metric) if metric in run.measures else ""
        yield Figure(
            "confusion",
            f"Confusion matrix for {metric}",
            caption,
            list(map(matrix, rows)),
            rows,
            metric,
        )


def _losses(run: Run) -> Iterator[Figure]:
    rows, charts = run.record["losses"], []
    for model in dict.fromkeys(row["model"] for row in rows):
        own, traces = [row for row in rows if row["model"] == model], []
        for kind, style in _LOSSES.items():
            if curve := {row["epoch"]: row["loss"] for row in own if row["kind"] == kind}:
                key = Key(kind, run.keys[model].place)
                traces.append(Trace.exact(key, list(curve), list(curve.values()), style))
        epochs = Axis.of_counts(max(row["epoch"] for row in own), "Epoch")
        charts.append(Plot(traces, epochs, Plot.y_for(traces, "Loss"), run.named(model)))
    caption = "From the last fit. The loss should fall and level off; each model has its own scale."
    if rows:
        yield Figure("losses", "Training curves", caption, charts, rows)


def _drift(run: Run) -> Iterator[Figure]:
    rows, charts, digits = run.record["drift"], [], Digits(3)
    start = min((row["cosine"] for row in rows if row["count"]), default=0)
    x = Axis.of([min(0.5, start - 0.025), *(row["floor"] for row in rows), 1], digits, "Cosine")
    for model, side in dict.fromkeys((row["model"], row["side"]) for row in rows):
        own = [r for r in rows if (r["model"], r["side"]) == (model, side) and r["cosine"] > x.low]
        key, counts = Key(side, run.keys.get(model, Key("")).place), [row["count"] for row in own]
        y = Axis.of([0, *counts], Digits(), side.capitalize())
        traces = [
            Trace.exact(key, [row["cosine"] for row in own], counts, "bars"),
            Trace.exact(Key("", 0), [own[0]["floor"]] * 2, [0, y.high], "guide"),
        ]
        note = f"mean {digits(own[0]['mean'])}, floor {digits(own[0]['floor'])}"
        charts.append(Plot(traces, x, y, Cell(f"{model}: {side}", note, run.keys.get(model))))
    caption = (
        "How alike each vector is in the last two retrains, once they are aligned: 1 is unchanged. "
        "A mean below the dotted floor is unstable."
    )
    if rows:
        yield Figure("drift", "Embedding drift", caption, charts, rows)
