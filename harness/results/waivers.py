"""Waivers, as a policy or a target file has them (docs/signoff.md)."""

import datetime
import fnmatch
from collections.abc import Sequence
from typing import Self, get_args, get_type_hints

import pydantic

from seqct.harness import engine
from seqct.harness.results.result import LEAKS, Finding, Waived
from seqct.harness.support.documents import Document


class Waiver(Document):
    """Accepts the findings that match all of its keys, up to and including the day it expires."""

    reason: str = pydantic.Field(pattern=r"\S")
    expires: datetime.date
    id: str | None = None
    source: str | None = None
    function: str | None = None

    @pydantic.field_validator("source")
    @classmethod
    def _is_a_source(cls, source: str | None) -> str | None:
        sources = get_args(get_type_hints(engine.Speculation)["source"])
        if source not in (None, *sources):
            raise ValueError(f"unknown source '{source}': choose from {', '.join(sources)}")
        return source

    @pydantic.model_validator(mode="after")
    def _is_specific(self) -> Self:
        if not (self.id or self.source or self.function):
            raise ValueError("a waiver needs an id, a source or a function")
        return self

    @property
    def is_current(self) -> bool:
        return datetime.date.today() <= self.expires

    def matches(self, finding: Finding) -> bool:
        names = finding.function, finding.symbol or finding.function
        return (
            self.id in (None, finding.id)
            and self.source in (None, finding.source)
            and any(fnmatch.fnmatchcase(name, self.function or "*") for name in names)
        )

    def matches_all_of(self, source: str | None) -> bool:
        """Gadgets and attacks have no identifier, so only a waiver of a source covers them."""
        return self.is_current and not self.id and not self.function and self.source == source


def waive(finding: Finding, waivers: Sequence[Waiver]) -> Waived | None:
    # A waiver accepts a known leak. It cannot stand in for a test that did not run.
    if finding.kind in (*LEAKS, "taint-only"):
        for each in waivers:
            if each.is_current and each.matches(finding):
                return Waived(finding, each.reason, str(each.expires))
    return None


def objection(finding: Finding, waivers: Sequence[Waiver]) -> str:
    """The reason that a finding gives, if it is not waived."""
    lapsed = (each for each in waivers if each.matches(finding) and not each.is_current)
    return str(finding) + "".join(f" (its waiver expired on {each.expires})" for each in lapsed)
