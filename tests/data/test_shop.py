import numpy as np
import polars as pl

import recproof as rp


def test_a_seed_gives_one_shop_of_the_size_asked():
    first, again, other = (rp.simulate(events=999, seed=seed).events for seed in (3, 3, 4))
    assert len(first) == 999
    assert first.equals(again)
    assert not first.equals(other)


def test_nothing_is_bought_before_its_release(shop):
    joined = shop.events.join(shop.items, on="item")
    assert (joined["time"] >= joined["released"]).all()
    assert (shop.items["released"] > shop.events["time"].min()).any()


def test_customers_act_on_their_known_tastes(shop):
    users, items = (
        shop.events[role].str.slice(1).cast(int).to_numpy() - 1 for role in ("user", "item")
    )
    strangers = np.random.default_rng(0).permutation(users)
    assert shop.affinity(users, items).mean() > 1.5 * shop.affinity(strangers, items).mean()


def test_the_funnel_narrows_and_the_tail_is_long(shop):
    counts = dict(shop.events["event"].value_counts().rows())
    assert counts["view"] > counts["cart"] > counts["purchase"] > 0
    sales = shop.events.group_by("item").len().sort("len", descending=True)["len"]
    assert sales[: len(sales) // 5].sum() > sales.sum() / 2
    assert shop.events.filter(pl.col("rating").is_not_null())["event"].unique().item() == "purchase"
