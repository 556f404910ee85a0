"""Revizor's YAML configuration, as far as a simulator can honour it."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from seqct.harness.core import parameters_in
from seqct.harness.options import Options, SharedOptions, StrPath
from seqct.harness.revizor.yaml_files import read_keys
from seqct.harness.support.errors import UsageError
from seqct.harness.support.summary import Json

_OBSERVATIONS = {"ct": "ct", "loads+stores+pc": "ct", "memory": "mem", "arch": "arch"}
_EXECUTIONS = {
    "seq": "seq",
    "no_speculation": "seq",
    "cond": "cond",
    "conditional_br_misprediction": "cond",
    "bpas": "bpas",
}
_BOUNDS = {"model_max_spec_window": "contract_window", "model_max_nesting": "contract_nesting"}
# What each of these does to the core if it is true.
_CORE: dict[str, Json] = {
    "x86_executor_enable_ssbp_patch": {"ssbd": True},
    "x86_executor_enable_prefetcher": {"prefetcher": "stride"},
}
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
    options: Json = field(default_factory=dict)
    generator: Json = field(default_factory=dict)

    @classmethod
    def read(cls, path: StrPath | None) -> "Config":
        if path is None:
            return cls()
        keys = read_keys(Path(path))
        config = cls({"contract": _contract(keys, path)})
        for key, value in keys.items():
            if (key, value) in (("instruction_set", "x86-64"), ("fuzzer", "basic")):
                continue
            if key in _BOUNDS and type(value) is int and 0 <= value <= _LARGEST_BOUND:
                config.options[_BOUNDS[key]] = value
            elif key in _CORE and type(value) is bool:
                config.options.setdefault("core", {}).update(_CORE[key] if value else {})
            elif str(key).startswith(_GENERATOR_PREFIXES) and key != "instruction_set":
                config.generator[key] = value
            elif str(key).startswith(_IDLE_PREFIXES) and key not in _CORE:
                print(f"seqct: {path}: '{key}' has no effect here", file=sys.stderr)
            else:
                raise UsageError(f"{path}: seqct cannot honour '{key}: {value}'")
        return config

    def with_given(self, given: SharedOptions) -> Options:
        core = self.options.get("core", {}) | parameters_in(given.get("core", {}))
        return Options.over(self.options, given | {"core": core})


def _contract(keys: Json, path: StrPath) -> str:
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
