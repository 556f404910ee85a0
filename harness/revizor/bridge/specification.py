"""Writes an instruction specification for Revizor from the facts in iced-x86's tables."""

import re
from typing import Any

import iced_x86 as iced

# Revizor's categories, with the instructions that its model and instrumentation handle and whose
# time does not depend on their operands.
_USUAL = {
    "BASE-BINARY": "adc|add|cmp|dec|imul|inc|mul|neg|sbb|sub",
    "BASE-LOGICAL": "and|not|or|test|xor",
    "BASE-DATAXFER": "bswap|mov|movsx|movzx|xchg",
    "BASE-CMOV": "cmov[a-z]+",
    "BASE-SETCC": "set(?!ssbsy)[a-z]+",
    "BASE-COND_BR": "j(?!mp|r?e?cxz|k)[a-z]+",
    "BASE-FLAGOP": "clc|cmc|stc",
    "BASE-NOP": "nop",
}
DEFAULT_CATEGORIES = sorted(_USUAL)
_CATEGORIES = _USUAL | {
    "BASE-UNCOND_BR": "jmp",
    "BASE-BITBYTE": "bs[fr]|bt[crs]?",
    "BASE-CONVERT": "cbw|cwde?|cdq",
    "BASE-MISC": "lea",
    "BASE-SEMAPHORE": "xadd|cmpxchg",
    "BASE-STRINGOP": "(cmps|lods|movs|scas|stos)[bwdq]",
    "LONGMODE-CONVERT": "cdqe|cqo",
    "LONGMODE-DATAXFER": "movsxd",
    "SSE-DATAXFER": "mov([auhl]|hl|lh|msk)ps|movss",
    "SSE-LOGICAL_FP": "(andn?|x?or)ps",
    "SSE-SSE": "(shuf|unpck[hl])ps",
    "SSE2-DATAXFER": "mov([auhl]pd|dq[au]|d|q)",
    "SSE2-LOGICAL": "p(andn?|x?or)",
    "SSE2-LOGICAL_FP": "(andn?|x?or)pd",
    "SSE2-SSE": "p(add|sub)[bwdq]|pcmp(eq|gt)[bwd]|pmul(lw|hw|udq)|pshufd|punpck[hl](bw|wd|dq)",
}
_REGISTERS = {
    8: ["al", "bl", "cl", "dl", "sil", "dil"],
    16: ["ax", "bx", "cx", "dx", "si", "di"],
    32: ["eax", "ebx", "ecx", "edx", "esi", "edi"],
    64: ["rax", "rbx", "rcx", "rdx", "rsi", "rdi"],
    128: [f"xmm{number}" for number in range(8)],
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
    about = iced.OpCodeInfo(code)
    kinds = [_KINDS[kind] for kind in about.op_kinds()]
    if in_memory != any(kind == "MEM" or (in_memory and "_OR_MEM" in kind) for kind in kinds):
        return None
    memory_width = 8 * iced.MemorySizeExt.size(about.memory_size)
    for index, kind in enumerate(kinds):
        if kind == "MEM" or (in_memory and kind.endswith("_OR_MEM") and kind[:2] != "MM"):
            instruction.set_op_kind(index, iced.OpKind.MEMORY)
            # `lea` accesses nothing.
            operands.append(("MEM", memory_width) if memory_width else ("AGEN", 64))
        elif register := re.fullmatch(r"(?:R(8|16|32|64)|XMM)_(REG|RM|OPCODE|OR_MEM)", kind):
            width = int(register[1] or 128)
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
    # Newer assemblers refuse a negative count, bit number or selector.
    if not re.fullmatch("(lock )?(adc|add|and|cmp|imul|mov|or|sbb|sub|test|xor)", name):
        explicit = [each | {"is_signed": False} for each in explicit]
    used = [(_REGISTER_NAMES[each.register].lower(), each.access) for each in info.used_registers()]
    # The sample's own operands are rsi and rdi, so any other register is implicit.
    implicit = [
        _operand("REG", width, [register], access)
        for register, access in used
        for width, names in _REGISTERS.items()
        if register in names[:4] and width < 128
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


def _string_entries(name: str, code: int) -> list[Any]:
    """A string instruction has only implicit operands, which iced-x86 has as explicit ones."""
    about, instruction = iced.OpCodeInfo(code), iced.Instruction()
    instruction.code = code
    width = 8 * iced.MemorySizeExt.size(about.memory_size)
    writes, compares = name[:4] in ("movs", "stos", "lods"), name[:4] in ("cmps", "scas")
    # No input sets the direction flag, so Revizor need not look for an instruction that clears it.
    flags = [
        "" if flag == "DF" else use for flag, use in zip(_FLAGS, _flags(instruction), strict=True)
    ]
    implicit = [_operand("FLAGS", 0, flags, iced.OpAccess.NONE)]
    for index, kind in enumerate(_KINDS[each] for each in about.op_kinds()):
        access = iced.OpAccess.WRITE if writes and index == 0 else iced.OpAccess.READ
        place = ("MEM", kind[-3:]) if "_" in kind else ("REG", kind)
        implicit.append(_operand(place[0], width, [place[1].lower()], access))
    entry = {"category": "BASE-STRINGOP", "is_control_flow": False, "operands": []}
    prefixes = ["", "repe ", "repne "] if compares else ["", "rep "]
    return [entry | {"name": each + name, "implicit_operands": implicit} for each in prefixes]


def _is_usable(name: str, operands: list[tuple[str, int]]) -> bool:
    """The others are undefined, emulated wrongly, or not what the assembler writes."""
    widths = [width for _, width in operands]
    on_registers = all(kind != "MEM" for kind, _ in operands)
    return not {
        "bswap": widths == [16],
        "cmpxchg": on_registers,
        "jmp": widths != [0],
        "movsx": widths == [16, 16],
        "movsxd": widths != [64, 32],
        "movzx": widths == [16, 16],
        "nop": bool(widths),
    }.get(name)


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
        if category == "BASE-STRINGOP":  # SSE2 has a `movsd` and a `cmpsd` too.
            entries += [] if about.mandatory_prefix else _string_entries(name, code)
            continue
        for in_memory in (False, True):
            form = _form(code, in_memory)
            if not form or not _is_usable(name, form[1]):
                continue
            entries.append(_entry(name, category, *form))
            if in_memory and category == "BASE-SEMAPHORE":
                entries.append(_entry(f"lock {name}", category, *form))
    return entries
