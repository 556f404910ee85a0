"""`doctor`: what works here, what does not, and what can be chosen."""

from dataclasses import dataclass

from seqct.harness import engine
from seqct.harness.support.summary import table
from seqct.harness.verbs.parts import Part, optional_parts


@dataclass(frozen=True)
class Diagnosis:
    parts: list[Part]
    designs: dict[str, str]
    observers: dict[str, str]
    faults: dict[str, str]

    def lines(self) -> list[str]:
        rows = ((p.name, p.state, p.needed_for, p.detail) for p in self.parts)
        lines = table(("optional part", "", "needed for", ""), rows)
        for title in ("designs", "observers", "faults"):
            lines += ["", *table((title, ""), getattr(self, title).items())]
        return lines


def doctor() -> Diagnosis:
    parts = optional_parts()
    offered = engine.catalogue()
    lists = offered["designs"], offered["observers"], offered["faults"]
    return Diagnosis(
        parts, *({each["name"]: each["description"] for each in entries} for entries in lists)
    )
