"""Any Python object with `fit` and either `recommend` or `scores`, as a model."""

import copy
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from recproof.arrays import Floats
from recproof.data.codes import positions
from recproof.data.ids import as_text
from recproof.data.lists import Lists
from recproof.data.log import Log
from recproof.data.rankings import Rankings
from recproof.data.reading.lists import read_lists, table_by_user
from recproof.data.reading.options import Reading
from recproof.data.reading.urls import expanded
from recproof.data.rows import Rows
from recproof.data.train import Request, Train
from recproof.errors import InputError, ModelError, blamed_on
from recproof.models.base import Model
from recproof.models.outside.frozen import Frozen, lists_for
from recproof.models.ranking import best_by_scores

_ANSWER = "the model's answer"


@dataclass(frozen=True, eq=False)
class FittedObject:
    """Turns whatever the user's fitted object answers into `Lists`."""

    fitted: Any

    def recommend(self, request: Request) -> Lists:
        with blamed_on(type(self.fitted).__name__):
            if not hasattr(self.fitted, "recommend"):
                return best_by_scores(request, self.fitted.scores)
            answer = self.fitted.recommend(request)
            if isinstance(answer, Lists):
                return answer
            table = _as_table(answer, request)
        if table.is_empty():
            return Lists.blank(len(request), request.k)
        rankings = Rankings.of(table, _ANSWER, request.train.seed)
        return lists_for(request, _permitted(rankings, request))


class FittedPredictor(FittedObject):
    """For an object with `predict(users, items)`, which gets one id of each for every pair."""

    def predict(self, request: Request, items: Rows) -> Floats:
        known, ratings = items.values >= 0, np.full(len(items.values), np.nan)
        users = request.users.gather(items.owners[known])
        with blamed_on(type(self.fitted).__name__):
            ids = request.train.item_ids.gather(items.values[known])
            ratings[known] = np.asarray(self.fitted.predict(users, ids), np.float64).reshape(
                len(ids)
            )
        return ratings


class PythonModel(Model):
    """Each fold fits a fresh copy of `template`, which is a class or an instance."""

    name: ClassVar[str] = "python"

    template: Any
    arguments: dict[str, Any] = Field(default_factory=dict)
    typed: str | None = None
    """The `module:name` that `template` was imported by."""

    @property
    def spec(self) -> str:
        kind = self.template if isinstance(self.template, type) else type(self.template)
        if not self.arguments:
            return self.typed or kind.__name__
        name = self.typed or f"{kind.__module__}:{kind.__qualname__}"
        return f"{name}:{','.join(f'{key}={_typed(one)}' for key, one in self.arguments.items())}"

    def with_settings(self, settings: Mapping[str, Any]) -> "PythonModel":
        """All are arguments for the class but `trained_until`, which makes it `Pretrained`."""
        arguments = self.arguments | dict(settings)
        fields: dict[str, Any] = dict(self)
        if "trained_until" in arguments:
            fields["trained_until"] = arguments.pop("trained_until")
        if arguments and not isinstance(self.template, type):
            raise InputError(
                f"{self.spec} is an object, so it can't be given {', '.join(arguments)}.\n"
                "Give its class instead, and take the settings in __init__."
            )
        kind = Pretrained if "trained_until" in fields else PythonModel
        fields["arguments"] = arguments
        return kind(**fields)

    def fit(self, train: Train) -> FittedObject:
        with blamed_on(self.spec):
            is_class = isinstance(self.template, type)
            given = {k: expanded(v) if isinstance(v, str) else v for k, v in self.arguments.items()}
            fresh = self.template(**given) if is_class else copy.deepcopy(self.template)
            fitted = fresh.fit(train)
        fitted = fresh if fitted is None else fitted
        if not (hasattr(fitted, "recommend") or hasattr(fitted, "scores")):
            raise ModelError(
                f"What {self.spec}.fit returned has no recommend or scores method.\n"
                "Return self from fit, and define one of the two."
            )
        return (FittedPredictor if hasattr(fitted, "predict") else FittedObject)(fitted)


class Pretrained(PythonModel, Frozen):
    """An object that learnt elsewhere, and says until when. Its `fit` only lines up the ids."""

    def cutoffs(self, log: Log) -> None:
        return None


def python_model(template: Any, **settings: Any) -> PythonModel:
    """The model for a user's class or object."""
    if hasattr(template, "trained_until"):
        return Pretrained(template=template, trained_until=template.trained_until, **settings)
    return PythonModel(template=template, **settings)


def _typed(argument: Any) -> str:
    """As it would be written in a spec."""
    text = argument if isinstance(argument, str) else json.dumps(argument, default=str)
    return f"({text})" if "," in text and not text.startswith("[") else text


def _as_table(answer: Any, request: Request) -> pl.DataFrame:
    """From a table, a mapping of user to items, or one sequence of items per user."""
    if hasattr(answer, "columns"):
        return read_lists(answer, _ANSWER, Reading()).table if len(answer) else pl.DataFrame()
    if isinstance(answer, Mapping):
        users = as_text(pl.Series(list(answer), strict=False), _ANSWER)
        answer = list(answer.values())
    elif isinstance(answer, Iterable) and len(answer := list(answer)) == len(request):
        users = request.users
    else:
        raise ModelError(
            f"recommend must return one list of item ids for each of the {len(request):,} users: "
            "as a dict by user, a list of lists, or a table of user, item and rank or score."
        )
    if any(isinstance(items, str) for items in answer):
        raise ModelError("recommend gave a user a string. Give each user a list of item ids.")
    blocked = 0 if request.blocked is None else int(request.blocked.sum())
    # A model may answer with the whole catalogue; only this much of it can reach a list.
    depths = np.append(request.excluded.lengths, 0)[positions(users, request.users)]
    lists = [
        items if isinstance(items, Mapping) else list(islice(items, request.k + blocked + depth))
        for items, depth in zip(answer, depths.tolist(), strict=True)
    ]
    return table_by_user(users, lists)


def _permitted(rankings: Rankings, request: Request) -> Rankings:
    """Drop excluded and blocked items before the cut, as for a built-in model."""
    width = len(request.train.item_ids)
    items = positions(rankings.item_ids, request.train.item_ids)[rankings.items.values]
    users = positions(rankings.user_ids, request.users)[rankings.items.owners]
    excluded = request.excluded.owners.astype(np.int64) * width + request.excluded.values
    barred = np.isin(users.astype(np.int64) * width + items, excluded)
    if request.blocked is not None:
        barred |= request.blocked[items]
    return replace(rankings, items=rankings.items.where(~barred | (items < 0)))
