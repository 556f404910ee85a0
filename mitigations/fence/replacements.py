"""Rewrites instructions that branch on what they load, so that a fence fits in between."""

import itertools
import re
from collections import Counter

from seqct.mitigations.fence import borrowing
from seqct.mitigations.fence._analysis import Instruction, Kind
from seqct.mitigations.fence.dialect import R11, RCX, Dialect
from seqct.mitigations.fence.jumps import Jumps
from seqct.mitigations.fence.listing import Edit, Listing
from seqct.mitigations.fence.statements import Statement
from seqct.mitigations.fence.verify import guarded_returns

_SCRATCH = (R11, 10, 0, 1, 2, 6, 7, 8, 9)
_MOST_COMPARISONS = 20_000
_CALLS = (Kind.CALL, Kind.REGISTER_CALL, Kind.MEMORY_CALL)
_CROWDED = "leaves no register free for its target: use a switch, or gcc -ffixed-r11"
_BRANCH = re.compile(r"(?is)(?P<prefix>(?:notrack\s+)?)(?:bnd\s+)?(?:jmp|call)q?\b\s*\*?(?P<to>.+)")


class Replacements:
    """`edits` replace the instructions of `kinds`, and `counts` says how many of each."""

    def __init__(self, listing: Listing, kinds: set[Kind], *, guarded: bool) -> None:
        self._listing = listing
        self._guarded = guarded
        self._dialects: dict[int, Dialect] = {}
        dialect = Dialect()
        for each in listing.placed:
            dialect = self._dialects[each.statement.start] = dialect.following(each.statement)
        self._jumps = Jumps(listing)
        self._live = listing.analysis.liveness(
            self._jumps.targets(), self._jumps.callees, self._jumps.taken
        )
        self._landings: dict[str, Edit] = {}
        self._comparisons = 0
        self._by_end = {each.end: each for each in listing.instructions}
        done = guarded_returns(listing.instructions) if guarded else set()
        chosen = [i for i in listing.instructions if i.kind in kinds and i.address not in done]
        self.counts = Counter(each.kind for each in chosen)
        self.edits = [self._replace(each) for each in chosen]
        self.edits += self._landings.values()
        if not guarded and self.counts[Kind.RETURN]:
            self.edits += self._restore_after_calls()

    def _statements(self, instruction: Instruction) -> tuple[list[Statement], Dialect]:
        statements = self._listing.statements_of(instruction)
        # Anything else between a prefix and its instruction would be lost with them.
        between = (self._listing.source[a.end : b.start] for a, b in itertools.pairwise(statements))
        if not statements or any(text.strip("; \t\r\n") for text in between):
            reason = "must be rewritten, but is not a statement of its own: expand its macro"
            self._listing.refuse(instruction.address, reason)
        return statements, self._dialects[statements[0].start]

    def _replace(self, instruction: Instruction) -> Edit:
        statements, dialect = self._statements(instruction)
        text = " ".join(each.text for each in statements)
        label = f".Lseqct_branch_{statements[0].start}"
        if instruction.kind == Kind.RETURN:
            new = self._return(instruction, dialect)
        elif instruction.kind == Kind.REPEATED_COMPARE:
            new = self._loop(instruction, dialect, text, label)
        else:
            new = self._indirect(instruction, dialect, text, label)
        return Edit(statements[0].start, statements[-1].end, "; ".join(new))

    def _return(self, instruction: Instruction, dialect: Dialect) -> list[str]:
        if not self._listing.analysis.text(instruction.address, 0).endswith("ret"):
            self._listing.refuse(instruction.address, "pops arguments, which is not supported")
        if self._guarded:
            flip = f"{'not qword ptr' if dialect.intel else 'notq'} {dialect.memory('rsp', 0)}"
            return [flip, flip, "lfence", "ret"]
        if (before := self._by_end.get(instruction.address)) and before.writes_stack_top:
            reason = "is used as a jump, as in a retpoline: ask for guarded returns"
            self._listing.refuse(instruction.address, reason)
        r11 = dialect.register(R11)
        # The linker may give this copy of a shared section to the callers of other files.
        is_shared = self._listing.binary.section_at(instruction.address).is_shared
        save = [borrowing.save_for_return(dialect)] * (is_shared or self._is_live(instruction))
        leave = ["lfence", dialect.branch("jmp", R11)]
        if dialect.unwinds:
            popped = [".cfi_remember_state", ".cfi_def_cfa 7, 0", f".cfi_register 16, {R11}"]
            leave = [*popped, *leave, ".cfi_restore_state"]
        return [*save, f"pop {r11}", *leave]

    def _restore_after_calls(self) -> list[Edit]:
        edits = []
        for each in self._listing.instructions:
            if each.kind in _CALLS and self._is_live(each) and self._may_return_here(each):
                statements, dialect = self._statements(each)
                end = statements[-1].end
                restore = borrowing.restore_after_call(dialect, f".Lseqct_back_{end}")
                edits.append(Edit(end, end, "; ".join(["", *restore])))
        return edits

    def _may_return_here(self, call: Instruction) -> bool:
        """Whether one of this file's returns can end it. A thunk elsewhere may lead back here."""
        if call.target is not None and call.target < self._listing.binary.code[0].address:
            return bool(self._listing.statements_of(call))
        return call.target != call.end  # That only pushes its own address.

    def _indirect(self, branch: Instruction, dialect: Dialect, text: str, label: str) -> list[str]:
        found = _BRANCH.fullmatch(text)
        if not found:
            self._listing.refuse(branch.address, "must be written as a plain jmp or call")
        if re.search(r"(?i)@tlscall|__tls_get_addr", text):
            reason = "is a sequence that the linker rewrites: use -fplt and -mtls-dialect=gnu"
            self._listing.refuse(branch.address, reason)
        is_call, operand = branch.kind == Kind.MEMORY_CALL, found["to"]
        labels = [] if is_call else self._jumps.labels(branch)
        # Only within a function is it known what else is free.
        free = [n for n in _SCRATCH if labels and not self._is_live(branch, n)]
        switch = None if is_call else self._jumps.switch(branch)
        if not free and switch and "rsp" not in operand.lower():
            return borrowing.switch(dialect, operand, *switch, label)
        if not free and (landings := self._relying_on_r11(branch, labels)):
            if not is_call and all(each in operand.lower() for each in ("rsp", "r11")):
                self._listing.refuse(branch.address, _CROWDED)
            return (borrowing.call if is_call else borrowing.jump)(
                dialect, operand, landings, label
            )
        register = (*free, R11)[0]
        return [
            dialect.binary("mov", operand, dialect.register(register)),
            "lfence",
            found["prefix"] + dialect.branch("call" if is_call else "jmp", register),
        ]

    def _relying_on_r11(self, branch: Instruction, labels: list[int]) -> list[str]:
        """New labels for the places where it may land and r11 is live."""
        jumps, section_at = self._jumps, self._listing.binary.section_at
        names, home = [], section_at(branch.address)
        for each in dict.fromkeys(
            [*labels, *(jumps.callees if self._is_live(branch) else jumps.taken)]
        ):
            if self._live[each][0] >> R11 & 1 and (
                section_at(each) is home or not section_at(each).is_shared
            ):
                start = jumps.label_at[each].start
                names.append(name := f".Lseqct_landing_{start}")
                self._landings[name] = Edit(start, start, f"{name}: ")
        self._comparisons += len(names)
        if self._comparisons > _MOST_COMPARISONS:
            self._listing.refuse(branch.address, _CROWDED)
        return names

    def _loop(self, instruction: Instruction, dialect: Dialect, text: str, label: str) -> list[str]:
        found = re.fullmatch(r"(?is)rep(n?)[ez]?\s+((?:cmps|scas).*)", text)
        if not found or re.search(r"(?i)\be[sd]i\b", text):
            self._listing.refuse(instruction.address, "must be a plain repe or repne")
        return [
            f"{label}: jrcxz {label}_end",
            found[2],
            "lfence",
            dialect.step(RCX, -1),
            f"j{found[1].lower()}e {label}",
            f"{label}_end:",
        ]

    def _is_live(self, instruction: Instruction, number: int = R11) -> bool:
        return bool(self._live[instruction.address][1] >> number & 1)
