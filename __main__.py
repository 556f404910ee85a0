import sys

from seqct.harness.cli import main

sys.exit(main(sys.argv[1:]))
