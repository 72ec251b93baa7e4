"""The rating and classification metrics, against scikit-learn and SciPy."""

from math import log, sqrt

import numpy as np
import polars as pl
import pytest
from scipy.stats import pearsonr, spearmanr
from sklearn import metrics as sklearn

import recproof as rp
from recproof.metrics import catalogue
from tests.helpers import events, one_fold, values


def pairs(seed, decimals=1, users=40):
    """Scores with many ties, from users who differ in how much they like and what they score."""
    random = np.random.default_rng(seed)
    owners = np.arange(users).repeat(random.integers(1, 20, users))
    liking = random.normal(size=users)[owners] + random.normal(size=len(owners))
    guess = liking + random.normal(size=users)[owners] + random.normal(size=len(owners))
    return pl.DataFrame(
        {
            "user": owners,
            "item": np.arange(len(owners)),
            "score": (0.05 + 0.9 / (1 + np.exp(-guess))).round(decimals).clip(0.01, 0.99),
            "rating": (3 + liking).round().clip(1, 5),
            "label": (liking > 0.5).astype(int),
        }
    )


ORACLES = {
    "rmse": sklearn.root_mean_squared_error,
    "mae": sklearn.mean_absolute_error,
    "nrmse": lambda *sides: sklearn.root_mean_squared_error(*sides) / 4,
    "pearson": lambda *sides: pearsonr(*sides)[0],
    "spearman": lambda *sides: spearmanr(*sides)[0],
    "roc_auc": sklearn.roc_auc_score,
    "pr_auc": sklearn.average_precision_score,
    "log_loss": sklearn.log_loss,
    "accuracy": lambda labels, scores: sklearn.accuracy_score(labels, scores >= 0.5),
}


def oracle(name, table):
    actual = "rating" if name in list(ORACLES)[:5] else "label"
    return ORACLES[name](table[actual].to_numpy(), table["score"].to_numpy())


@pytest.mark.parametrize(("seed", "decimals"), [(0, 1), (1, 2), (2, 9)])
def test_metrics_equal_scikit_learn_and_scipy(seed, decimals):
    table = pairs(seed, decimals)
    both = [part for part in table.partition_by("user") if part["label"].n_unique() == 2]
    expected = {name: oracle(name, table) for name in ORACLES} | {
        "user_auc": np.mean([oracle("roc_auc", part) for part in both]),
        "prediction_coverage": 1,
        "score_coverage": 1,
    }
    recs = table.select("user", "item", "score").sample(fraction=1, shuffle=True, seed=0)
    result = rp.score(recs, table.drop("score"), metrics=list(expected))
    assert values(result) == pytest.approx(expected, abs=1e-12)
    assert set(expected) == {one.name for f in catalogue().values() for one in f if one.of_pairs}


def test_worked_values():
    table = {"score": [0.1, 0.4, 0.4, 0.8], "label": [0, 0, 1, 1], "rating": [1, 2, 3, 5]}
    expected = {
        "rmse": sqrt((0.9**2 + 1.6**2 + 2.6**2 + 4.2**2) / 4),
        "mae": 9.3 / 4,
        "nrmse": sqrt(27.77 / 4) / 4,
        "pearson": 1.425 / sqrt(0.2475 * 8.75),
        "spearman": 4.5 / sqrt(4.5 * 5),
        "roc_auc": 3.5 / 4,
        "pr_auc": (1 + 2 / 3) / 2,
        "user_auc": (1 + 1) / 2,
        "log_loss": -log(0.9 * 0.6 * 0.4 * 0.8) / 4,
        "accuracy": 3 / 4,
        "prediction_coverage": 1,
        "score_coverage": 1,
    }
    ids = {"user": list("uvuv"), "item": list("aabb")}
    assert values(rp.score(table | ids, metrics=list(expected))) == pytest.approx(expected)
    assert values(rp.score(table, metrics="roc_auc"))["roc_auc"] == 3.5 / 4


@pytest.mark.parametrize("name", ["rmse", "pearson", "spearman", "roc_auc", "pr_auc"])
def test_intervals_are_as_wide_as_a_jackknife_over_users_says(name):
    table = pairs(3, decimals=2, users=80)
    without = [oracle(name, table.filter(pl.col("user") != user)) for user in range(80)]
    row = rp.score(table, metrics=name).rows()[0]
    assert (row["high"] - row["low"]) / (2 * 1.99) == pytest.approx(
        np.std(without) * sqrt(79), rel=0.08
    )


def test_infinite_scores_and_a_model_with_none():
    table = {"score": [-np.inf, 0.0, np.inf, np.inf], "label": [0, 1, 0, 1]}
    assert values(rp.score(table, metrics="roc_auc"))["roc_auc"] == 2.5 / 4
    blank = table | {"score": [np.nan] * 4}
    assert values(rp.score(blank, metrics="pr_auc")) == {"pr_auc": None, "score_coverage": 0}


def test_many_rows_without_users_get_the_intervals_of_independent_rows():
    random = np.random.default_rng(0)
    labels = np.arange(260_000) % 4 == 0
    table = pl.DataFrame({"label": labels, "score": random.normal(labels)}).sort("score")
    dealt, apart = (
        rp.score(one, metrics="roc_auc") for one in (table, table.with_row_index("user"))
    )
    assert dealt.population == apart.population
    ours, exact = dealt.rows()[0], apart.rows()[0]
    assert ours["value"] == pytest.approx(exact["value"], abs=1e-12)
    assert ours["high"] - ours["low"] == pytest.approx(exact["high"] - exact["low"], rel=0.02)
    assert dealt.weak_spots().hardest_users.is_empty()


