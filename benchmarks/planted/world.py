"""A healthy log and model, and the way to declare a fault in them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

import recproof as rp
from recproof.data.calendar import DAY
from recproof.models.fitted import Fitted

ALS = "als:factors=32,sweeps=8"
_TOPICS = r"\b(BAG|CHRISTMAS|CAKE|HEART|CARD|SIGN|CANDLE|MUG|WRAP|CLOCK)\b"


@dataclass(eq=False)
class World:
    """One seeded run's log, with an ALS model fitted for its last fold."""

    log: rp.Log
    seed: int
    cache: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def shop(cls, seed: int) -> "World":
        return cls(rp.simulate(users=4_000, items=500, events=120_000, seed=seed).log, seed)

    @classmethod
    def online_retail(cls, log: rp.Log, seed: int) -> "World":
        """The log as it stood on a random day of its last four months."""
        end = log.end - int(np.random.default_rng(seed).integers(120)) * DAY
        coded = log.coded[log.between(log.first, end + DAY)]
        return cls(replace(log, coded=coded), seed)

    @property
    def cutoff(self) -> datetime:
        return self.log.end - 30 * DAY

    def pick(self, count: int, share: float) -> np.ndarray:
        """Marks a share of `count` things, rounded up."""
        return np.random.default_rng(self.seed).permutation(count) < share * count

    def marks(self, count: int, share: float) -> pl.Expr:
        """The same, for the rows of a table."""
        return pl.lit(pl.Series(self.pick(count, share)))

    def fit(self, model: str = ALS, late: int = 0) -> Fitted:
        """A model of the 90 days before the cutoff, and of `late` days after it."""
        if (model, late) not in self.cache:
            window = {"train": 90 + late, "until": self.cutoff + late * DAY, "seed": self.seed}
            self.cache[model, late] = rp.fit(self.log, model, repeats="allow", **window)
        return self.cache[model, late]

    @cached_property
    def lists(self) -> pl.DataFrame:
        """The healthy model's lists, as a batch job would export them, for the users who return."""
        fitted, judged = self.fit(), self.log.coded[self.log.between(self.cutoff, self.log.end)]
        users = self.log.user_ids.gather(judged["user"].unique().sort())
        return fitted.recommend(users.filter(users.is_in(fitted.train.user_ids.implode()))).drop(
            "score"
        )

    def some_users(self, share: float, among: pl.Series | None = None) -> pl.Expr:
        """Marks the rows of a share of the users."""
        users = self.lists["user"].unique(maintain_order=True)
        users = users if among is None else users.filter(users.is_in(among.implode()))
        return pl.col("user").is_in(users.filter(self.pick(len(users), share)).implode())

    def check(
        self,
        check: Any,
        log: rp.Log | None = None,
        folds: int = 1,
        settings: dict[str, Any] | None = None,
        **models: Any,
    ) -> Any:
        """The first finding of a check. A model may be a table of lists for the cutoff."""
        for label, model in models.items():
            if isinstance(model, pl.DataFrame):
                models[label] = model.with_columns(cutoff=self.cutoff)
        split = rp.Rolling(folds=folds, repeats="allow")
        settings = {"split": split, "seed": self.seed, "metrics": "ndcg@10", **(settings or {})}
        if "current" not in models:
            settings["baseline"] = "candidate"
        return rp.check(log or self.log, models, check, **settings).findings[0]

    def with_events(self, coded: pl.DataFrame) -> rp.Log:
        return replace(self.log, coded=coded.sort("time", maintain_order=True))


def with_item_table(log: rp.Log) -> rp.Log:
    """Online Retail has none. An item dates from its first sale, and its topic is in its title."""
    items = log.coded.group_by("item").agg(
        released=pl.col("time").min(), category=pl.col("Description").first().str.extract(_TOPICS)
    )
    return replace(log, items=items.sort("item").drop("item"))


@dataclass(frozen=True)
class Fault:
    """`plant(world, size)` gives the check's finding. A size of 0 plants nothing.

    The first size is the realistic one, and the rest are smaller.
    """

    words: str
    sizes: tuple[float, ...]
    plant: Callable[[World, float], rp.Finding]


FAULTS: list[Fault] = []


def fault(words: str, *sizes: float) -> Callable[[Any], None]:
    """Declare a fault. `words` has a place for its size."""
    return lambda plant: FAULTS.append(Fault(words, sizes or (1,), plant))


def naming(finding: rp.Finding, text: str, size: float) -> rp.Finding:
    """A finding counts as a catch only if it names the fault."""
    named = not size or text in " ".join([finding.message, *finding.examples])
    return finding if named else replace(finding, status="pass")
