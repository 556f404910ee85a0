"""Prints why tests were skipped, and the totals, from Bazel's events. Fails if none ran."""

import json
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

totals: Counter[str] = Counter()
skips: Counter[str] = Counter()
for event in map(json.loads, Path(sys.argv[1]).read_text().splitlines()):
    outputs = event.get("testResult", {}).get("testActionOutput", [])
    for uri in (each["uri"] for each in outputs if each["name"] == "test.xml"):
        for case in ElementTree.parse(unquote(urlparse(uri).path)).iter("testcase"):
            if (skip := case.find("skipped")) is not None:
                skips[f"{case.get('classname')}: {skip.get('message')}"] += 1
                totals["skipped"] += 1
            else:
                failed = any(case.find(tag) is not None for tag in ("failure", "error"))
                totals["failed" if failed else "passed"] += 1
for reason, count in sorted(skips.items()):
    print(f"SKIPPED {count} in {reason}")
print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
sys.exit(not totals)
