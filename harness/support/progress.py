"""Progress, on standard error."""

import sys
from typing import NoReturn

from tqdm import tqdm

# Its monitor is a thread, and the workers are forked.
tqdm.monitor_interval = 0


def progress_bar(title: str, unit: str, total: int | None, shown: bool) -> "tqdm[NoReturn]":
    # A log gets a line now and then, where a terminal gets a moving bar.
    interval = 0.2 if sys.stderr.isatty() else 10
    return tqdm(desc=title, unit=f" {unit}", total=total, disable=not shown, mininterval=interval)
