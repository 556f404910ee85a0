workspace(name = "seqct")

load("//tools:dependencies.bzl", "dependencies")
load("//tools:gem5.bzl", "gem5")

# Bazel's built-in rules load these rule sets. Local stand-ins keep the build offline.
[local_repository(
    name = name,
    path = "tools/stubs/" + name,
) for name in [
    "bazel_skylib",
    "rules_cc",
    "rules_license",
    "rules_python",
]]

dependencies(name = "deps")

gem5(name = "gem5")

register_toolchains("@deps//:python_toolchain")
