"""Scoring Parquet files of up to 10M users' lists, in a process that may not take 4 GB."""

from statistics import fmean

from benchmarks.harness import run, show
from benchmarks.score import parts

CAP_GB = 4


def main() -> None:
    parts(10)
    alone = [run("stream_recproof", *_part(number), 0)["values"] for number in range(10)]
    rows = []
    for millions in (2, 5, 10):
        ours = run("stream_recproof", *parts(millions), CAP_GB)
        expected = {name: fmean(one[name] for one in alone[:millions]) for name in ours["values"]}
        gap = max(abs(value - expected[name]) for name, value in ours["values"].items())
        figures = ours["seconds"], ours["seconds"] / millions, ours["peak_gb"]
        rows.append([f"{millions}M", *(f"{one:.2f}" for one in figures), f"{gap:.0e}"])
    show(
        f"Under a cap of {CAP_GB} GB; the gap is from each million scored alone, in memory",
        ["users", "s", "s per 1M", "GB", "gap"],
        rows,
    )


def _part(number: int) -> list[str]:
    return [glob.replace("[0-0]", str(number)) for glob in parts(1)]
