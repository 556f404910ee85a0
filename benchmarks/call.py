"""Calls a verb as a Python program would: call.py '[VERB, ARGUMENTS, OPTIONS]'.

Prints the CPU seconds that had passed before the call.
"""

import json
import sys
import time

import seqct

if __name__ == "__main__":
    verb, arguments, options = json.loads(sys.argv[1])
    function = getattr(seqct, verb)
    before = time.process_time()
    function(*arguments, **options)
    print(before)
