"""Writes an instruction specification for Revizor from the facts in iced-x86's tables."""

import re
from typing import Any

import iced_x86 as iced

# Revizor's categories, with the integer instructions that its model and instrumentation handle.
_CATEGORIES = {
    "BASE-BINARY": "adc|add|cmp|dec|imul|inc|mul|neg|sbb|sub",
    "BASE-LOGICAL": "and|not|or|test|xor",
    "BASE-DATAXFER": "bswap|mov|movsx|movzx|xchg",
    "BASE-CMOV": "cmov[a-z]+",
    "BASE-SETCC": "set(?!ssbsy)[a-z]+",
    "BASE-COND_BR": "j(?!mp|r?e?cxz|k)[a-z]+",
    "BASE-UNCOND_BR": "jmp",
    "BASE-FLAGOP": "clc|cmc|stc",
    "BASE-NOP": "nop",
}
_REGISTERS = {
    8: ["al", "bl", "cl", "dl", "sil", "dil"],
    16: ["ax", "bx", "cx", "dx", "si", "di"],
    32: ["eax", "ebx", "ecx", "edx", "esi", "edi"],
    64: ["rax", "rbx", "rcx", "rdx", "rsi", "rdi"],
}
_FLAGS = ["CF", "PF", "AF", "ZF", "SF", None, "IF", "DF", "OF"]  # In Revizor's order.


def _names(enumeration: Any) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if name.isupper()}


_KINDS, _ACCESSES = _names(iced.OpCodeOperandKind), _names(iced.OpAccess)
_MNEMONICS, _REGISTER_NAMES = _names(iced.Mnemonic), _names(iced.Register)


def _operand(kind: str, width: int, values: list[str], access: int) -> dict[str, Any]:
    name = _ACCESSES[access]
    reads = "READ" in name or "COND" in name
    return {"type_": kind, "values": values, "src": reads, "dest": "WRITE" in name, "width": width}


def _form(code: int, in_memory: bool) -> tuple[Any, list[tuple[str, int]]] | None:
    """A sample instruction, with each operand's type and width, if there is such a form."""
    instruction, operands = iced.Instruction(), []
    instruction.code = code
    kinds = [_KINDS[kind] for kind in iced.OpCodeInfo(code).op_kinds()]
    if in_memory and not any(kind.endswith("_OR_MEM") for kind in kinds):
        return None
    for index, kind in enumerate(kinds):
        if register := re.fullmatch(r"R(8|16|32|64)_(REG|OPCODE|OR_MEM)", kind):
            width = int(register[1])
            if in_memory and register[2] == "OR_MEM":
                instruction.set_op_kind(index, iced.OpKind.MEMORY)
                operands.append(("MEM", width))
            else:
                name = _REGISTERS[width][4 + index % 2].upper()
                instruction.set_op_register(index, getattr(iced.Register, name))
                operands.append(("REG", width))
        elif immediate := re.fullmatch(r"IMM(8|16|32)(SEX\d+)?", kind):
            instruction.set_op_kind(index, iced.OpKind.IMMEDIATE8)
            operands.append(("IMM", int(immediate[1])))
        elif kind == "BR64_4":
            instruction.set_op_kind(index, iced.OpKind.NEAR_BRANCH64)
            operands.append(("LABEL", 0))
        else:
            return None
    return instruction, operands


def _flags(instruction: Any) -> list[str]:
    def effect(flag: str | None) -> str:
        bit = getattr(iced.RflagsBits, flag) if flag else 0
        if instruction.rflags_undefined & bit:
            return "undef"
        read, written = instruction.rflags_read & bit, instruction.rflags_modified & bit
        return "/".join(filter(None, ("r" if read else "", "w" if written else "")))

    return list(map(effect, _FLAGS))


def _entry(name: str, category: str, instruction: Any, operands: list[tuple[str, int]]) -> Any:
    info = iced.InstructionInfoFactory().info(instruction)
    explicit = [
        _operand(kind, width, _REGISTERS[width] if kind == "REG" else [], info.op_access(index))
        for index, (kind, width) in enumerate(operands)
    ]
    used = [(_REGISTER_NAMES[each.register].lower(), each.access) for each in info.used_registers()]
    # The sample's own operands are rsi and rdi, so any other register is implicit.
    implicit = [
        _operand("REG", width, [register], access)
        for register, access in used
        for width, names in _REGISTERS.items()
        if register in names[:4]
    ]
    if any(flags := _flags(instruction)):
        implicit.append(_operand("FLAGS", 0, flags, iced.OpAccess.NONE))
    return {
        "name": name,
        "category": category,
        "is_control_flow": category.endswith("_BR"),
        "operands": explicit,
        "implicit_operands": implicit,
    }


def specification() -> list[Any]:
    entries = []
    for code in _names(iced.Code):
        about = iced.OpCodeInfo(code)
        name = _MNEMONICS[about.mnemonic].lower()
        category = next(
            (key for key, names in _CATEGORIES.items() if re.fullmatch(names, name)), None
        )
        if not category or not about.mode64 or about.decoder_option:
            continue
        for form in filter(None, (_form(code, False), _form(code, True))):
            widths = [width for _, width in form[1]]
            # These forms are undefined, or not ones that the assembler writes.
            odd = {
                "bswap": widths == [16],
                "movsx": widths == [16, 16],
                "movzx": widths == [16, 16],
            }
            indirect = name == "jmp" and widths != [0]
            if not odd.get(name) and not indirect and not (name == "nop" and widths):
                entries.append(_entry(name, category, *form))
    return entries
