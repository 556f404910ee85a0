"""Finds a planted fault, minimises the finding, and writes it to gadgets/faults/NAME.S.

harness/campaign/faults_test.py says whether it still leaks as a gadget. If not, try another seed.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import seqct

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("faults", nargs="+")
parser.add_argument("--seed", type=int, default=1)
given = parser.parse_args()
for name in given.faults:
    with tempfile.TemporaryDirectory() as scratch:
        for fault in seqct.faults(fault=name, seed=given.seed, out=scratch).results:
            assert fault.path, f"{fault.name} was not found"
            smaller = seqct.minimize(fault.path)
            assert smaller.assembly
            folder = Path(__file__).parent.parent / "gadgets/faults"
            shutil.copy(smaller.assembly, folder / f"{fault.name}.S")
            print(f"{fault.name}: {smaller.instructions} instructions")
