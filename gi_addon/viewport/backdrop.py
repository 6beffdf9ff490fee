"""Wipe Blender's own picture from a viewport."""

from functools import cache

import gpu
import numpy as np
from mathutils import Color

from . import upload


def wipe(framebuffer: gpu.types.GPUFrameBuffer, color: Color) -> None:
    """Blender has put its background, in another buffer, wherever it drew no surface; `color` fills the rest."""
    shader, triangle = _screen()
    framebuffer.clear(color=(0, 0, 0, 0))
    gpu.state.depth_test_set("GREATER")
    gpu.state.depth_mask_set(False)
    gpu.state.blend_set("NONE")
    shader.bind()
    shader.uniform_float("color", (*color, 1))
    triangle.draw(shader)
    framebuffer.clear(depth=1.0)


def release() -> None:
    _screen.cache_clear()


@cache
def _screen() -> tuple[gpu.types.GPUShader, gpu.types.GPUBatch]:
    info = gpu.types.GPUShaderCreateInfo()
    info.vertex_in(0, "VEC2", "corner")
    info.push_constant("VEC4", "color")
    info.fragment_out(0, "VEC4", "result")
    info.vertex_source("void main() { gl_Position = vec4(corner, 1.0, 1.0); }")
    info.fragment_source("void main() { result = color; }")
    return gpu.shader.create_from_info(info), upload.batch({"corner": np.array([(-1, -1), (3, -1), (-1, 3)])})
