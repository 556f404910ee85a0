"""The manual's pages, and the fenced blocks in them."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

# Bazel's copy of this file is a link into the checkout.
CHECKOUT = Path(__file__).resolve().parents[1]
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", *sorted(CHECKOUT.glob("docs/*.md"))]
_FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.M | re.S)
_FILE_NAME = re.compile(r"(?:#|//) ([\w-]+\.\w+)\n")


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    code: str

    def __str__(self) -> str:
        return f"{self.page.name}:{self.line}"

    @property
    def file_name(self) -> str | None:
        """A block that starts with a comment such as `// driver.c` is that file of the reader's."""
        named = _FILE_NAME.match(self.code)
        return named[1] if named else None

    def is_excerpt_of(self, text: str) -> bool:
        """Layout aside. Any text may come after an #include, and in place of a line `// ...`."""
        pieces = re.split(r"(?m)^\s*// \.\.\.$|(^#include .*)", self.code)
        pattern = ".*?".join(re.escape("".join(piece.split())) for piece in pieces if piece)
        return re.search(pattern, "".join(text.split())) is not None


def blocks_of(page: Path) -> list[Block]:
    text = page.read_text()
    return [
        Block(page, text.count("\n", 0, each.start()) + 1, each[2], textwrap.dedent(each[3]))
        for each in _FENCED.finditer(text)
    ]
