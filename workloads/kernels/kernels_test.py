import hashlib
import shutil

import pytest

from seqct.workloads.kernels.build import FOLDER, link, run

KEY = bytes(i % 256 for i in range(512))
MESSAGE = bytes(0x11 * i % 256 for i in range(1024))


def number(data):
    return int.from_bytes(data, "little")


def rsa(size, exponent):
    result = pow(number(MESSAGE[:size]), exponent, number(MESSAGE[512:][:size]) | 1)
    return result.to_bytes(size, "little").hex()


def ghash():
    total = 0
    for at in range(0, len(MESSAGE), 16):
        block, power, total = total ^ int.from_bytes(MESSAGE[at:][:16]), int.from_bytes(KEY[:16]), 0
        for bit in reversed(range(128)):
            total ^= power * (block >> bit & 1)
            power = power >> 1 ^ (power & 1) * (0xE1 << 120)
    return total.to_bytes(16).hex()


# The values for ECDH and Whirlpool are from OpenSSL.
EXPECTED = {
    "aes": "69c4e0d86a7b0430d8cdb78070b4c55a",  # FIPS 197, appendix C.1.
    "ecdh": "67ceb7d1fdc591ebd3f60f8e6c4410da3566f8b34a3f0a00a05e20f86cfb7ef6",
    "ghash": ghash(),
    "rsa_sign": rsa(256, number(KEY[:256])),
    "rsa_verify": rsa(512, 65537),
    "sha256": hashlib.sha256(MESSAGE).hexdigest(),
    "sha512": hashlib.sha512(MESSAGE).hexdigest(),
    "whirlpool": "05a308887b2392bfb3c71a438aa03153ca102b62ca9f5cbb4ac2d7f161c9d7f8",
}


@pytest.mark.parametrize("name", EXPECTED)
def test_each_kernel_computes_its_primitive(tmp_path, name):
    source = shutil.copy(FOLDER / f"{name}.c", tmp_path)
    assert run(link(tmp_path / source, "-Wall", "-Werror")).startswith(EXPECTED[name])
