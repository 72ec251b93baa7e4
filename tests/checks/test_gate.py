"""The gate file, the decision, the outputs and the pytest plugin."""

import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import recproof as rp
from recproof.checks import HEALTH, Evidence, Fit, default_suite, run_gate

pytest_plugins = ["pytester"]

MODELS = """
[log]
path = "orders.csv"

[split]
folds = 2

[models]
current = "popular"
candidate = "item-knn"
"""
BEATS = """
[[check]]
name = "beats"
model = "candidate"
baseline = "current"
metric = "ndcg@10"
"""


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    path = tmp_path_factory.mktemp("gate") / "orders.csv"
    rp.simulate(users=1500, items=300, events=40_000).events.write_csv(path)
    return path


@pytest.fixture
def gate_file(orders, tmp_path):
    shutil.copy(orders, tmp_path)

    def write(text):
        (tmp_path / "recproof.toml").write_text(text)
        return tmp_path / "recproof.toml"

    return write


def statuses(gate):
    return {finding.check: finding.status for finding in gate.findings}


def test_the_gate_file_of_the_design_passes(gate_file, cli, monkeypatch):
    text = MODELS.replace("folds = 2", "folds = 14").replace("item-knn", "als:factors=64")
    monkeypatch.chdir(gate_file(text + BEATS).parent)
    ran = cli("check", "--json", "--out", "run")
    assert (ran.code, ran.json["decision"], ran.json["protocol"]["folds"]) == (0, "pass", 14)
    (finding,) = ran.json["findings"]
    assert finding["observed"] == ran.json["verdicts"][0]["lift"]
    assert rp.load("run").to_dict() == ran.json


def test_a_worse_candidate_exits_with_1_in_every_output(gate_file, cli, tmp_path):
    files = {"--junit": tmp_path / "ci" / "checks.xml", "--markdown": tmp_path / "checks.md"}
    ran = cli("check", gate_file(MODELS.replace("item-knn", "random")), *sum(files.items(), ()))
    assert ran.code == 1
    assert "Failed: 2 failed" in ran.out
    assert "| fail | beats |" in files["--markdown"].read_text()
    (suite,) = ElementTree.parse(files["--junit"]).getroot()
    assert [case.get("name") for case in suite if case[0].tag == "failure"] == ["beats", "no-worse"]
    assert (suite.get("failures"), suite.get("tests")) == ("2", str(len(suite)))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ('"beats"', '"beat"'),
        ("metric =", "metrc ="),
        ('"ndcg@10"', '"ndgc@10"'),
        ('baseline = "current"', 'baseline = "curent"'),
        ('model = "candidate"', 'model = "candidat"'),
        ("folds =", "fols ="),
    ],
)
def test_a_misspelling_is_named_before_the_log_is_read(right, wrong, gate_file, cli):
    ran = cli("check", gate_file((MODELS + BEATS).replace(right, wrong).replace("orders", "gone")))
    meant = right.split()[-1 if '"' in right else 0].strip('"').removesuffix("@10")
    assert ran.code == 2
    assert f"Did you mean '{meant}'?" in ran.err


def test_a_check_that_cannot_run_blocks_only_if_asked_for(orders):
    assert statuses(gate := rp.check(orders))["beats"] == "skip"
    assert gate.passed
    for name in ("beats", "unlisted-items"):
        gate = rp.check(orders, checks=["duplicates", name])
        assert (gate.decision, statuses(gate)[name]) == ("inconclusive", "inconclusive")


def test_a_gate_in_which_nothing_ran_does_not_pass(shop):
    gate = run_gate(default_suite(["quality"]), Evidence(shop.log))
    assert gate.decision == "inconclusive"
    assert "<failure" in gate.junit()


def test_default_adds_the_suite_and_warn_lets_a_failure_through(shop):
    strict = {"name": "ranges", "columns": {"price": [0, 1]}}
    assert rp.check(shop.log, checks=["default", strict]).decision == "fail"
    gate = rp.check(shop.log, checks=["default", strict | {"warn": True}])
    assert gate.passed
    assert [one.status for one in gate.findings if one.check == "ranges"] == ["warn"]
    assert statuses(gate)["duplicates"] == "pass"


