"""`doctor`: what is installed, what is missing, and what can be chosen."""

import shutil
from dataclasses import dataclass

from seqct.harness import engine
from seqct.harness.backends import gem5
from seqct.harness.revizor import client
from seqct.harness.support.summary import table

# With their Debian packages.
_PROGRAMS = {
    "gcc": ("gcc", "`harden`, and the software defences in a sign-off"),
    "as": ("binutils", "Revizor's test cases"),
    "objcopy": ("binutils", "embedding traces with `trace`"),
    "yosys": ("yosys", "`harden lut --form seclut-6` and `seclut-8`"),
}


@dataclass(frozen=True)
class Part:
    name: str
    present: bool
    needed_for: str
    detail: str  # Where it is, or how to get it.


@dataclass(frozen=True)
class Diagnosis:
    parts: list[Part]
    designs: dict[str, str]
    observers: dict[str, str]
    faults: dict[str, str]

    def lines(self) -> list[str]:
        rows = (
            (p.name, "ok" if p.present else "missing", p.needed_for, p.detail) for p in self.parts
        )
        lines = table(("optional part", "", "needed for", ""), rows)
        for title in ("designs", "observers", "faults"):
            lines += ["", *table((title, ""), getattr(self, title).items())]
        return lines


def doctor() -> Diagnosis:
    missing = gem5.unavailable()
    revizor = client.is_installed()
    parts = [
        Part(
            "gem5", not missing, "--backend gem5", missing or f"{gem5.version()} at {gem5.tree()}"
        ),
        Part(
            "revizor",
            revizor,
            "--engine revizor",
            str(client.environment()) if revizor else "installed on first use",
        ),
        Part("afl++", True, "--engine afl", "comes with seqct"),
    ]
    for name, (package, use) in _PROGRAMS.items():
        path = shutil.which(name)
        parts.append(Part(name, bool(path), use, path or f"install the package {package}"))
    offered = engine.catalogue()
    lists = offered["designs"], offered["observers"], offered["faults"]
    return Diagnosis(
        parts, *({each["name"]: each["description"] for each in entries} for entries in lists)
    )
