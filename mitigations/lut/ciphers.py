"""The table ciphers in victims/, and what HyCaMi (Mantel et al., DAC 2024) reports for its own."""

from dataclasses import dataclass
from pathlib import Path

from seqct.harness.binary.target import Target
from seqct.harness.binary.victim import Victim
from seqct.mitigations.lut.harden import harden
from seqct.workloads.kernels.build import run

ORIGINAL = "original"
_ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Cipher:
    name: str
    file: str
    tables: tuple[str, ...]
    # The paper's figures for mbedTLS, by form: Table 3, and acc, accd, trace and time of Table 4.
    paper_slowdown: dict[str, float]
    paper_bits: dict[str, tuple[float, ...]]
    defines: tuple[str, ...] = ()

    def build(self, form: str, folder: Path, *more: str | Path, cc: str = "gcc") -> Path:
        """Hardens and compiles the cipher. `more` is for the compiler."""
        source = Path(__file__).with_name("victims") / self.file
        binary = folder / f"{self.name}-{form}"
        flags = (f"-I{_ROOT}", *self.defines)
        if form != ORIGINAL:
            output = binary.with_suffix(".c")
            harden(source, table=self.tables, output=output, form=form, cflags=flags)
            source = output
        run(cc, "-O2", "-static", *flags, source, *more, "-o", binary)
        return binary


def start(binary: Path, seed: int) -> Victim:
    """Key schedule and one block, with key and message secret, as in the paper's §5.3."""
    return Victim(Target(elf=binary, entry="workload", secret=("key", "message")), seed)


_NOTHING = (0.0, 0.0, 0.0, 0.0)
CIPHERS = (
    Cipher(
        "AES-256",
        "aes256.c",
        ("sbox", "te0", "te1", "te2", "te3"),
        {"seclut-6": 143.3, "seclut-8": 37.4},
        {ORIGINAL: (71, 66.3, 275, 8.1), "seclut-6": _NOTHING, "seclut-8": (13.4, 2.6, 143, 7.2)},
    ),
    Cipher(
        "DES",
        "des.c",
        ("sp",),
        {"seclut-6": 24.0, "seclut-8": 9.2},
        {ORIGINAL: (32.6, 32, 120, 6.9), "seclut-6": _NOTHING, "seclut-8": (2, 0, 14, 3.9)},
        ("-DKEYS=1",),
    ),
    Cipher(
        "3DES",
        "des.c",
        ("sp",),
        {"seclut-6": 29.5, "seclut-8": 11.3},
        {ORIGINAL: (32.6, 32, 376, 8.5), "seclut-6": _NOTHING, "seclut-8": (2, 0, 28, 4.9)},
        ("-DKEYS=3",),
    ),
    Cipher(
        "Camellia",
        "camellia256.c",
        ("sbox1", "sbox2", "sbox3", "sbox4"),
        {"seclut-6": 46.0, "seclut-8": 12.6},
        {ORIGINAL: (17.8, 16, 236, 7.9), "seclut-6": _NOTHING, "seclut-8": (4, 0, 58, 5.9)},
    ),
)
