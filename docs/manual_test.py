"""The manual's commands, examples and links."""

import re
import shlex
from pathlib import Path

import pytest

import seqct
from seqct.harness import cli
from seqct.reports.policy import Policy

ROOT = Path(seqct.__file__).parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These pages' `sh` and `python` examples need no file of the reader's, so they are run.
RUNNABLE = [ROOT / "docs" / name for name in ("campaigns.md", "reference.md")]


def blocks(pages, *languages):
    pattern = rf"```(?:{'|'.join(languages)})\n(.*?)```"
    return [block for page in pages for block in re.findall(pattern, page.read_text(), re.S)]


def commands(pages, *languages):
    text = "\n".join(blocks(pages, *languages)).replace("\\\n", " ")
    found = re.findall(r"^(?:\$ )?(?:\w+=\S+ )?(?:\./)?seqct (.*)", text, re.M)
    return [shlex.split(line, comments=True) for line in found]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("arguments", commands(PAGES, "sh", "bash", "console"), ids=" ".join)
def test_a_command_has_options_that_exist(arguments):
    assert cli.parser().parse_args(arguments).verb == arguments[0]


@pytest.mark.parametrize("arguments", commands(RUNNABLE, "sh"), ids=" ".join)
def test_a_command_reaches_a_verdict(arguments):
    assert cli.main(arguments) in (0, 1)


@pytest.mark.parametrize("code", blocks(RUNNABLE, "python"))
def test_python_examples_run(code):
    names = {}
    exec(code, names)
    assert names["result"].verdict in ("pass", "violation")


def test_the_example_policy_has_the_defaults():
    Path("policy.toml").write_text(blocks([ROOT / "docs/signoff.md"], "toml")[0])
    assert Policy.load("policy.toml").model_copy(update={"targets": (), "waivers": ()}) == Policy()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [each for each in targets if not (page.parent / each).exists()] == []
