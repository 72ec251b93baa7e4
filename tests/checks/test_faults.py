"""The benchmark of planted faults, on one seed."""

import pytest

import recproof as rp
from benchmarks.faults import flagged
from benchmarks.planted import FAULTS, World
from recproof.checks import CHECKS


@pytest.fixture(scope="module")
def world():
    return World.shop(0)


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.words.format(fault.sizes[0]))
def test_a_fault_is_caught_and_its_absence_passes(fault, world):
    finding = fault.plant(world, fault.sizes[0])
    assert flagged(finding)
    assert finding.blocks
    assert finding.remedy == CHECKS[finding.check].remedy
    assert fault.plant(world, 0).status == "pass"


@pytest.fixture(scope="module")
def retail(real_data):
    return rp.read(real_data / "online-retail")


@pytest.mark.parametrize("name", ["movietweetings/ratings.dat", "ml-latest-small/ratings.csv"])
def test_healthy_real_logs_pass(name, real_data):
    assert rp.check(real_data / name).passed


def test_buy_again_passes_the_default_suite_on_online_retail(retail):
    gate = rp.check(retail, ["buy-again"], folds=3)
    statuses = {finding.check: finding.status for finding in gate.findings}
    assert gate.passed
    assert (statuses["foresight"], statuses["gaps"]) == ("pass", "warn")


@pytest.mark.parametrize("model", ["popular", "buy-again", "item-knn", "als:factors=32"])
def test_lists_built_from_the_validation_window_are_flagged(model, retail):
    lists = rp.fit(retail, model, train="30d", until=retail.end, repeats="allow").recommend()
    lists = lists.drop("score")
    gate = rp.check(retail, {"leaky": lists}, "foresight", trained_until="2011-11-08")
    assert gate.decision == "fail"
