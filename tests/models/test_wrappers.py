"""Models made of other models, against worked values and planted patterns."""

import numpy as np
import polars as pl
import pytest

import recproof as rp
from recproof.models.specs import as_model
from recproof.models.wrappers import base
from tests.helpers import day, events, one_fold, values

# B is like A, and D is like C.
KINDS = pl.DataFrame({"item": list("ABCDE"), "category": list("xxyyz")})
LOG = events(ann="E@0 A@1", bob="A@0 B@0 C@0 D@0", cy="A@0 B@0")


class Fixed:
    """Gives everyone the same scores, and no other item."""

    def __init__(self, **scores):
        self.given = scores

    def fit(self, train):
        self.row = [self.given.get(item, -np.inf) for item in train.item_ids]

    def scores(self, request):
        return np.tile(self.row, (len(request), 1))


STEPS = Fixed(A=10, B=9, C=6, D=5, E=0)


def top(model, k=5, **settings):
    fitted = rp.fit(LOG, settings | {"model": model}, items=KINDS, repeats="allow", fill=False)
    return fitted.top("ann", k)


def assert_scores(found, **expected):
    assert [item for item, _ in found] == list(expected)
    assert dict(found) == pytest.approx(expected)


def test_mmr_weighs_relevance_against_likeness_to_what_it_has_picked():
    found = top("mmr", base=STEPS, **{"lambda": 0.6})
    assert_scores(found, A=0.6, C=0.36, B=0.54 - 0.4, E=0, D=0.3 - 0.4)


def test_mmr_trades_accuracy_for_disparity_as_lambda_falls(purchases):
    models = ["als", *(f"mmr:base=als,lambda={weight}" for weight in (1, 0.6, 0.3, 0))]
    result = rp.evaluate(
        purchases.log, models, split=one_fold(120, 59), metrics=["ndcg@10", "disparity@10"]
    )
    plain, *reranked = (values(result, model) for model in models)
    assert reranked[0] == pytest.approx(plain)
    assert (np.diff([one["ndcg@10"] for one in reranked]) < 0).all()
    assert (np.diff([one["disparity@10"] for one in reranked]) > 0).all()


def test_unlike_recent_moves_away_from_the_last_items():
    last_one = top("unlike-recent", base=STEPS, last=1, **{"lambda": 0.6})
    assert_scores(last_one, C=0.36, D=0.3, A=0.6 - 0.4, B=0.54 - 0.4, E=0)
    assert top("unlike-recent", base=STEPS, last=2, **{"lambda": 0.6})[-1] == (
        "E",
        pytest.approx(-0.4),
    )


def test_likeness_comes_from_embeddings_where_there_is_no_item_table(purchases):
    plain, spread = (rp.fit(purchases.events, model) for model in ("als", "mmr:base=als"))
    vectors = plain.embeddings()["vector"].to_numpy()
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def likeness(fitted):
        return np.linalg.norm(vectors[fitted.lists(fitted.request()).items].sum(1), axis=1).mean()

    assert likeness(spread) < 0.97 * likeness(plain)
    with pytest.raises(rp.InputError, match="which items are alike"):
        rp.fit(LOG, "mmr:base=popular")


def test_the_popularity_penalty_goes_by_the_logarithm_of_users():
    one, two = 1.5 * np.log([2, 3]) / np.log(4)
    found = top("popularity-penalty", base=STEPS, strength=1.5)
    assert_scores(found, C=0.6 - one, D=0.5 - one, B=0.9 - two, A=1 - 1.5, E=-one)


def test_a_fallback_fills_only_empty_slots_and_repeats_nothing():
    found = top("fallback", k=4, models=[Fixed(C=1), Fixed(C=2, E=1), STEPS])
    assert [item for item, _ in found] == list("CEAB")


def test_a_blend_sums_scores_on_one_scale():
    found = top("blend", models=[STEPS, Fixed(D=4000, C=1000)], weights=[1, 0.6])
    assert_scores(found, D=0.5 + 0.6, A=1, B=0.9, C=0.6 + 0.15, E=0)


def test_a_blend_mixes_models_of_different_signals():
    log = events(a="A@0 B@0 C@1", b="A@0 B@0 B@1 C@1", c="A@0").with_columns(
        event=pl.when(time=day(0)).then(pl.lit("click")).otherwise(pl.lit("purchase"))
    )
    parts = "+".join(f"(objective:base=popular,events=({one}=1))" for one in ("click", "purchase"))
    for weights, order in (("1+0.1", "ABC"), ("0.1+1", "CBA")):
        fitted = rp.fit(log, f"blend:models={parts},weights={weights}")
        assert "".join(item for item, _ in fitted.top("new")) == order


