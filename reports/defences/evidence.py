"""What each software defence reports about itself. All of it is measured when it is asked for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Evidence:
    defence: str
    subject: str  # The code that was hardened.
    measure: str  # What `before` and `after` are, such as "line-seq verdict" or "acc bits".
    before: str
    after: str
    holds: bool  # Whether `after` is what the defence promises.
    cost: str  # With its unit and where it was measured.
    limit: str = ""  # What the defence still does not stop.
