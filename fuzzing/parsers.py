"""The Python that reads users' files, in the form in which a fuzzer drives it.

A parser may refuse its data with UsageError. Any other exception is a bug. As a program, this takes
the arguments of target.cc.
"""

import contextlib
import functools
import gzip
import hashlib
import importlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgpack

import seqct
from seqct.harness.binary.elf import Elf
from seqct.harness.binary.process import Process
from seqct.harness.binary.target import Target
from seqct.harness.binary.trace_file import SECTION, identity_of
from seqct.harness.binary.victim import Victim
from seqct.harness.revizor import files
from seqct.harness.revizor.config import Config
from seqct.reports.policy import Policy

_HERE = Path(__file__).parent
_CHECKSUM = slice(12, 44)
_REMOVED = object()
_VALUES = [_REMOVED, None, True, 0, 1, -1, 33, 4096, 2**31, 2**63, 2**64 - 1, 0.5, float("inf")]
_VALUES += ["", "x", "\0", "../x", "pass", "violation", [], [[]], [0], ["x"], {}, {"x": 0}]
_TARGET = b"""elf = "victim"\nentry = "encrypt"\nsecret = ["key:0x2"]\npublic = "table:8"
crypto = ["enc[r]*"]\nmax_instructions = 1000\n"""
_POLICY = b"""designs = ["baseline"]\nsuites = "v1"\ncases = 64\ntime = 1.5
workloads = ["bearssl/des"]\ntargets = ["target.toml", { elf = "victim", traces = "t" }]
[[waivers]]\nreason = 'known'\nexpires = 2030-01-01\nfunction = "a*"\n"""
_REVIZOR_CASE = b""".section .data.main\ncmp qword ptr [r14], 0\nje .done\nand rbx, 0xfc0
mov rax, [r14 + rbx]\n.done:\n.test_case_exit: nop\n"""
_REVIZOR_CONFIG = b"""contract_execution_clause: &a [cond, seq]\nmodel_max_spec_window: 50
contract_observation_clause: ct\ninstruction_categories:\n  - *a\nprogram_size: {a: 1.5}\n"""


@dataclass(frozen=True)
class Parser:
    feed: Callable[[bytes], object]
    seed: Callable[[], bytes]

    def accepts(self, data: bytes) -> bool:
        try:
            self.feed(data)
        except seqct.UsageError:
            return False
        return True


