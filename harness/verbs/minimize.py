"""`minimize`: shrinks a stored finding, and writes it as a gadget."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from seqct.harness import engine
from seqct.harness.options import SharedOptions, StrPath
from seqct.harness.results.assembly import gadget_of, instructions_of, whole_listing
from seqct.harness.results.evidence import evidence_of
from seqct.harness.results.pipeline import pipeline_of
from seqct.harness.results.result import Finding, Verdict
from seqct.harness.results.store import require_writable, write_finding
from seqct.harness.results.symbols import Sandbox
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import write_atomically
from seqct.harness.support.summary import conclusion, count
from seqct.harness.verbs.replay import Stored


@dataclass(frozen=True)
class MinimizeResult:
    verdict: Verdict
    reasons: list[str]
    design: str
    backend: str
    findings: list[Finding]
    differing_bytes: int | None = None
    # Only a generated program loses instructions, and becomes a gadget.
    original_instructions: int | None = None
    instructions: int | None = None
    assembly: str | None = None

    def lines(self) -> list[str]:
        lines = []
        if self.assembly:
            lines += Path(self.assembly).read_text("utf-8").partition("\nEND\n")[0].splitlines()
            lines += [
                "",
                f"{count(self.original_instructions or 0, 'instruction')} "
                f"became {self.instructions}",
                f"Wrote {self.assembly}",
            ]
        for each in self.findings:
            lines += [
                f"The inputs differ in {count(self.differing_bytes or 0, 'byte')}",
                f"  seqct replay {shlex.quote(str(each.path))}",
            ]
        return [*lines, *conclusion(self.verdict, self.reasons)]


def minimize(finding: StrPath, **shared: Unpack[SharedOptions]) -> MinimizeResult:
    """Writes a new finding into `out`, by default the folder `minimized` inside the old one."""
    stored = Stored(finding, shared)
    options = stored.options
    if stored.finding.verdict == "inconclusive":
        raise UsageError(f"{finding} is not a leak, so there is no cause to keep")
    folder = stored.folder / "minimized" if options.out is None else Path(options.out)
    require_writable(folder)
    if options.out is not None and folder.exists() and any(folder.iterdir()):
        raise UsageError(f"{folder} is not empty: choose another --out")
    case = stored.run(engine.Tester.minimize)
    if not case:
        reason = (
            f"the finding does not reproduce on {options.design} with the {options.backend} backend"
        )
        return MinimizeResult("inconclusive", [reason], options.design, options.backend, [])

    smaller = replace(Finding.of(case["cause"], [], stored.symbols.locate), id=stored.finding.id)
    evidence = evidence_of(case, stored.symbols)
    if isinstance(stored.symbols, Sandbox):
        evidence |= {"listing": whole_listing(case), "is_whole": True}
    stored.case, original = case, stored.case
    if smaller.kind == "violation" and (runs := stored.run(engine.Tester.side_by_side)):
        evidence["pipeline"] = pipeline_of(runs, case["cause"], stored.symbols)
    smaller = write_finding(folder, smaller, options.describe(), case, evidence)
    result = MinimizeResult(
        smaller.verdict,
        [str(smaller)],
        options.design,
        options.backend,
        [smaller],
        evidence["differing_bytes"],
    )
    if not isinstance(stored.symbols, Sandbox):
        return result
    subject = options.design + (f" with the fault {options.fault}" if options.fault else "")
    path = folder / f"finding_{smaller.id}.S"
    write_atomically(path, gadget_of(case, smaller, subject).encode())
    before, after = (len(instructions_of(each["program"])) for each in (original, case))
    return replace(result, original_instructions=before, instructions=after, assembly=str(path))
