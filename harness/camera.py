"""A camera, as both engines are told it."""

from typing import TypedDict

from gi_addon.util.arrays import Array


class Camera(TypedDict):
    matrix: Array  # Blender's (4, 4), to the world
    fov_y: float  # radians
    near: float
    far: float
