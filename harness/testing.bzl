"""A rule for the tests that use all of seqct, as its users do."""

load("//tools:rules.bzl", "pytest")

def product_test(name, data = [], **kwargs):
    """The pytest cases in NAME.py, with the whole package and the user's optional tools."""
    pytest(
        name = name,
        size = "large",
        data = ["//:main"] + data,
        env_inherit = ["GEM5_ROOT", "HOME", "PATH", "SEQCT_CACHE"],
        # gem5, Revizor's environment and Chromium lie outside the sandbox's writable folders.
        tags = ["no-sandbox"],
        deps = ["//:package"],
        **kwargs
    )
