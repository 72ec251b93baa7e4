"""Whether training labels say what users like."""

from typing import ClassVar

import numpy as np
import polars as pl

from recproof.arrays import Array, Floats
from recproof.checks.base import ModelCheck, Share
from recproof.checks.columns import numbers
from recproof.checks.evidence import Evidence, Fit
from recproof.display import percent
from recproof.errors import Undefined, unknown
from recproof.finding import Finding

_FEWEST_EVENTS = 200


class LengthBias(ModelCheck):
    """Positive labels don't merely track an item's length.

    The labels are those of the model's objective, or else the events that count as hits. It
    compares their share among the shortest quarter of events and among the longest.
    """

    name: ClassVar[str] = "length-bias"
    group: ClassVar[str] = "objective"
    by_default = "blocks"
    remedy = "Label watch time against items of the same length, as `watch=relative` does."

    length: str | None = None
    """The column of lengths, in the log or the item table. By default, the objective's."""
    limit: Share = 0.5
    """How far the lower share may fall short of the higher, as a share of that."""

    def judge(self, label: str, evidence: Evidence) -> Finding:
        liked, lengths = self._labels(evidence.latest(label), evidence)
        known = np.isfinite(lengths)
        liked, lengths = liked[known], lengths[known]
        if len(liked) < _FEWEST_EVENTS or liked.all() or not liked.any():
            raise Undefined(
                f"it needs {_FEWEST_EVENTS} events with a length, some of them positive"
            )
        low, high = np.quantile(lengths, [0.25, 0.75])
        short, long = liked[lengths <= low].mean(), liked[lengths >= high].mean()
        message = (
            f"{percent(short)} of events on items up to {low:,.4g} long are positive, and "
            f"{percent(long)} of those from {high:,.4g}."
        )
        return self.at_most(abs(short - long) / max(short, long, 1e-12), self.limit, message)

    def _labels(self, fit: Fit, evidence: Evidence) -> tuple[Array, Floats]:
        """Whether each training event is positive, and its item's length."""
        events, items, model = fit.train.coded, fit.train.items, fit.fitted
        while not hasattr(model, "labeller") and hasattr(model, "base"):
            model = model.base
        labeller = getattr(model, "labeller", None)
        if self.length is None:
            if labeller is None or labeller.watching is None:
                raise Undefined("it needs an objective that goes by watch time, or `length`")
            lengths = labeller.watching.times(events)[1]
        elif self.length in events.columns:
            lengths = numbers(events[self.length]).to_numpy()
        elif items is not None and self.length in items.columns:
            lengths = numbers(items[self.length]).gather(events["item"]).to_numpy()
        else:
            raise unknown(
                "length column", self.length, [*events.columns, *pl.DataFrame(items).columns]
            )
        if labeller:
            return labeller.weights(events) > 0, lengths
        if evidence.plan is None or evidence.plan.relevance.hit is None:
            raise Undefined("every event counts as positive")
        return events.select(evidence.plan.relevance.hit).to_series().to_numpy(), lengths
