"""The flags of an estimate."""

from enum import IntFlag


class Flag(IntFlag):
    """Published by name, in lower case."""

    WARMING_UP = 1
    BLUNDER = 2
    JUMP_SUSPECTED = 4
    JUMP = 8
    STUCK = 16
    COVARIATE_MISSING = 32
    EXTRAPOLATED = 64
    INFERRED = 128
    MAINTENANCE = 256
    ACCELERATING = 512


def _names() -> list[tuple[str, ...]]:
    names: list[tuple[str, ...]] = [()]
    for flag in Flag:
        names += [(*lower, str(flag.name).lower()) for lower in names]
    return names


FLAG_NAMES = _names()
"""For each pattern of bits, the names of those that are set."""
