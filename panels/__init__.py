"""The GI tab of the 3D Viewport's sidebar. A module with panels lists them in `CLASSES`."""

import bpy

from . import main, objects, progress, results, settings, uvs

# In the order in which they appear.
_CLASSES = [cls for module in (main, results, settings, uvs, objects) for cls in module.CLASSES]


def register() -> None:
    for cls in _CLASSES:
        bpy.utils.register_class(cls)
    bpy.types.STATUSBAR_HT_header.prepend(progress.draw_status_bar)


def unregister() -> None:
    bpy.types.STATUSBAR_HT_header.remove(progress.draw_status_bar)
    for cls in reversed(_CLASSES):
        bpy.utils.unregister_class(cls)
