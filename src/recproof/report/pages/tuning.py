"""The page of a search for a model's settings."""

from collections.abc import Iterator
from itertools import accumulate

from recproof.display import counted
from recproof.report.axes import Axis
from recproof.report.charts import Cell, Grid, Key, Plot, Trace
from recproof.report.command import command
from recproof.report.layout import Figure, Note, Page, Panel, Section
from recproof.report.pages.shared import about, explained, method
from recproof.report.words import Digits, Row, period
from recproof.tuning.tuned import Tuned

_SHOWN = 10


def page(result: Tuned, record: Row) -> Page:
    search, trials, best = record["search"], result.trials, result.ranked[0]
    metric, digits = search["metric"], Digits.of(trial.value for trial in trials)
    failures = [
        Note("warn", f"trial {place}", f"{trial.spec}: {trial.error}")
        for place, trial in enumerate(trials, 1)
        if trial.error
    ]
    headline = (
        f"Tuning found better settings for {search['model']}."
        if best.settings
        else f"No settings beat {search['model']} as given."
    )
    lede = (
        "The same folds chose the winner and scored it, which flatters it. Backtest it before "
        "you rely on the gain."
    )
    tried = (
        f"{counted(len(trials), 'trial')}{f', of which {len(failures)} failed' * bool(failures)}."
    )
    panels = [
        Panel(
            f"The best {metric}",
            [],
            Cell(digits(best.value), f"against {digits(trials[0].value)} as given"),
            aside=_explain(search),
        ),
        Panel("The best settings", [f"As a model: {best.spec}"], chart=_winner(result)),
        Panel("What was tested", [f"{tried} {search['description']}"]),
    ]
    ranges = "; ".join(f"{name}: {values}" for name, values in search["space"].items())
    given = record["given"]
    again = command("tune", [given["source"]], given["settings"]) if given else []
    sections = [
        trials_section(result),
        Section("Failed trials", notes=failures[:_SHOWN]),
        method([("Tuned on", search["description"]), ("Searched", ranges)], again),
    ]
    return Page(
        "Tuning",
        search["model"],
        headline,
        lede * bool(best.settings),
        panels,
        sections,
        period(search["protocol"]["period"]),
    )


def trials_section(result: Tuned) -> Section:
    rows = result.table().to_dicts()
    figures = [_progress(result, rows), _best(result, rows), *_settings(result, rows)]
    return Section("Tuning", figures=figures)


def _explain(search: Row) -> str:
    return explained(search["metric"], about(search["summary"], search["higher_is_better"]))


def _winner(result: Tuned) -> Grid | None:
    space, settings = result.search["space"], result.ranked[0].settings
    lines = [[name, space[name], str(value)] for name, value in settings.items()]
    return Grid.plain(["Setting", "Searched", "Best"], lines, 2) if lines else None


def _progress(result: Tuned, rows: list[Row]) -> Figure:
    valued = [row for row in rows if row["value"] is not None]
    places, values = [row["trial"] for row in valued], [row["value"] for row in valued]
    so_far = list(accumulate(values, max if result.search["higher_is_better"] else min))
    traces = [
        Trace.exact(Key("best so far", 0), places, so_far, "dashed"),
        Trace.exact(Key("trial"), places, values, "dots"),
    ]
    chart = Plot(
        traces, Axis.of_counts(len(rows), "Trial"), Plot.y_for(traces, result.search["metric"])
    )
    caption = f"{_explain(result.search)} The first trial is the model as given."
    return Figure("trials", "The search, trial by trial", caption, [chart], rows)


def _best(result: Tuned, rows: list[Row]) -> Figure:
    names, digits = list(result.search["space"]), Digits.of(row["value"] for row in rows)
    lines = [
        [
            str(result.trials.index(trial) + 1),
            *(str(trial.settings.get(name, "as given")) for name in names),
            digits(trial.value),
        ]
        for trial in result.ranked[:_SHOWN]
    ]
    grid = Grid.plain(["Trial", *names, result.search["metric"]], lines)
    return Figure("best", "The best trials", "", [grid], [rows[int(line[0]) - 1] for line in lines])


def _settings(result: Tuned, rows: list[Row]) -> Iterator[Figure]:
    """The value of each trial against each numeric setting."""
    tried, charts = [trial for trial in result.ranked if trial.settings], []
    for name in result.search["space"]:
        xs = [trial.settings[name] for trial in tried]
        if len(set(xs)) > 1 and all(type(x) in (int, float) for x in xs):
            traces = [Trace.exact(Key("trial"), xs, [trial.value for trial in tried], "dots")]
            whole = all(type(x) is int for x in xs)
            x = Axis.of(xs, Digits() if whole else Digits.of([min(map(abs, xs)) or 1]), name)
            charts.append(Plot(traces, x, Plot.y_for(traces, result.search["metric"])))
    if charts:
        caption = "The other settings vary from trial to trial too." * (len(charts) > 1)
        yield Figure("settings", "Each setting", caption, charts, rows)
