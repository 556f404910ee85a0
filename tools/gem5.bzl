"""Exposes the headers of the user's built gem5 tree as the repository @gem5. It builds none of it."""

_DEFINES = ["TRACING_ON=1"]
_INCLUDES = ["ext", "ext/pybind11/include", "generated", "python", "src"]

_BUILD = """
cc_library(
    name = "headers",
    hdrs = glob(["generated/**/*.hh", "ext/gdbremote/*.hh", "ext/magic_enum/*.hh", "ext/pybind11/include/**", "python/**", "src/**/*.hh", "src/**/*.h"]),
    defines = {defines},
    includes = {includes},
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
    context.file("BUILD.bazel", _BUILD.format(
        compatible = [] if binary else ["@platforms//:incompatible"],
        defines = _DEFINES,
        includes = _INCLUDES,
    ))

gem5 = repository_rule(implementation = _gem5, local = True)

def _plugin_kit(context):
    # buildifier: disable=native-cc-common
    # buildifier: disable=native-cc-info
    ours = cc_common.merge_cc_infos(cc_infos = [each[CcInfo] for each in context.attr.deps])
    headers = ours.compilation_context
    libraries = [
        library.pic_static_library or library.static_library
        for each in ours.linking_context.linker_inputs.to_list()
        for library in each.libraries
    ]
    arguments = context.actions.declare_file(context.label.name + "/arguments")
    context.actions.write(arguments, "\n".join(
        ["-O2", "-fPIC", "-shared", "-iquote", "."] +
        context.fragments.cpp.copts + context.fragments.cpp.cxxopts + context.attr.options +
        ["-D" + each for each in _DEFINES + headers.defines.to_list()] +
        ["-isystem " + each for each in headers.system_includes.to_list()] +
        ["-isystem gem5/" + each for each in _INCLUDES] +
        [each.path for each in context.files.srcs + libraries],
    ))
    files = depset(context.files.srcs + context.files.hdrs + libraries, transitive = [headers.headers])
    kit = context.actions.declare_file(context.label.name + ".tar")
    context.actions.run(
        executable = "tar",
        arguments = [
            context.actions.args().add_all(["-chf", kit, "--mtime=@0", "--owner=0", "--group=0"]),
            context.actions.args().add_all(files).add_all(["-C", arguments.dirname, arguments.basename]),
        ],
        inputs = depset([arguments], transitive = [files]),
        outputs = [kit],
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([kit]))]

plugin_kit = rule(
    doc = "An archive of all that the plug-in needs but gem5, which harness/backends/gem5_plugin.py compiles.",
    implementation = _plugin_kit,
    attrs = {
        "deps": attr.label_list(),
        "hdrs": attr.label_list(allow_files = True),
        "options": attr.string_list(doc = "For the compiler and the linker."),
        "srcs": attr.label_list(allow_files = True),
    },
    fragments = ["cpp"],
)
