"""Runs a function as gcc compiles it and as its circuit, on the same random arguments."""

import random
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from seqct.harness.support.errors import UsageError
from seqct.mitigations.lut.circuit.synthesis import Argument, Logic
from seqct.mitigations.tables.compiler import Compiler, gcc

_CASES = 1024
_SECONDS = 60
_EDGES = (0x00, 0x01, 0x7F, 0x80, 0xFF)
# The circuit gives C's loose ends these meanings.
_OPTIONS = (
    *(
        "-O0",
        "-fwrapv",
        "-fno-strict-aliasing",
        "-ftrivial-auto-var-init=zero",
        "-fno-sanitize=all",
    ),
    *("-fgnu89-inline", "-ffunction-sections", "-fdata-sections"),
)
_MAIN = """
#include <stdio.h>
#include <string.h>
void seqct_both(unsigned char *, unsigned char *);
static unsigned char one[SIZE] __attribute__((aligned(64))), two[SIZE] __attribute__((aligned(64)));
int __wrap_main(void) {
  while (fread(one, SIZE, 1, stdin)) {
    seqct_both(one, memcpy(two, one, SIZE));
    if (memcmp(one, two, SIZE)) return 1;
  }
  return 0;
}
"""


def compare(compiler: Compiler, text: bytes, logic: Logic, code: str, circuit: str) -> int:
    """Gives the number of cases. Those on which C leaves the result open are left out."""
    starts = [0]
    for each in logic.arguments:
        starts.append(starts[-1] + each.size + -each.size % 64)
    cases = _defined(logic, starts, list(_cases(logic.arguments, starts)))
    with tempfile.TemporaryDirectory() as folder:
        unit, program = Path(folder, "unit.o"), Path(folder, "program")
        driver = _driver(logic, starts, circuit).encode()
        unit.write_bytes(compiler.object_file(text + driver, *_OPTIONS, prelude=code))
        linking = (
            "-Wl,--wrap=main,--gc-sections,--unresolved-symbols=ignore-all",
            "-no-pie",
            "-o",
            program,
        )
        gcc(f"-DSIZE={starts[-1]}", unit, "-x", "c", "-", *linking, text=_MAIN.encode())
        done = subprocess.run([program], input=b"".join(cases), timeout=_SECONDS, check=False)
    if done.returncode:
        line = logic.function.cursor.location.line
        raise UsageError(
            f"{compiler.path}:{line}: gcc and the circuit disagree on '{logic.function.name}', "
            "which may depend on an order of evaluation or on undefined behaviour"
        )
    return len(cases)


def _cases(arguments: list[Argument], starts: list[int]) -> Iterator[bytes]:
    """Uniform bytes seldom make a small number, an extreme one or two equal ones."""
    rng = random.Random(0)
    for _ in range(_CASES):
        case = bytearray(starts[-1])
        for each, start in zip(arguments, starts, strict=False):
            small = rng.getrandbits(rng.randrange(1, 9)).to_bytes(1).ljust(each.size, b"\0")
            edges = bytes(rng.choices(_EDGES, k=each.size))
            value = rng.choice([small, edges, rng.randbytes(each.size), rng.randbytes(each.size)])
            case[start : start + each.size] = value[: each.size]
        yield bytes(case)


def _defined(logic: Logic, starts: list[int], cases: list[bytes]) -> list[bytes]:
    """Those on which C gives a result. A load sees the stores of earlier stages."""
    gates, memory = logic.gates, dict[int, tuple[int, ...]]()
    inputs: dict[int, int] = {}
    for stage in logic.stages if logic.undefined else ():
        for each in stage.loads:
            at = starts[each.argument] + each.offset
            if at in memory:
                columns = [gates.simulate(bit, inputs, len(cases)) for bit in memory[at]]
            else:
                columns = [
                    sum((c[at] >> n & 1) << k for k, c in enumerate(cases)) for n in range(8)
                ]
            inputs |= zip(each.bits, columns, strict=True)
        memory |= {starts[each.argument] + each.offset: each.bits for each in stage.stores}
    undefined = gates.simulate(logic.undefined, inputs, len(cases))
    return [each for n, each in enumerate(cases) if not undefined >> n & 1]


def _driver(logic: Logic, starts: list[int], circuit: str) -> str:
    *parameters, result = logic.arguments
    types = [each.type.spelling for each in logic.function.cursor.get_arguments()]
    values = (
        f"(void *)(_one + {start})"
        if each.is_pointer
        else f"*(__typeof__({type_}) *)(_one + {start})"
        for each, type_, start in zip(parameters, types, starts, strict=False)
    )
    call = f"({logic.function.name})({', '.join(values)})"
    if result.size:
        call = f"__auto_type _r = {call}; __builtin_memcpy(_one + {starts[-2]}, &_r, sizeof _r)"
    places = ", ".join(f"_two + {each}" for each in starts[:-1])
    return (
        "\nvoid seqct_both(unsigned char *_one, unsigned char *_two) {"
        f" unsigned char *_a[] = {{{places}}}; {call}; {circuit}(_a); }}\n"
    )
