"""What the models that read attributes have in common."""

from typing import Annotated, Any

import polars as pl
from pydantic import BeforeValidator

from recproof.data.codes import rows_at
from recproof.data.features import Vocabulary
from recproof.data.log import DATES, RELEASED
from recproof.data.train import Request
from recproof.errors import ModelError


def _split(value: Any) -> Any:
    """Commas already part one setting from the next."""
    return [name.strip() for name in value.split("+")] if isinstance(value, str) else value


ColumnNames = Annotated[list[str] | None, BeforeValidator(_split)]


def require_features(vocabulary: Vocabulary, model: str) -> None:
    """For a model that has nothing else to go by."""
    if not vocabulary.width:
        raise ModelError(
            f"{model} goes by what items have in common, but they have no attributes to share.\n"
            "Give a table of their categories, text or vectors with --items."
        )


def user_table(request: Request) -> pl.DataFrame | None:
    """The users' attributes: the request's own, or else those that the window holds."""
    known = request.train.users
    if request.attributes is not None or known is None:
        return request.attributes
    return rows_at(known, request.rows)


def shared_features(table: pl.DataFrame | None) -> Vocabulary:
    """The features to learn from. A label of one or two rows says little beyond their ids.

    When an item is on sale is left out: a date of withdrawal may tell of sales after the cutoff.
    """
    unusable = set(DATES) - {RELEASED}
    names = [] if table is None else [name for name in table.columns if name not in unusable]
    return Vocabulary.learn(table, names, at_least=3)
