"""Revizor's own files: test cases, inputs and configuration."""

import functools
import io
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from elftools.elf.elffile import ELFFile

from seqct.harness import engine
from seqct.harness.engine import Message
from seqct.harness.errors import UsageError
from seqct.harness.options import Options, SharedOptions, StrPath, read_file
from seqct.harness.results import Finding, Result, Tally, summarise
from seqct.harness.store import Store
from seqct.harness.workers import run_alone

_INPUT_SIZE = 0x3000
_REGISTERS, _VECTORS = 0x2000, 0x2040

_OBSERVATIONS = {"ct": "ct", "loads+stores+pc": "ct", "memory": "mem", "arch": "arch"}
_EXECUTIONS = {
    "seq": "seq",
    "no_speculation": "seq",
    "cond": "cond",
    "conditional_br_misprediction": "cond",
    "bpas": "bpas",
}
_BOUNDS = {"model_max_spec_window": "contract_window", "model_max_nesting": "contract_nesting"}
_GENERATOR_PREFIXES = ("instruction_", "register_", "program_size", "avg_mem", "min_", "max_")
# These steer Revizor's measurements of real hardware, its statistics and its own inputs and
# output. A simulator has no use for them, and the question asked stays the same without them.
_IDLE_PREFIXES = (
    *("executor", "analyser", "enable_", "x86_", "logging_", "color", "multiline_", "coverage_"),
    *("data_generator", "input_gen", "inputs_per_class", "program_generator_seed", "generator"),
    *("model_backend", "model_min_nesting", "minimizer_"),
)


@dataclass(frozen=True)
class Config:
    options: Message = field(default_factory=dict)
    generator: Message = field(default_factory=dict)

    @classmethod
    def read(cls, path: StrPath | None) -> "Config":
        if path is None:
            return cls()
        try:
            keys = yaml.safe_load(read_file(Path(path))) or {}
        except yaml.YAMLError as error:
            raise UsageError(f"{path}: {' '.join(str(error).split())}") from None
        if not isinstance(keys, dict):
            raise UsageError(f"{path} is not a Revizor configuration")
        config = cls({"contract": _contract(keys, path)})
        for key, value in keys.items():
            if (key, value) in (("instruction_set", "x86-64"), ("fuzzer", "basic")):
                continue
            if key in _BOUNDS and isinstance(value, int):
                config.options[_BOUNDS[key]] = value
            elif str(key).startswith(_GENERATOR_PREFIXES) and key != "instruction_set":
                config.generator[key] = value
            elif str(key).startswith(_IDLE_PREFIXES):
                print(f"seqct: {path}: '{key}' has no effect here", file=sys.stderr)
            else:
                raise UsageError(f"{path}: seqct cannot honour '{key}: {value}'")
        return config

    def with_given(self, given: SharedOptions) -> Options:
        return Options.over(self.options, given)


def _contract(keys: Message, path: StrPath) -> str:
    def translate(key: str, table: dict[str, str], default: str) -> set[str]:
        value = keys.pop(key, default)
        names = [str(name) for name in value] if isinstance(value, list) else [str(value)]
        for name in names or ["[]"]:
            if name not in table:
                raise UsageError(f"{path}: seqct cannot honour '{key}: {name}'")
        return {table[name] for name in names}

    observation = translate("contract_observation_clause", _OBSERVATIONS, "ct").pop()
    executions = translate("contract_execution_clause", _EXECUTIONS, "seq") - {"seq"}
    return f"{observation}-{'+'.join(sorted(executions, reverse=True)) or 'seq'}"


def assemble(path: Path) -> bytes:
    """The code of a test case, up to its exit."""
    source = read_file(path).decode("utf-8-sig", "replace")
    with tempfile.TemporaryDirectory() as scratch:
        command = ["as", "--64", "-msyntax=intel", "-mnaked-reg", "-o", f"{scratch}/case.o"]
        done = subprocess.run(command, input=source + "\n", encoding="utf-8", capture_output=True)
        if done.returncode:
            errors = done.stderr.replace("{standard input}", str(path)).splitlines()
            raise UsageError(next((line for line in errors if "Error" in line), errors[-1]))
        elf: Any = ELFFile(io.BytesIO(Path(scratch, "case.o").read_bytes()))
    used = [each.name for each in elf.iter_sections() if each.name.startswith((".data.", ".rela"))]
    if used != [".data.main"]:
        raise UsageError(
            f"{path} must have one section, .data.main, that refers to nothing outside it"
        )
    exits = elf.get_section_by_name(".symtab").get_symbol_by_name(".test_case_exit")
    code: bytes = elf.get_section_by_name(".data.main").data()
    return code[: exits[0]["st_value"]] if exits else code


def input_of(data: bytes) -> bytes:
    """Revizor's input, in the order of our slots. It has eight registers, of which rsp is last."""
    vectors = (data[at : at + 16] for at in range(_VECTORS, _VECTORS + 8 * 32, 32))
    return data[: _REGISTERS + 7 * 8] + b"".join(vectors)


def _read_input(path: Path) -> bytes:
    if len(data := read_file(path)) != _INPUT_SIZE:
        raise UsageError(f"{path} has {len(data):,} bytes, and a Revizor input has {_INPUT_SIZE:,}")
    return input_of(data)


def is_test_case(path: Path) -> bool:
    return path.suffix.lower() == ".asm" or (path / "program.asm").is_file()


def replay(
    path: Path, inputs: Sequence[StrPath], config: StrPath | None, given: SharedOptions
) -> Result:
    """`path` is a test case, or a folder such as Revizor writes for a violation."""
    if path.is_dir():
        inputs = inputs or sorted(path.glob("input*.bin"))
        config = config or next(path.glob("reproduce.yaml"), None)
        path /= "program.asm"
    if len(inputs) < 2:
        raise UsageError(
            f"replaying {path} takes two or more --inputs; `fuzz --test-case` makes its own"
        )
    options = Config.read(config).with_given(given)
    arguments = assemble(path), [_read_input(Path(each)) for each in inputs], options.seed
    outcome = run_alone(
        functools.partial(engine.test, "test_inputs", options.settings(), *arguments)
    )
    if outcome is None:
        return Result(
            **options.describe(), **summarise(Tally(), [Finding.of_crash("the simulator died")])
        )
    store = Store(options.out, "replay", options.describe() | {"test_case": str(path)})
    reported = [
        store.add_generated(key, case, options.describe())
        for key, case in outcome["findings"].items()
    ]
    result = Result(
        **options.describe(), **summarise(Tally(outcome["tally"]), reported), out=str(store.folder)
    )
    store.save(result)
    return result
