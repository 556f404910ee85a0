"""`gadgets`: runs the gadget suites and compares each result with what is expected."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from seqct.harness import engine
from seqct.harness.binary.target import Target
from seqct.harness.binary.victim import Victim
from seqct.harness.campaign.batches import SUITES
from seqct.harness.campaign.fuzz import parse_suites
from seqct.harness.checking.pairs import report_check, run_check
from seqct.harness.checking.result import CheckResult
from seqct.harness.options import Options, SharedOptions
from seqct.harness.results.result import Verdict, worst
from seqct.harness.results.store import Store
from seqct.harness.support.errors import UsageError
from seqct.harness.support.progress import progress_bar
from seqct.harness.support.summary import by_design, conclusion
from seqct.harness.support.workers import run_in_order

FOLDER = Path(__file__).parents[2] / "gadgets"
# The most revealing states come first, and usually show a leak that is expected.
_FIRST_CASES = 6
# These gadgets would leak to the full observer anyway, and are about the running time alone.
_OBSERVERS = {"interference": "time"}


@dataclass(frozen=True)
class Gadget:
    name: str
    suite: str
    description: str
    is_leaky: bool  # On a design that is open to its suite.
    is_minimised: bool
    stopped_by: tuple[str, ...] = ()  # Designs open to only a part of its suite, and backends.
    cpu: str = ""  # The processor that it needs, if that is newer than gem5's.

    @classmethod
    def read(cls, source: Path) -> "Gadget":
        text = source.read_text("utf-8-sig")
        header = re.match(r"((?://.*\n)*?)(?:// stopped by: (.*)\n)?// expect: (leak|safe)\s", text)
        if not header:
            raise UsageError(
                f"{source} must start with a comment that ends in 'expect: leak' or 'safe'"
            )
        description = " ".join(header[1].replace("//", "").split())
        return cls(
            source.stem,
            source.parent.name,
            description,
            header[3] == "leak",
            "#define SANDBOX" in text,
            tuple((header[2] or "").replace(",", " ").split()),
            "".join(re.findall(r"^// needs: (\S+)", text, re.MULTILINE)[:1]),
        )

    def should_leak_on(self, design: str, backend: str) -> bool:
        open_to = {each["name"]: each["leaks_through"] for each in engine.catalogue()["designs"]}
        return (
            self.is_leaky
            and self.suite in open_to.get(design, ())
            and not {design, backend} & set(self.stopped_by)
        )

    def victim(self, seed: int) -> Victim:
        elf = FOLDER / self.suite / f"{self.name}.elf"
        secret, public = ("secrets", "public") if self.is_minimised else ("secret", "input")
        target = Target(
            elf=elf, entry="gadget", secret=(secret,), public=(public,), crypto=("crypto_*",)
        )
        victim = Victim(target, seed, callees_are_crypto=False, cpu=self.cpu)
        if self.is_minimised and victim.program:
            _free_inputs(victim.program)
        return victim


def _free_inputs(program: engine.Program) -> None:
    """Gives a gadget a generated program's inputs, where the contract decides what is secret."""
    program["slots"][0]["secrecy"] = "free"
    entry = program["registers"]["pc"]
    in_crypto = any(part["begin"] <= entry < part["end"] for part in program["crypto"])
    register: engine.Slot = {
        "size": 8,
        "secrecy": "free" if in_crypto else "public",
        "in_register": True,
    }
    program["slots"] += [
        register | {"address": each} for each in engine.catalogue()["data_registers"]
    ]


@dataclass(frozen=True)
class GadgetResult:
    name: str
    suite: str
    design: str
    backend: str
    leaks: bool
    expected: bool
    verdict: Verdict  # Of checking the gadget, whatever was expected.
    source: str | None
    description: str
    reasons: list[str]

    @property
    def as_expected(self) -> bool:
        return self.verdict == ("violation" if self.expected else "pass")

    @property
    def bearing(self) -> Verdict:
        """An expected leak that does not show means that the test is blind, not that it passed."""
        if self.as_expected:
            return "pass"
        return "violation" if self.leaks else "inconclusive"

    def __str__(self) -> str:
        seen = "; ".join(self.reasons) or "no leak"
        expected = "a leak" if self.expected else "no leak"
        return (
            f"gadget {self.suite}/{self.name} on {self.design}: expected {expected}, found {seen}"
        )


@dataclass(frozen=True)
class GadgetsResult:
    verdict: Verdict
    reasons: list[str]
    backend: str
    results: list[GadgetResult]

    def lines(self) -> list[str]:
        body = by_design("gadget", self.results, lambda each: each.source or "-")
        return [*body, "", *conclusion(self.verdict, self.reasons)]


def gadgets(
    *, suite: str | Sequence[str] = SUITES, **shared: Unpack[SharedOptions]
) -> GadgetsResult:
    """Runs every design, unless `design` is given."""
    options = Options(**shared)
    suites = parse_suites(suite)
    designs = [options.design] if "design" in shared else options.simulator.designs
    request = options.describe() | {"design": designs, "suites": suites}
    store = None if options.out is None else Store(options.out, "gadgets", request)
    result = run_gadgets(options, designs, suites)
    if store:
        store.save(result)
    return result


def run_gadgets(options: Options, designs: Sequence[str], suites: Sequence[str]) -> GadgetsResult:
    chosen = [Gadget.read(path) for suite in suites for path in sorted(FOLDER.glob(f"{suite}/*.S"))]
    results = []
    with progress_bar("gadgets", "gadgets", len(chosen), options.progress) as bar:
        work = functools.partial(_check_on, options, designs)
        for gadget, checks in run_in_order(work, chosen, options.jobs):
            bar.update()
            for index, design in enumerate(designs):
                check = checks[index] if checks else None
                results.append(
                    GadgetResult(
                        gadget.name,
                        gadget.suite,
                        design,
                        options.backend,
                        leaks=bool(check and check.findings),
                        expected=gadget.should_leak_on(design, options.backend),
                        verdict=check.verdict if check else "inconclusive",
                        source=check.findings[0].source if check and check.findings else None,
                        description=gadget.description,
                        reasons=check.reasons if check else ["the simulator died"],
                    )
                )
    reasons = [str(each) for each in results if not each.as_expected]
    return GadgetsResult(worst(each.bearing for each in results), reasons, options.backend, results)


def _check_on(options: Options, designs: Sequence[str], gadget: Gadget) -> list[CheckResult]:
    victim = gadget.victim(options.seed)
    if options.observer == "full":
        options = replace(options, observer=_OBSERVERS.get(gadget.suite, "full"))
    return [_check(gadget, victim, replace(options, design=design)) for design in designs]


def _check(gadget: Gadget, victim: Victim, options: Options) -> CheckResult:
    def check(cases: int) -> CheckResult:
        return report_check(victim, options, run_check(victim.program, options, cases), None)

    if (
        gadget.should_leak_on(options.design, options.backend)
        and (first := check(_FIRST_CASES)).findings
    ):
        return first
    # A minimised finding may need an interrupt at the right moment, or one input in many.
    return check(options.simulator.budgets.gadget_cases * (20 if gadget.is_minimised else 1))
