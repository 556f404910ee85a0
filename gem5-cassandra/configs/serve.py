"""Run by gem5 for `--backend gem5`: serve.py CORE_JSON PLACEHOLDER_ELF [DESIGN.py]."""

import json
import runpy
import sys

import _cassandra
import m5
from system import build_cpu, build_our_cpu, build_system

core = json.loads(sys.argv[1])
if custom := sys.argv[3:]:
    cpu = runpy.run_path(custom[0])["build_cpu"](build_cpu(core))
else:
    cpu = build_our_cpu(core)
# gem5 needs a binary in order to make a process. The plug-in replaces all of it.
root = build_system(core, cpu, [sys.argv[2]])
# No option keeps gem5 from writing citations.bib, and the server has no folder for it.
vars(sys.modules["m5.simulate"])["gather_citations"] = lambda _root: None
m5.instantiate()
for each in root.descendants():
    each.startup()
caches = [getattr(root.system, name).getCCObject() for name in ("l1d", "l1i", "l2", "l3")]
_cassandra.serve(sys.stdin.fileno(), cpu.getCCObject(), caches)
