"""`recproof list`."""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from recproof.cli.flags import Json, show
from recproof.display import Table, summary_of
from recproof.errors import unknown
from recproof.store.versions import POINTER, Store

Entry = tuple[str, str, str]
_WIDTH = 100


def command(
    what: Annotated[
        str, typer.Argument(help="metrics, models, checks or splits; or a store, for its versions.")
    ],
    as_json: Json = False,
) -> None:
    """List the metrics, models, checks or splits, or the versions in a store.

    Example: `recproof list metrics`
    """
    listings = {"metrics": _metrics, "models": _models, "checks": _checks, "splits": _splits}
    if what not in listings:
        if not Path(what, POINTER).is_file():
            raise unknown("store or list", what, listings)
        return show(Store(what), as_json)
    entries = list(listings[what]())
    if as_json:
        keys = "group", "name", "summary"
        return typer.echo(json.dumps([dict(zip(keys, e, strict=True)) for e in entries], indent=2))
    groups: dict[str, list[list[str]]] = {}
    for group, *line in entries:
        groups.setdefault(group, []).append(line)
    return typer.echo("\n\n".join(_table(*group).text() for group in groups.items()))


def _table(title: str, entries: list[list[str]]) -> Table:
    room = _WIDTH - 2 - max(len(title), *(len(name) for name, _ in entries))
    rows = [
        ["" if place else name, line]
        for name, summary in entries
        for place, line in enumerate(textwrap.wrap(summary, room, break_on_hyphens=False))
    ]
    return Table([title.upper(), ""], rows, labels=2)


def _metrics() -> Iterator[Entry]:
    from recproof.metrics import catalogue

    return (
        (family, one.typed, one.summary) for family, ones in catalogue().items() for one in ones
    )


def _models() -> Iterator[Entry]:
    from recproof.models import builtin, wrappers

    for name in builtin.NAMES:
        yield "models", name, summary_of(builtin.model_class(name))
    for name in wrappers.WRAPPERS:
        yield "wrappers", name, summary_of(wrappers.wrapper_class(name))


def _checks() -> Iterator[Entry]:
    from recproof.checks import CHECKS

    return ((check.group, name, summary_of(check)) for name, check in CHECKS.items())


def _splits() -> Iterator[Entry]:
    from recproof.data.splits import SPLITS

    return (("splits", name, summary_of(split)) for name, split in SPLITS.items())
