"""Searching for settings."""

import polars as pl
import pytest

import recproof as rp
from recproof.models import builtin
from recproof.models.specs import as_model
from recproof.tuning.spaces import search_space
from tests.helpers import day, events

# Each day, a new user buys each of these, so a list that holds more of them does better.
WANTED = [f"item{n}" for n in range(10)]
LOG = events(**{f"u{n}": " ".join(f"{item}@{n}" for item in WANTED) for n in range(40)})
SPLIT = {"train": "10d", "horizon": "3d", "folds": 5, "fill": False, "metric": "recall@10"}


class Dial:
    """Does best with `depth` at 7, and fails below 0."""

    def __init__(self, depth=0):
        self.depth = depth

    def fit(self, train):
        assert self.depth >= 0

    def recommend(self, request):
        return dict.fromkeys(request.users, WANTED[abs(self.depth - 7) :])


def tune(log=LOG, model=Dial, space="depth=1..10", **settings):
    pytest.importorskip("optuna", reason="needs the tune extra")
    return rp.tune(log, model, space=space, **SPLIT | settings)


def outcomes(tuned):
    return tuned.table().drop("seconds").rows()


def test_the_best_setting_is_found_and_a_small_space_is_not_tried_twice():
    tuned = tune(tuning_folds=1)
    assert as_model(tuned.best).arguments == {"depth": 7}
    assert dict(tuned.table().select("depth", "value").rows()) == pytest.approx(
        {None: 0.3} | {depth: 1 - abs(depth - 7) / 10 for depth in range(1, 11)}
    )
    assert len(tuned.trials) == 11


def test_an_error_is_made_smallest(shop):
    ratings = shop.events.drop_nulls("rating")
    tuned = tune(ratings, "bias", "item_damping=0+30", metric="rmse", train="60d", horizon="20d")
    assert tuned.ranked[0].value == tuned.table()["value"].min() < tuned.table()["value"].max()


def test_no_trial_sees_the_days_that_are_reported():
    reported = rp.evaluate(LOG, "popular", train="10d", horizon="3d", folds=5).protocol["cutoffs"]
    is_reported = pl.col("time") >= pl.lit(reported[0]).str.to_datetime()
    is_the_day_before = pl.col("time") == pl.lit(reported[0]).str.to_datetime() - (day(1) - day(0))

    def search(rewritten):
        log = LOG.with_columns(item=pl.when(rewritten).then("x" + pl.col("item")).otherwise("item"))
        return outcomes(tune(log, trials=3))

    assert search(is_reported) == search(False) != search(is_the_day_before)


def test_no_trial_sees_the_test_rows(shop):
    pytest.importorskip("optuna", reason="needs the tune extra")
    train, test = shop.events[:10_000], shop.events[10_000:]
    searches = (
        rp.tune(train, "ease", test=rows, trials=2)
        for rows in (test, test.with_columns(pl.col("item").shuffle(0)))
    )
    assert outcomes(next(searches)) == outcomes(next(searches))


def test_a_resumed_search_equals_an_unbroken_one(tmp_path):
    first = tune(trials=4, tuning_folds=1, out=tmp_path)
    resumed = tune(trials=8, tuning_folds=1, out=tmp_path)
    assert resumed.trials[:4] == first.trials
    assert outcomes(resumed) == outcomes(tune(trials=8, tuning_folds=1))
    assert rp.load(tmp_path).trials == resumed.trials
    assert "depth" in (tmp_path / "report.html").read_text()
    for change, name in (({"space": "depth=1..5"}, "space"), ({"log": LOG[:-75]}, "protocol")):
        with pytest.raises(rp.InputError, match=f"another {name}"):
            tune(tuning_folds=1, out=tmp_path, **change)
    with pytest.raises(rp.InputError, match="another log"):
        tune(LOG.filter(pl.int_range(pl.len()) != 300), tuning_folds=1, out=tmp_path)


def test_the_time_budget_ends_the_search():
    assert len(tune(seconds=1e-6).trials) == 1


def test_settings_that_fail_spoil_only_their_trial():
    tuned = tune(space="depth=-1+6")
    assert "AssertionError" in tuned.table().filter(depth=-1)["error"].item()
    assert tuned.best.endswith(":depth=6")
    assert "1 failed" in str(tuned)


def test_the_command_gives_a_spec_that_evaluate_takes(cli, shop_csv):
    pytest.importorskip("optuna", reason="needs the tune extra")
    wrapped = "popularity-penalty:base=item-knn"
    search = cli("tune", shop_csv, "-m", wrapped, "--trials", 2, "--tuning-folds", 1, "--json").json
    assert set(search["trials"][1]["settings"]) == {"strength", "base.neighbours"}
    assert search["given"]["settings"] == {
        "model": wrapped, "metric": "ndcg@10", "trials": 2, "tuning_folds": 1
    }  # fmt: skip
    assert cli("evaluate", shop_csv, "-m", search["trials"][1]["spec"], "--folds", 1).code == 0


@pytest.mark.parametrize("name", builtin.NAMES)
def test_every_model_with_a_number_to_set_has_a_valid_space(name):
    model = as_model(name)
    if any(isinstance(value, int | float) for _, value in model):
        assert search_space(model)
    else:
        with pytest.raises(rp.InputError, match="no settings left"):
            search_space(model)


def test_settings_that_are_given_stay_fixed():
    space = search_space(as_model("mmr:base=(als:factors=8,alpha=1),lambda=0.5"))
    assert set(space) == {"base.regularization", "base.frequency_scaling"}


def test_a_blend_is_tuned_by_its_weights():
    blend = as_model("blend:models=als+ease")
    assert set(search_space(blend)) == {"weights.1", "weights.2"}
    assert blend.with_settings({"weights.2": 0.25}).weights == (1, 0.25)


class Pretrained(Dial):
    trained_until = day(20)


def test_a_pretrained_model_takes_settings_and_keeps_its_date():
    own, dated = (
        as_model({"model": Pretrained, "depth": 7}),
        as_model({"model": Dial, "depth": 7, "trained_until": day(20)}),
    )
    for model in (own, dated):
        result = rp.evaluate(LOG, {"it": model}, horizon="3d", train="9d", metrics="recall@10")
        assert result.protocol["cutoffs"] == ["2024-01-21"]
        assert result.table().filter(model="it")["value"].item() == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": Pretrained}, "trained elsewhere"),
        ({"model": Dial()}, "Give its class instead"),
        ({"model": "als", "space": "factor=8..16"}, "Did you mean 'factors'"),
        ({"model": "als", "space": "factors=0..16"}, "Bad factors 0"),
        ({"space": "depth=9..1"}, "Bad range"),
        ({"space": "depth=0..9:log"}, "Bad range"),
        ({"trials": 0}, "Bad trials"),
    ],
)
def test_a_search_that_cannot_run_is_explained(settings, message):
    with pytest.raises(rp.InputError, match=message):
        tune(**settings)
