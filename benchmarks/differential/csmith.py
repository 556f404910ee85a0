"""Hardens Csmith programs, and compares their results with the originals'."""

import argparse
import itertools
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from seqct.benchmarks.differential.programs import Program, file_of, generate
from seqct.benchmarks.differential.tally import Tally, compilers
from seqct.harness.support.errors import UsageError
from seqct.mitigations.harden import harden

VERBS = ("fence", "lut", "pages", "function")
_RUNNER = Path(__file__).with_name("runner.c")
_ORIGINAL_MILLISECONDS, _HARDENED_MILLISECONDS = 20, 20_000
_FENCES = (
    {"mode": "full"},
    {"mode": "full"},
    {"returns": "guarded"},
    {"mode": "every-load"},
    {"mode": "return-only"},
)
_LUT_FORMS = ("scan", "scan", "lines")
_PLAIN_DEFENCE_EVERY = 10
_PAGES_GROUP = 8


class Batch:
    """Programs that share compilations. `number` chooses the compiler and the options."""

    def __init__(self, programs: Sequence[Program], number: int, folder: Path) -> None:
        self._number, self._folder = number, folder
        source = self._save("original.c", programs)
        results = self._run(programs, ["gcc", "-w", source], _ORIGINAL_MILLISECONDS)
        self._expected = {each: n for each, n in results.items() if "failed" not in n}

    def compare(self, verb: str, tally: Tally) -> None:
        choices = compilers(verb)
        command = choices[self._number % len(choices)]
        programs, files = self._harden(verb, list(self._expected), command, tally)
        if not programs:
            return
        results = self._run(programs, [*command, *files], _HARDENED_MILLISECONDS)
        for each in programs:
            if results[each] == self._expected[each]:
                tally.same += 1
                continue
            # A program that two compilers already disagree on shows nothing.
            alone: list[str | Path] = [*command, self._save("alone.c", [each])]
            if self._run([each], alone, _HARDENED_MILLISECONDS)[each] == self._expected[each]:
                tally.different.append(f"seed {each.seed}, {' '.join(command)}: {results[each]}")

    def _harden(
        self, verb: str, programs: list[Program], command: list[str], tally: Tally
    ) -> tuple[list[Program], list[Path]]:
        """Those that are accepted, and their files. A refusal splits its group."""
        accepted, files, groups = [], [], _groups(verb, programs)
        for group in groups:
            try:
                files.append(self._harden_together(verb, group, command))
                accepted += group
            except UsageError as error:
                if len(group) == 1:
                    tally.refuse(str(group[0].seed), error)
                else:
                    groups += [[each] for each in group]
        return accepted, files

    def _harden_together(self, verb: str, programs: list[Program], command: list[str]) -> Path:
        source, first = self._save("in.c", programs), programs[0]
        output = self._folder / f"{first.seed}.{'s' if verb == 'fence' else 'c'}"
        tables = [each.table for each in programs]
        if verb == "fence":
            subprocess.run([*command, "-S", source, "-o", source.with_suffix(".s")], check=True)
            options = _FENCES[self._number % len(_FENCES)]
            harden(verb, source.with_suffix(".s"), output=output, **options)
        elif verb == "lut":
            form = _LUT_FORMS[self._number % len(_LUT_FORMS)]
            harden(verb, source, output=output, table=tables, form=form)
        elif verb == "function":
            harden("lut", source, output=output, function=first.entry)
        else:
            optimise = bool(first.seed % _PLAIN_DEFENCE_EVERY)
            harden(verb, source, output=output, table=tables, secret="key", optimise=optimise)
        return output

    def _save(self, name: str, programs: Sequence[Program]) -> Path:
        (self._folder / name).write_text(file_of(programs))
        return self._folder / name

    def _run(
        self, programs: Sequence[Program], command: Sequence[str | Path], milliseconds: int
    ) -> dict[Program, str]:
        listed, binary = " ".join(f"X({each.entry})" for each in programs), self._folder / "run"
        build = [*command, f"-DPROGRAMS={listed}", _RUNNER, "-no-pie", "-o", binary]
        subprocess.run(build, check=True)
        lines = subprocess.check_output([binary, str(milliseconds)], text=True).splitlines()
        return dict(zip(programs, lines, strict=True))


def _groups(verb: str, programs: list[Program]) -> list[list[Program]]:
    """Programs share a file, to save time, unless one is likely to be refused."""
    if verb in ("fence", "lut"):
        return [programs] if programs else []
    alone = [
        n for n in programs if verb == "function" or re.search(r"&[gl]_|volatile|void\*", n.text)
    ]
    rest = [each for each in programs if each not in alone]
    groups = [rest[at : at + _PAGES_GROUP] for at in range(0, len(rest), _PAGES_GROUP)]
    return groups + [[each] for each in alone]


def campaign(verbs: Sequence[str], seed: int, count: int, size: int) -> Iterator[dict[str, Tally]]:
    """Gives the tallies after each batch, until each verb has changed `count` programs."""
    tallies = {each: Tally() for each in verbs}
    programs = filter(None, (generate(n, pure="function" in verbs) for n in itertools.count(seed)))
    for number in itertools.count(seed):
        if not (open_ := [each for each in verbs if tallies[each].same < count]):
            return
        with tempfile.TemporaryDirectory() as folder:
            batch = Batch(list(itertools.islice(programs, size)), number, Path(folder))
            for verb in open_:
                batch.compare(verb, tallies[verb])
        yield tallies


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verbs", nargs="+", choices=VERBS, help="`function` takes pure programs")
    parser.add_argument("--programs", type=int, default=5000, help="to be changed by each verb")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--batch", type=int, default=50)
    options = parser.parse_args()
    tallies: dict[str, Tally] = {}
    for tallies in campaign(options.verbs, options.seed, options.programs, options.batch):
        print(
            *(f"{verb}: {n.lines()[0]}" for verb, n in tallies.items()), sep="; ", file=sys.stderr
        )
    for verb, each in tallies.items():
        print(f"{verb}:", "\n".join(each.lines()))
    return any(each.different for each in tallies.values())


if __name__ == "__main__":
    sys.exit(main())
