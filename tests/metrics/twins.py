"""Each metric of lists again, by sets and loops, on a small generated world."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations
from math import ceil, log2
from statistics import fmean

import numpy as np
import polars as pl
from scipy.spatial.distance import cosine
from scipy.stats import entropy

K = 5


@dataclass
class World:
    """Lists of every length, users with no history, and items in no or several categories."""

    history: dict
    lists: dict
    truth: dict
    traits: dict
    groups: dict

    @classmethod
    def generate(cls, seed):
        random = np.random.default_rng(seed)
        users, items = [f"u{n}" for n in range(60)], [f"i{n}" for n in range(23)]

        def some(pool, least, most):
            return random.choice(pool, random.integers(least, most + 1), replace=False).tolist()

        # No two items are equally popular, so no tie has to be broken.
        audiences = {
            item: some(users[:50], size, size)
            for item, size in zip(items, random.permutation(len(items)) + 1, strict=True)
        }
        return cls(
            {user: {item for item in items if user in audiences[item]} for user in users},
            {user: some(items[:20], 0, 7) for user in users},
            {u: {item: int(random.integers(1, 4)) for item in some(items, 1, 8)} for u in users},
            {
                item: {
                    "category": some(list("wxyz"), 0, 3),
                    "creator": f"c{random.integers(12)}",
                    "origin": ["home", "abroad", "moon"][place % 3],
                    "embedding": random.normal(size=3).tolist(),
                }
                for place, item in enumerate(items)
            },
            {user: "FMX"[place % 3] for place, user in enumerate(users)},
        )

    def tables(self):
        """The arguments of `score`."""
        recs = [(u, i, rank) for u, items in self.lists.items() for rank, i in enumerate(items)]
        truth = [(u, *pair) for u, items in self.truth.items() for pair in items.items()]
        history = [(u, item) for u, items in self.history.items() for item in sorted(items)]
        return {
            "recs": pl.DataFrame(recs, ["user", "item", "rank"], orient="row"),
            "truth": pl.DataFrame(truth, ["user", "item", "relevance"], orient="row"),
            "history": pl.DataFrame(history * 2, ["user", "item"], orient="row"),
            "items": pl.DataFrame([{"item": item, **one} for item, one in self.traits.items()]),
            "users": pl.DataFrame({"user": list(self.groups), "sex": list(self.groups.values())}),
        }

    @property
    def popularity(self):
        return Counter(item for items in self.history.values() for item in items)

    @property
    def slots(self):
        return Counter(item for items in self.lists.values() for item in items[:K])

    @property
    def bestsellers(self):
        return [item for item, _ in self.popularity.most_common()]

    @property
    def long_tail(self):
        return set(self.bestsellers[ceil(len(self.traits) / 5) :])

    def distance(self, one, other):
        return cosine(self.traits[one]["embedding"], self.traits[other]["embedding"])

    def spread(self, counts, trait):
        """Counts of items as counts of a trait's values. An item is shared among its own."""
        totals = Counter()
        for item, traits in self.traits.items():
            values = traits[trait] if trait == "category" else [traits[trait]]
            for value in values:
                totals[value] += counts[item] / len(values)
        return totals


def mean(values):
    """Of those that are defined."""
    values = [value for value in values if value is not None]
    return fmean(values) if values else None


def overlap(one, other):
    if not (one.total() and other.total()):
        return None
    return sum(min(one[key] / one.total(), other[key] / other.total()) for key in one)


def dcg(gains):
    return sum(gain / log2(rank + 1) for rank, gain in enumerate(gains, start=1))


def of_user(world, user):
    top, truth, history = world.lists[user][:K], world.truth[user], world.history[user]
    popularity, trained = world.popularity, sum(map(bool, world.history.values()))
    grades, ideal = [truth.get(item, 0) for item in top], sorted(truth.values())[::-1][:K]
    surprises = [item for item in top if item in truth and item not in world.bestsellers[:K]]
    return {
        "dcg": dcg(grades),
        "ndcg": dcg(grades) / dcg(ideal),
        "ndcg_exp": dcg(2**g - 1 for g in grades) / dcg(2**g - 1 for g in ideal),
        "r_precision": sum(map(bool, grades[: len(ideal)])) / len(ideal),
        "repeat_recall": mean(item in top for item in truth if item in history),
        "discovery_recall": mean(item in top for item in truth if item not in history),
        "list_accuracy": mean((item in top) == (item in truth) for item in world.traits),
        "novelty": mean(-log2((popularity[item] + 1) / (trained + 1)) for item in top),
        "mean_popularity": mean(popularity[item] for item in top),
        "user_coverage": bool(top),
        "long_tail_share": mean(item in world.long_tail for item in top),
        "variety": len({name for item in top for name in world.traits[item]["category"]}),
        "disparity": mean(world.distance(*pair) for pair in combinations(top, 2)),
        "calibration": overlap(*(world.spread(Counter(one), "category") for one in (top, history))),
        "serendipity": sum(
            mean(world.distance(item, own) for own in history) if history else 1
            for item in surprises
        )
        / K,
    }


def concentration(counts):
    counts, total = sorted(counts, reverse=True), sum(counts)
    return {
        "gini": sum(abs(a - b) for a in counts for b in counts) / (2 * len(counts) * total),
        "entropy": entropy(counts, base=2),
        **{f"top{n}_share": sum(counts[: ceil(len(counts) * n / 100)]) / total for n in (1, 5, 10)},
    }


def of_lists(world):
    """Every figure but those of parity, by the name that a result gives it."""
    users = [of_user(world, user) for user in world.truth]
    found = {name: mean(user[name] for user in users) for name in users[0]}
    tops, slots = [set(items[:K]) for items in world.lists.values()], world.slots
    shared = mean(len(one & other) for one, other in combinations(tops, 2))
    found |= {
        "coverage": len(slots) / len(world.traits),
        "long_tail_coverage": mean(item in slots for item in world.long_tail),
        "personalisation": 1 - shared / mean(map(len, tops)),
        "balance": overlap(
            *(world.spread(c, "category") for c in (slots, Counter([*world.traits])))
        ),
    }
    of_log = {}
    for prefix in ("", "category_", "creator_"):
        listed, logged = (
            concentration(
                world.spread(counts, prefix[:-1]).values()
                if prefix
                else [counts[item] for item in world.traits]
            )
            for counts in (slots, world.popularity)
        )
        found |= {prefix + name: value for name, value in listed.items()}
        found[f"{prefix}amplification"] = listed["gini"] - logged["gini"]
        of_log |= {f"log_{prefix}{name}": value for name, value in logged.items()}
    return {f"{name}@{K}": value for name, value in found.items()} | of_log


def of_parity(world, protected):
    tops = {user: items[:K] for user, items in world.lists.items()}
    served, quality = [], []
    if protected == "sex":
        for group in "FMX":
            users = [user for user in tops if world.groups[user] == group]
            served.append(mean(bool(set(tops[user]) & set(world.truth[user])) for user in users))
            quality.append(mean(of_user(world, user)["ndcg"] for user in users))
    else:
        for group in ("home", "abroad", "moon"):
            items = {item for item, traits in world.traits.items() if traits["origin"] == group}
            share = sum(world.slots[item] for item in items) / world.slots.total()
            served.append(share / (len(items) / len(world.traits)))
            quality.append(mean(i in tops[u] for u in tops for i in world.truth[u] if i in items))
    return {
        f"statistical_parity@{K}": max(served) - min(served),
        f"disparate_impact@{K}": min(served) / max(served),
        f"quality_gap@{K}": max(quality) - min(quality),
    }
