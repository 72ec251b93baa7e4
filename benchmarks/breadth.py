"""Every feature at three sizes and in seven odd shapes, worst first.

`python -m benchmarks.breadth PATTERN` times only the features whose names match.
"""

import sys

from benchmarks.harness import run, show
from benchmarks.survey.shapes import SHAPES, SIZES

# Below these, a ratio is mostly noise.
NOTICED_SECONDS, NOTICED_GB = 0.05, 0.05
WORST = 25


def main(pattern: str = "") -> None:
    runs = {name: run("breadth_recproof", name, pattern)["figures"] for name in SIZES | SHAPES}
    usual = {feature: one for feature, one in runs["usual"].items() if "seconds" in one}

    def ratio(name: str, feature: str, figure: str = "seconds") -> float:
        least = NOTICED_SECONDS if figure == "seconds" else NOTICED_GB
        return runs[name].get(feature, {}).get(figure, 0) / max(usual[feature][figure], least)

    def seconds(name: str, feature: str) -> str:
        found = runs[name].get(feature, {})
        return f"{found['seconds']:.2f}" if "seconds" in found else ""

    rows = [
        [
            feature,
            *(seconds(name, feature) for name in SIZES),
            *(f"{ratio('ten times', feature, figure):.1f}x" for figure in ("seconds", "gb")),
        ]
        for feature in sorted(usual, key=lambda feature: -ratio("ten times", feature))
    ]
    show("Seconds by size", ["feature", *SIZES, "time grows", "memory grows"], rows)
    odd = sorted(((ratio(n, f), f, n) for n in SHAPES for f in usual), reverse=True)[:WORST]
    rows = [[f, n, seconds(n, f), f"{times:.1f}x"] for times, f, n in odd]
    show("The slowest shapes", ["feature", "shape", "seconds", "against the usual log"], rows)
    rows = [
        [feature, name, one["refused"][:90]]
        for name, figures in runs.items()
        for feature, one in figures.items()
        if "refused" in one
    ]
    show("Refused or stopped", ["feature", "log", "message"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
