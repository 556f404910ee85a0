"""The statement that is multiplexed for a secret branch, and its execution tree."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from seqct.mitigations.pages.secrecy import Secrecy
from seqct.mitigations.pages.tree import CASES, LOOPS, Tree
from seqct.mitigations.tables.syntax import Kind

END = 0  # The number of the block after the last.
_HOLD_STATEMENTS = (Kind.COMPOUND_STMT, Kind.IF_STMT, Kind.LABEL_STMT, *CASES)


@dataclass(frozen=True)
class Block:
    """Runs its statements, and goes on to the first successor if its condition holds."""

    number: int
    statements: Sequence[Tree]
    condition: Tree | None
    successors: tuple[int, ...]


@dataclass
class Region:
    """The least statement around `node` that always runs, and that no jump enters or leaves."""

    node: Tree
    secrecy: Secrecy
    statement: Tree = field(init=False)
    selector: Tree | None = None  # A condition that is evaluated ahead of the staged code.
    entries: tuple[int, ...] = ()  # The first block, or the two between which `selector` chooses.
    blocks: list[Block] = field(default_factory=list)  # Each comes after its successors.

    def __post_init__(self) -> None:
        *path, function = (self.node, *self.node.ancestors())
        controlled = [at for at, each in enumerate(path) if self.secrecy.controls(each)]
        around = path[max(controlled, default=0) :] if not self.secrecy.is_left(function) else []
        closed = (each for each in around if _is_statement(each) and _is_closed(each))
        self.statement = next(closed, function.body)
        if self.is_whole:
            self.entries = (self._add([self.statement], None, (END,)),)
        elif self._forks(self.statement) and self._is_oblivious(self.statement.children[0]):
            self.selector = self.statement.children[0]
            self.entries = self._arms(self.statement, END)
        else:
            self.entries = (self._plan([self.statement], END),)

    @property
    def function(self) -> Tree:
        return self.statement.function

    @property
    def is_whole(self) -> bool:
        return self.statement is self.function.body

    @property
    def parts(self) -> list[Tree]:
        """What runs in the staging area."""
        return self.statement.children[1:] if self.selector else [self.statement]

    def levels(self) -> list[list[Block]]:
        """A block's level is its longest path from the root. A shorter path idles until then."""
        depths = dict.fromkeys(range(len(self.blocks) + 1), 0)
        for block in reversed(self.blocks):
            for each in block.successors:
                depths[each] = max(depths[each], depths[block.number] + 1)
        return [[b for b in self.blocks if depths[b.number] == n] for n in range(depths[END])]

    def is_certain(self, block: Block) -> bool:
        """Whether every path runs it."""
        reached = set(self.entries)
        for each in reversed(self.blocks):
            if each.number in reached and each is not block:
                reached.update(each.successors)
        return END not in reached

    def _forks(self, statement: Tree) -> bool:
        return statement.kind == Kind.IF_STMT and self.secrecy.is_branch(statement)

    def _is_oblivious(self, expression: Tree) -> bool:
        return not any(map(self.secrecy.is_leak, expression.walk()))

    def _arms(self, fork: Tree, after: int) -> tuple[int, ...]:
        return tuple(self._plan(fork.children[at : at + 1], after) for at in (1, 2))

    def _plan(self, statements: Sequence[Tree], after: int) -> int:
        """Gives the first block. A branch that cannot be split off is hidden within its block."""
        while len(statements) == 1 and statements[0].kind == Kind.COMPOUND_STMT:
            statements = statements[0].children
        if not statements:
            return after
        for at, each in enumerate(statements if all(map(_is_closed, statements)) else ()):
            if each.kind == Kind.DECL_STMT:  # Its variables would have to outlive the block.
                break
            if self._forks(each):
                arms = self._arms(each, self._plan(statements[at + 1 :], after))
                return self._add(statements[:at], each.children[0], arms)
        return self._add(statements, None, (after,))

    def _add(self, statements: Sequence[Tree], condition: Tree | None, to: tuple[int, ...]) -> int:
        self.blocks.append(Block(len(self.blocks) + 1, statements, condition, to))
        return len(self.blocks)


def _is_statement(node: Tree) -> bool:
    """Whether a block could stand in its place."""
    outer = node.outer
    if node.kind == Kind.DECL_STMT or Kind.StmtExpr in (outer.kind, outer.outer.kind):
        return False
    if outer.kind in LOOPS:
        return node is outer.body
    return outer.kind in _HOLD_STATEMENTS and node is not outer.condition


def _is_closed(statement: Tree) -> bool:
    return all(target in statement for each in statement.walk() if (target := each.target))
