"""Time and memory for 30 folds of popular and item-knn on a large generated log."""

import recproof as rp
from benchmarks.harness import run, show, work_file


def main() -> None:
    events = work_file("scale.parquet")
    if not events.exists():
        shop = rp.simulate(users=1_000_000, items=50_000, events=20_000_000, funnel=False)
        shop.events.select("user", "item", "time").write_parquet(events)
        del shop
    ours = run("scale_recproof", events)
    row = ["recproof", f"{ours['read']:.1f}", f"{ours['backtest']:.1f}", f"{ours['peak_gb']:.2f}"]
    show("20M events, 1M users, 50k items, 30 folds", ["", "read s", "backtest s", "GB"], [row])