def test_the_candidate_faces_current_rather_than_popular(orders):
    gate = rp.check(orders, {"current": "item-knn", "candidate": "item-knn"}, "beats", folds=1)
    assert (gate.baseline, gate.decision) == ("current", "fail")


def test_your_own_check_is_found_beside_the_gate_file(gate_file, cli, tmp_path):
    (tmp_path / "house_rules.py").write_text(
        "import recproof as rp\n"
        "class Rows(rp.Check):\n"
        "    name = 'few-rows'\n"
        "    limit: int = 10**6\n"
        "    def run(self, evidence):\n"
        "        return self.at_most(len(evidence.log) // self.limit, 0, 'Counted.')\n"
    )
    text = '[log]\npath = "orders.csv"\n[[check]]\nname = "house_rules:Rows"\n'
    codes = [cli("check", gate_file(text + limit)).code for limit in ("", "limit = 5")]
    assert codes == [0, 1]
    crashed = cli("check", gate_file(text + "limit = 0"))
    assert crashed.code == 2
    assert "few-rows raised ZeroDivisionError" in crashed.err


def test_a_check_that_returns_no_finding_is_refused(shop):
    class Forgetful(rp.Check):
        name = "forgetful"

        def run(self, evidence):
            return True

    with pytest.raises(rp.InputError, match="not a finding"):
        rp.check(shop.log, checks=Forgetful)


def test_users_text_stays_text_and_can_be_left_out(shop):
    events = shop.events.with_columns(user="</td>|*\x1b[31m" + shop.events["user"])
    events = events.vstack(events.gather_every(10))
    gate = rp.check(events, checks="duplicates")
    assert "\\</td\\>\\|\\*" in gate.markdown()
    assert "</td>|*" in ElementTree.fromstring(gate.junit()).findtext(".//failure")
    assert "\x1b" not in str(gate)
    assert "&lt;/td&gt;|" in gate._repr_html_()
    assert rp.check(events, checks="duplicates", user_data=False).findings[0].examples == []


def test_a_saved_model_is_checked_against_an_earlier_one(shop):
    old, new = (
        rp.fit(shop.log, "als:factors=8", until=day) for day in ("2024-06-01", "2024-06-02")
    )
    for fits, drift in (([old, new], "pass"), ([new], "skip")):
        evidence = Evidence(shop.log, fits={"candidate": [Fit.of(one) for one in fits]})
        gate = run_gate(default_suite(HEALTH), evidence)
        assert (gate.decision, statuses(gate)["embedding-drift"]) == ("pass", drift)
    assert gate.tables["losses"]["loss"].to_list() == new.losses()["training"].to_list()


def test_in_pytest_each_check_is_a_test_case(gate_file, pytester):
    floor = '[[check]]\nname = "floor"\nlimit = {}\n'
    path = gate_file(MODELS + BEATS + floor.format(0.01) + floor.format(0.9))
    ran = pytester.runpytest_inprocess(path, "-p", "no:hypothesispytest")
    ran.assert_outcomes(passed=2, failed=1)
    ran.stdout.fnmatch_lines(["FAILED*floor[[]2[]]*"])


def test_the_plugin_imports_nothing_heavy():
    heavy = "{'numpy', 'polars', 'numba', 'pydantic'}"
    code = f"import sys, recproof.pytest_plugin; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
def test_the_workflow_passes_actionlint():
    workflow = Path(__file__).parents[2] / "examples" / "github-actions.yml"
    assert subprocess.run(["actionlint", workflow]).returncode == 0


def test_a_finished_run_is_judged_by_its_figures_alone(gate_file, orders, cli, tmp_path):
    models = {"current": "popular", "candidate": "item-knn"}
    result = rp.evaluate(orders, models, folds=2, baseline="current", out=tmp_path / "run")
    ran = cli("check", gate_file(BEATS), "--run", tmp_path / "run", "--json")
    assert (ran.code, ran.json["findings"][0]["observed"]) == (0, result.verdicts[0].lift)
    found = statuses(rp.check(result))
    assert (found["no-worse"], found["gaps"], found["same-list"]) == ("pass", "skip", "skip")
    unmeasured = rp.check(result, checks={"name": "floor", "metric": "map@5", "limit": 0})
    assert unmeasured.decision == "inconclusive"
