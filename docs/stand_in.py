"""What the manual's commands reach in a test: `stand_in.py COMMAND ARGUMENT...`.

`seqct` is the real one, on a small budget. A command that a test cannot run is checked as far as
it can be, and says why in the file $NOT_RUN.
"""

import os
import re
import sys
from pathlib import Path

from seqct.docs.blocks import CHECKOUT
from seqct.harness import cli
from seqct.harness.backends import gem5

# `micromamba` stays real, because seqct installs Yosys with it.
OUTSIDE = {"sbatch": "needs Slurm"} | dict.fromkeys(
    ("apt", "apt-get", "cargo", "curl", "git", "pip", "sudo"), "installs or downloads"
)
_MOST = {"--cases": 20_000, "--time": 5}
_LEAK = 1
_SMALL_POLICY = Path(__file__).parent / "examples/small_policy.toml"


def _not_run(reason: str) -> int:
    with Path(os.environ["NOT_RUN"]).open("a") as file:
        print(reason, file=file)
    return 0


def _seqct(arguments: list[str]) -> int:
    given = vars(cli.parser().parse_args(arguments))
    if given.get("cluster"):
        return _not_run("--cluster needs a cluster")
    if given.get("backend") == "gem5" and (reason := gem5.unavailable()):
        return _not_run(reason)
    for index, option in enumerate(arguments):
        if option in _MOST and float(arguments[index + 1]) > _MOST[option]:
            arguments[index + 1] = str(_MOST[option])
    if given["verb"] == "signoff" and not given.get("policy"):
        arguments.append(str(_SMALL_POLICY))
    status = cli.main(arguments)
    return 0 if status in (_LEAK, int(os.environ["ALSO_EXPECTED"])) else status


def _exists(argument: str) -> bool:
    """False for a Bazel label or a source file that the checkout does not have."""
    if label := re.fullmatch(r"//([\w/-]*):(.+)", argument):
        build = CHECKOUT / label[1] / "BUILD.bazel"
        return build.exists() and f'"{label[2]}"' in build.read_text()
    return not re.fullmatch(r"[\w/-]+/\w+\.(py|cc)", argument) or (CHECKOUT / argument).exists()


def main(command: str, arguments: list[str]) -> int:
    if command == "seqct":
        return _seqct(arguments)
    if absent := [each for each in arguments if not _exists(each)]:
        sys.exit(f"the checkout has no {absent[0]}")
    return _not_run(f"{command} {OUTSIDE.get(command, 'starts another build')}")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
