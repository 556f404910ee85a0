"""Revizor's own files: test cases and their inputs."""

import functools
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from elftools.elf.constants import SH_FLAGS

from seqct.harness.binary.elf_tables import ElfTables
from seqct.harness.options import SharedOptions, StrPath
from seqct.harness.results.result import Finding, Result, Tally, counted, summarise
from seqct.harness.results.store import Store
from seqct.harness.revizor.config import Config
from seqct.harness.support import assembler
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import in_words, read_file
from seqct.harness.support.workers import run_alone

_LARGEST_CODE = 32 << 10
_ASSEMBLER = ("as", "--64", "-msyntax=intel", "-mnaked-reg")
_INPUT_SIZE = 0x3000
_REGISTERS, _VECTORS = 0x2000, 0x2040


def assemble(path: Path) -> bytes:
    """The code of a test case, up to its exit."""
    source = assembler.read_assembly(path) + "\n"
    elf = ElfTables(assembler.assemble(path, source, [_ASSEMBLER]), path)
    used = [
        name
        for name, each in zip(elf.section_names, elf.sections, strict=True)
        if name.startswith((".data.", ".rela"))
        or (each.sh_size and each.sh_flags & SH_FLAGS.SHF_ALLOC and each.sh_type != "SHT_NOTE")
    ]
    if used != [".data.main"]:
        raise UsageError(
            f"{path} must have one section, .data.main, that refers to nothing outside it"
        )
    end = next((each.value for each in elf.symbols if each.name == ".test_case_exit"), None)
    code = elf.contents(elf.section(".data.main"))[:end]
    if len(code) > _LARGEST_CODE:
        raise UsageError(f"{path} has more than {in_words(_LARGEST_CODE)} of code")
    return code


def input_of(data: bytes) -> bytes:
    """Revizor's input, in the order of our slots. It has eight registers, of which rsp is last."""
    vectors = (data[at : at + 16] for at in range(_VECTORS, _VECTORS + 8 * 32, 32))
    return data[: _REGISTERS + 7 * 8] + b"".join(vectors)


def _read_input(path: Path) -> bytes:
    if len(data := read_file(path, 1 << 20)) != _INPUT_SIZE:
        raise UsageError(f"{path} has {len(data):,} bytes, and a Revizor input has {_INPUT_SIZE:,}")
    return input_of(data)


def is_test_case(path: Path) -> bool:
    # Unlike Path.is_file, this does not raise for a name that is too long or a closed folder.
    return path.suffix.lower() == ".asm" or os.access(path / "program.asm", os.F_OK)


def replay(
    path: Path, inputs: Sequence[StrPath], config: StrPath | None, given: SharedOptions
) -> Result:
    """`path` is a test case, or a folder such as Revizor writes for a violation."""
    if path.suffix.lower() != ".asm":
        inputs = inputs or sorted(path.glob("input*.bin"))
        config = config or next(path.glob("reproduce.yaml"), None)
        path /= "program.asm"
    if len(inputs) < 2:
        raise UsageError(
            f"replaying {path} takes two or more --inputs; `fuzz --test-case` makes its own"
        )
    options = Config.read(config).with_given(given)
    code, values = assemble(path), [_read_input(Path(each)) for each in inputs]
    digest = hashlib.sha256(b"".join([code, *values])).hexdigest()
    request = options.describe() | {"test_case": str(path), "sha256": digest}
    store = Store(options.out, "replay", request)
    outcome = run_alone(functools.partial(options.tester().test_inputs, code, values, options.seed))
    if outcome is None:
        return Result(
            **options.describe(), **summarise(Tally(), [Finding.of_crash("the simulator died")])
        )
    reported = [
        store.add_generated(key, case, options.describe())
        for key, case in outcome["findings"].items()
    ]
    result = Result(
        **options.describe(),
        **summarise(counted(outcome["tally"]), reported),
        out=str(store.folder),
    )
    store.save(result)
    return result
