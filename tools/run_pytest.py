"""The main program of every pytest target."""

import os
import sys

import pytest

options = ["-ra", "-p", "no:cacheprovider", "--import-mode=importlib", "--rootdir=.."]
sys.exit(pytest.main([*options, f"--junitxml={os.environ['XML_OUTPUT_FILE']}", *sys.argv[1:]]))
