"""The order of the source tree. A package may depend only on those before it."""

# A name that ends in /... stands for a folder with all of its packages.
_LAYERS = [
    # x86-64, and what a program may leak.
    "machine/...",
    "contracts",

    # The processors.
    "hardware/traces",
    "hardware/defence",
    "hardware/designs",
    "hardware/faults",
    "hardware/backend",
    "hardware/embedded",
    "gem5-cassandra/client",
    "gem5-cassandra/plugin",
    "gem5-cassandra/configs",
    "gem5-cassandra/examples",

    # What runs on them.
    "include",
    "gadgets",
    "workloads",

    # The harness's C++.
    "harness/generator",
    "harness/relational",
    "harness/startup",
    "harness/attacker",
    "harness/leakage",

    # The harness's Python.
    "harness/support",
    "harness/host",
    "harness/engine",
    "harness/backends",
    "harness",
    "harness/results",
    "harness/binary",
    "harness/afl",
    "harness/revizor",
    "harness/protect",
    "harness/checking",
    "harness/campaign",
    "harness/suites",
    "harness/cost",
    "harness/verbs",

    # What is built on the harness.
    "workloads/kernels",
    "mitigations/...",
    "attacks/...",
    "reports/...",
    "",

    # What only uses the whole.
    "gem5-cassandra",
    "harness/acceptance",
    "harness/stored",
    "benchmarks/...",
    "fuzzing",
    "docs",
]

def later_layers():
    """The `default_visibility` of the calling package.

    Returns:
      Its own layer and every later one.
    """
    package = native.package_name()
    for index, layer in enumerate(_LAYERS):
        if layer in (package, package.partition("/")[0] + "/..."):
            return [
                "//%s:__subpackages__" % each[:-4] if each.endswith("/...") else "//%s:__pkg__" % each
                for each in _LAYERS[index:]
            ]
    fail("Give //%s its place in layers.bzl" % package)
