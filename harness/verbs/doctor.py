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
    core: list[engine.CoreParameter]

    def lines(self) -> list[str]:
        rows = ((p.name, p.state, p.needed_for, p.detail) for p in self.parts)
        lines = table(("optional part", "", "needed for", ""), rows)
        for title in ("designs", "observers", "faults"):
            lines += ["", *table((title, ""), getattr(self, title).items())]
        parameters = (
            (
                p["name"],
                p["value"],
                p["allowed"],
                p["description"] + " (not on gem5)" * p["embedded_only"],
            )
            for p in self.core
        )
        return [*lines, "", *table(("--core", "default", "allowed", ""), parameters)]


def doctor() -> Diagnosis:
    parts = optional_parts()
    offered = engine.catalogue()
    lists = offered["designs"], offered["observers"], offered["faults"]
    designs, observers, faults = (
        {each["name"]: each["description"] for each in entries} for entries in lists
    )
    return Diagnosis(parts, designs, observers, faults, engine.core_parameters(offered["core"]))
