"""Writes a generated program as a gadget: assembly that builds with gadgets/gadget.h."""

import re
import textwrap

from seqct.harness import engine
from seqct.harness.results.evidence import differences, marks_of
from seqct.harness.results.result import Finding
from seqct.harness.results.symbols import Sandbox, read_memory, register_name, slot_values
from seqct.harness.support.summary import Json

_INDENT = " " * 8
_SHORT_JUMP = 2
_READ_ONLY = ("constants", "ways")
_Inputs = list[tuple[engine.Slot, bytes]]


def instructions_of(program: engine.Program) -> list[engine.Disassembled]:
    code = program["contents"][0]
    decoded = engine.disassemble(code["bytes"], code["address"])
    return [each for each in decoded if each["text"] != "int3"]


def gadget_of(case: engine.Finding, finding: Finding, design: str) -> str:
    sandbox = Sandbox()
    story = f"Minimised from finding {finding.id}. On {design}, "
    story += f"a leak through {finding.source} by a {finding.transmitter}."
    for each in differences(case, sandbox)["differences"]:
        story += f" It shows when {each['where']} is {each['first']} and then {each['second']}."
    header = [f"// {line}" for line in textwrap.wrap(story, 97)]
    header.append("// expect: leak")
    cause = case["cause"]
    notes = {
        cause["origin"]: f"Speculation begins here ({cause['source']}).",
        cause["pc"]: "Leaks.",
    }
    return source_of(case["program"], header, case["pair"]["inputs"][0]["bytes"], notes)


def whole_listing(case: engine.Finding) -> list[Json]:
    """Every instruction, in the form of the evidence's listing."""
    program, marks, sandbox = case["program"], marks_of(case["cause"]), Sandbox()
    return [
        {
            "address": hex(each["pc"]),
            "text": _with_data_names(each["text"], sandbox),
            "mark": marks.get(each["pc"]),
            "source": "crypto code" if _is_crypto(program, each["pc"]) else "other code",
        }
        for each in instructions_of(program)
    ]


def _is_crypto(program: engine.Program, pc: int) -> bool:
    return any(part["begin"] <= pc < part["end"] for part in program["crypto"])


def source_of(
    program: engine.Program,
    header: list[str],
    given: bytes = b"",
    notes: dict[int, str] | None = None,
) -> str:
    """It starts with the input `given`, or else with zeros. `notes` are comments, by address."""
    sandbox, inputs = Sandbox(), slot_values(program, given)
    code = _code(program, sandbox, notes or {})
    areas = ["constants", "public", "secrets"] + ["ways"] * any("ways+" in line for line in code)
    needs = [f"// needs: {program['cpu']}"] if program["cpu"] else []
    lines = [*header, *needs, "#define SANDBOX", *_registers(program, inputs)]
    lines += ['#include "gadgets/gadget.h"', *code, "END"]
    lines += [line for name in areas for line in _area(name, sandbox.areas[name], program, inputs)]
    return "\n".join([*lines, ""])


def _registers(program: engine.Program, values: _Inputs) -> list[str]:
    moves = [
        f"movabs {register_name(slot['address'])}, {int.from_bytes(value, 'little'):#x}"
        for slot, value in values
        if slot["in_register"] and slot["address"] < 16 and any(value)
    ]
    if program["registers"]["general"][14]:
        moves.append("mov r14d, offset secrets")
    return [f"#define SET_UP {'; '.join(moves)}"] if moves else []


def _code(program: engine.Program, sandbox: Sandbox, notes: dict[int, str]) -> list[str]:
    instructions = instructions_of(program)
    targets = sorted({each["target"] for each in instructions} - {0})
    labels = {target: f".L{number}" for number, target in enumerate(targets)}
    lines, was_crypto, end = [], None, instructions[0]["pc"]
    for number, each in enumerate(instructions):
        pc = each["pc"]
        if pc > end:
            lines.append(f"{_INDENT}.skip {pc - end}, 0xcc")
        crypto = _is_crypto(program, pc)
        if crypto != was_crypto:
            lines += ["", f"{'CRYPTO' if crypto else 'FUNCTION'} part{number}"]
        if pc == program["registers"]["pc"]:
            lines.append("gadget:")
        lines += [
            f"{labels.pop(target)}:" for target in targets if target <= pc and target in labels
        ]
        text = _symbolic(each, targets, sandbox)
        lines.append(f"{_INDENT}{text:<52} // {notes[pc]}" if pc in notes else _INDENT + text)
        was_crypto, end = crypto, each["next"]
    return [*lines, *(f"{label}:" for label in labels.values()), f"{_INDENT}int3"]


def _symbolic(instruction: engine.Disassembled, targets: list[int], sandbox: Sandbox) -> str:
    # Zydis gives a flush the size of its line.
    text = re.sub(r"^(cl\w+) zmmword", r"\1 byte", instruction["text"])
    if target := instruction["target"]:
        label = f".L{targets.index(target)}"
        # The assembler would shorten a jump, and some leaks depend on where the code lies.
        if text.startswith("j") and instruction["next"] - instruction["pc"] > _SHORT_JUMP:
            text = "{disp32} " + text
        return text.replace(f"[{target:#x}]", f"[rip + {label}]").replace(f"{target:#x}", label)
    return _with_data_names(text, sandbox)


def _with_data_names(text: str, sandbox: Sandbox) -> str:
    def name(number: re.Match[str]) -> str:
        symbol = sandbox.data_name(int(number[0], 16))
        if int(number[0], 16) in sandbox.areas["code"]:
            return number[0]
        is_address = "[" in text[: number.start()] and "]" in text[number.end() :]
        return symbol if is_address or symbol == number[0] else f"offset {symbol}"

    return re.sub(r"0x[0-9a-f]{6}\b", name, text)


def _area(name: str, area: range, program: engine.Program, inputs: _Inputs) -> list[str]:
    by_address = {slot["address"]: value for slot, value in inputs if not slot["in_register"]}
    data = by_address.get(area.start) or read_memory(program, area.start, area.stop)
    lines = ["", f"AREA {name}, {'.rodata' if name in _READ_ONLY else '.data'}"]
    for run in re.finditer(rb"[^\0]{1,16}", data):
        values = ", ".join(f"{byte:#x}" for byte in run[0])
        lines += [f"{_INDENT}.org {name} + {run.start():#x}", f"{_INDENT}.byte {values}"]
    return [*lines, f"END_AREA {name}, {len(area):#x}"]
