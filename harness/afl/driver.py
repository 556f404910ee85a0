"""Starts afl-fuzz, collects what its targets report, and stops it."""

import os
import random
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack
from pathlib import Path

import msgpack

from seqct.harness import engine
from seqct.harness.backends.model import Capability
from seqct.harness.host import libraries
from seqct.harness.options import Options
from seqct.harness.support.errors import UsageError
from seqct.harness.support.workers import die_with_parent

_HERE = Path(__file__).parent
FUZZER = _HERE / "afl-fuzz"
_LOADER_FAILED = 127
_SEED_FILES = 16
_SEED_WORDS = 28
_POLL_SECONDS = 0.03
_CASES_LOST_IN_A_CRASH = 2

# The first two stand in for the system settings that afl-fuzz would otherwise ask to change.
UNATTENDED = {
    "AFL_SKIP_CPUFREQ": "1",
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": "1",
    "AFL_NO_AFFINITY": "1",
    "AFL_NO_UI": "1",
    "AFL_AUTORESUME": "1",
    "AFL_FAST_CAL": "1",
}
_ENVIRONMENT = UNATTENDED | {
    "AFL_DISABLE_TRIM": "1",
    "AFL_CUSTOM_MUTATOR_ONLY": "1",
    "AFL_CUSTOM_MUTATOR_LIBRARY": str(_HERE / "mutator.so"),
}


def why_it_does_not_run() -> str | None:
    """A wheel holds the afl-fuzz of the host that built it, without the libraries that it loads."""
    for program in (FUZZER, _HERE / "target"):
        try:
            done = subprocess.run([program, "-h"], capture_output=True, text=True, errors="replace")
        except OSError as error:
            return f"cannot run {program}: {error.strerror}"
        if done.returncode == _LOADER_FAILED or done.returncode < 0:
            return done.stderr.strip() or f"{program} died of signal {-done.returncode}"
    return None


def require() -> None:
    libraries.require("afl", "the afl engine")
    if problem := why_it_does_not_run():
        raise UsageError(f"the afl engine is off: {problem}")


def run(
    options: Options,
    batch: engine.Batch,
    cases: int | None,
    is_over: Callable[[], bool],
    folder: Path,
) -> Generator[tuple[engine.Batch, engine.BatchResult | None], None, None]:
    """Keeps AFL++'s queue in `folder`, from where a resumed campaign carries on.

    `batch` says what the programs may hold, and the number of the first.
    """
    if not options.simulator.can(Capability.COVERAGE):
        raise UsageError(
            "the afl engine is guided by the embedded core's coverage: leave out --backend"
        )
    require()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="seqct-afl-")))
        _prepare(scratch, options, batch)
        number = batch["first_program"]
        fuzzers = [_start(scratch, folder, options.seed, job) for job in range(options.jobs)]
        stack.callback(_stop, fuzzers)
        while (cases is None or cases > 0) and not is_over():
            time.sleep(_POLL_SECONDS)
            for path in sorted(scratch.glob("spool/*.msgpack")):
                outcome = msgpack.unpackb(path.read_bytes())
                path.unlink()
                count = outcome["tally"]["cases"] if outcome else _CASES_LOST_IN_A_CRASH
                cases = cases and cases - count
                yield {"first_program": number, "cases": count}, outcome
                number += outcome["tally"]["programs"] if outcome else 1
            if any(fuzzer.poll() is not None for fuzzer in fuzzers):
                log = (scratch / "log").read_text(errors="replace").strip().splitlines()
                raise UsageError("afl-fuzz stopped: " + " ".join(log[-3:]))


def _prepare(scratch: Path, options: Options, batch: engine.Batch) -> None:
    (scratch / "request").write_bytes(msgpack.packb([options.settings(), batch]))
    (scratch / "spool").mkdir()
    (scratch / "seeds").mkdir()
    source = random.Random(options.seed)
    for number in range(_SEED_FILES):
        (scratch / "seeds" / str(number)).write_bytes(source.randbytes(8 * _SEED_WORDS))


def _start(scratch: Path, folder: Path, seed: int, job: int) -> subprocess.Popen[bytes]:
    folder.mkdir(parents=True, exist_ok=True)
    command = [FUZZER, "-i", scratch / "seeds", "-o", folder, "-S", f"job{job}"]
    command += ["-s", str((seed + job) % 2**63), "-t", "20000", "-m", "none"]
    command += ["--", _HERE / "target", scratch / "request", scratch / "spool"]
    # Each test is written to a file, which should be fast to reach.
    (scratch / f"job{job}").mkdir()
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("AFL_")}
    with (scratch / "log").open("ab") as log:
        return subprocess.Popen(
            list(map(str, command)),
            env=inherited | _ENVIRONMENT | {"AFL_TMPDIR": str(scratch / f"job{job}")},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=lambda: die_with_parent(signal.SIGTERM),
        )


def _stop(fuzzers: list[subprocess.Popen[bytes]]) -> None:
    for fuzzer in fuzzers:
        fuzzer.terminate()
    for fuzzer in fuzzers:
        fuzzer.wait()
