"""Run by gem5 for the stand-alone models: simulate.py CORE_JSON DESIGN TRACES ELF [ARGUMENT...]."""

import json
import sys

import m5
from system import build_our_cpu, build_system

core, design, traces, *command = sys.argv[1:]
description = json.loads(core)
cpu = build_our_cpu(description, design=design, traces=traces)
root = build_system(description, cpu, command)
# The program must pick the implementations that it picked when its traces were recorded.
isa, leaves = cpu.isa[0], description["cpuid"]
isa.vendor_string = "AuthenticAMD"
isa.FamilyModelStepping = leaves["features"]
isa.ExtendedFeatures = [0, 0, 0, 0]
m5.instantiate()
sys.exit(m5.simulate().getCode())
