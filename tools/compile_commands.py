"""Turns the actions on standard input into compile_commands.json: `compile_commands.py BASE`.

Bazel's own working folder holds only what the last build needed. So the commands run in the
checkout, and name other repositories by their place under Bazel's output BASE.
"""

import json
import re
import sys
from pathlib import Path

_UNKNOWN_TO_CLANG = "-fno-canonical-system-headers"

base, root = Path(sys.argv[1]), Path.cwd()
places = {"external": base / "external", "bazel-out": base / "execroot/seqct/bazel-out"}
commands = {}
for action in json.load(sys.stdin)["actions"]:
    given = action["arguments"]
    source = given[given.index("-c") + 1]
    if (root / source).exists():
        arguments = [
            re.sub("^(external|bazel-out)(?=/)", lambda folder: str(places[folder[0]]), each)
            for each in given[: given.index("-c")]
            if each not in (_UNKNOWN_TO_CLANG, "-MD", "-MF") and not each.endswith(".d")
        ]
        arguments += ["-c", source]
        commands[source] = {"directory": str(root), "file": source, "arguments": arguments}
Path("compile_commands.json").write_text(json.dumps(list(commands.values()), indent=1))
print(f"compile_commands.json has {len(commands)} files")
