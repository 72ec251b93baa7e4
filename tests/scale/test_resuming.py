"""A backtest that is saved with `out` goes on from where it was killed."""

import os
import signal
import subprocess
import sys

import polars as pl
import pytest

import recproof as rp

SETTINGS = {"folds": 5, "metrics": ["ndcg@10", "gini@10"], "by": ["country", "category"]}


class Bestsellers:
    """Counts its fits, and stops the run at one of them."""

    fits, stop_at, skipped = 0, None, 0

    def fit(self, train):
        Bestsellers.fits += 1
        if Bestsellers.fits == Bestsellers.stop_at:
            raise KeyboardInterrupt
        self.best = train.item_ids.gather(train.bestsellers).to_list()[Bestsellers.skipped :]
        return self

    def recommend(self, request):
        return dict.fromkeys(request.users, self.best[: request.k])


@pytest.fixture
def run(case, tmp_path, monkeypatch):
    """Backtests into one folder. Returns the result and the number of fits."""

    def evaluate(stop_at=None, log=case.log, **settings):
        monkeypatch.setattr(Bestsellers, "fits", 0)
        monkeypatch.setattr(Bestsellers, "stop_at", stop_at)
        settings = {"out": tmp_path / "run", **SETTINGS, **case.tables, **settings}
        return rp.evaluate(log, {"mine": Bestsellers()}, **settings), Bestsellers.fits

    with pytest.raises(KeyboardInterrupt):
        evaluate(stop_at=4)
    return evaluate


def test_it_goes_on_to_the_very_same_result(run, tmp_path):
    resumed, fits = run()
    assert fits == 3  # the third fold again, as a check, and the two that were left
    whole, fits = run(out=None)
    assert fits == 5
    assert resumed.to_dict() == whole.to_dict()
    assert all(table.equals(whole.tables[name]) for name, table in resumed.tables.items())
    assert not (tmp_path / "run" / ".unfinished").exists()


def test_another_log_or_setting_starts_afresh(run, case):
    changed = case.log.with_columns(item=pl.col("item").shift(1, fill_value="i1"))
    with pytest.raises(KeyboardInterrupt):
        run(stop_at=4, log=changed)
    assert run(log=changed, seed=1)[1] == 5


def test_a_model_whose_code_changed_starts_afresh(run, monkeypatch):
    monkeypatch.setattr(Bestsellers, "skipped", 1)
    resumed, fits = run()
    assert fits == 1 + 5
    assert resumed.to_dict() == run(out=None)[0].to_dict()


def test_a_damaged_checkpoint_starts_afresh(run, tmp_path):
    min((tmp_path / "run" / ".unfinished").iterdir()).write_bytes(b"PAR1")
    assert run()[1] == 1 + 5


def test_no_user_data_means_no_checkpoints(run, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(stop_at=4, user_data=False, out=tmp_path / "private")
    assert not (tmp_path / "private").exists()


KILLED = """
import os, signal

class Model:
    fits = 0
    def fit(self, train):
        Model.fits += 1
        if str(Model.fits) == os.environ.get("KILL_AT"):
            os.kill(os.getpid(), signal.SIGKILL)
        self.best = train.item_ids.gather(train.bestsellers).to_list()
        return self
    def recommend(self, request):
        return {user: self.best[: request.k] for user in request.users}
"""


def test_the_command_resumes_after_sigkill(shop_csv, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    (tmp_path / "doomed.py").write_text(KILLED)
    command = ["evaluate", shop_csv, "-m", "doomed:Model", "--folds", "4", "--json"]
    killed = subprocess.run(
        [sys.executable, "-m", "recproof", *command, "--out", "run"],
        env=os.environ | {"KILL_AT": "3"},
    )
    assert killed.returncode == -signal.SIGKILL
    resumed = cli(*command, "--out", "run")
    assert "Resuming, with 2 folds to go." in resumed.err
    assert resumed.json == cli(*command).json
