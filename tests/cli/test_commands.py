import signal
import subprocess
import sys

import polars as pl
import pytest

import recproof as rp
from recproof.cli.app import COMMANDS

QUICK = ("--folds", 2, "-m", "item-knn")


def test_json_equals_the_python_result(cli, shop_csv):
    printed = cli("evaluate", shop_csv, *QUICK, "--metric", "map@5", "--no-fill", "--json").json
    assert (
        printed
        == rp.evaluate(shop_csv, ["item-knn"], folds=2, metrics=["map@5"], fill=False).to_dict()
    )
    assert {"model", "metric", "slice", "value", "low", "high", "n"} <= printed["metrics"][0].keys()
    assert {"segment": "vip"} in [row["slice"] for row in printed["comparisons"]]


def test_a_saved_run_opens_whole(cli, shop, shop_csv, tmp_path):
    shop.users.write_csv(tmp_path / "users.csv")
    ran = cli(
        "evaluate", shop_csv, *QUICK, "--users", tmp_path / "users.csv", "--out", tmp_path, "--json"
    )
    saved = rp.load(tmp_path)
    assert saved.to_dict() == ran.json
    assert saved.table("country")["country"].n_unique() == 4
    assert "item-knn" in (tmp_path / "report.html").read_text()
    assert pl.read_csv(tmp_path / "users.csv").equals(shop.users)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("-m", "item-kn"), "Did you mean 'item-knn'"),
        (("-m", "als:factor=8"), "Did you mean 'factors'"),
        (("-m", "als:factors=0"), "Bad factors"),
        (("-m", "no.such:Thing"), "No module named"),
        (("--metric", "ncdg@10"), "Did you mean 'ndcg'"),
        (("--metric", "ndcg@0"), "k is a whole number"),
        (("--user", "shopper"), "shopper"),
        (("--train", "400d"), "too short"),
        (("--train", "soon"), "such as 90d"),
        (("--by", "contry"), "Unknown slice"),
        (("--baseline", "mine"), "Unknown baseline"),
    ],
)
def test_a_mistake_gets_one_message_and_code_2(cli, shop_csv, arguments, message):
    ran = cli("evaluate", shop_csv, *arguments)
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err
    assert "Traceback" not in ran.err


def test_a_missing_file_and_a_missing_column_are_named(cli, tmp_path):
    (tmp_path / "log.csv").write_text("user,colour\nann,red\n")
    absent, partial = (
        cli("evaluate", tmp_path / "absent.csv"),
        cli("evaluate", tmp_path / "log.csv"),
    )
    assert (absent.code, partial.code) == (2, 2)
    assert "absent.csv" in absent.err
    assert "--item" in partial.err


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_failed_run_leaves_the_earlier_one_whole(cli, shop_csv, tmp_path, monkeypatch):
    cli("evaluate", shop_csv, *QUICK, "--out", tmp_path)
    before = contents(tmp_path)

    def full_disk(*arguments, **keywords):
        raise OSError("No space left on device")

    monkeypatch.setattr("pathlib.Path.write_text", full_disk)
    ran = cli("evaluate", shop_csv, "--folds", 1, "--out", tmp_path)
    assert (ran.code, contents(tmp_path)) == (2, before)
    assert "No space left" in ran.err


def test_ctrl_c_stops_cleanly(shop_csv, tmp_path):
    (tmp_path / "slow.py").write_text(
        "import time\nclass Slow:\n    def fit(self, train):\n"
        "        print('fitting', flush=True)\n        time.sleep(60)\n"
    )
    command = [
        sys.executable,
        "-m",
        "recproof",
        "evaluate",
        shop_csv,
        "-m",
        "slow:Slow",
        "--out",
        "run",
    ]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a background job ignores it
    ) as process:
        assert process.stderr.readline() == "fitting\n"
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert not (tmp_path / "run").exists()


def test_score_compares_files(cli, tmp_path):
    for name, text in {
        "a": "user,item,rank\nu,x,1\nv,y,1\n",
        "b": "user,item,rank\nu,x,1\n",
        "truth": "user,item\nu,x\nv,y\n",
    }.items():
        (tmp_path / f"{name}.csv").write_text(text)
    ran = cli(
        "score",
        f"old={tmp_path}/a.csv",
        tmp_path / "truth.csv",
        "-m",
        f"new={tmp_path}/b.csv",
        "--json",
    )
    assert ran.json["comparisons"][0]["difference"] == -0.5


def test_labels_stay_text_in_the_terminal(cli, shop_csv):
    out = cli("evaluate", shop_csv, "--folds", 1, "-m", "[red]\x1b[2J=random").out
    assert "[red]" in out
    assert "\x1b" not in out


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_shows_an_example(cli, command):
    assert "Example:" in cli(command, "--help").out


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "recproof", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not {"numpy", "polars", "numba"} & set(imported.split())
