"""Programs, policies and stored results that come from a seed, so nothing was tuned on them."""

import functools
import random
import subprocess
from dataclasses import dataclass
from pathlib import Path

import jinja2

from seqct.benchmarks import cpu

_TEMPLATE = Path(__file__).with_name("cipher.c.j2")


@dataclass(frozen=True)
class Cipher:
    """Each file is made when it is first asked for."""

    folder: Path
    seed: int
    layers: int

    @functools.cached_property
    def source(self) -> Path:
        chance = random.Random(self.seed)
        layers = [
            {
                "box": chance.sample(range(256), 256),
                "rounds": chance.randint(8, 12),
                "steps": [(*chance.sample(range(16), 2), chance.randint(1, 31)) for _ in range(32)],
            }
            for _ in range(self.layers)
        ]
        path = self.folder / f"cipher-{self.seed}-{self.layers}.c"
        path.write_text(
            jinja2.Template(_TEMPLATE.read_text(), trim_blocks=True).render(layers=layers)
        )
        return path

    def _compile(self, suffix: str, *options: str) -> Path:
        path = self.source.with_suffix(suffix)
        if not path.exists():
            subprocess.run(["gcc", "-O2", *options, self.source, "-o", path], check=True)
        return path

    @property
    def elf(self) -> Path:
        return self._compile(".elf", "-g", "-static")

    @property
    def assembly(self) -> Path:
        return self._compile(".s", "-S")

    @property
    def object(self) -> Path:
        return self._compile(".o", "-c")

    @property
    def tables(self) -> list[str]:
        return [f"box{layer}" for layer in range(self.layers)]

    def results(self, entry: str, backend: str = "embedded") -> Path:
        """The folder in which `check` on the baseline has stored its findings."""
        out = self.source.with_suffix(f".{entry}.{backend}")
        if not out.exists():
            target = self.elf, "--entry", entry, "--secret", "key", "--cases", 12
            cpu.seqct("check", *target, "--design", "baseline", "--backend", backend, "--out", out)
        return out

    def finding(self, backend: str) -> Path:
        return min(self.results("encrypt_and_leak", backend).glob("findings/*"))


def policy(targets: list[Cipher], **keys: int) -> Path:
    lines = [f"{key} = {value}" for key, value in keys.items()]
    lines.append("workloads = []")
    for each in targets:
        lines += [
            "[[targets]]",
            f"elf = '{each.elf.name}'",
            "entry = 'encrypt'",
            "secret = ['key']",
        ]
    path = targets[0].folder / f"policy-{len(targets)}.toml"
    path.write_text("\n".join(lines))
    return path
