"""Judging lists or predictions that already exist against a table of truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from recproof.arrays import Floats
from recproof.data.codes import positions
from recproof.data.ids import as_text, encode_ids
from recproof.data.lists import OUTSIDE, Lists
from recproof.data.overlap import Overlap
from recproof.data.rankings import Rankings
from recproof.data.reading.attributes import Attributes
from recproof.data.reading.source import Source
from recproof.data.relevance import require_types
from recproof.data.train import Train
from recproof.errors import InputError, unknown
from recproof.evaluation.given import Answers, GivenExaminer
from recproof.evaluation.marking import Marking
from recproof.evaluation.papers import Exam
from recproof.evaluation.rules import Judging
from recproof.evaluation.scoreboard import Scoreboard
from recproof.evaluation.slicing import Slicing, protected_groups
from recproof.evaluation.tally import Tally, merge
from recproof.metrics import Asked
from recproof.metrics.context import Protected
from recproof.metrics.registry import list_length, pair_kinds
from recproof.result.result import Result


@dataclass(frozen=True, eq=False)
class Batch:
    """All the rows of some users, or of everyone. Without a history, `train` is a catalogue."""

    lists: Mapping[str, Source]
    truth: Source
    train: Train
    users: Attributes | None


@dataclass(frozen=True, eq=False)
class Scoring:
    """What is the same for every batch. `ratings` are the truth's lowest and highest."""

    board: Scoreboard
    rules: Judging
    slicing: Slicing
    protected: Protected | None
    items: Attributes | None
    ratings: pl.Series

    @classmethod
    def of(
        cls,
        labels: Sequence[str],
        metrics: Sequence[Asked],
        by: Sequence[str],
        rules: Judging,
        users: Attributes | None,
        items: Attributes | None,
        has_history: bool,
        ratings: pl.Series,
    ) -> Self:
        if rules.baseline not in (None, *labels):
            raise unknown("baseline", str(rules.baseline), labels)
        tables = users.table if users else None, items.table if items else None
        own = ["user", "item", *["segment", "popularity", "repeat"] * has_history]
        slicing = Slicing.of(by, own, *tables)
        board = Scoreboard(metrics, labels, False, slicing.families)
        return cls(
            board, rules, slicing, protected_groups(rules.protected, *tables), items, ratings
        )

    def judge(self, batch: Batch, tally: Tally, last: bool = True) -> Tally:
        """Add a batch to the tally. Every user with something relevant is scored, and a missing
        list scores 0. Exposure waits for the `last` batch."""
        board, answers = self.board, self._answers(batch.truth, batch.train)
        k = list_length(board.metrics)
        examiner = GivenExaminer(
            answers, batch.train, batch.users, self.items, self.slicing, self.protected, k
        )
        reads = pair_kinds(board.metrics)
        exam = examiner.exam(board.judges_lists, reads)
        if batch.users:
            shared = Overlap.of(batch.users.ids, answers.user_ids)
            merge(tally.overlaps, {("user", batch.users.source, batch.truth.name): shared})
        marking = Marking(board, exam, tally)
        for label, source in batch.lists.items():
            if board.judges_lists:
                lists = _matched(_one_set(source, self.rules, tally), exam, answers, tally)
                marking.add(label, lists, lists)
            scores = _scores(source, answers, tally) if reads else np.empty(0)
            for kind in reads:
                marking.add_pairs(label, kind, scores[examiner.rows[kind]])
        marking.end()
        if last:
            marking.exposures.settle()
        tally.counts["input"]["used"] += len(batch.truth.table) - answers.set_aside.total()
        tally.counts["event types"].update(answers.event_types)
        tally.counts["set aside"].update(batch.truth.set_aside + answers.set_aside)
        return tally

    def result(self, batch: Batch, tally: Tally) -> Result:
        """Of a tally that holds every batch. Any of them will do for the tables' names."""
        board, rules, truth, users = self.board, self.rules, batch.truth, batch.users
        counts_hits = board.judges_lists or board.reading("labels")
        if counts_hits and (types := sorted(tally.counts["event types"])):
            require_types(types, rules.relevant, truth.name)
        if not tally.counts["input"]["used"]:
            raise InputError(
                f"{truth.name} has nothing relevant: no row with a user, an item and a "
                "gain above 0."
            )
        for lists in batch.lists.values():
            _require_one_cutoff(lists.name, len(tally.counts[f"cutoffs of {lists.name}"]))
        for (role, source, other), overlap in tally.overlaps.items():
            if role != "item" or not overlap.may_be_chance:
                overlap.require(role, source, other)
        self._withdraw_undefined(tally)
        description = (
            "Lists as given, never filled." if board.judges_lists else "Predictions as given."
        )
        if counts_hits:
            answers = self._answers(replace(truth, table=truth.table.clear()), batch.train)
            description += f" Hits: {answers.description}."
        baseline = rules.baseline or board.models[0]
        protocol = {
            "split": "given",
            **rules.model_dump(mode="json"),
            "folds": 1,
            "repeats": "allow",
            "fill": False,
            "baseline": baseline,
            "models": {label: source.name for label, source in batch.lists.items()},
            "description": description + rules.remarks,
        }
        used, set_aside = tally.counts["input"]["used"], tally.counts["set aside"]
        accounting = {
            "source": truth.name,
            "rows": used + set_aside.total(),
            "used": used,
            "set_aside": dict(set_aside),
        }
        attributes = users.with_ids if users else None
        return board.result(tally, protocol, accounting, baseline, attributes, [])

    def _withdraw_undefined(self, tally: Tally) -> None:
        """A figure that is undefined for one bucket, as when its scores aren't probabilities, is
        undefined for them all."""
        for metric, model in tally.reasons:
            place, terms = self.board.models.index(model), tally.terms.get(metric, 0)
            tally.drawings.pop(("confusion", metric, model), None)
            for sums in tally.slices.values():
                if metric in sums.moments and not sums.of_items:
                    sums.moments[metric].means[place * terms : (place + 1) * terms] = 0

    def _answers(self, truth: Source, train: Train) -> Answers:
        return Answers.of(truth, train.item_ids, self.rules, self.ratings)


