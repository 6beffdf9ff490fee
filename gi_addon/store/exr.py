"""Half-float EXR images, top row first."""

import io
from pathlib import Path

import numpy as np
import OpenEXR

from ..errors import InputError
from ..geometry.arrays import Array

_LARGEST = float(np.finfo(np.float16).max)


def write_exr(path: Path, image: Array, channels: tuple[str, ...]) -> None:
    """Store a (height, width, channels) image; values beyond a half float's range are clipped."""
    half = np.clip(np.nan_to_num(image), -_LARGEST, _LARGEST).astype(np.float16)
    planes = {name: np.ascontiguousarray(half[..., number]) for number, name in enumerate(channels)}
    # Through memory, so that a full disk is an ordinary OSError.
    stream = io.BytesIO()
    OpenEXR.File({"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}, planes).write(stream)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(stream.getvalue())


def read_exr(path: Path, channels: tuple[str, ...]) -> Array:
    try:
        planes = OpenEXR.File(io.BytesIO(path.read_bytes()), separate_channels=True).channels()
        return np.stack([planes[name].pixels for name in channels], axis=-1, dtype=np.float32)
    except (OSError, RuntimeError, ValueError, LookupError) as error:
        raise InputError(f"{path} is missing or damaged; bake again") from error
