"""What holds for models in a backtest. The contract has the rest."""

import gc
import os
import re
import subprocess
import sys
import weakref
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import recproof as rp
from recproof.api.fit import fit
from recproof.models import builtin
from recproof.models.specs import literal, model_kinds
from recproof.models.wrappers import WRAPPERS, wrapper_class
from tests.helpers import day, events, lists_of, one_fold, values

MODELS = ["random", "popular", "recent-popular", "buy-again", "item-knn", "als", "bpr"]
SPLIT = one_fold(90, 30, repeats="allow")


def test_rewriting_the_future_changes_no_list_in_a_backtest(shop):
    past, future = (
        shop.events.filter(side) for side in (pl.col("time") < day(90), pl.col("time") >= day(90))
    )
    strangers = future.with_columns(user="a" + pl.col("user"), item="a" + pl.col("item"))
    future = future.with_columns(pl.col("user").shuffle(1), pl.col("item").shuffle(2))
    before = lists_of(shop.events, "als", SPLIT)
    after = lists_of(pl.concat([strangers, future, past]), "als", SPLIT)
    shared = before.keys() & after.keys()
    assert len(shared) > 100
    assert {key: before[key] for key in shared} == {key: after[key] for key in shared}


@pytest.mark.parametrize("model", ["item-knn", "als", "ease"])
def test_threads_change_no_score_where_the_items_span_several_blocks(model, monkeypatch):
    log = rp.simulate(users=1500, items=1300, events=20_000, funnel=False).log
    monkeypatch.setenv("RECPROOF_THREADS", "1")
    first = fit(log, model).recommend()
    monkeypatch.setenv("RECPROOF_THREADS", "4")
    assert fit(log, model).recommend().equals(first)


def test_another_process_prints_the_same_figures(cli, shop_csv):
    arguments = [
        "evaluate",
        str(shop_csv),
        "--folds",
        "2",
        "--json",
        *(f"-m{model}" for model in MODELS),
    ]
    environment = os.environ | {"PYTHONHASHSEED": "7", "RECPROOF_THREADS": "4", "TZ": "Asia/Tokyo"}
    other = subprocess.run(
        [sys.executable, "-m", "recproof", *arguments],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert other.stdout == cli(*arguments).out != ""


@pytest.mark.parametrize("model", ["random", "als", "bpr"])
def test_the_seed_matters(model, shop):
    assert lists_of(shop.log, model, SPLIT) != lists_of(shop.log, model, SPLIT, seed=1)


def test_one_more_item_leaves_most_of_the_als_lists_as_they_were(purchases):
    """Vectors that started by their place in the catalogue would all move."""
    log = purchases.events.select("user", "item", "time")
    extra = log.head(1).with_columns(user=pl.lit("a"), item=pl.lit("a"))
    before, after = (fit(one, "als").recommend() for one in (log, pl.concat([extra, log])))
    assert len(before.join(after, on=["user", "item"])) > 0.97 * len(before)


def test_a_backtest_frees_each_window_without_the_garbage_collector(shop):
    windows, held = [], []

    class Watchful(Alphabet):
        def fit(self, train):
            held.append(sum(window() is not None for window in windows))
            windows.append(weakref.ref(train))
            super().fit(train)

    gc.disable()
    try:
        rp.evaluate(shop.log, ["item-knn", Watchful], folds=5)
    finally:
        gc.enable()
    assert max(held) <= 1


class Alphabet:
    def fit(self, train):
        self.items = sorted(train.item_ids)

    def recommend(self, request):
        return dict.fromkeys(request.users, self.items)


class AlphabetScores:
    def fit(self, train):
        self.row = -train.item_ids.rank().to_numpy().astype(float)
        return self

    def scores(self, request):
        return np.tile(self.row, (len(request), 1))


class AlphabetTable(Alphabet):
    def recommend(self, request):
        ranked = pl.DataFrame({"item": self.items}).with_row_index("rank")
        return request.users.to_frame().join(ranked, how="cross").to_pandas()


# Five users choose A, four of them B, and so on down to E.
LADDER = {f"u{n}": " ".join(f"{item}@0" for item in "ABCDE"[:n]) for n in range(1, 6)}


@pytest.mark.parametrize(
    "model", ["popular", "recent-popular", "item-knn", Alphabet, AlphabetScores(), AlphabetTable]
)
def test_seen_items_leave_before_the_cut(model):
    log = events(**LADDER, me="A@0 B@0 E@1")
    assert list(lists_of(log, model, one_fold(1, repeats="exclude"), k=2).values()) == [["C", "D"]]


def test_k_may_exceed_the_candidates():
    log = events(me="A@0 B@0 C@1", other="A@0 C@0")
    result = rp.evaluate(
        log, "als", split=one_fold(1, repeats="exclude"), metrics=["precision@10", "recall@10"]
    )
    assert values(result) == {"precision@10": 0.1, "recall@10": 1}


def test_ties_favour_no_item():
    class Constant(AlphabetScores):
        def scores(self, request):
            return np.ones((len(request), 4))

    log = events(old="A@0 B@0 C@0 D@0", fan="A@0", **{f"u{n}": "A@1" for n in range(4000)})
    found = values(rp.evaluate(log, Constant, split=one_fold(1), metrics="hit_rate@1"))
    assert found["hit_rate@1"] == pytest.approx(0.25, abs=0.025)


def reachable(value, visited):
    if id(value) not in visited:
        visited[id(value)] = value
        yield value
        inside = [value.base] if isinstance(value, np.ndarray) else []
        if type(value).__module__.startswith("recproof"):
            inside += vars(value).values()
        for part in inside:
            yield from reachable(part, visited)


def test_a_model_can_reach_nothing_from_after_the_cutoff():
    found = []

    class Snoop(Alphabet):
        def recommend(self, request):
            assert len(request.train.events) == len(request.history.source) == 2
            for value in reachable(request, {}):
                if isinstance(value, pl.DataFrame | pl.Series):
                    found.extend(cell for row in pl.DataFrame(value).rows() for cell in row)
            return super().recommend(request)

    items = {"item": ["A", "secret"], "title": ["Apple", "secret"]}
    rp.evaluate(events(u="A@0 B@1 secret@2"), Snoop, split=one_fold(2), items=items)
    assert "Apple" in found
    assert "secret" not in found
    assert max(cell for cell in found if isinstance(cell, datetime)) == day(1)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda request: [[0, 1]] * len(request), "not positions in a matrix"),
        (lambda request: None, "one list of item ids for each"),
        (lambda request: 1 / 0, r"ZeroDivisionError.*\n.*test_rules.py, line"),
    ],
)
def test_a_broken_model_is_named_with_its_fault(answer, message):
    class Broken(Alphabet):
        def recommend(self, request):
            return answer(request)

    with pytest.raises(rp.InputError, match=message):
        rp.evaluate(events(u="A@0 B@1"), Broken, split=one_fold(1))


@pytest.mark.parametrize("name", model_kinds())
def test_the_manual_gives_each_model_with_its_true_defaults(name):
    page = "wrappers-and-tuning.md" if name in WRAPPERS else "models.md"
    lines = (Path(__file__).parents[2] / "docs" / page).read_text().splitlines()
    row = next(line for line in lines if line.startswith(f"| `{name}` |"))
    kind = wrapper_class(name) if name in WRAPPERS else builtin.model_class(name)
    defaults = {key.rstrip("_"): field.default for key, field in kind.model_fields.items()}
    for key, shown in re.findall(r"`(\w+)=(.+?)`", row.split("|")[3]):
        assert defaults[key] == literal(shown), key
