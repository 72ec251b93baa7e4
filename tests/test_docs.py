"""The examples in the docs run. A page's blocks run in order, in an empty folder.

- `python` blocks share one namespace.
- A block with `title="NAME"` after its language is saved as that file, and not run.
- In `sh` blocks, the lines that start with `recproof` run, and must not exit with code 2.
- A block marked `needs="MODULE"` is skipped, with the rest of its page, without that module.
- A block marked `untested` is only shown. It is for what needs a service of the reader's own.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import recproof as rp
from recproof.cli.app import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def examples(page):
    blocks = [block for block in BLOCK.findall(page.read_text()) if "untested" not in block[1]]
    return [
        b
        for b in blocks
        if b[0] == "python" or "title=" in b[1] or ("recproof " in b[2] and b[0] == "sh")
    ]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_examples_run(page, shop, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    for name, table in {"orders": shop.events, "items": shop.items, "users": shop.users}.items():
        table.write_csv(f"{name}.csv")
    namespace = {"__name__": page.stem}
    for language, marks, text in examples(page):
        options = dict(re.findall(r'(\w+)="(.*?)"', marks))
        if "needs" in options:
            pytest.importorskip(options["needs"])
        if "title" in options:
            Path(options["title"]).write_text(text)
        elif language == "python":
            exec(compile(text, str(page), "exec"), namespace)
        else:
            for line in text.replace("\\\n", "").splitlines():
                if line.startswith("recproof "):
                    ran = cli(*shlex.split(line, comments=True)[1:])
                    assert ran.code in (0, 1), f"{line}\n{ran.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_has_a_docstring():
    assert [name for name in rp.__all__ if not getattr(rp, name).__doc__] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_commands_help_has_an_example(command, cli):
    assert f"recproof {command}" in " ".join(cli(command, "--help").out.split("Example")[1].split())


def test_the_example_on_real_data_reaches_a_verdict(real_data, tmp_path):
    command = [sys.executable, ROOT / "examples/online_retail.py", real_data / "online-retail"]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert re.search(r"(?s)Hold buy-again.*segment=cold.*Ship fallback", printed)
    assert rp.load(tmp_path / "online-retail-run").passed
