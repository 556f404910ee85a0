"""The manual's examples and links. CONTRIBUTING.md says how each kind of example is tested."""

import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml

import seqct
from seqct.docs.blocks import CHECKOUT, PAGES, Block, blocks_of
from seqct.docs.stand_in import OUTSIDE
from seqct.harness.backends import gem5
from seqct.harness.binary.target import Target
from seqct.harness.host.environments import cache
from seqct.harness.host.libraries import libraries
from seqct.reports.policy import Policy

BUILT = Path(seqct.__file__).parent
EXAMPLES = CHECKOUT / "docs/examples"
BLOCKS = [block for page in PAGES for block in blocks_of(page) if block.language != "text"]
SOURCE_FOLDERS = {
    path.relative_to(CHECKOUT).parts[0]
    for pattern in ("*/BUILD.bazel", "*/*/BUILD.bazel")
    for path in CHECKOUT.glob(pattern)
} - {".build", "tools"}
COMPILERS = {
    "c": ["gcc", "-xc"],
    "cpp": ["g++", "-std=c++20", "-xc++"],
    "asm": ["gcc", "-xassembler-with-cpp"],
}
INCONCLUSIVE = 3


class Reader:
    """Follows one page from top to bottom, in a folder that looks like a checkout."""

    def __init__(self, page, folder):
        self.folder = folder
        self.not_run = folder / ".not-run"
        sysroot = Path(os.environ["SEQCT_SYSROOT"])
        self.environment = os.environ | {
            "EXAMPLES": str(EXAMPLES),
            "CPATH": str(sysroot / "include"),
            "GEM5_ROOT": str(gem5.tree()),
            "GITHUB_STEP_SUMMARY": str(folder / "step-summary"),
            "HOME": str(folder),
            "LIBRARY_PATH": str(sysroot / "lib"),
            "NOT_RUN": str(self.not_run),
            "PATH": f"{folder / '.bin'}:{os.environ['PATH']}",
            "PYTHONPATH": str(BUILT.parent),
            "SEQCT_CACHE": str(cache()),
        }
        tools = [f"tools/{each.name}" for each in CHECKOUT.glob("tools/*") if not each.suffix]
        for path in ("seqct", *(f".bin/{name}" for name in ("seqct", *OUTSIDE)), *tools):
            self._stand_in(path)
        (folder / ".build/bin").mkdir(parents=True)
        (folder / ".build/bin/main.runfiles").symlink_to(BUILT.parent)
        code = "".join(block.code for block in blocks_of(page))
        for name in SOURCE_FOLDERS:
            if re.search(rf"(?<![\w/-])(-I|\./)?{name}\b(?!-)", code):
                shutil.copytree(CHECKOUT / name, folder / name)
        if (own := EXAMPLES / page.stem).is_dir():
            shutil.copytree(own, folder, dirs_exist_ok=True)
        if (folder / "prepare.sh").exists():
            self.shell("source prepare.sh")

    def _stand_in(self, path):
        command = [sys.executable, "-P", "-m", "seqct.docs.stand_in", path.removeprefix(".bin/")]
        (self.folder / path).parent.mkdir(exist_ok=True)
        (self.folder / path).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (self.folder / path).chmod(0o755)

    def run(self, *command, text=""):
        expected = {"ALSO_EXPECTED": str(INCONCLUSIVE if "inconclusive" in command[-1] else 0)}
        environment = self.environment | expected
        subprocess.run(command, cwd=self.folder, env=environment, input=text.encode(), check=True)

    def shell(self, code):
        self.run("bash", "-euxo", "pipefail", "-c", f"{code}\nwait")


@pytest.fixture(scope="module")
def reader_of(tmp_path_factory):
    return functools.cache(lambda page: Reader(page, tmp_path_factory.mktemp(page.stem)))


@functools.cache
def compiled_sources():
    """Bazel compiles every source file, but a header only if something includes it."""
    texts = {
        str(path.relative_to(CHECKOUT)): path.read_text()
        for folder in SOURCE_FOLDERS
        for path in (CHECKOUT / folder).rglob("*")
        if path.suffix in (".c", ".cc", ".h", ".S", ".s")
    }
    included = set(re.findall(r'#include "(.+)"', "".join(texts.values())))
    return [text for name, text in texts.items() if not name.endswith(".h") or name in included]


def follow_shell(block, reader):
    prompted = re.findall(r"^\$ ((?:.*\\\n)*.*)", block.code, re.M)
    reader.shell("\n".join(prompted) if block.language == "console" else block.code)


def follow_python(block, reader):
    reader.run(sys.executable, "-P", "-c", block.code)


def follow_compiled(block, reader):
    if not any(map(block.is_excerpt_of, compiled_sources())):
        options = (f"-I{CHECKOUT}", f"-I{CHECKOUT}/include", "-Wall", "-Werror", "-c", "-o.block.o")
        reader.run(*COMPILERS[block.language], *options, "-", text=block.code)


def follow_toml(block, reader):
    values = tomllib.loads(block.code)
    # A named file is judged by the command that reads it.
    if not block.file_name:
        (path := reader.folder / "example.toml").write_text(block.code)
        (Target if "elf" in values else Policy).load(path)


def follow_workflow(block, reader):
    loaded = yaml.safe_load(block.code)
    if not block.file_name:
        steps = [step for job in loaded["jobs"].values() for step in job["steps"]]
        reader.shell("\n".join(step["run"] for step in steps if "run" in step))


FOLLOWERS = {
    **dict.fromkeys(("sh", "bash", "console"), follow_shell),
    **dict.fromkeys(COMPILERS, follow_compiled),
    "python": follow_python,
    "toml": follow_toml,
    "yaml": follow_workflow,
}


@pytest.mark.parametrize("block", BLOCKS, ids=str)
def test_example(block, reader_of):
    assert block.language in FOLLOWERS, "name the block's language; `text` is for output"
    for name, library in libraries().items():
        used = name.removeprefix("lib") in block.code + "".join(preparation_of(block.page))
        if library.problem and used:
            pytest.skip(library.problem)
    reader = reader_of(block.page)
    reader.not_run.write_text("")
    if block.file_name:
        (reader.folder / block.file_name).write_text(block.code)
    FOLLOWERS[block.language](block, reader)
    if reasons := reader.not_run.read_text().splitlines():
        pytest.skip(f"in part only checked: {'; '.join(dict.fromkeys(reasons))}")


def preparation_of(page):
    return (path.read_text() for path in EXAMPLES.glob(f"{page.stem}/prepare.sh"))


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("sh", "seqct doctor --no-such-option"),
        ("sh", "./seqct check no-such-file\ntrue"),
        ("sh", "tools/bazel test //docs:no_such_test"),
        ("cpp", "class NoSuchDesign : public Defence {};"),
        ("python", "import seqct; seqct.no_such_verb()"),
    ],
)
def test_a_wrong_example_fails(language, code, tmp_path):
    block = Block(CHECKOUT / "CONTRIBUTING.md", 1, language, code)
    with pytest.raises(subprocess.CalledProcessError):
        FOLLOWERS[language](block, Reader(CHECKOUT / "CONTRIBUTING.md", tmp_path))


def test_the_example_policy_has_the_defaults(tmp_path):
    example = next(e for e in blocks_of(CHECKOUT / "docs/signoff.md") if e.language == "toml")
    (path := tmp_path / "policy.toml").write_text(example.code)
    assert Policy.load(path).model_copy(update={"targets": (), "waivers": ()}) == Policy()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [each for each in targets if not (page.parent / each).exists()] == []
