"""`fuzz --dump`: writes a campaign's programs as assembly."""

from collections.abc import Iterable
from pathlib import Path

from seqct.harness import engine
from seqct.harness.options import StrPath
from seqct.harness.results.assembly import source_of
from seqct.harness.results.store import require_writable
from seqct.harness.support.errors import UsageError
from seqct.harness.support.files import write_atomically


class Dump:
    def __init__(self, folder: StrPath, resume: bool) -> None:
        require_writable(folder)
        self._folder = Path(folder)
        if not resume and any(self._folder.glob("program-*.S")):
            raise UsageError(f"{folder} already holds programs: choose another --dump")

    def write(self, first: int, programs: Iterable[engine.Program]) -> None:
        for number, program in enumerate(programs, first):
            source = source_of(program, [f"// Program {number} of a campaign."])
            write_atomically(self._folder / f"program-{number:06}.S", source.encode())
