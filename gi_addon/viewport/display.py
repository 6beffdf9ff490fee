"""The scene's view transform as a lookup table. Blender applies it to no drawing of an add-on's."""

import tempfile
from pathlib import Path
from typing import TypedDict

import bpy
import gpu
import numpy as np

from ..util.arrays import Array
from . import upload

# Three steps a stop, with one at exactly 1, where Standard clips. gi_display undoes this curve.
_SIDE, _STEPS, _ONE = 58, 3, 39
_TOE = 1 / (2 ** (_ONE / _STEPS) - 1)
_COPIED = ("view_transform", "look", "gamma", "use_white_balance", "white_balance_temperature", "white_balance_tint")

GLSL = f"""
vec3 gi_display(vec3 color) {{
    if (gi_exposure < 0.0) return color;
    vec3 place = log2(1.0 + max(color, 0.0) * gi_exposure / {_TOE:.9e}) * {_STEPS}.0;
    vec3 shown = textureLod(gi_view_transform, (min(place, {_SIDE - 1}.0) + 0.5) / {_SIDE}.0, 0.0).rgb;
    // Blender encodes the viewport as sRGB afterwards.
    return mix(shown / 12.92, pow((shown + 0.055) / 1.055, vec3(2.4)), step(0.04045, shown));
}}
"""


class _Curves(TypedDict):
    points: list[list[tuple[tuple[float, float], str]]]  # each curve's locations and handle types
    options: dict[str, object]


class Display:
    """What `gi_display` needs. Without a scene it passes linear light through."""

    def __init__(self) -> None:
        self._key: object = None
        self._exposure = -1.0
        self._table = upload.texture(np.zeros((1, 1, 1, 4)))

    def follow(self, scene: bpy.types.Scene) -> "Display":
        view = scene.view_settings
        # Curves come before the exposure; without them, dragging the exposure needs no new table.
        curves = _curves(view.curve_mapping) if view.use_curve_mapping else None
        settings = {name: getattr(view, name) for name in _COPIED if hasattr(view, name)}
        settings["exposure"] = view.exposure if curves else 0
        if (key := (scene.display_settings.display_device, settings, curves)) != self._key:
            self._key, self._table = key, upload.texture(_transformed_lattice(*key))
        self._exposure = 2 ** (view.exposure - settings["exposure"])
        return self

    def bind(self, shader: gpu.types.GPUShader) -> None:
        shader.uniform_float("gi_exposure", self._exposure)
        shader.uniform_sampler("gi_view_transform", self._table)


def _curves(mapping: bpy.types.CurveMapping) -> _Curves:
    points = [[(point.location[:], point.handle_type) for point in curve.points] for curve in mapping.curves]
    options = {"black_level": mapping.black_level[:], "white_level": mapping.white_level[:]}
    return {"points": points, "options": options | {"tone": mapping.tone, "extend": mapping.extend}}


def _transformed_lattice(device: str, settings: dict[str, object], curves: _Curves | None) -> Array:
    """(blue, green, red, 3) display values. Saving an image is the one way to the transform that every Blender has."""
    axis = _TOE * (2 ** (np.arange(_SIDE) / _STEPS) - 1)
    blue, green, red = np.meshgrid(axis, axis, axis, indexing="ij")
    pixels = np.stack([red, green, blue, np.ones_like(red)], axis=-1).astype(np.float32)
    with bpy.data.temp_data() as data, tempfile.TemporaryDirectory() as folder:
        scene, path = data.scenes.new("View"), str(Path(folder, "lattice.png"))
        scene.display_settings.display_device = device
        for name, value in settings.items():
            setattr(scene.view_settings, name, value)
        if curves:
            _set_curves(scene.view_settings, curves)
        scene.render.dither_intensity = scene.render.image_settings.compression = 0
        scene.render.image_settings.color_depth = "16"
        image = data.images.new("Lattice", _SIDE**2, _SIDE, float_buffer=True)
        image.pixels.foreach_set(pixels.ravel())
        image.save_render(path, scene=scene)
        saved = data.images.load(path)
        saved.colorspace_settings.is_data = True
        saved.pixels.foreach_get(pixels.ravel())
    return pixels[..., :3]


def _set_curves(view: bpy.types.ColorManagedViewSettings, curves: _Curves) -> None:
    view.use_curve_mapping = True
    for name, value in curves["options"].items():
        setattr(view.curve_mapping, name, value)
    for curve, points in zip(view.curve_mapping.curves, curves["points"], strict=True):
        for _ in points[2:]:
            curve.points.new(0.5, 0.5)
        for point, (location, handle) in zip(curve.points, points, strict=True):
            point.location, point.handle_type = location, handle
    view.curve_mapping.update()
