"""Whether each check catches its planted fault, and whether a healthy system gets through."""

from collections import Counter, defaultdict
from collections.abc import Callable

import recproof as rp
from benchmarks.harness import real_data, show
from benchmarks.planted import FAULTS, World
from benchmarks.planted.world import with_item_table

SEEDS, HEALTHY_SEEDS = 20, 40
ENOUGH = 0.95
HEALTHY = ("als", "item-knn", "buy-again")


def flagged(finding: rp.Finding) -> bool:
    """A check that could not run has caught nothing."""
    return finding.status != "pass" and not finding.message.startswith("Could not run")


def plant(title: str, make: Callable[[int], World]) -> None:
    """Each fault at each size, and with a size of 0 for false alarms."""
    caught: dict[str, Counter[float]] = defaultdict(Counter)
    blocked: Counter[str] = Counter()
    checks = {}
    for world in map(make, range(SEEDS)):
        for fault in FAULTS:
            finding = fault.plant(world, fault.sizes[0])
            checks[fault.words] = finding.check
            blocked[fault.words] += flagged(finding) and finding.blocks
            caught[fault.words][fault.sizes[0]] += flagged(finding)
            caught[fault.words][0] += fault.plant(world, 0).blocks
            for size in fault.sizes[1:]:
                if (
                    world.seed - caught[fault.words][size] <= SEEDS - ENOUGH * SEEDS
                ):  # still in reach
                    caught[fault.words][size] += flagged(fault.plant(world, size))
    rows = []
    for fault in FAULTS:
        counts = caught[fault.words]
        sure = [size for size in fault.sizes if counts[size] >= ENOUGH * SEEDS]
        place = fault.words[fault.words.find("{") : fault.words.find("}") + 1]
        numbers = counts[fault.sizes[0]], blocked[fault.words], counts[0]
        words = fault.words.format(fault.sizes[0])
        rows.append(
            [
                words,
                checks[fault.words],
                *map(str, numbers),
                place.format(min(sure)) if sure else "",
            ]
        )
    header = ["fault", "check", "caught", "blocked", "false alarms", "smallest caught"]
    show(f"{title}: {SEEDS} seeded runs of each fault", header, rows)


def healthy(title: str, make: Callable[[int], World]) -> None:
    """The default suite, on each of three models in turn against `popular`."""
    blocked, causes = 0, Counter[str]()
    for seed in range(HEALTHY_SEEDS):
        models = {"current": "popular", "candidate": HEALTHY[seed % len(HEALTHY)]}
        gate = rp.check(make(seed).log, models, folds=4, every="7d", seed=seed)
        blocked += not gate.passed
        causes.update(f"{one.check} ({models['candidate']})" for one in gate.findings if one.blocks)
    row = [str(HEALTHY_SEEDS), str(blocked), ", ".join(f"{n} {why}" for why, n in causes.items())]
    show(f"{title}: the default suite on a healthy system", ["runs", "blocked", "by"], [row])


def worlds() -> dict[str, Callable[[int], World]]:
    """For each kind of log, the way to make a seeded run's."""
    found: dict[str, Callable[[int], World]] = {"Generated shops": World.shop}
    if path := real_data("online-retail"):
        log = with_item_table(rp.read(path))
        found["Online Retail"] = lambda seed: World.online_retail(log, seed)
    return found


def main() -> None:
    for title, make in worlds().items():
        plant(title, make)
        healthy(title, make)
