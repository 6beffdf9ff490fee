"""What is drawn flat on the screen: the box or lasso being dragged, and the leak picker's weights."""

from collections.abc import Sequence

import blf
import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from ...probes.selection import project
from ...util.arrays import Array
from .editor import Influence, Spot

_WHITE, _BLACK = (1, 1, 1, 1), (0, 0, 0, 0.6)


def outline(path: Array) -> None:
    """A closed (n, 2) path in pixels."""
    ends = np.stack([path, np.roll(path, -1, axis=0)], axis=1)
    _lines(ends, _BLACK, 3)
    _lines(ends, _WHITE, 1)


def weights(context: bpy.types.Context, spot: Spot, influences: Sequence[Influence]) -> None:
    """A line from the spot to each probe, as thick as its weight, and that weight as a percentage."""
    points = np.array([spot.position, *(one.probes.positions[one.number] for one in influences)])
    size = context.region.width, context.region.height
    centre, *pixels = project(points, np.array(context.region_data.perspective_matrix), size)
    scale = bpy.context.preferences.system.ui_scale
    color = context.preferences.themes[0].view_3d.object_active
    if np.isnan(centre).any():
        return
    seen = [(one, pixel) for one, pixel in zip(influences, pixels, strict=True) if not np.isnan(pixel).any()]
    for one, pixel in seen:
        _lines(np.array([[centre, pixel]]), (*color, 0.25 + 0.75 * (one.weight >= 0.005)), 1 + 6 * one.weight)
    turn = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    outline(centre + 5 * scale * np.column_stack([np.cos(turn), np.sin(turn)]))
    blf.size(0, 13 * scale)
    blf.enable(0, blf.SHADOW)
    blf.shadow(0, 6, 0, 0, 0, 1)
    blf.shadow_offset(0, 0, 0)
    blf.color(0, *_WHITE)
    for one, pixel in seen:
        blf.position(0, *(pixel + 8 * scale), 0)
        blf.draw(0, f"{one.weight:.0%}")
    blf.disable(0, blf.SHADOW)


def _lines(ends: Array, color: tuple[float, ...], width: float) -> None:
    """Between (n, 2, 2) pixel positions."""
    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    shader.uniform_float("lineWidth", width * bpy.context.preferences.system.pixel_size)
    shader.uniform_float("color", color)
    points = np.pad(ends.reshape(-1, 2), ((0, 0), (0, 1))).astype(np.float32, order="C")
    gpu.state.blend_set("ALPHA")
    batch_for_shader(shader, "LINES", {"pos": points}).draw(shader)
    gpu.state.blend_set("NONE")
