"""Parses standard input with clang, in a process that a stack overflow may end."""

import contextlib
import os
import sys

from clang import cindex  # type: ignore[import-untyped]

if __name__ == "__main__":
    with contextlib.suppress(cindex.TranslationUnitLoadError):
        arguments = [os.fsencode(each) for each in sys.argv[1:]]
        cindex.Index.create().parse("input.c", arguments, [("input.c", sys.stdin.buffer.read())])
