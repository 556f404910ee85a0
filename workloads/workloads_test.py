import json
import subprocess
import tomllib
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
LIBRARIES = json.loads(Path("../deps/built_with.json").read_text())["libraries"]
DRIVERS = sorted(str(each.relative_to(FOLDER).with_suffix("")) for each in FOLDER.glob("*/*.toml"))


def test_every_library_has_drivers():
    libraries = {"bearssl", "libsodium", "libtomcrypt", "mbedtls", "nettle", "openssl", "pqclean"}
    assert {Path(each).parent.name for each in DRIVERS} == libraries


@pytest.mark.parametrize("driver", DRIVERS)
def test_run_natively_it_prints_its_test_vector(driver):
    if remedy := LIBRARIES[Path(driver).parent.name].get("remedy"):
        pytest.skip(remedy)
    path = FOLDER / f"{driver}.toml"
    target = tomllib.loads(path.read_text())
    printed = subprocess.check_output([path.parent / target["elf"]], text=True)
    assert printed == target["expected_output"]
