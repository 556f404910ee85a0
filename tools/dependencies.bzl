"""Exposes the pinned packages that tools/environment.sh installed as the repository @deps."""

_PROBE = """
import sysconfig
print(sysconfig.get_path("include"))
print(sysconfig.get_path("platlib"))
"""

def _dependencies(context):
    venv = context.getenv("SEQCT_VENV")
    if not venv:
        fail("Run Bazel through tools/bazel, which installs the pinned dependencies.")
    python = venv + "/bin/python"
    probe = context.execute([python, "-c", _PROBE])
    if probe.return_code:
        fail("%s does not run: %s" % (python, probe.stderr))
    headers, packages = probe.stdout.splitlines()
    context.symlink(headers, "python")
    context.symlink(packages + "/nanobind", "nanobind")
    context.symlink(packages + "/unicorn", "unicorn")
    context.symlink(context.getenv("SEQCT_SYSROOT") + "/usr/include", "include")
    context.symlink(context.getenv("SEQCT_SYSROOT") + "/usr/lib/x86_64-linux-gnu", "lib")
    context.symlink(context.getenv("SEQCT_SYSROOT") + "/usr/lib/afl", "afl")
    context.symlink(context.getenv("SEQCT_SYSROOT") + "/usr/bin", "bin")
    context.template("BUILD.bazel", Label("//tools:dependencies.BUILD"), {"{python}": python})

dependencies = repository_rule(implementation = _dependencies, local = True)
