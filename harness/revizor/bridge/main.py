"""Runs in Revizor's environment: main.py SETTINGS_JSON. One request and one reply on each line."""

import hashlib
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from rvzr import factory
from rvzr.config import CONF
from rvzr.isa_spec import InstructionSet
from specification import DEFAULT_CATEGORIES, specification

_DATA_BASE, _CODE_BASE = 0x100_0000, 0x400_0000
_MOST_ATTEMPTS = 100


class RefusalError(Exception):
    """Its message is for the user."""


def _require_specified(entries: list[dict[str, Any]]) -> None:
    """Revizor would leave out, in silence, what the specification lacks."""
    categories = sorted({each["category"] for each in entries} - {"BASE-UNCOND_BR"})
    if missing := [each for each in CONF.instruction_categories if each not in categories]:
        raise RefusalError(
            f"seqct cannot generate {', '.join(missing)}: choose from {', '.join(categories)}"
        )
    names = {each["name"] for each in entries}
    if missing := [each for each in CONF.instruction_allowlist if each not in names]:
        raise RefusalError(f"seqct cannot generate {', '.join(missing)}")


class Revizor:
    def __init__(self, settings: dict[str, Any], scratch: Path) -> None:
        self._scratch = scratch
        path = settings.pop("specification", None)
        if not path:
            path = scratch / "specification.json"
            path.write_text(json.dumps(specification()))
        defaults = {
            "instruction_categories": DEFAULT_CATEGORIES,
            "logging_modes": [],
            "program_size": 32,
            "avg_mem_accesses": 12,
            "max_bb_per_function": 5,
            "min_bb_per_function": 2,
        }
        (scratch / "settings.yaml").write_text(json.dumps(defaults | settings))
        CONF.load(str(scratch / "settings.yaml"))
        _require_specified(json.loads(Path(path).read_text()))
        self._instructions = InstructionSet(str(path), CONF.instruction_categories)
        self._generator = factory.get_program_generator(1, self._instructions)

    def _test_case(self, seed: str) -> Any:
        # Zero would ask Revizor for a random seed.
        self._generator._set_seed(int.from_bytes(hashlib.sha256(seed.encode()).digest()[:4]) + 1)
        return self._generator.create_test_case(str(self._scratch / "case.asm"))

    def _code(self, case: Any) -> str:
        section = case.get_actors(sorted_=True)[0].code_section().get_elf_data()
        return (
            Path(case.get_obj().obj_path).read_bytes()[section["offset"] :][: section["size"]].hex()
        )

    def generate(self, seed: str) -> dict[str, Any]:
        """A program, and how many before it Revizor could not finish instrumenting."""
        for skipped in range(_MOST_ATTEMPTS):
            try:
                case = self._test_case(f"{seed}/{skipped}" if skipped else seed)
                return {"code": self._code(case), "skipped": skipped}
            except ValueError as error:
                last = error
        raise RefusalError(f"it could finish none of {_MOST_ATTEMPTS} programs: {last}")

    def trace(self, seed: str, inputs: int) -> dict[str, Any]:
        """A program, inputs for it, and their contract traces as offsets into code and data."""
        case = self._test_case(seed)
        data = factory.get_data_generator(case.generator_seed).generate(inputs, 1)
        model = factory.get_model((_DATA_BASE, _CODE_BASE))
        model.load_test_case(case)
        return {
            "code": self._code(case),
            "assembly": (self._scratch / "case.asm").read_text(),
            "inputs": [each.tobytes().hex() for each in data],
            "traces": [
                each.get_typed() for each in model.trace_test_case(data, CONF.model_max_nesting)
            ],
        }

    def benchmark(self, programs: int, inputs: int) -> dict[str, Any]:
        """The CPU time of its model alone, and the programs that it ran."""
        model, seconds, code = factory.get_model((_DATA_BASE, _CODE_BASE)), 0.0, []
        for number in range(programs):
            case = self._test_case(f"benchmark/{number}")
            data = factory.get_data_generator(number + 1).generate(inputs, 1)
            code.append(self._code(case))
            start = time.process_time()
            model.load_test_case(case)
            model.trace_test_case(data, 1)
            seconds += time.process_time() - start
        return {"seconds": seconds, "code": code}


def main() -> None:
    # Revizor prints, so replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    with tempfile.TemporaryDirectory(prefix="seqct-revizor-") as scratch:
        revizor = None
        for line in sys.stdin:
            name, arguments = json.loads(line)
            try:
                revizor = revizor or Revizor(json.loads(sys.argv[1]), Path(scratch))
                reply = {"value": getattr(revizor, name)(**arguments)}
            except RefusalError as error:
                reply = {"error": str(error)}
            except (Exception, SystemExit) as error:
                reply = {"error": repr(error)}
            print(json.dumps(reply), file=replies, flush=True)


main()
