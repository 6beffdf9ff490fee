"""Compress to BC6H and back, with a decoder that is not the encoder's."""

import imagecodecs
import ispc_texcomp
import numpy as np

from gi_addon.util.arrays import Array


def through_bc6h(image: Array) -> Array:
    """A (height, width, 3) image after compression."""
    height, width, _ = image.shape
    rgba = np.dstack([image, np.ones((height, width))]).astype(np.float16)
    surface = ispc_texcomp.RGBASurface(rgba.tobytes(), width, height, 8 * width)
    blocks = ispc_texcomp.compress_blocks_bc6h(surface, ispc_texcomp.BC6HEncSettings.from_profile("basic"))
    return imagecodecs.bcn_decode(blocks, 6, shape=image.shape).astype(np.float32)
