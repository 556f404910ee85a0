"""What the campaigns share: the ways to compile, and the count of outcomes."""

import re
import shutil
from collections import Counter
from dataclasses import dataclass, field

from seqct.harness.support.errors import UsageError

_C = [
    *("gcc -O0", "gcc -O2", "clang -O2", "gcc -O1 -fPIC"),
    *("gcc -O3", "clang -O0", "gcc -Os", "clang -O3 -fPIC"),
]
# These keep registers across indirect calls, or branch through memory.
_ASSEMBLY = [
    "gcc -O2 -mcmodel=large",
    "gcc -O2 -mforce-indirect-call -fno-inline",
    "gcc -O2 -fno-pie -masm=intel -fno-inline",
    "clang -Os -fno-plt -fno-inline",
]


def compilers(verb: str) -> list[list[str]]:
    commands = (each.split() for each in (*_ASSEMBLY * (verb == "fence"), *_C))
    return [[*each, "-w"] for each in commands if shutil.which(each[0])]


@dataclass
class Tally:
    same: int = 0
    refusals: Counter[str] = field(default_factory=Counter)
    refused: list[str] = field(default_factory=list)
    different: list[str] = field(default_factory=list)

    def refuse(self, name: str, error: UsageError) -> None:
        reason = re.sub(r"'[^']*'", "_", re.sub(r"\S+:\d+: ", "", str(error)))
        self.refusals[re.sub(r"\d[\d,]*", "N", reason)] += 1
        self.refused.append(name)

    def lines(self) -> list[str]:
        changed = self.same + len(self.different)
        share = changed / max(changed + len(self.refused), 1)
        return [
            f"{changed:,} changed, {len(self.refused):,} refused ({share:.1%} accepted), "
            f"{len(self.different):,} with other results",
            *(f"  DIFFERENT: {each}" for each in self.different),
            *(f"  {count:5} {reason}" for reason, count in self.refusals.most_common()),
        ]
