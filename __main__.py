import gc
import sys

from seqct.harness.cli import main

status = main(sys.argv[1:])
gc.freeze()  # Or Python would search all that it has imported for garbage, as it exits.
sys.exit(status)
