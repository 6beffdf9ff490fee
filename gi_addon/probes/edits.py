"""What the artist has set on single probes: one byte of flags each, kept as text in the .blend."""

import base64
import zlib

import numpy as np

from ..util.arrays import Array

ON = 1  # kept even where no agent sees it
OFF = 2
VISIBILITY = 4
NO_VISIBILITY = 8  # never given a visibility map automatically
FALLBACK = 16


def dump(flags: Array, resolution: tuple[int, int, int]) -> str:
    if not flags.any():
        return ""
    packed = base64.b64encode(zlib.compress(flags.astype(np.uint8).tobytes(), 1)).decode()
    return "{} {} {} {}".format(*resolution, packed)


def load(text: str, resolution: tuple[int, int, int]) -> Array:
    """(probes,) flags. Those that were set on another grid go to the probes at the same place in the box."""
    flags = np.zeros(resolution[::-1], np.uint8)
    if not text:
        return flags.ravel()
    *sides, packed = text.split()
    saved = np.frombuffer(zlib.decompress(base64.b64decode(packed)), np.uint8).reshape([*map(int, sides[::-1])])

    def nearest(source: Array, target: Array) -> list[Array]:
        return [((np.arange(m) + 0.5) * n / m).astype(int) for n, m in zip(source.shape, target.shape, strict=True)]

    # On and off cover regions; the others mark single probes, which must neither multiply nor vanish.
    flags[:] = saved[np.ix_(*nearest(saved, flags))] & (ON | OFF | NO_VISIBILITY)
    marked = np.nonzero(saved & (VISIBILITY | FALLBACK))
    moved = tuple(axis[index] for axis, index in zip(nearest(flags, saved), marked, strict=True))
    np.bitwise_or.at(flags, moved, saved[marked] & (VISIBILITY | FALLBACK))
    return flags.ravel()
