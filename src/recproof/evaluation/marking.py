"""Judging each model's answers to one exam, and entering the sums in a tally."""

from collections.abc import Callable
from functools import cache

import numpy as np

from recproof.arrays import Floats
from recproof.data.lists import Lists
from recproof.evaluation.exposures import Exposures
from recproof.evaluation.papers import Exam, PairExam, Paper
from recproof.evaluation.scoreboard import Scoreboard
from recproof.evaluation.sheets import Sheet, sheets_of
from recproof.evaluation.tally import Tally
from recproof.metrics import Asked, Judged, judge


class Marking:
    """One exam. Call `add` and `add_pairs` for each model, and then `end`.

    Args:
        counted: False if another tally, of other models, counts this exam's users and items.
    """

    def __init__(self, board: Scoreboard, exam: Exam, tally: Tally, counted: bool = True) -> None:
        self._board, self._exam, self._tally = board, exam, tally
        families = board.families_of(exam.labels)
        papers: dict[str, Paper] = {"lists": exam} if board.judges_lists else {}
        papers |= exam.pairs
        self._sheets: dict[str, list[Sheet]] = {}
        for place, (reads, paper) in enumerate(papers.items()):
            tally.counts["judged"][reads] += counted * len(paper.items)
            metrics = board.reading(reads)
            sheets = sheets_of(paper, exam.item_labels, families, metrics, counted and not place)
            self._sheets[reads] = list(sheets) if len(paper.request) else []
        for sheet in self._sheets.get("lists", [])[1:]:
            sheet.metrics = [asked for asked in sheet.metrics if asked in board.metrics]
        self.exposures = Exposures(board.reading("exposure"), exam, families, tally)
        tally.orders["repeat"] = ["repeat", "discovery"]
        tally.note_orders(exam.labels)
        tally.note_orders(exam.item_labels)
        if board.judges_lists and counted:
            tally.counts["left out"].update(exam.left_out)
            tally.counts["misses"].update(exam.misses)

    def add(self, model: str, lists: Lists, unfilled: Lists) -> Judged:
        """Judge one model's lists, and what they were before filling."""
        exam, items = self._exam, lists.items
        own = None if unfilled is lists or np.array_equal(unfilled.items, items) else unfilled.items
        judged = judge(items, exam.truth, exam.request, exam.context, own)
        whole = _cuts(judged)
        for sheet in self._sheets.get("lists", ()):
            part, rows, batch = sheet.paper, sheet.rows, whole
            if sheet.key and isinstance(part, Exam):
                before = None if own is None else own[rows]
                batch = _cuts(judge(items[rows], part.truth, part.request, exam.context, before))
            sheet.mark(model, batch, self._tally)
        self.exposures.add(model, whole)
        return judged

    def add_pairs(self, model: str, reads: str, predicted: Floats | str) -> None:
        """Judge one model's answer to the exam of `ratings` or `labels`, or note why it can't."""
        if isinstance(predicted, str):
            for asked in self._board.reading(reads):
                self._tally.reasons[asked.name, model] = predicted
            return
        for sheet in self._sheets[reads]:
            assert isinstance(sheet.paper, PairExam)
            pairs = sheet.paper.marked(predicted[sheet.rows], self._exam.context)
            sheet.mark(model, lambda _: pairs, self._tally)  # noqa: B023 - it is called at once

    def end(self) -> None:
        """Enter the users' sums in the tally."""
        fold, tally = self._exam.fold, self._tally
        for sheet in (sheet for sheets in self._sheets.values() for sheet in sheets):
            key, table = tuple(sheet.key.items()), sheet.table()
            tally.ledgers[key].add(table)
            tally.sizes[key] += sheet.counted * len(sheet.paper.items)
            if fold and fold.cutoff and not key:
                tally.days[fold.name].add(table)


def _cuts(judged: Judged) -> Callable[[Asked], Judged]:
    """The lists as each metric asks for them. Each cut is made once."""
    at = cache(judged.at)
    return lambda asked: (
        at(min(asked.k, judged.k)).unfilled if asked.unfilled else at(min(asked.k, judged.k))
    )