def _scores(source: Source, answers: Answers, tally: Tally) -> Floats:
    """The score of each row of the truth; NaN for one that has none."""
    table, truth = source.table, answers.source
    if "score" not in table.columns:
        raise InputError(
            f"{source.name} has only ranks, and the rating and classification metrics need more.\n"
            "Add a column named score or prediction."
        )
    scores = table["score"].cast(pl.Float64).to_numpy()
    name = "user-item pair", source.name, truth.name
    samples = (
        [str(row) for row in one.select("user", "item")[:2].rows()] for one in (table, truth.table)
    )
    overlap = Overlap(len(table) > 0, *samples)
    if table is truth.table or all(
        table[role].equals(truth.table[role]) for role in ("user", "item")
    ):
        merge(tally.overlaps, {name: overlap})
        return scores
    codes = []
    for role, known in (("user", answers.user_ids), ("item", answers.item_ids)):
        rows, ids = encode_ids(table[role], f"the {role} column of {source.name}")
        codes.append(np.append(positions(ids, known), -1)[rows])
    judged = (codes[0] >= 0) & (codes[1] >= 0)
    pairs = pl.DataFrame({"pair": (codes[0] * 2**32 + codes[1])[judged], "score": scores[judged]})
    pairs = pairs.unique()
    if pairs["pair"].n_unique() < len(pairs):
        raise InputError(f"{source.name} has two scores for one user and item. Keep one of them.")
    places = positions(pl.Series(answers.users * np.int64(2**32) + answers.items), pairs["pair"])
    merge(tally.overlaps, {name: replace(overlap, shared=bool(places.max(initial=-1) >= 0))})
    return np.append(pairs["score"].to_numpy(), np.nan)[places]


def _require_one_cutoff(source: str, cutoffs: int) -> None:
    if cutoffs > 1:
        raise InputError(
            f"{source} has lists for several cutoffs, and score judges one set of lists.\n"
            f"Backtest them instead: recproof evaluate LOG -m {source}"
        )


def _one_set(source: Source, rules: Judging, tally: Tally) -> Rankings:
    table = source.table
    if "cutoff" in table.columns:
        cutoffs = table["cutoff"].unique()
        _require_one_cutoff(source.name, len(cutoffs))
        tally.counts[f"cutoffs of {source.name}"].update(map(str, cutoffs))
    if rules.convention == "trec_eval" and "rank" not in table.columns:
        # trec_eval orders tied scores by id, highest first.
        ids = as_text(table["item"], source.name)
        table = table.sort("score", ids, descending=True).with_row_index("rank")
    return Rankings.of(table, source.name, rules.seed)


def _matched(rankings: Rankings, exam: Exam, answers: Answers, tally: Tally) -> Lists:
    """The lists of the scored users. Those without one, and lists without a user, are counted."""
    users = positions(exam.request.users, rankings.user_ids)
    items = positions(rankings.item_ids, exam.truth.item_ids)
    found, source, truth = int(np.count_nonzero(users >= 0)), rankings.source, answers.source.name
    overlaps = {
        ("user", source, truth): Overlap.of(rankings.user_ids, answers.user_ids, found > 0),
        ("item", source, truth): Overlap.of(
            rankings.item_ids, answers.item_ids, (items >= 0).any()
        ),
    }
    merge(tally.overlaps, overlaps)
    tally.counts["misses"][f"users with no list in {source}"] += len(users) - found
    tally.counts["left out"][f"lists in {source} with no truth"] += len(rankings.user_ids) - found
    codes = np.where(items < 0, np.int32(OUTSIDE), items)
    k, lengths = exam.request.k, rankings.items.lengths[users[users >= 0]]
    tally.counts["misses"][f"empty slots up to {k} in {source}"] += int(
        np.maximum(k - lengths, 0).sum()
    )
    return Lists(rankings.top(users, codes, k))
