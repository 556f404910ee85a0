"""Builds a kernel in each way that Figure 8 of the LVI paper compares."""

from dataclasses import dataclass
from pathlib import Path

from seqct.mitigations.fence.harden import harden
from seqct.workloads.kernels import build


@dataclass(frozen=True)
class Variant:
    compiler: str
    flags: tuple[str, ...] = ()
    mode: str | None = None  # Of `harden`.
    returns: str = "jump"


_GNU_AS = "-Wa,-mlfence-after-load=yes,-mlfence-before-indirect-branch=all,-mlfence-before-ret=not"

# Each is compared with the plain build by its own compiler, whose name is that build's key.
VARIANTS = {
    "gcc": Variant("gcc"),
    "gnu-as": Variant("gcc", (_GNU_AS,)),
    "every-load": Variant("gcc", mode="every-load"),
    "full": Variant("gcc", mode="full"),
    "full-guarded": Variant("gcc", mode="full", returns="guarded"),
    "return-only": Variant("gcc", mode="return-only"),
    "clang": Variant("clang"),
    "clang-full": Variant("clang", ("-mlvi-hardening",)),
    "clang-ret": Variant("clang", ("-mlvi-cfi",)),
    "full-on-clang": Variant("clang", mode="full"),
}


def build_variant(kernel: str, name: str, folder: Path) -> Path:
    variant, stem = VARIANTS[name], folder / f"{kernel}-{name}"
    source = build.FOLDER / f"{kernel}.c"
    if variant.mode:
        plain, source, original = stem.with_suffix(".plain.s"), stem.with_suffix(".s"), source
        build.run(variant.compiler, "-O2", "-S", original, "-o", plain)
        harden(plain, output=source, mode=variant.mode, returns=variant.returns)
    build.run(variant.compiler, "-O2", *variant.flags, "-c", source, "-o", stem.with_suffix(".o"))
    return build.link(stem.with_suffix(".o"))
