"""Other libraries' definitions. `benchmarks/conventions.py` asks the libraries themselves."""

from math import log2

import numpy as np
import polars as pl
import pytest
import pytrec_eval

import recproof as rp
from tests.helpers import values

# Of u's four relevant items, a list of two has one, second. v's only one is first. w has no list.
RECS = {"user": list("uuvvv"), "item": list("xaaxy"), "rank": [1, 2, 1, 2, 3]}
TRUTH = {"user": list("uuuuvw"), "item": list("abcdaa"), "relevance": [1, 2, 1, 1, 1, 1]}
SECOND = 1 / log2(3)
FULL = 1 + SECOND + 1 / 2
WORKED = {
    None: (2 / 9, 5 / 12, (1 / 8 + 1) / 3, (SECOND / (FULL + 1) + 1) / 3),
    "trec_eval": (2 / 9, 5 / 12, (1 / 8 + 1) / 3, (SECOND / (FULL + 1) + 1) / 3),
    "rectools": (2 / 9, 5 / 12, (1 / 8 + 1) / 3, (SECOND + 1) / FULL / 3),
    "lenskit": ((1 / 2 + 1 / 3) / 2, (1 / 3 + 1) / 2, (1 / 4 + 1) / 2, (1 / (2 + SECOND) + 1) / 2),
    "recbole": (2 / 9, 5 / 12, (1 / 6 + 1) / 3, (SECOND / FULL + 1) / 3),
    "spark": (2 / 9, 5 / 12, (1 / 6 + 1) / 3, (SECOND / FULL + 1) / 3),
    "implicit": (2 / (3 + 1 + 1), 5 / 12, (1 / 6 + 1) / 3, (SECOND / FULL + 1) / 3),
}
TREC_NAMES = {
    **{
        f"{theirs}_{k}": f"{ours}@{k}"
        for theirs, ours in {"P": "precision", "recall": "recall", "map_cut": "map"}.items()
        for k in (5, 10, 15, 20, 30, 100, 200, 500, 1000)
    },
    **{f"success_{k}": f"hit_rate@{k}" for k in (1, 5, 10)},
    "map": "map@1000",
    "Rprec": "r_precision@1000",
    "recip_rank": "mrr@1000",
}
TREC_GAINS = {f"ndcg_cut_{k}": f"ndcg@{k}" for k in (5, 10, 15, 20, 30, 100, 200, 500, 1000)}
TREC_GAINS["ndcg"] = "ndcg@1000"


@pytest.mark.parametrize("convention", WORKED)
def test_worked_values(convention):
    names = ["precision@3", "recall@3", "map@3", "ndcg@3"]
    result = rp.score(RECS, TRUTH, metrics=names, convention=convention)
    assert list(values(result).values()) == pytest.approx(WORKED[convention])
    assert ("Ranking metrics follow" in str(result)) == bool(convention)


def test_ties_and_topics_with_nothing_relevant_go_as_in_trec_eval():
    random = np.random.default_rng(0)
    pairs = pl.DataFrame({"user": np.arange(30).repeat(12), "item": np.tile(np.arange(12), 30)})
    table = pairs.cast(pl.String).with_columns(
        score=random.integers(3, size=360).astype(float),
        relevance=random.choice([0, 1, 2], 360, p=[0.85, 0.1, 0.05]),
    )
    qrels, run = (
        {user: dict(rows["item", last].rows()) for (user,), rows in table.group_by("user")}
        for last in ("relevance", "score")
    )
    names = {n: (TREC_NAMES | TREC_GAINS)[n] for n in ("P_5", "ndcg_cut_5", "map", "Rprec")}
    theirs = pytrec_eval.RelevanceEvaluator(qrels, set(names)).evaluate(run)
    result = rp.score(table, metrics=list(names.values()), convention="trec_eval", by="user")
    found = {(row["slice"]["user"], row["metric"]): row["value"] for row in result.rows("user")}
    assert any(not any(grades.values()) for grades in qrels.values())
    assert found == pytest.approx(
        {(user, names[name]): value for user in theirs for name, value in theirs[user].items()}
    )


@pytest.mark.parametrize(
    ("output", "run", "qrels", "flags", "names"),
    [
        ("out.test.aq", "results.test", "qrels.test", [], TREC_NAMES | TREC_GAINS),
        ("out.test.aqc", "results.trunc", "qrels.test", [], TREC_NAMES | TREC_GAINS),
        ("out.test.aql", "results.test", "qrels.rel_level", ["--relevant", 2], TREC_NAMES),
        ("out.test.aql", "results.test", "qrels.rel_level", [], TREC_GAINS),
    ],
    ids=["plain", "a topic missing", "a minimum grade", "graded"],
)
def test_trec_evals_own_output_topic_by_topic(real_data, cli, output, run, qrels, flags, names):
    folder = real_data / "trec-eval"
    asked = [word for name in names.values() for word in ("--metric", name)]
    flags = [*flags, *asked, "--convention", "trec_eval", "--by", "user", "--json"]
    rows = cli("score", folder / run, folder / qrels, *flags).json["metrics"]
    found = {(row["metric"], row["slice"].get("user", "all")): row["value"] for row in rows}
    lines = [line.split() for line in (folder / output).read_text().splitlines()]
    expected = {(names[n], topic): float(value) for n, topic, value in lines if n in names}
    assert found == pytest.approx(expected, abs=5.1e-5)
