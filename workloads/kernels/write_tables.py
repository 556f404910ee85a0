"""Prints tables.h: the kernels' constants, computed from their definitions."""

from collections.abc import Iterable


def _times(a: int, b: int, polynomial: int) -> int:
    product = 0
    for bit in range(8):
        product ^= a * (b >> bit & 1)
        a = a << 1 ^ polynomial * (a >> 7)
    return product


def _aes_sbox(x: int) -> int:
    inverse = next((y for y in range(256) if _times(x, y, 0x11B) == 1), 0)
    return _times(inverse, 0x1F, 0x101) ^ 0x63


def _whirlpool_sbox(x: int) -> int:
    e, r = ([int(digit, 16) for digit in box] for box in ("1b9cd6f3e874a250", "7cbde49f638a2510"))
    high, low = e[x >> 4], e.index(x & 15)
    return e[high ^ r[high ^ low]] << 4 | e.index(low ^ r[high ^ low])


def _circulant(sbox: list[int], row: list[int], polynomial: int) -> list[list[int]]:
    """The S-box times each rotation of `row`, as big-endian words."""
    rotations = (row[-turn:] + row[:-turn] for turn in range(len(row)))
    return [
        [int.from_bytes(_times(x, factor, polynomial) for factor in factors) for x in sbox]
        for factors in rotations
    ]


def _fraction_of_root(prime: int, degree: int) -> int:
    root = 0
    for bit in reversed(range(70)):
        if (root | 1 << bit) ** degree <= prime << 64 * degree:
            root |= 1 << bit
    return root % 2**64


def _listed(values: Iterable[int]) -> str:
    return ",".join(map(hex, values))


def _macros() -> dict[str, str]:
    aes, whirlpool = (list(map(sbox, range(256))) for sbox in (_aes_sbox, _whirlpool_sbox))
    primes = [n for n in range(2, 410) if all(n % d for d in range(2, n))]
    rows = _circulant(whirlpool, [1, 1, 4, 1, 8, 5, 2, 9], 0x11D)
    return {
        "AES_SBOX": _listed(aes),
        **{f"AES_T{n}": _listed(t) for n, t in enumerate(_circulant(aes, [2, 1, 1, 3], 0x11B))},
        "WHIRLPOOL_ROWS": ",".join(f"{{{_listed(row)}}}" for row in rows),
        "WHIRLPOOL_CONSTANTS": _listed(int.from_bytes(whirlpool[8 * n :][:8]) for n in range(10)),
        "SHA512_INITIAL": _listed(_fraction_of_root(prime, 2) for prime in primes[:8]),
        "SHA512_CONSTANTS": _listed(_fraction_of_root(prime, 3) for prime in primes),
    }


if __name__ == "__main__":
    print(*(f"#define {name} {values}" for name, values in _macros().items()), sep="\n")
