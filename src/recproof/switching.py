"""A model that gives each segment the rival that served it best."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from recproof.arrays import Ints
from recproof.data.calendar import DAY, Days, days, midnight_before
from recproof.data.lists import Lists
from recproof.data.log import Log
from recproof.data.splits import Rolling
from recproof.data.train import Request, Train
from recproof.errors import InputError
from recproof.evaluation.backtest import backtest
from recproof.evaluation.plan import Plan
from recproof.evaluation.rules import Rules
from recproof.evaluation.segments import SEGMENTS, segment_places
from recproof.metrics import choose
from recproof.models.base import Recommender
from recproof.models.wrappers.base import Parts, Wrapper, in_groups
from recproof.settings import route


@dataclass(frozen=True, eq=False)
class Switched:
    """Places each user by the history in the request, so a live visitor need not stay cold.

    Attributes:
        places: Each segment's place in `models`.
        winners: Each segment's model, by its spec.
    """

    models: list[Recommender]
    places: Ints
    winners: dict[str, str]
    bounds: list[int]
    counted: str

    def recommend(self, request: Request) -> Lists:
        segments = segment_places(request.history, self.bounds, self.counted)
        return in_groups([one.recommend for one in self.models], self.places[segments], request)


class Switch(Wrapper):
    """Gives each segment the model that won it on earlier folds.

    Those folds lie wholly inside the training window, so the choice sees no future. A tie, or a
    segment with nobody in it, goes to the first model.
    """

    name: ClassVar[str] = "switch"

    models: Parts
    """The rivals."""
    metric: str = "ndcg@10"
    """What decides the winner."""
    folds: int = Field(2, ge=1, le=100)
    """How many earlier folds to judge on. Their horizons don't overlap."""
    horizon: Days | None = None
    """The length of each. By default, together they take the last third of the window."""

    def fit(self, train: Train) -> Switched:
        for_split, for_rules = route(train.judging, Rolling, Rules)
        rules = Rules(**for_rules, baseline="0", seed=train.seed)
        winners = self._winners(train, for_split, rules)
        needed, places = np.unique(list(winners.values()), return_inverse=True)
        return Switched(
            [self.models[place].fit(train) for place in needed],
            places,
            {segment: self.models[place].spec for segment, place in winners.items()},
            list(rules.segments),
            rules.segment_count,
        )

    def _winners(self, train: Train, for_split: dict[str, Any], rules: Rules) -> dict[str, int]:
        """Each segment's place in `models`."""
        tables = train.coded, train.user_ids, train.item_ids, train.users, train.items
        log = Log(*tables, "the training window")
        rivals = {str(place): model for place, model in enumerate(self.models)}
        split = self._earlier_folds(log, train).replace(**for_split)
        result = backtest(Plan.of(log, rivals, split, rules), choose(self.metric))
        measure = result.measures[0]
        rows = [row for row in result.rows("segment") if row["metric"] == measure.name]
        rows = [row for row in rows if row["value"] is not None]
        best_first = sorted(rows, key=lambda row: row["value"], reverse=measure.higher_is_better)
        best = {row["slice"]["segment"]: int(row["model"]) for row in reversed(best_first)}
        return {segment: best.get(segment, 0) for segment in SEGMENTS.categories}

    def _earlier_folds(self, log: Log, train: Train) -> Rolling:
        if not log.has("time"):
            raise InputError("switch needs times. Name their column with --time.")
        end = midnight_before(train.cutoff or log.end)
        span = end - midnight_before(log.first)
        horizon = (
            days(self.horizon) if self.horizon else max(span // DAY // (3 * self.folds), 1) * DAY
        )
        if span <= self.folds * horizon:
            raise InputError(
                f"switch has {span.days} days of training data, too few for {self.folds} folds of "
                f"{horizon.days}d.\nLengthen --train, or give switch fewer folds."
            )
        length, step = f"{(span - self.folds * horizon).days}d", f"{horizon.days}d"
        return Rolling(
            train=length, horizon=step, every=step, folds=self.folds, until=end.isoformat()
        )
