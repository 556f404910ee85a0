"""Nothing here generates Starlark documentation."""

def bzl_library(**_kwargs):
    pass
