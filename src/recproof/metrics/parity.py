"""Whether the groups of a protected attribute are served alike."""

import numpy as np
import polars as pl

from recproof.arrays import Array, Floats
from recproof.data.codes import positions
from recproof.data.rows import Rows
from recproof.errors import Undefined
from recproof.metrics.accuracy import normalised_gain
from recproof.metrics.context import Protected
from recproof.metrics.judged import Judged
from recproof.metrics.registry import POSITIVE, RATE, Sums, metric


@metric(form="gap", higher_is_better=False, bounds=POSITIVE)
def statistical_parity(lists: Judged) -> Sums:
    """The gap between the protected groups that are served most and least; 0 is parity.

    A group of users is served at its hit rate. A group of items is served at its share of the
    slots over its share of the catalogue, so that 1 is its due.
    """
    return _served(lists)


@metric(form="ratio", bounds=RATE)
def disparate_impact(lists: Judged) -> Sums:
    """The rate of the protected group that is served least, over that of the one served most.

    The rates are those of `statistical_parity`. A common floor is 0.8, the four-fifths rule.
    """
    return _served(lists)


@metric(form="gap", higher_is_better=False, bounds=RATE)
def quality_gap(lists: Judged) -> Sums:
    """The gap in accuracy between the protected groups that fare best and worst.

    For groups of users it is in NDCG. For groups of items it is in the share of their relevant
    items that the lists find.
    """
    if _protected(lists).of_users:
        return _by_user_group(lists, np.nan_to_num(normalised_gain(lists, "linear")))
    relevant, groups = lists.truth.items, _members(lists, lists.request.train.items)
    groups = np.pad(groups, ((0, 0), (0, len(lists.truth.item_ids) - groups.shape[1])))
    found = (lists.total(group[relevant.values[lists.hit_place]]) for group in groups)
    return *found, *_in_each(groups, relevant), np.ones(len(lists))


def _served(lists: Judged) -> Sums:
    if _protected(lists).of_users:
        return _by_user_group(lists, lists.hit_count > 0)
    groups, eligible = _members(lists, lists.request.train.items), lists.context.eligible
    due = (lists.shown.lengths * group[eligible].mean() for group in groups)
    return *_in_each(groups, lists.shown), *due, np.ones(len(lists))


def _by_user_group(lists: Judged, values: Array) -> Sums:
    groups = _members(lists, lists.request.attributes)
    return *(group * values for group in groups), *groups, groups.sum(axis=0) > 0


def _in_each(groups: Array, items: Rows) -> list[Floats]:
    return [items.totals(group[items.values]) for group in groups]


def _members(lists: Judged, table: pl.DataFrame | None) -> Array:
    """Groups by rows of `table`, true for a member. A row may be in none, or in several."""
    assert table is not None
    protected = _protected(lists)
    labels = protected.grouping.members(table)
    members = np.zeros((len(protected.names), len(table)), np.bool_)
    members[positions(labels["label"], protected.names), labels["row"].to_numpy()] = True
    return members


def _protected(lists: Judged) -> Protected:
    if lists.context.protected is None:
        raise Undefined("it needs an attribute of users or items; name one with --protected")
    return lists.context.protected
