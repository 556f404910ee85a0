"""Hardens the files of three crypto libraries, and compares what a driver prints with each.

SOURCES is a folder in which `apt-get source libtomcrypt mbedtls bearssl` has run. Each hardened
file takes the place of its object in the static library of Debian's -dev package.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from seqct.benchmarks.differential.tally import Tally, compilers
from seqct.harness.support.errors import UsageError
from seqct.mitigations.harden import harden
from seqct.mitigations.tables.compiler import Compiler, gcc
from seqct.mitigations.tables.source import shape_of
from seqct.mitigations.tables.syntax import SIGNED, UNSIGNED, Kind, Syntax, is_static, kind

_SECRETS = {
    "key",
    "userkey",
    "skey",
    "in",
    "pt",
    "ct",
    "input",
    "data",
    "buf",
    "x",
    "X",
    "E",
    "ctl",
}
_PUBLIC = re.compile(r"(?i).*(len|length|rounds|size|bits)|nr?|r|total|count|mode|vtable")
_LEAST_ENTRIES = 16


@dataclass(frozen=True)
class Library:
    name: str
    archive: str
    files: tuple[str, ...]
    includes: tuple[str, ...]
    defines: tuple[str, ...] = ()


_LIBRARIES = (
    Library(
        "libtomcrypt",
        "tomcrypt",
        ("src/ciphers/**/*.c", "src/hashes/**/*.c"),
        ("src/headers",),
        ("-DLTC_SOURCE",),
    ),
    Library("mbedtls", "mbedcrypto", ("library/*.c",), ("include", "library")),
    Library("bearssl", "bearssl", ("src/**/*.c",), ("inc", "src")),
)


@dataclass(frozen=True)
class Unit:
    file: Path
    flags: list[str]
    tables: list[str]
    secrets: list[str]
    public: list[str]


def _unit(file: Path, flags: list[str]) -> Unit:
    """Every integer table counts, and secrets are known by their names."""
    syntax = Syntax(Compiler(file, tuple(flags)), file.read_bytes())
    tables, parameters, names = {}, set(), set()
    syntax.top = [n for n in syntax.top if kind(n) == Kind.FUNCTION_DECL and n.is_definition()]
    for cursor in (each.cursor for each in syntax.nodes()):
        if kind(cursor) == Kind.MEMBER_REF_EXPR:
            names.add(cursor.spelling)
        elif kind(cursor) == Kind.DECL_REF_EXPR and kind(cursor.referenced) == Kind.PARM_DECL:
            parameters.add(cursor.spelling)
        elif kind(cursor) == Kind.DECL_REF_EXPR and kind(cursor.referenced) == Kind.VAR_DECL:
            shape, element = shape_of(cursor.referenced)
            if shape and shape[-1] >= _LEAST_ENTRIES and is_static(cursor.referenced):
                tables[cursor.spelling] = kind(element) in SIGNED + UNSIGNED
    public = sorted(filter(_PUBLIC.fullmatch, names | parameters))
    return Unit(
        file, flags, [n for n in tables if tables[n]], sorted(parameters & _SECRETS), public
    )


def _hardened(verb: str, unit: Unit, command: list[str], folder: Path) -> Path | None:
    """None if there is nothing to change. A table that is refused is left out, if others remain."""
    output, tables = folder / f"out.{'s' if verb == 'fence' else 'c'}", list(unit.tables)
    if verb == "fence":
        subprocess.run([*command, *unit.flags, "-S", unit.file, "-o", folder / "in.s"], check=True)
        harden(verb, folder / "in.s", output=output)
        return output
    while tables or (verb == "pages" and unit.secrets):
        try:
            if verb == "lut":
                harden(verb, unit.file, output=output, table=tables, cflags=unit.flags)
                return output
            names = {"table": tables, "secret": unit.secrets, "public": unit.public}
            names = names if verb == "pages" else {"table": tables}
            result = harden("pages", unit.file, output=output, flags=unit.flags, **names)
            return output if result.tables or result.branches else None
        except UsageError as error:
            rest = [each for each in tables if f"'{each}'" not in str(error)]
            if rest == tables or (verb == "lut" and not rest):
                raise
            tables = rest
    return None


def campaign(library: Library, root: Path, folder: Path) -> Iterator[dict[str, Tally]]:
    """Over the files that the driver links. Gives the tallies after each."""
    driver, program = folder / "driver.o", folder / "program"
    gcc("-c", Path(__file__).with_name("drivers") / f"{library.name}.c", "-o", driver)
    linking: list[str | Path] = [driver, f"-l:lib{library.archive}.a", "-no-pie", "-o", program]
    linked = set(re.findall(r"\.a\)(?:\w+-)?(\w+)\.", gcc(*linking, "-Wl,-t,-t").decode()))
    expected = subprocess.check_output([program])
    flags = [*(f"-I{root / each}" for each in library.includes), *library.defines]
    files = sorted(n for each in library.files for n in root.glob(each) if n.stem in linked)
    tallies = {verb: Tally() for verb in ("fence", "lut", "pages", "pages on tables")}

    def printed(command: list[str | Path]) -> bytes | None:
        if subprocess.run([*command, *linking], check=False).returncode:
            return None
        return subprocess.run([program], capture_output=True, check=False).stdout

    for number, file in enumerate(files):
        unit = _unit(file, flags)
        for verb, tally in tallies.items():
            command = compilers(verb)[number % len(compilers(verb))]
            try:
                output = _hardened(verb, unit, command, folder)
            except UsageError as error:
                tally.refuse(file.name, error)
                continue
            command = [*command, *flags, f"-I{file.parent}"]
            if output and printed([*command, output]) == expected:
                tally.same += 1
            # Debian configures a few files otherwise, so that even the original does not fit.
            elif output and printed([*command, file]) == expected:
                tally.different.append(f"{file.name}, {' '.join(command)}")
        yield tallies


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, metavar="SOURCES")
    sources, failed = parser.parse_args().sources, False
    for library in _LIBRARIES:
        root = next(each for each in sources.glob(f"{library.name}-*") if each.is_dir())
        with tempfile.TemporaryDirectory() as folder:
            *_, tallies = campaign(library, root, Path(folder))
        for verb, each in tallies.items():
            print(f"{library.name}, {verb}:", "\n".join(each.lines()), flush=True)
            failed |= bool(each.different)
    return failed


if __name__ == "__main__":
    sys.exit(main())
