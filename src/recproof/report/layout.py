"""What a page is made of, and turning it into HTML."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import quote

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from recproof.display import printable
from recproof.report.charts import Cell, Chart, Tone
from recproof.report.words import Row
from recproof.store.export import Target, as_csv, export
from recproof.version import __version__


@dataclass(frozen=True, repr=False)
class Figure:
    """One of a report's figures. It shows in a notebook, and `save` writes it to a file.

    Attributes:
        name: What `result.plot` calls it.
        rows: The unrounded figures behind it, as in `--json`.
        metric: Among figures of one name, the one that this is for.
        half: It takes half the page's width, where there is room.
    """

    name: str
    title: str
    caption: str
    charts: Sequence[Chart]
    rows: Sequence[Row]
    metric: str | None = None
    half: bool = False

    def table(self) -> pl.DataFrame:
        """The figures behind it, unrounded."""
        flat = [
            {f"slice {k}" if k in row else k: v for k, v in row.get("slice", {}).items()}
            | {name: value for name, value in row.items() if not isinstance(value, dict | list)}
            for row in self.rows
        ]
        return pl.DataFrame(flat, infer_schema_length=None, strict=False)

    def save(self, path: Target) -> None:
        """Write the figure as `.html` or `.svg`, or its table as `.csv` or `.md`."""
        export(
            self.table(),
            path,
            html=lambda: _render("figure.html", figure=self, whole=True),
            svg=lambda: _render("figure.svg", figure=self),
        )

    @property
    def download(self) -> str:
        return "data:text/csv;charset=utf-8," + quote("\ufeff" + as_csv(self.table()), safe=",@")

    def __repr__(self) -> str:
        return f"Figure({printable(self.title)!r})"

    def _repr_html_(self) -> str:
        return _render("figure.html", figure=self, whole=False)


@dataclass(frozen=True)
class Note:
    """A finding as the page shows it. `about` says what its check looks for."""

    status: str
    check: str
    message: str
    examples: Sequence[str] = ()
    remedy: str = ""
    about: str = ""

    @property
    def gist(self) -> str:
        """A failure's first sentence. Any other finding needs the rest to say what is wrong."""
        first, stop, _ = self.message.partition(". ")
        return first + stop.strip() if self.status == "fail" else self.message


@dataclass(frozen=True)
class Person:
    """A sampled user: columns of items, each under a heading. A `strong` item is a hit."""

    user: str
    group: str
    history: tuple[Cell, Sequence[Cell]]
    chosen: tuple[Cell, Sequence[Cell]]
    lists: Sequence[tuple[Cell, Sequence[Cell]]]


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it. One that holds nothing is left off the page."""

    title: str
    lede: str = ""
    figures: Sequence[Figure] = ()
    notes: Sequence[Note] = ()
    people: Sequence[Person] = ()
    facts: Sequence[tuple[str, str]] = ()
    command: Sequence[str] = ()

    def __bool__(self) -> bool:
        return any((self.figures, self.notes, self.people, self.facts))

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")

    @property
    def choices(self) -> list[list[Figure]]:
        """Figures of one name share a place, and the reader chooses among them."""
        names = dict.fromkeys(figure.name for figure in self.figures)
        return [[figure for figure in self.figures if figure.name == name] for name in names]


@dataclass(frozen=True)
class Panel:
    """One answer on the first screen: a large figure, words, a chart or findings."""

    title: str
    text: Sequence[str] = ()
    large: Cell | None = None
    chart: Chart | None = None
    notes: Sequence[Note] = ()
    aside: str = ""


@dataclass(frozen=True)
class Page:
    """`kind`, `subject` and `period` stand above the headline."""

    kind: str
    subject: str
    headline: str
    lede: str
    panels: Sequence[Panel]
    sections: Sequence[Section]
    period: str = ""
    tone: Tone = ""

    @property
    def figures(self) -> list[Figure]:
        return [figure for section in self.sections for figure in section.figures]

    @property
    def short_subject(self) -> str:
        """A path's last part, or a glob's last two."""
        parts = self.subject.replace("\\", "/").rstrip("/").split("/")
        return "/".join(parts[-2 if "*" in self.subject else -1 :])

    def html(self) -> str:
        """One file that needs no network, and is not allowed to use one."""
        script = _render("page.js")
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        return _render("page.html", page=self, script=Markup(script), digest=digest)


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values, version=__version__)


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("recproof.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
