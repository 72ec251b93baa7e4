"""Reading a report's figures back out of its HTML, with none of the code that wrote them."""

import csv
import html
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

_FIGURE = re.compile(r'<figure data-name="(.*?)"(.*?)</figure>', re.DOTALL)
_DOWNLOAD = re.compile(r'href="data:text/csv;charset=utf-8,(.*?)"')
# A value in a table, or one that a chart shows on hovering.
_VALUE = re.compile(r'<td class="(?:figure|remark|right)".*?</td>|</span><b>.*?</small>', re.DOTALL)
_NUMBER = re.compile(r"(?<![\w@.])[−+]?\d[\d,]*(?:\.(\d+))?(%?)")


@dataclass
class Audit:
    """How many numbers were compared, and those that had no match."""

    downloaded: int
    shown: int
    wrong: list[str]


def downloads(page: str) -> Iterator[tuple[str, list[dict[str, Any]], str]]:
    """Each figure's name, the rows of its CSV, and its HTML."""
    for name, body in _FIGURE.findall(page):
        text = unquote(html.unescape(_DOWNLOAD.findall(body)[0])).removeprefix("\ufeff")
        rows = csv.DictReader(io.StringIO(text, newline=""), quoting=csv.QUOTE_NONNUMERIC)
        yield html.unescape(name), list(rows), body


def audit(page: str, record: dict[str, Any]) -> Audit:
    """Each number in a figure's CSV must be one in `--json` exactly, and each one that the
    figure shows must be one of its CSV's, rounded."""
    known, found = set(_numbers(record)), Audit(0, 0, [])
    for name, rows, body in downloads(page):
        own = set(_numbers(rows))
        counters = {row["trial"] for row in rows if "trial" in row}
        found.downloaded += len(own)
        found.wrong += [f"{name}: {number} in its CSV" for number in own - known - counters]
        for cell in _VALUE.findall(body):
            words = html.unescape(re.sub("<.*?>", " ", re.sub("<small>at .*", "", cell)))
            for number in _NUMBER.finditer(words.replace("< 0.001", "")):
                found.shown += 1
                if not any(rounds_to(value, number[0]) for value in own):
                    found.wrong.append(f"{name}: {number[0]}")
    return found


def rounds_to(value: float, text: str) -> bool:
    """Whether `text`, such as `−9.8%`, is `value` at the precision that it is written to."""
    digits = text.replace("−", "-").replace(",", "").removesuffix("%")
    half = 0.5 / 10 ** len(digits.partition(".")[2])
    return abs(value * (100 if text.endswith("%") else 1) - float(digits)) <= half * (1 + 1e-9)


def _numbers(value: Any) -> Iterator[float]:
    if isinstance(value, dict | list):
        for one in value.values() if isinstance(value, dict) else value:
            yield from _numbers(one)
    elif isinstance(value, int | float):
        yield float(value)
