"""Revizor's own files: test cases, inputs and configuration."""

import functools
import hashlib
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from elftools.elf.constants import SH_FLAGS

from seqct.harness import assembler, engine
from seqct.harness.elf_tables import ElfTables
from seqct.harness.engine import Message
from seqct.harness.errors import UsageError
from seqct.harness.files import in_words, read_file
from seqct.harness.options import Options, SharedOptions, StrPath
from seqct.harness.results import Finding, Result, Tally, summarise
from seqct.harness.store import Store
from seqct.harness.workers import run_alone

_LARGEST_CONFIG = 64 << 10
_MOST_LEVELS = 16
_LARGEST_CODE = 32 << 10
_ASSEMBLER = ("as", "--64", "-msyntax=intel", "-mnaked-reg")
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
_LARGEST_BOUND = 4096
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
        data = read_file(Path(path), _LARGEST_CONFIG)
        try:
            _require_plain(data)
            keys = yaml.safe_load(data) or {}
            json.dumps(keys)  # They travel as JSON, which has no dates, sets or binary.
        except Exception as error:  # A tag or a date can raise an error of any type.
            raise UsageError(f"{path}: {' '.join(str(error).split())}") from None
        if not isinstance(keys, dict):
            raise UsageError(f"{path} is not a Revizor configuration")
        config = cls({"contract": _contract(keys, path)})
        for key, value in keys.items():
            if (key, value) in (("instruction_set", "x86-64"), ("fuzzer", "basic")):
                continue
            if key in _BOUNDS and type(value) is int and 0 <= value <= _LARGEST_BOUND:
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


def _require_plain(document: bytes) -> None:
    """PyYAML takes quadratic time over nesting, and aliases of aliases can stand for gigabytes."""
    depth = aliases = 0
    for event in yaml.parse(document):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        if max(depth, aliases) > _MOST_LEVELS:
            raise ValueError(f"it has more than {_MOST_LEVELS} levels or aliases")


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
    return path.suffix.lower() == ".asm" or os.path.isfile(path / "program.asm")  # noqa: PTH113 (Path.is_file can raise)


def replay(
    path: Path, inputs: Sequence[StrPath], config: StrPath | None, given: SharedOptions
) -> Result:
    """`path` is a test case, or a folder such as Revizor writes for a violation."""
    if os.path.isdir(path):  # noqa: PTH112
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
    outcome = run_alone(
        functools.partial(
            engine.test, "test_inputs", options.settings(), code, values, options.seed
        )
    )
    if outcome is None:
        return Result(
            **options.describe(), **summarise(Tally(), [Finding.of_crash("the simulator died")])
        )
    reported = [
        store.add_generated(key, case, options.describe())
        for key, case in outcome["findings"].items()
    ]
    result = Result(
        **options.describe(), **summarise(Tally(outcome["tally"]), reported), out=str(store.folder)
    )
    store.save(result)
    return result
