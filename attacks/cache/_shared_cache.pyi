class Sharing:
    name: str
    description: str
    @staticmethod
    def all() -> list[Sharing]: ...

class Level:
    def __init__(self, size: int, associativity: int, miss_penalty: int, /) -> None: ...

class Range:
    def __init__(self, begin: int, end: int, /) -> None: ...

class Noise:
    def __init__(self, regions: list[Range], accesses: int, seed: int, /) -> None: ...

def prime_and_probe(
    sharing: Sharing,
    private_level: Level,
    last_level: Level,
    watched: list[int],
    windows: list[list[int]],
    noise: Noise,
    /,
) -> list[list[int]]: ...
