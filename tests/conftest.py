import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

import recproof as rp
from recproof.checks import CHECKS
from recproof.cli.app import main
from recproof.metrics import METRICS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which the project does not ship."""
    if "RECPROOF_DATA" not in os.environ:
        pytest.skip("set RECPROOF_DATA to the folder of public data sets")
    return Path(os.environ["RECPROOF_DATA"])


@pytest.fixture(scope="session")
def shop():
    return rp.simulate(users=400, items=120, events=15_000, seed=1)


@pytest.fixture(scope="session")
def shop_csv(shop, tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "orders.csv"
    shop.events.write_csv(path)
    return path


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Ran(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(autouse=True)
def _registries_restored():
    """A check or a metric that one test defines must not show in another's listings."""
    before = dict(CHECKS), dict(METRICS)
    yield
    for registry, entries in zip((CHECKS, METRICS), before, strict=True):
        registry.clear()
        registry.update(entries)
