"""Standard streams that nobody may be reading. Losing the text must not lose the result."""

import io
import os
import sys


class _Tolerant(io.FileIO):
    def write(self, data: object, /) -> int:
        assert isinstance(data, bytes | bytearray | memoryview)
        try:
            return super().write(data) or len(data)
        except OSError:
            return len(data)


def tolerate_lost_output() -> None:
    """For a command line, whose streams may be closed, full, or a pipe that has been left."""
    # A closed descriptor would otherwise go to the next file that is opened.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        stream = getattr(sys, name)
        if stream is getattr(sys, f"__{name}__"):
            raw = io.BufferedWriter(_Tolerant(descriptor, "w", closefd=False))
            encoding = stream.encoding if stream else None
            setattr(
                sys, name, io.TextIOWrapper(raw, encoding, "backslashreplace", line_buffering=True)
            )
