"""Turning events into training labels. A label is a weight, and 0 means "not liked"."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field, NonNegativeFloat

from recproof.arrays import Floats
from recproof.data.history import History
from recproof.data.names import column_called
from recproof.data.train import Train
from recproof.errors import InputError, examples, unknown
from recproof.settings import Settings

# The column of labels. No column of a user's log, such as a parcel's `weight`, may pass for it.
WEIGHT = "recproof_weight"
_MOST_BANDS, _EVENTS_PER_BAND = 50, 100


@dataclass(frozen=True, eq=False)
class WatchBars:
    """The watch time that an event must reach, which depends on its item's length.

    Attributes:
        watch_time: The column of watch times.
        length: The column of lengths, read from the events where they have it.
        item_lengths: Each catalogue item's length, for events that lack it.
        share: The share of its length that makes an item watched, if there are no bands.
        bands: Each band of lengths' lower edge, bar, and weight for a time just on the bar.
    """

    watch_time: str
    length: str
    item_lengths: Floats
    share: float
    bands: Floats | None = None

    def times(self, events: pl.DataFrame) -> tuple[Floats, Floats]:
        """Each event's watch time, and its item's length."""
        lengths = _numbers(events, self.length)
        lengths = np.where(np.isnan(lengths), self.item_lengths[events["item"].to_numpy()], lengths)
        return _numbers(events, self.watch_time), np.where(lengths > 0, lengths, np.nan)

    def weights(self, events: pl.DataFrame) -> Floats:
        watched, lengths = self.times(events)
        if self.bands is None:
            return np.where(watched >= self.share * lengths, 1.0, 0.0)
        edges, bars, on_bar = self.bands
        band = np.searchsorted(edges[1:], lengths, side="right")
        return np.where(
            lengths > 0, (watched > bars[band]) + (watched == bars[band]) * on_bar[band], 0
        )

    def by_band(self, events: pl.DataFrame) -> "WatchBars":
        """Bars that the same share of events passes at every length."""
        watched, lengths = self.times(events)
        known = np.isfinite(watched) & np.isfinite(lengths)
        if not known.any():
            return self
        watched, lengths = watched[known], lengths[known]
        count = int(np.clip(len(lengths) // _EVENTS_PER_BAND, 1, _MOST_BANDS))
        edges = np.unique(np.quantile(lengths, np.arange(count) / count, method="lower"))
        bands, places = [], np.searchsorted(edges[1:], lengths, side="right")
        for place, edge in enumerate(edges):
            times = watched[places == place]
            bar = np.quantile(times, self.share, method="inverted_cdf")
            # Short items are often watched whole. Such ties share what is left of the quota.
            bands.append((edge, bar, (np.mean(times <= bar) - self.share) / np.mean(times == bar)))
        return replace(self, bands=np.array(bands).T)


@dataclass(frozen=True, eq=False)
class Labeller:
    """Label rules, with whatever they learnt from a training window."""

    by_event: dict[str, float]
    min_rating: float | None
    watching: WatchBars | None

    def weights(self, events: pl.DataFrame) -> Floats:
        """Each event's label, times any that an outer objective gave it.

        A rule is passed over if no event has a value for it, as in a bare list of items.
        """
        weights = np.nan_to_num(_numbers(events, WEIGHT), nan=1)
        if self.by_event and _has_values(events, "event"):
            types = events["event"].cast(pl.String)
            weights *= types.replace_strict(self.by_event, default=0.0).to_numpy()
        if self.min_rating is not None and _has_values(events, "rating"):
            weights *= events["rating"].to_numpy() >= self.min_rating
        if self.watching and _has_values(events, self.watching.watch_time):
            weights *= self.watching.weights(events)
        return weights

    def window(self, train: Train) -> Train:
        """The same users and catalogue, with only the liked events and their weights."""
        weights = self.weights(train.coded)
        liked = weights > 0
        if not liked.any():
            raise InputError("The objective leaves no event to train on. Loosen its rules.")
        coded = train.coded.with_columns(pl.Series(WEIGHT, weights)).filter(liked)
        seen = None if train.makes_seen is None else train.makes_seen[liked]
        return replace(train, coded=coded, makes_seen=seen)

    def history(self, history: History) -> History:
        """The same for events that the window doesn't hold."""
        weights = self.weights(history.source)
        liked = history.events.where(weights[history.events.values] > 0)
        source = history.source.with_columns(pl.Series(WEIGHT, weights))
        return replace(history, source=source, events=liked)


class Labels(Settings):
    """Rules for which events train a model, and how much each counts. They multiply."""

    events: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """A weight for each event type. Types that are left out don't train."""
    min_rating: float | None = None
    """Only ratings of at least this much train."""
    watch: Literal["completion", "relative"] | None = None
    """`completion` likes an item watched to `threshold` of its length, which favours short ones.
    `relative` likes one watched longer than `threshold` of the events on items as long."""
    threshold: float = Field(0.5, gt=0, le=1)
    """The share that `watch` goes by."""
    watch_time: str = "watch_time"
    """The log's column of watch times."""
    length: str = "duration"
    """The column of item lengths, in the log or the item table, in the same unit."""

    def labeller(self, train: Train) -> Labeller:
        """Check the rules against a window, and learn what they need from it."""
        events = train.coded
        by_event = {name.strip().lower(): weight for name, weight in self.events.items()}
        kind = events.schema.get("event")
        types = kind.categories.to_list() if isinstance(kind, pl.Enum) else []
        for name in by_event:
            if name not in types:
                raise unknown("event type", name, types)
        if self.min_rating is not None and not _has_values(events, "rating"):
            raise InputError("min_rating needs ratings. Name their column with --rating.")
        return Labeller(by_event, self.min_rating, self._watch_bars(train) if self.watch else None)

    def _watch_bars(self, train: Train) -> WatchBars:
        items = pl.DataFrame([train.item_ids]) if train.items is None else train.items
        watch_time = _column("watch_time", self.watch_time, train.coded.columns)
        length = _column("length", self.length, list(train.coded.schema | items.schema))
        if not _has_values(train.coded, watch_time):
            raise InputError(f"No training event has a value in the column {watch_time}.")
        bars = WatchBars(watch_time, length, _numbers(items, length), self.threshold)
        return bars.by_band(train.coded) if self.watch == "relative" else bars


def _column(setting: str, name: str, columns: list[str]) -> str:
    if (found := column_called(name, columns)) is None:
        raise unknown(f"{setting} column", name, columns)
    return found


def _has_values(events: pl.DataFrame, column: str) -> bool:
    return column in events.columns and events[column].null_count() < len(events)


def _numbers(table: pl.DataFrame, column: str) -> Floats:
    if column not in table.columns:
        return np.full(len(table), np.nan)
    if not table[column].dtype.is_numeric():
        cells = table[column].cast(pl.String, strict=False).drop_nulls()
        odd = cells.filter(~cells.cast(pl.Float64, strict=False).is_finite().fill_null(False))
        found = f"It has: {examples(odd)}" if len(odd) else "Some of its cells hold text."
        raise InputError(f"The column {column} must hold numbers, such as seconds. {found}")
    return table[column].cast(pl.Float64).to_numpy()
