"""Radiance transfer for a game: quantised, stripped of the sky that it was shown under, and deflated."""

import gzip
from dataclasses import replace

import numpy as np

from ..encodings.probes.directions import LEBEDEV_14
from ..encodings.probes.harmonics import terms
from ..probes.kinds.transfer import RINGS, Transfer
from ..probes.sky import ABOVE, BELOW, Sky, Sun
from ..util.arrays import Array, slices
from ..util.typed_json import JsonObject
from .output import Output

_STEPS = 16  # in a ratio of 1 to the constant term; fewer deflate better, and lose more
_TRIED = 2048  # probes on which the error is measured; more take longer


def pack_transfer(transfer: Transfer, master_bytes: int, out: Output, name: str) -> JsonObject:
    """The arrays lie end to end, as docs/shaders.md describes."""
    rows, lights = transfer.bounce.shape[:2]
    mean, ratios = np.empty((rows, lights, 3), "<f2"), np.empty((rows, lights, 8, 3), np.int8)
    for own in slices(rows, 4096):
        mean[own], ratios[own] = _quantised(transfer.bounce[own].astype(np.float32))
    fixed = np.clip(transfer.fixed, -65504, 65504).astype("<f2")
    parts = transfer.row.astype("<i4"), fixed, mean, ratios, transfer.open
    out.path(name).write_bytes(gzip.compress(b"".join(part.tobytes() for part in parts), 4, mtime=0))

    tried = slice(None, None, rows // _TRIED + 1)
    master = Transfer(transfer.row, transfer.fixed[tried], transfer.bounce[tried], transfer.open[tried])
    packed = replace(master, fixed=fixed[tried].astype(np.float32), bounce=_restored(mean[tried], ratios[tried]))
    out.textures[name] = {"error": _error(packed, master), "master_bytes": master_bytes}
    directions = {"above": ABOVE, "below": BELOW, "rings": [ring[:2] for ring in RINGS]}
    return {"file": name, "rows": rows, "steps": _STEPS} | directions


def _quantised(bounce: Array) -> tuple[Array, Array]:
    """The constant term, and the others as ratios to it."""
    mean = np.maximum(bounce[:, :, 0], 0)
    ratios = bounce[:, :, 1:] / np.maximum(mean, 1e-12)[:, :, None]
    # Five bits of mantissa deflate far better than ten.
    rounded = (mean.astype("<f2").view("<u2") + 16 & 0xFFE0).view("<f2")
    return rounded, np.clip(np.round(ratios * _STEPS), -127, 127)


def _restored(mean: Array, ratios: Array) -> Array:
    return np.insert(ratios / _STEPS, 0, 1, axis=2) * mean[:, :, None]


def _error(packed: Transfer, master: Transfer) -> float:
    """The worst over a white sky, and over suns whose direct light is left out, which would hide it."""
    suns = [[Sun(towards, (1, 1, 1), direct=False)] for towards in ((1, 0.3, 0.2), (-0.5, -1, 0.6), (0, 0.3, 1))]
    errors, around = [], terms(LEBEDEV_14[0])
    for sky, sun in ((Sky.even(1), []), *((Sky.even(0), sun) for sun in suns)):
        found, wanted = (around @ transfer.light(sky, sun) for transfer in (packed, master))
        errors.append(np.abs(found - wanted).sum() / (np.abs(wanted).sum() or 1))
    return round(float(max(errors)), 6)
