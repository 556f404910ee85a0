"""The stand-alone gem5 models: runs a static binary, from start to exit, on one of our designs."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import msgpack

from seqct.harness.backends import gem5, registry
from seqct.harness.binary.elf import Elf
from seqct.harness.binary.target import Target
from seqct.harness.binary.victim import Victim
from seqct.harness.options import Options
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import write_atomically


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--design", default="cassandra+stl")
    add("--entry", default="main", help="traces are recorded for this function and its callees")
    add("--crypto", action="append", metavar="GLOB", help="crypto functions; default: the entry")
    add("--secret", action="append", metavar="SYMBOL[:BYTES]", help="keeps it out of the traces")
    add("--public", action="append", metavar="SYMBOL[:BYTES]", help="an input that may vary")
    add("--btu-entries", type=int, default=0)
    add("--btu-associativity", type=int, default=0)
    add("--out", type=Path, default=Path("m5out"), help="for stats.txt; default m5out")
    add("elf", type=Path)
    add("arguments", nargs=argparse.REMAINDER, help="for the binary")
    return parser


def _record_traces(given: argparse.Namespace) -> Path:
    keys = {"entry": given.entry, "secret": given.secret, "public": given.public}
    target = Target.load(given.elf, **keys, crypto=given.crypto or [given.entry])
    victim = Victim(target, Options.seed, arguments=given.arguments)
    if victim.problem:
        raise UsageError(f"cannot record traces: {victim.problem}")
    analysis = Options().tester().analyse(victim.program, Options.seed)
    program = {key: victim.program[key] for key in ("registers", "crypto")}
    path: Path = given.out / "traces.msgpack"
    write_atomically(path, msgpack.packb({"program": program, "traces": analysis["traces"]}))
    return path


def simulate(given: argparse.Namespace) -> int:
    btu = {"btu_entries": given.btu_entries, "btu_associativity": given.btu_associativity}
    core = Options(design=given.design, backend=registry.REFERENCE.name, **btu).settings()["core"]
    elf = Elf(given.elf)
    if elf.relocatable or elf.interpreter:
        raise UsageError(f"{given.elf} must be linked with -static")
    traces = "" if given.design == "baseline" and not given.crypto else _record_traces(given)
    arguments = given.design, traces, given.elf, *given.arguments
    return subprocess.call(gem5.model_command(core, *arguments, outdir=given.out))


if __name__ == "__main__":
    os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
    try:
        sys.exit(simulate(_parser().parse_args()))
    except UsageError as error:
        print(f"seqct: {error}", file=sys.stderr)
        sys.exit(2)
