"""Fuzzes seqct's own parsers with AFL++, one after another: `tools/python fuzzing/run.py`."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from seqct.harness.afl.driver import FUZZER, UNATTENDED, require
from seqct.harness.support.errors import UsageError

_HERE = Path(__file__).resolve().parent
_OUT = _HERE.parent / ".build/fuzzing"
_HANG_MILLISECONDS = 10_000
_PYTHON_MEGABYTES = 4096
_ENVIRONMENT = UNATTENDED | {
    "AFL_FORKSRV_INIT_TMOUT": "120000",
    "ASAN_OPTIONS": "abort_on_error=1:symbolize=0:detect_leaks=0:max_allocation_size_mb=512",
    "UBSAN_OPTIONS": "abort_on_error=1:symbolize=0",
}
_FOR_PYTHON = {"AFL_SKIP_BIN_CHECK": "1", "PYTHON_AFL_PERSISTENT": "1", "OPENBLAS_NUM_THREADS": "1"}


def _output(*command: str | Path) -> bytes:
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def _cpp_target() -> list[str]:
    bazel, arguments = _HERE.parent / "tools/bazel", ("--config=fuzz", "//fuzzing:target")
    _output(bazel, "build", *arguments)
    built = _output(bazel, "cquery", "--output=files", *arguments).decode().strip()
    return [str(Path(_output(bazel, "info", "execution_root").decode().strip(), built))]


def _python_target() -> list[str]:
    packages = _OUT / "packages"
    if not packages.exists():
        pip = (sys.executable, "-m", "pip", "install", "--quiet")
        _output(*pip, "--target", packages, "-r", _HERE / "requirements.txt")
    os.environ["PYTHONPATH"] += f"{os.pathsep}{packages}"
    return [sys.executable, str(_HERE / "parsers.py")]


def _fuzz(target: list[str], name: str, seconds: int) -> list[Path]:
    """Carries on from the last run, and returns the inputs that now crash or hang."""
    folder = _OUT / name
    (folder / "seeds").mkdir(parents=True, exist_ok=True)
    (folder / "seeds/valid").write_bytes(_output(*target, name, "seed"))
    shutil.rmtree(folder / "scratch", ignore_errors=True)
    (folder / "scratch").mkdir()
    # AddressSanitizer needs all of the address space, and has a limit of its own.
    memory, more = (_PYTHON_MEGABYTES, _FOR_PYTHON) if target[0] == sys.executable else ("none", {})
    command = ["nice", "-n2", FUZZER, "-i", folder / "seeds"]
    command += ["-o", folder, "-V", seconds, "-t", _HANG_MILLISECONDS, "-m", memory]
    with (folder / "log").open("wb") as log:
        done = subprocess.run(
            list(map(str, [*command, "--", *target, name])),
            env=os.environ | _ENVIRONMENT | more | {"TMPDIR": str(folder / "scratch")},
            stdout=log,
            stderr=log,
        )
    if done.returncode:
        sys.exit(f"afl-fuzz failed: see {folder / 'log'}")
    lines = (folder / "default/fuzzer_stats").read_text().splitlines()
    statistics = {key.strip(): value for key, _, value in (s.partition(": ") for s in lines)}
    found = [*folder.glob("default/crashes/id*"), *folder.glob("default/hangs/id*")]
    print(f"{name}: {int(statistics['execs_done']):,} runs in all, {len(found)} crash or hang")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PARSER", help="default: all")
    parser.add_argument("--seconds", type=int, default=180, help="for each; default 180")
    options = parser.parse_args()
    try:
        require()
    except UsageError as error:
        sys.exit(str(error))
    targets: dict[str, list[str]] = {}
    for make in (_python_target, _cpp_target):
        if not options.names or set(options.names) - set(targets):
            target = make()
            targets |= dict.fromkeys(_output(*target).decode().split(), target)
    if unknown := set(options.names) - set(targets):
        parser.error(f"unknown parser {unknown.pop()}: choose from {', '.join(targets)}")
    status = 0
    for name in options.names or targets:
        for path in _fuzz(targets[name], name, options.seconds):
            print(f"  {' '.join(targets[name])} {name} < {path}")
            status = 1
        sys.stdout.flush()
    return status


if __name__ == "__main__":
    sys.exit(main())
