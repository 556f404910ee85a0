"""`check`: tests one function of a user's binary, and writes the report in every format."""

from typing import Unpack

from seqct.harness.binary.target import Target, TargetOptions
from seqct.harness.checking.check import check_target
from seqct.harness.checking.result import CheckResult
from seqct.harness.options import StrPath, require_positive


def check(
    elf: StrPath,
    *,
    traces: StrPath | None = None,
    mode: str | None = None,
    cases: int | None = None,
    software_only: bool | None = None,
    protect: bool = False,
    **given: Unpack[TargetOptions],
) -> CheckResult:
    """`elf` is an executable, or a target file whose keys the other arguments replace.

    With `protect`, the result says what Ghost Thread would have to cover.
    """
    require_positive(cases, "cases")
    target, options = Target.with_options(
        elf, given, traces=traces, mode=mode, software_only=software_only
    )
    result = check_target(target, options, cases, protect)
    # An old verdict is marked as stale before any time goes on this import.
    from seqct.reports.render import report

    assert result.out
    report(result.out)
    return result
