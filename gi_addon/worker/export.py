"""The worker's side of an export: pack each target into its staging folder."""

import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..errors import BakeError
from ..exporting.containers import CONTAINERS, Encoded
from ..exporting.driver import stage
from ..exporting.source import Source
from ..jobs.request import Request
from ..progress import Progress
from ..settings.export import TARGETS
from ..settings.loading import resolve
from ..util.arrays import Array

_PACKING = 1e-6  # guessed seconds per texel of a layer


def run(request: Request, send: Callable[..., None]) -> dict[str, Any]:
    """Each target's report."""
    progress, reports = Progress(lambda step: send(step=asdict(step))), {}
    source = Source(Path(request.scene), resolve(request.overrides).export)
    cost = 0.5 + _PACKING * len(source.layers) * sum(np.prod(s["size"]).item() for s in source.sheets.values())
    progress.expect(cost * len(request.exports))
    for target, staging in request.exports.items():
        try:
            with progress.step(f"Exporting {TARGETS[target][0]}", "export", cost):
                reports[target] = stage(source, target, Path(staging), read_blocks)
        except OSError as error:
            raise BakeError(f"Cannot write the export: {error.strerror or error}") from error
    return reports


def read_blocks(texture: Encoded) -> Array:
    """(height, width, 4) values of block-compressed bytes. The encoder has no decoder, but Blender reads DDS."""
    width, height = texture.size
    pixels = np.empty((height, width, 4), np.float32)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "blocks.dds")
        CONTAINERS["dds"].write(path, texture)
        image = bpy.data.images.load(str(path))
        image.colorspace_settings.is_data, image.alpha_mode = True, "CHANNEL_PACKED"
        image.pixels.foreach_get(pixels.ravel())
        bpy.data.images.remove(image)
    return pixels[::-1]
