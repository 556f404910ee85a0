"""Prints each skipped test and the totals, from the JUnit files named on standard input."""

import sys
from collections import Counter
from xml.etree import ElementTree

totals: Counter[str] = Counter()
for path in sys.stdin.read().splitlines():
    for case in ElementTree.parse(path).iter("testcase"):
        if (skip := case.find("skipped")) is not None:
            print(f"SKIPPED {case.get('classname')}.{case.get('name')}: {skip.get('message')}")
            totals["skipped"] += 1
        else:
            failed = any(case.find(tag) is not None for tag in ("failure", "error"))
            totals["failed" if failed else "passed"] += 1
print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
