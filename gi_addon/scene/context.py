"""Work in a helper scene. For a worker: it changes the window's scene for real.

`temp_override(scene=...)` would be shorter, but under it Blender 4 reads its context without Python's lock whenever
another thread holds that lock, and crashes.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy


@contextmanager
def switched_to(scene: bpy.types.Scene) -> Iterator[None]:
    window = bpy.context.window
    home, layer = window.scene, window.view_layer
    # The window keeps its layer by name. With another name, coming home would evaluate the level's first layer too.
    scene.view_layers[0].name = layer.name
    try:
        window.scene = scene
        yield
    finally:
        window.scene, window.view_layer = home, layer
