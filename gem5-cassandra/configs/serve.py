"""Run by gem5 for `--backend gem5`: serve.py CORES_JSON PLACEHOLDER_ELF [DESIGN.py] WHICH_CORE."""

import json
import runpy
import sys

import _cassandra
import m5
from system import build_cpu, build_our_cpu, build_system

core = json.loads(sys.argv[1])[sys.argv[-1]]
if sys.argv[-1] == "small_core":
    # Its ROB is the limit, and the embedded core's holds instructions, which gem5 cracks in two.
    core["rob_entries"] *= 2
script = runpy.run_path(sys.argv[3]) if sys.argv[3:-1] else {}
if script:
    if not {"build_cpu", "build_cache"} & script.keys():
        sys.exit(f"{sys.argv[3]} defines neither build_cpu nor build_cache")
    cpu = build_cpu(core)
    cpu = script["build_cpu"](cpu) if "build_cpu" in script else cpu
else:
    cpu = build_our_cpu(core)
# gem5 needs a binary in order to make a process. The plug-in replaces all of it.
root = build_system(core, cpu, [sys.argv[2]], script.get("build_cache"))
# No option keeps gem5 from writing citations.bib, and the server has no folder for it.
vars(sys.modules["m5.simulate"])["gather_citations"] = lambda _root: None
m5.instantiate()
for each in root.descendants():
    each.startup()
caches = [getattr(root.system, name).getCCObject() for name in ("l1d", "l1i", "l2", "l3")]
_cassandra.serve(sys.stdin.fileno(), cpu.getCCObject(), caches, core["false_dependencies"])
