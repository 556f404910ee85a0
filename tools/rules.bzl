"""The project's rules for C++ and Python."""

load("@deps//:host.bzl", "GCC", "MISSING")

# Each gcc has false warnings of its own, which must not stop a user's build. CI runs this one.
_STRICT = ["-Werror"] if GCC.startswith("12.2.") else []

WARNINGS = ["-Wall", "-Wextra"] + _STRICT + ["-Wno-missing-field-initializers"]

# For code that runs for every simulated instruction.
HOT = ["-O3", "-fomit-frame-pointer"]

def if_found(library, items):
    """`items`, or nothing on a host that lacks this library of tools/libraries.toml."""
    return [] if library in MISSING else items

def needs(library):
    """For `target_compatible_with`: Bazel skips the target on a host that lacks the library."""
    return ["@platforms//:incompatible"] if library in MISSING else []

def library(name, copts = [], **kwargs):
    """A C++ library made of NAME.h and, where there is one, NAME.cc."""
    kwargs.setdefault("srcs", native.glob([name + ".cc"], allow_empty = True))
    kwargs.setdefault("hdrs", [name + ".h"])
    native.cc_library(name = name, copts = WARNINGS + copts, **kwargs)

def gtest(name, deps, **kwargs):
    """The GoogleTest cases in NAME.cc."""
    native.cc_test(
        name = name,
        srcs = [name + ".cc"],
        copts = WARNINGS + ["-O0"],
        deps = deps + ["@deps//:gtest"],
        **kwargs
    )

def pytest(name, deps = [], **kwargs):
    """The pytest cases in NAME.py."""
    native.py_test(
        name = name,
        srcs = [name + ".py", "//tools:run_pytest.py"],
        main = "//tools:run_pytest.py",
        args = ["$(rootpath %s.py)" % name],
        deps = deps,
        **kwargs
    )

def victims(name, srcs, hdrs = [], libraries = [], flags = "", data = [], **kwargs):
    """Builds each source as users build theirs, into a static NAME.elf beside it.

    Args:
      name: A file group of the binaries, their sources and `data`.
      srcs: C or assembly files, one for each binary.
      hdrs: What they include.
      libraries: Static libraries to link.
      flags: More options for gcc.
      data: More files for the group.
      **kwargs: For the group.
    """
    binaries = [source.rpartition(".")[0] + ".elf" for source in srcs]
    linked = " ".join(["$(location %s)" % library for library in libraries])
    for source, binary in zip(srcs, binaries):
        native.genrule(
            name = binary + "_rule",
            srcs = [source] + hdrs + libraries + (["@deps//:headers"] if libraries else []),
            outs = [binary],
            cmd = "gcc -O2 -g -static -Wall %s -fdebug-prefix-map=$$PWD=. -I. " % " ".join(_STRICT) +
                  "-Iexternal/deps/include -o $@ $(location %s) %s %s" % (source, linked, flags),
        )
    native.filegroup(name = name, srcs = binaries + srcs + data, **kwargs)
