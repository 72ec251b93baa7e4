"""Judging lists or predictions that already exist against a table of truth."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from recproof.arrays import Codes, Floats
from recproof.data.codes import positions
from recproof.data.ids import as_text, encode_ids
from recproof.data.lists import OUTSIDE, Lists
from recproof.data.rankings import Rankings
from recproof.data.reading.attributes import Attributes
from recproof.data.reading.sources import Source
from recproof.data.train import Train
from recproof.errors import InputError, examples, unknown
from recproof.evaluation.given import Answers, GivenExaminer
from recproof.evaluation.papers import Exam
from recproof.evaluation.rules import Judging
from recproof.evaluation.scoreboard import Scoreboard
from recproof.metrics import Asked
from recproof.metrics.registry import list_length
from recproof.result.result import Result

_TOO_MANY_TO_MISS = 10


def score_lists(
    lists: Mapping[str, Source],
    truth: Source,
    train: Train,
    users: Attributes | None,
    metrics: Sequence[Asked],
    by: Sequence[str],
    rules: Judging,
    items: Attributes | None = None,
) -> Result:
    """Every user with something relevant is scored, and a missing list scores 0."""
    baseline = rules.baseline or next(iter(lists))
    if baseline not in lists:
        raise unknown("baseline", baseline, lists)
    answers = Answers.of(truth, train.item_ids, rules)
    examiner = GivenExaminer(answers, train, users, items, by, list_length(metrics))
    board = Scoreboard(metrics, list(lists), False, examiner.slicing.families)
    reads = list(dict.fromkeys(asked.metric.reads for asked in metrics if asked.metric.of_pairs))
    exam = examiner.exam(board.judges_lists, reads)
    matched = {
        label: _matched(_one_set(source, rules), exam, answers.user_ids, truth.name)
        for label, source in lists.items()
        if board.judges_lists
    }
    board.begin(exam)
    for label, source in lists.items():
        if label in matched:
            given = matched.pop(label)
            board.add(label, given, given)
        scores = _scores(source, answers) if reads else np.empty(0)
        for kind in reads:
            board.add_pairs(label, kind, scores[examiner.rows[kind]])
    board.end()

    description = "Lists as given, never filled." if board.judges_lists else "Predictions as given."
    if board.judges_lists or "labels" in reads:
        description += f" Hits: {answers.description}."
    protocol = {
        "split": "given",
        **rules.model_dump(mode="json"),
        "folds": 1,
        "repeats": "allow",
        "fill": False,
        "baseline": baseline,
        "models": {label: source.name for label, source in lists.items()},
        "description": description + rules.remarks,
    }
    source = {
        "source": truth.name,
        "rows": len(truth.table) + truth.set_aside.total(),
        "used": len(truth.table) - answers.set_aside.total(),
        "set_aside": dict(truth.set_aside + answers.set_aside),
    }
    attributes = pl.DataFrame([users.ids.alias("user"), *users.table]) if users else None
    return board.result(protocol, source, baseline, attributes, [])


def _scores(source: Source, answers: Answers) -> Floats:
    """The score of each row of the truth; NaN for one that has none."""
    table, truth = source.table, answers.source
    if "score" not in table.columns:
        raise InputError(
            f"{source.name} has only ranks, and the rating and classification metrics need more.\n"
            "Add a column named score or prediction."
        )
    scores = table["score"].cast(pl.Float64).to_numpy()
    if table is truth.table or all(
        table[role].equals(truth.table[role]) for role in ("user", "item")
    ):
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
    if places.max() < 0:
        ours, theirs = (
            examples(one.select("user", "item").head(2).rows()) for one in (table, truth.table)
        )
        raise InputError(
            f"No pair of user and item in {source.name} appears in {truth.name}.\n"
            f"  {source.name} has: {ours}    {truth.name} has: {theirs}\n"
            "Export the same ids in both."
        )
    return np.append(pairs["score"].to_numpy(), np.nan)[places]


def _one_set(source: Source, rules: Judging) -> Rankings:
    if "cutoff" in source.table.columns and source.table["cutoff"].n_unique() > 1:
        raise InputError(
            f"{source.name} has lists for several cutoffs, and score judges one set of lists.\n"
            f"Backtest them instead: recproof evaluate LOG -m {source.name}"
        )
    table = source.table
    if rules.convention == "trec_eval" and "rank" not in table.columns:
        # trec_eval orders tied scores by id, highest first.
        ids = as_text(table["item"], source.name)
        table = table.sort("score", ids, descending=True).with_row_index("rank")
    return Rankings.of(table, source.name, rules.seed)


def _matched(rankings: Rankings, exam: Exam, everyone: pl.Series, truth: str) -> Lists:
    """The lists of the scored users. Those without one, and lists without a user, are counted."""
    users = positions(exam.request.users, rankings.user_ids)
    found = int(np.count_nonzero(users >= 0))
    shared = found > 0 or (positions(everyone, rankings.user_ids) >= 0).any()
    rankings.require_shared("user", shared, everyone, truth)
    items = positions(rankings.item_ids, exam.truth.item_ids)
    if _another_id_space(rankings.item_ids, items, exam.truth.item_ids):
        rankings.require_shared("item", False, exam.truth.item_ids, truth)
    exam.misses[f"users with no list in {rankings.source}"] = len(users) - found
    exam.left_out[f"lists in {rankings.source} with no truth"] = len(rankings.user_ids) - found
    codes = np.where(items < 0, np.int32(OUTSIDE), items)
    return Lists(rankings.top(users, codes, exam.request.k))


def _another_id_space(ours: pl.Series, places: Codes, theirs: pl.Series) -> bool:
    """A handful of items can all miss by chance; many can't, nor can ids of another shape."""
    if (places >= 0).any():
        return False

    def shapes(ids: pl.Series) -> set[str]:
        return set(ids.str.replace_all(r"\d+", "0").str.replace_all(r"\pL+", "a").unique())

    return min(len(ours), len(theirs)) >= _TOO_MANY_TO_MISS or not shapes(ours) & shapes(theirs)
