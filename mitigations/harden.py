"""`harden`: applies one of the software defences."""

from importlib import import_module
from typing import Any

from seqct.harness.options import StrPath, require_one_of

DEFENCES = ("lut", "pages", "fence")


def harden(defence: str, source: StrPath, **options: Any) -> Any:
    """Calls `seqct.mitigations.DEFENCE.harden.harden`, which has the typed signature."""
    require_one_of(defence, DEFENCES, "defence")
    return import_module(f"seqct.mitigations.{defence}.harden").harden(source, **options)
