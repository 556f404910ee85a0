"""Writes calls.py from the schema that the engine gives: generate.py ENGINE.so TEMPLATE."""

import importlib
import json
import sys
from pathlib import Path

import jinja2

if __name__ == "__main__":
    extension, template = map(Path, sys.argv[1:])
    sys.path.insert(0, str(extension.parent))
    schema = json.loads(importlib.import_module(extension.stem).schema())
    print(jinja2.Template(template.read_text(), trim_blocks=True).render(schema))
