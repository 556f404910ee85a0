"""What a sign-off says, what it does not, and what it was made with."""

import datetime
import importlib.metadata
import platform
from collections.abc import Sequence
from typing import Any

from seqct.harness import engine
from seqct.harness.backends import registry
from seqct.harness.campaign.batches import SUITES
from seqct.harness.engine import transport
from seqct.harness.host import libraries
from seqct.harness.options import Options
from seqct.reports.policy import Policy

_OF_GEM5 = (
    "What gem5 cannot show: instructions beyond SSE2, and leaks that its false dependencies hide."
)


def claim_of(subjects: Sequence[Options]) -> str:
    designs = " and ".join(dict.fromkeys(each.design for each in subjects))
    contracts = " or ".join(dict.fromkeys(each.contract for each in subjects))
    observers = " or ".join(dict.fromkeys(each.observer for each in subjects))
    fault = f" with the fault {subjects[0].fault} planted" if subjects[0].fault else ""
    return (
        f"On {designs}{fault}, inputs to crypto code that have equal {contracts} traces "
        f"look the same to the observer '{observers}'."
    )


def outside_claim(subjects: Sequence[Options], policy: Policy) -> list[str]:
    limits = [
        "Leaks that no test reached: testing finds violations, and does not prove their absence.",
        "Non-crypto code that leaks through a non-crypto gadget.",
        "Meltdown-type faults, among them load value injection.",
        "Code that is not constant time, such as the victims of the cache and page attacks.",
    ]
    limits += _of_the_backend(subjects[0])
    if all(each.trace_procedure != "paper" for each in subjects):
        limits.append("Traces from the paper's two-input procedure, which stale-trace breaks.")
    if any(each.design == "cassandra" for each in subjects):
        limits.append(
            "Store bypass, which plain cassandra leaves open. It fails the sign-off unless waived."
        )
    if left_out := [suite for suite in SUITES if suite not in policy.suites]:
        limits.append(f"The suites that the policy leaves out: {', '.join(left_out)}.")
    limits += [
        f"Waived until {each.expires}: {each.reason}" for each in policy.waivers if each.is_current
    ]
    return limits


def _of_the_backend(options: Options) -> list[str]:
    changed = ", ".join(f"{key}={value}" for key, value in options.core_parameters.items())
    return [
        f"Real processors. The verdict is about a model on the {options.backend} backend: one "
        "thread in user mode, with no sibling thread, and no power or frequency effects.",
        *([_OF_GEM5] if options.simulator is registry.REFERENCE else []),
        f"Other cores than the paper's Table 3{f' with {changed}' if changed else ''}, "
        "and the small one on which a share of the campaign runs.",
    ]


def provenance_of(options: Options, policy: Policy, binaries: dict[str, str]) -> dict[str, Any]:
    return {
        "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "engine SHA-256": transport.digest(),
        "versions": engine.catalogue()["versions"]
        | libraries.versions()
        | {"Python": platform.python_version(), "pandas": importlib.metadata.version("pandas")}
        | {
            name: version
            for each in registry.BACKENDS.values()
            if not each.unavailable()
            for name, version in each.versions().items()
        },
        "binaries' SHA-256": binaries,
        "options": options.describe(),
        "policy": policy.model_dump(mode="json"),
        "core": options.settings()["core"],
    }