@pytest.mark.parametrize(
    "model",
    [
        "mmr:base=item-knn",
        "unlike-recent:base=item-knn",
        "popularity-penalty:base=item-knn",
        "blend:models=item-knn+popular",
    ],
)
def test_batches_change_nothing(model, purchases, monkeypatch):
    fitted = rp.fit(purchases.log, model)
    whole = fitted.recommend()
    monkeypatch.setattr(base, "BATCH", 250)
    assert fitted.recommend().equals(whole)


@pytest.mark.parametrize(
    "spec",
    [
        "mmr:base=(als:factors=8,sweeps=3),lambda=0.5",
        "fallback:models=markov+(blend:models=als+(ease:regularization=9.0),weights=1.0+2.0)",
        "objective:base=als,events=(view=1.0,purchase=5.0),min_rating=3.0",
        "switch:models=popular+buy-again,metric=recall@5",
    ],
)
def test_a_spec_makes_the_model_that_it_came_from(spec):
    assert as_model(spec).spec == spec


def test_toml_and_the_command_line_give_the_same_wrapper(cli, shop_csv, tmp_path):
    (tmp_path / "gate.toml").write_text(f"""
        [log]
        path = '{shop_csv}'
        [models.ours]
        model = "popularity-penalty"
        strength = 0.5
        base = {{ model = "objective", base = "item-knn", events = {{ view = 1, cart = 3 }} }}
    """)
    inner = "objective:base=item-knn,events=(view=1,cart=3)"
    spec = f"ours=popularity-penalty:base=({inner}),strength=0.5"
    typed = cli("evaluate", shop_csv, "-m", spec, "--folds", 1, "--json").json
    assert cli("evaluate", tmp_path / "gate.toml", "--folds", 1, "--json").json == typed


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("mmr", "'base' is required"),
        ("mmr:base=als,lambda=2", "Bad lambda"),
        ("mmr:base=als:factors=8,sweeps=3", "in brackets"),
        ("mmr:base=(als", "brackets"),
        ("mmr:base=http://localhost/top", "can't hold a file or an endpoint"),
        ("blend:models=als+ease,weights=1", "Give 2 weights"),
        ("fallback:models=als+populr", "Did you mean 'popular'"),
    ],
)
def test_a_bad_wrapper_is_explained(spec, message):
    with pytest.raises(rp.InputError, match=message):
        as_model(spec)


def test_the_switch_gives_each_segment_its_winner():
    """Cold users buy the hit, and each vip goes round twelve items of their own."""
    cold = {f"cold{n}": f"hit@{n}" for n in range(60)}
    vips = {f"vip{v}": " ".join(f"own{v}-{n % 12}@{n}" for n in range(60)) for v in range(4)}
    log, rivals = events(**cold, **vips), ["buy-again", "popular"]
    fitted = rp.fit(log, {"model": "switch", "models": rivals}, fill=False)
    habits, popular = (rp.fit(log, rival, fill=False) for rival in rivals)
    assert fitted.recommender.winners.items() >= {"cold": "popular", "vip": "buy-again"}.items()
    assert fitted.top("vip0") == habits.top("vip0") != popular.top("vip0")
    assert fitted.top("stranger") == popular.top("stranger") != []
    history = [f"own1-{n}" for n in range(12)]
    assert fitted.top(history=history) == habits.top(history=history)


def test_the_switch_chooses_on_folds_that_end_before_the_cutoff():
    """Everyone buys A until day 30, and B from then on."""
    log = events(early="B@0", **{f"u{n}": f"{'A' if n < 30 else 'B'}@{n}" for n in range(60)})
    switch = {"model": "switch", "models": [Fixed(B=1), Fixed(A=1)], "metric": "hit_rate@1"}
    for until, winner in ((30, "A"), (60, "B")):
        assert rp.fit(log, switch, until=day(until), fill=False).top("new") == [(winner, 1)]


def test_the_switch_needs_enough_days():
    with pytest.raises(rp.InputError, match="too few for 2 folds"):
        rp.fit(LOG, "switch:models=popular+als")
