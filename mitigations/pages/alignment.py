"""Tables that are protected where they lie, by keeping each one or each row within a page.

That holds however they are used: through pointers, from headers or other files, or for writing.
"""

from seqct.mitigations.pages.code import Code
from seqct.mitigations.pages.layout import PAGE, power_of_two
from seqct.mitigations.pages.origins import Origins
from seqct.mitigations.pages.tree import Tree, Variable
from seqct.mitigations.tables.compiler import Edit
from seqct.mitigations.tables.source import shape_of
from seqct.mitigations.tables.syntax import SIGNED, UNSIGNED, Kind, kind


class Alignment:
    """`prelude` and `edits` align the array `name`. That `is_needed` if a copy cannot serve all."""

    def __init__(self, code: Code, origins: Origins, name: str) -> None:
        self._code, self._origins = code, origins
        self.prelude, self.size, self.uses = "", 0, 0
        self.is_needed = self.is_only_read = False
        self.edits: list[Edit] = []
        named = (each for each in code.variables if each.name == name and each.declaration)
        arrays = [each for each in named if each.declaration and each.declaration.is_array]
        if len(arrays) != 1:
            return
        (variable,) = arrays
        assert variable.declaration
        self.size, self.uses = variable.declaration.size, len(variable.uses)
        boundary = self._boundary(variable)
        if boundary and self._align(variable.declaration, boundary):
            self.is_only_read = self._is_only_read(variable)
            self.is_needed = not self.is_only_read or variable.cursor.linkage.name == "EXTERNAL"

    def _boundary(self, variable: Variable) -> int:
        if 0 < self.size <= PAGE:
            return power_of_two(self.size)
        rows = [each.outer for each in variable.uses]
        is_row = (n.base and n.is_array and self._origins.is_fixed(n.children[1]) for n in rows)
        if not rows or not all(is_row) or variable.cursor.linkage.name == "EXTERNAL":
            return 0
        return rows[0].size if rows[0].size > 0 and PAGE % rows[0].size == 0 else 0

    def _align(self, declaration: Tree, boundary: int) -> bool:
        cursor, attribute = declaration.cursor, f"__attribute__((__aligned__({boundary})))"
        if cursor.storage_class.name == "EXTERN" and not cursor.is_definition():
            return False
        if self._code.syntax.is_here(cursor):
            start = declaration.span.start
            self.edits = [(range(start, start), f"{attribute} ".encode())]
            # One macro may declare several things.
            return self._code.text.startswith(cursor.spelling.encode(), cursor.location.offset)
        shape, element = shape_of(cursor)
        storage = "extern" if cursor.linkage.name == "EXTERNAL" else "static"
        constant = "const " * cursor.type.get_canonical().is_const_qualified()
        dimensions = "".join(f"[{each}]" for each in shape)
        self.prelude = (
            f"{storage} {constant}{element.spelling} {cursor.spelling}{dimensions} {attribute};\n"
        )
        return not declaration.parent and kind(element) in SIGNED + UNSIGNED

    def _is_only_read(self, variable: Variable) -> bool:
        """Whether every use could be replaced by a read of a copy."""
        assert variable.declaration
        cursor = variable.declaration.cursor
        is_plain = kind(shape_of(cursor)[1]) in SIGNED + UNSIGNED and variable.born is None
        is_shared = cursor.linkage.name == "EXTERNAL" and not variable.is_constant
        is_shared = is_shared or cursor.type.get_canonical().is_volatile_qualified()
        return (
            is_plain
            and not is_shared
            and bool(variable.uses)
            and all(map(self._is_read, variable.uses))
        )

    def _is_read(self, use: Tree) -> bool:
        while use.outer.base is use:
            use = use.outer
        is_taken = use.is_array or use.outer.operator == "&x" or use.outer.kind == Kind.ASM_STMT
        return not (is_taken or use.is_stored_to) and self._code.syntax.is_here(use.cursor)
