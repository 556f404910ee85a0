"""Exposes the packages that tools/environment.sh installed as the repository @deps."""

_PROBE = """
import platform, sysconfig
print(sysconfig.get_path("include"))
print(sysconfig.get_path("platlib"))
print(platform.libc_ver()[1])
"""

def _dependencies(context):
    venv = context.getenv("SEQCT_VENV")
    if not venv:
        fail("Run Bazel through tools/bazel, which installs the pinned dependencies.")
    python = venv + "/bin/python"
    probe = context.execute([python, "-c", _PROBE])
    if probe.return_code:
        fail("%s does not run: %s" % (python, probe.stderr))
    headers, packages, glibc = probe.stdout.splitlines()
    context.symlink(headers, "python")
    context.symlink(packages + "/nanobind", "nanobind")
    context.symlink(packages + "/unicorn", "unicorn")
    sysroot = context.getenv("SEQCT_SYSROOT")
    for folder in ("bin", "include", "lib"):
        context.symlink(sysroot + "/" + folder, folder)
    libraries = json.decode(context.read(sysroot + "/libraries.json", watch = "yes"))
    missing = [name for name, library in libraries.items() if "version" not in library]
    toolchain = {"g++": context.execute(["g++", "-dumpfullversion"]).stdout.strip(), "glibc": glibc}
    context.file("host.bzl", "MISSING = %r\nGCC = %r\n" % (missing, toolchain["g++"]))
    context.file("built_with.json", json.encode({"libraries": libraries, "toolchain": toolchain}))
    context.template("BUILD.bazel", Label("//tools:dependencies.BUILD"), {"{python}": python})

dependencies = repository_rule(implementation = _dependencies, local = True)
