load("@bazel_tools//tools/python:toolchain.bzl", "py_runtime_pair")
load("@seqct//tools:rules.bzl", "needs")

package(default_visibility = ["//visibility:public"])

exports_files(glob([
    "bin/*",
    "lib/*.a",
]) + ["built_with.json"])

filegroup(
    name = "afl/afl-compiler-rt.o",
    srcs = glob(["lib/afl/*.o"]),
    target_compatible_with = needs("afl"),
)

py_runtime(
    name = "python3",
    interpreter_path = "{python}",
    python_version = "PY3",
)

py_runtime_pair(
    name = "python_runtimes",
    py3_runtime = ":python3",
)

toolchain(
    name = "python_toolchain",
    toolchain = ":python_runtimes",
    toolchain_type = "@bazel_tools//tools/python:toolchain_type",
)

cc_library(
    name = "nanobind",
    srcs = ["nanobind/src/nb_combined.cpp"],
    hdrs = glob([
        "nanobind/include/**",
        "python/**",
    ]),
    copts = ["-fno-strict-aliasing"],
    includes = [
        "nanobind/include",
        "python",
    ],
    textual_hdrs = glob(["nanobind/src/*"]),
    deps = [":robin_map"],
)

cc_library(
    name = "robin_map",
    hdrs = glob(["nanobind/ext/robin_map/include/**"]),
    includes = ["nanobind/ext/robin_map/include"],
)

cc_library(
    name = "unicorn",
    srcs = ["unicorn/lib/libunicorn.a"],
    hdrs = glob(["unicorn/include/**"]),
    includes = ["unicorn/include"],
    linkopts = ["-pthread"],
)

[cc_library(
    name = name,
    srcs = glob(libraries),
    hdrs = glob(["include/" + pattern for pattern in headers]),
    includes = ["include"],
    target_compatible_with = needs(name),
) for name, headers, libraries in [
    (
        "bearssl",
        [
            "bearssl*.h",
            "bearssl/**",
        ],
        ["lib/libbearssl.a"],
    ),
    (
        "gtest",
        ["gtest/**"],
        ["lib/libgtest*.so.*"],
    ),
    (
        "json",
        ["nlohmann/**"],
        [],
    ),
    (
        "xxhash",
        ["xxhash.h"],
        [],
    ),
    (
        "zydis",
        [
            "Zycore/**",
            "Zydis/**",
        ],
        ["lib/libZy*.so.*"],
    ),
]]

filegroup(
    name = "headers",
    # With the compiler's version among its inputs, a cached binary is never another compiler's.
    srcs = glob(["include/**"]) + ["built_with.json"],
)
