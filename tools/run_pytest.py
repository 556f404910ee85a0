"""The main program of every pytest target."""

import os
import sys

import pytest

# Dask's workers import this file again.
if __name__ == "__main__":
    options = ["-ra", "-p", "no:cacheprovider", "--import-mode=importlib", "--rootdir=.."]
    # Bazel's --test_filter, which is a pattern for GoogleTest.
    options += ["-k", os.environ.get("TESTBRIDGE_TEST_ONLY", "").strip("*")]
    sys.exit(pytest.main([*options, f"--junitxml={os.environ['XML_OUTPUT_FILE']}", *sys.argv[1:]]))