def test_curves_and_the_confusion_matrix_equal_scikit_learn():
    table = pairs(0)
    labels, scores = table["label"].to_numpy(), table["score"].to_numpy()
    record = rp.score(table, metrics=["roc_auc", "pr_auc", "accuracy"], threshold=0.7).to_dict()
    roc, pr = record["curves"]["roc"], record["curves"]["precision_recall"]
    false, true, _ = sklearn.roc_curve(labels, scores)
    assert roc["y"]["recs"] == pytest.approx(np.interp(roc["x"], false, true), abs=1e-5)
    precision, recall, _ = sklearn.precision_recall_curve(labels, scores)
    reached = [precision[recall >= max(level, 1e-9)][-1] for level in pr["x"]]
    assert pr["y"]["recs"] == pytest.approx(reached, abs=1e-5)
    cells = [record["confusion"][0][cell] for cell in ("tn", "fp", "fn", "tp")]
    assert cells == sklearn.confusion_matrix(labels, scores >= 0.7).ravel().tolist()


def test_an_unknown_id_does_not_poison_the_mean():
    truth = {"user": ["u", "u", "v"], "item": ["A", "B", "C"], "rating": [4, 2, 5]}
    recs = {"user": ["u", "u"], "item": ["A", "B"], "prediction": [3, 3]}
    found = values(rp.score(recs, truth, metrics="rmse"))
    assert found == {"rmse": 1, "prediction_coverage": pytest.approx(2 / 3)}


@pytest.mark.parametrize("name", ["rmse", "spearman", "roc_auc", "pr_auc"])
def test_a_slice_takes_its_own_pairs(name):
    table = pairs(0).with_columns(seconds=pl.col("item") % 7 * 20, plan=pl.col("user") % 2)
    result = rp.score(
        table,
        items=table["item", "seconds"],
        users=table["user", "plan"],
        metrics=name,
        by=["seconds:60", "plan"],
    )
    for by, column in (("seconds:60", pl.col("seconds") >= 60), ("plan", pl.col("plan") == 1)):
        expected = [oracle(name, table.filter(column == side)) for side in (False, True)]
        assert result.table(by).filter(metric=name)["value"].to_list() == pytest.approx(expected)


def test_a_figure_over_all_pairs_is_not_made_up_for_a_later_slice():
    table = pairs(0).with_columns(plan=pl.col("user") % 2)
    row = rp.score(table, users=table["user", "plan"], metrics="roc_auc").rows("plan")[0]
    assert row["value"] is None
    assert "--by" in row["reason"]


@pytest.mark.parametrize(
    ("metric", "scores", "actual", "reason"),
    [
        ("roc_auc", [0.1, 0.2], [1, 1], "both labels"),
        ("log_loss", [-1.0, 2.0], [0, 1], "not probabilities"),
        ("accuracy", [-1.0, 2.0], [0, 1], "--threshold"),
        ("spearman", [0.3, 0.3], [0, 1], "all the same"),
        ("pearson", [0.3, 0.3], [0, 1], "all the same"),
        ("nrmse", [0.1, 0.2], [1, 1], "is the same"),
    ],
)
def test_an_undefined_figure_has_its_reason(metric, scores, actual, reason):
    row = rp.score({"score": scores, "label": actual, "rating": actual}, metrics=metric).rows()[0]
    assert row["value"] is None
    assert reason in row["reason"]


def test_a_backtest_judges_every_rating_and_compares_with_bias():
    log = events(me="A@0 B@0 C@1 D@1", you="C@0 D@0")
    log = log.with_columns(rating=pl.Series([2.0, 4, 5, 1, 3, 3]))
    result = rp.evaluate(log, "user-mean", split=one_fold(1), metrics=["mae", "nrmse"])
    assert values(result) == {"mae": 2, "nrmse": 2 / 2, "prediction_coverage": 1}
    assert result.baseline == "bias"
    row = rp.evaluate(log, "popular", split=one_fold(1), metrics="mae").rows()[-3]
    assert (row["model"], row["reason"]) == ("popular", "the model predicts no ratings")


def test_a_models_labels_are_the_pairs_that_were_met():
    log = events(p="A@0 B@0 C@0", q="A@0 B@0", r="A@0", me="A@1 B@1 B@1.5 C@1")
    kinds = ["buy"] * 6 + ["view", "view", "buy", "view"]
    log = log.with_columns(event=pl.Series(kinds))
    result = rp.evaluate(log, "popular", split=one_fold(1), metrics=["roc_auc", "pr_auc"])
    assert values(result) == {"roc_auc": 1 / 2, "pr_auc": 1 / 2, "score_coverage": 1}


def test_where_every_event_is_a_hit_the_figures_stand_for_the_whole_catalogue():
    random, users, size = np.random.default_rng(0), 1500, 600
    shares = 1 / np.arange(5, size + 5)
    counts = np.ceil(2000 * shares / shares.sum()).astype(int)
    trained = np.arange(size).repeat(counts)
    chosen = random.choice(size, users, p=shares / shares.sum())
    train = pl.DataFrame({"user": np.arange(len(trained)) + users, "item": trained})
    test = pl.DataFrame({"user": np.arange(users), "item": chosen})
    found = values(rp.evaluate(train, "popular", test=test, metrics=["roc_auc", "pr_auc"]))
    hits = np.bincount(chosen, minlength=size)
    labels, scores, weights = np.repeat([1, 0], size), np.tile(counts, 2), [*hits, *users - hits]
    for name, tolerance in (("roc_auc", 0.005), ("pr_auc", 0.1)):
        exact = ORACLES[name](labels, scores, sample_weight=weights)
        assert found[name] == pytest.approx(exact, rel=tolerance)
