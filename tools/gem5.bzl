"""Exposes the headers of the user's built gem5 tree as the repository @gem5. It builds none of it."""

_BUILD = """
cc_library(
    name = "headers",
    hdrs = glob(["generated/**/*.hh", "ext/gdbremote/*.hh", "ext/magic_enum/*.hh", "ext/pybind11/include/**", "python/**", "src/**/*.hh", "src/**/*.h"]),
    defines = ["TRACING_ON=1"],
    includes = ["ext", "ext/pybind11/include", "generated", "python", "src"],
    target_compatible_with = {compatible},
    visibility = ["//visibility:public"],
)
"""

def _gem5(context):
    # The build time is part of the variable, so that a rebuilt tree is read again.
    binary = context.getenv("SEQCT_GEM5", "").partition(" ")[2]
    if binary:
        build = context.path(binary).dirname
        tree = build.dirname.dirname

        # The plug-in runs in the Python that gem5 embeds, which need not be ours.
        probe = "import sysconfig; print(sysconfig.get_path('include'))"
        output = context.execute([binary, "--outdir=probe", "-c", probe]).stdout
        context.symlink(output.strip().rpartition("\n")[2], "python")
        context.symlink(build, "generated")
        context.symlink(tree.get_child("ext"), "ext")
        context.symlink(tree.get_child("src"), "src")
    context.file("found.bzl", "FOUND = %s\n" % bool(binary))
    context.file("BUILD.bazel", _BUILD.format(compatible = [] if binary else ["@platforms//:incompatible"]))

gem5 = repository_rule(implementation = _gem5, local = True)