def prepare() -> None:
    """Fills the working folder with what the parsers start from."""
    flags = ["-O1", "-g1", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro,--build-id=none"]
    for name, more in {"victim": "-static", "victim.o": "-c", "dynamic": "-Wl,-rpath,."}.items():
        subprocess.run(["gcc", *flags, more, _HERE / "victim.c", "-o", name], check=True)
    Path("target.toml").write_bytes(_TARGET)
    seqct.trace("target.toml", out="traced")
    campaign = seqct.fuzz(design="baseline", suite="v1", cases=640, out="campaign", jobs=1)
    shutil.copytree(str(campaign.findings[0].path), "finding")


def _file(name: str, data: bytes) -> Path:
    Path(name).write_bytes(data)
    return Path(name)


def _copy(folder: str) -> Path:
    shutil.rmtree("copy", ignore_errors=True)
    return Path(shutil.copytree(folder, "copy"))


def edited(tree: Any, script: bytes) -> Any:
    """Each three bytes of `script` replace or remove one value. Flipping bytes of a document would
    mostly test the library that reads it."""

    def places(node: Any) -> list[tuple[Any, Any]]:
        keys = list(node) if isinstance(node, dict) else range(min(len(node), 2))
        inner = (node[key] for key in keys if isinstance(node[key], dict | list))
        return [*((node, key) for key in keys), *(p for each in inner for p in places(each))]

    for at in range(0, min(len(script) - 2, 12), 3):
        found = places(tree)
        node, key = found[int.from_bytes(script[at : at + 2]) % len(found)]
        if (value := _VALUES[script[at + 2] % len(_VALUES)]) is _REMOVED:
            del node[key]
        else:
            node[key] = json.loads(json.dumps(value))
    return tree


def _edit_json(path: Path, script: bytes) -> None:
    path.write_text(json.dumps(edited(json.loads(path.read_bytes()), script)))


def _executable(data: bytes) -> None:
    elf = Elf(_file("input", data))
    elf.section(SECTION)
    elf.data_at(elf.entry)
    identity_of(Process(elf))
    Victim(Target.load("target.toml", elf="input"), 1)


def _trace_file(script: bytes) -> None:
    original = Path("traced/victim.traces").read_bytes()
    payload = msgpack.packb(edited(msgpack.unpackb(original[_CHECKSUM.stop :]), script))
    data = original[: _CHECKSUM.start] + hashlib.sha256(payload).digest() + payload
    seqct.check("target.toml", traces=_file("input", data), cases=2, out="checked").lines()


def _finding(script: bytes) -> None:
    _edit_json((folder := _copy("finding")) / "finding.json", script)
    seqct.replay(folder).lines()


def _stored_case(script: bytes) -> None:
    path = _copy("finding") / "case.msgpack.gz"
    case = edited(msgpack.unpackb(gzip.decompress(path.read_bytes())), script)
    path.write_bytes(gzip.compress(msgpack.packb(case), 1))
    seqct.replay(path).lines()
    seqct.minimize(path).lines()


def _results(script: bytes) -> None:
    _edit_json((folder := _copy("campaign")) / "results.json", script)
    with contextlib.suppress(seqct.UsageError):
        seqct.report(folder, against="campaign").lines()
    seqct.fuzz(design="baseline", suite="v1", cases=642, out=folder, jobs=1, resume=True).lines()


def _revizor_config(data: bytes) -> None:
    config = Config.read(_file("input.yaml", data))
    json.dumps(config.generator)
    config.with_given({})


def _read(name: str | Path) -> Callable[[], bytes]:
    return functools.partial(Path.read_bytes, Path(name))


def _no_edits() -> bytes:
    return b"\0\0"


PARSERS = {
    "static_elf": Parser(_executable, _read("victim")),
    "dynamic_elf": Parser(lambda data: Process(Elf(_file("input", data))), _read("dynamic")),
    "object_file": Parser(lambda data: seqct.verify(_file("input", data)), _read("victim.o")),
    "target": Parser(lambda data: Victim(Target.load(_file("in.toml", data)), 1), lambda: _TARGET),
    "policy": Parser(lambda data: Policy.load(_file("in.toml", data)), lambda: _POLICY),
    "trace_file": Parser(_trace_file, _no_edits),
    "finding": Parser(_finding, _no_edits),
    "stored_case": Parser(_stored_case, _no_edits),
    "results": Parser(_results, _no_edits),
    "assembly": Parser(
        lambda data: seqct.harden("fence", _file("in.s", data), output="out.s"),
        _read(_HERE / "idioms.s"),
    ),
    "revizor_case": Parser(
        lambda data: files.assemble(_file("in.asm", data)), lambda: _REVIZOR_CASE
    ),
    "revizor_config": Parser(_revizor_config, lambda: _REVIZOR_CONFIG),
}


def main(name: str = "", action: str = "") -> None:
    if not name:
        print(*PARSERS)
        return
    parser = PARSERS[name]
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        prepare()
        if action:
            sys.stdout.buffer.write(parser.seed())
            return
        parser.feed(parser.seed())  # Imports what the runs share.
        if "__AFL_SHM_ID" not in os.environ:
            parser.accepts(sys.stdin.buffer.read())
            return
        afl = importlib.import_module("afl")
        while afl.loop(1000):
            try:
                parser.accepts(os.read(0, 1 << 20))
            except Exception:
                os.abort()
        os._exit(0)  # The next process needs the folder too.


if __name__ == "__main__":
    main(*sys.argv[1:])
