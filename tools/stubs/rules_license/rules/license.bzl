"""Stands in for rules_license, which @platforms loads."""

def license(name, **_):
    native.filegroup(name = name)
