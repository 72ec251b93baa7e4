"""Figures as words, and tables as text, Markdown and HTML. Users' text stays text in each."""

import html
import math
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

MISSING = "n/a"
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$]")


def printable(text: str) -> str:
    """`text` with the control characters that a terminal would obey spelt out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def markdown_text(text: str) -> str:
    """`text` on one line, with nothing that Markdown would read as markup."""
    return _MARKDOWN.sub(r"\\\g<0>", printable(text).replace("\n", " "))


def number(value: float | None, like: float | None = None) -> str:
    """Four decimals for rates and fewer for larger values; `like` sets the size to judge by."""
    if value is None:
        return MISSING
    size = abs(value if like is None else like)
    decimals = 4 if size < 1 else max(0, 3 - int(math.log10(size)))
    return f"{value:,.{decimals}f}"


def percent(share: float | None, signed: bool = False) -> str:
    """A share as a percentage with one decimal."""
    return MISSING if share is None else f"{share:{'+' if signed else ''},.1%}"


def counted(count: int, noun: str) -> str:
    """`1 fold`, `1,200 folds`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def with_interval(row: Mapping[str, Any]) -> str:
    """`0.1016 ±0.0071`. An interval that was cut at a bound shows its longer side."""
    if row["low"] is None:
        return number(row["value"])
    margin = max(row["high"] - row["value"], row["value"] - row["low"])
    return f"{number(row['value'])} ±{number(margin, like=row['value'])}"


def tally(title: str, counts: Mapping[str, int]) -> str:
    """A sentence to append that lists the counts above 0, or nothing if there are none."""
    parts = [f"{reason} {count:,}" for reason, count in counts.items() if count]
    return f" {title}: {'; '.join(parts)}." if parts else ""


def rows_used(source: Mapping[str, Any], detail: str = "") -> str:
    """What became of a source's rows."""
    used = f"{source['used']:,} of {counted(source['rows'], 'row')} used from {source['source']}"
    return f"{used}{detail}.{tally('Set aside', source['set_aside'])}"


def summary_of(documented: object) -> str:
    """A docstring's first paragraph, on one line."""
    return " ".join(re.split(r"\n\s*\n", documented.__doc__ or "")[0].split())


def labelled(label: str, text: str) -> str:
    """A paragraph with its label in the margin."""
    margin = f"{label:<11} "
    return textwrap.fill(
        printable(text),
        100,
        initial_indent=margin,
        subsequent_indent=" " * len(margin),
        break_on_hyphens=False,
        break_long_words=False,
    )


@dataclass(frozen=True)
class Table:
    """Cells that are already words. The first `labels` columns align left, the rest right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1

    def text(self) -> str:
        lines = [
            [printable(cell).replace("\n", " ") for cell in row]
            for row in (self.header, *self.rows)
        ]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join(
                cell.ljust(width) if index < self.labels else cell.rjust(width)
                for index, (cell, width) in enumerate(zip(line, widths, strict=True))
            ).rstrip()
            for line in lines
        )

    def markdown(self) -> str:
        rule = ["---" if index < self.labels else "--:" for index in range(len(self.header))]
        header, *rows = (list(map(markdown_text, row)) for row in (self.header, *self.rows))
        return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))

    def html(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells)

        body = "".join(f"<tr>{line('td', row)}</tr>" for row in self.rows)
        return (
            f"<table><thead><tr>{line('th', self.header)}</tr></thead><tbody>{body}</tbody></table>"
        )


@dataclass(frozen=True)
class Summary:
    """A result as labelled paragraphs, titled tables, then labelled paragraphs again."""

    preamble: Iterable[tuple[str, str]]
    tables: Iterable[tuple[str, Table]]
    conclusions: Iterable[tuple[str, str]]

    def text(self) -> str:
        head = "\n".join(labelled(*line) for line in self.preamble)
        body = [f"{printable(title)}\n{table.text()}" for title, table in self.tables]
        tail = "\n".join(labelled(*line) for line in self.conclusions)
        return "\n\n".join(part for part in (head, *body, tail) if part)

    def html(self) -> str:
        def paragraphs(lines: Iterable[tuple[str, str]]) -> str:
            return "".join(f"<p><b>{html.escape(a)}</b> {html.escape(b)}</p>" for a, b in lines)

        body = "".join(f"<h4>{html.escape(title)}</h4>{one.html()}" for title, one in self.tables)
        return paragraphs(self.preamble) + body + paragraphs(self.conclusions)


class Summarised(ABC):
    """Prints as its `summary`, in a terminal and in a notebook."""

    @abstractmethod
    def summary(self) -> Summary:
        """It in words and tables."""

    def __repr__(self) -> str:
        return self.summary().text()

    def _repr_html_(self) -> str:
        return self.summary().html()
