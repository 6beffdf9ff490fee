"""`bpy.ops.gi`: each operator reads the context, calls gi_addon and reports."""

import bpy

from . import bake, clear, copy_settings, lightmaps, open_folder, select, state, unwrap

_MODULES = bake, clear, copy_settings, lightmaps, open_folder, select, unwrap
_CLASSES = [cls for module in _MODULES for cls in module.CLASSES]


def register() -> None:
    for cls in _CLASSES:
        bpy.utils.register_class(cls)
    bpy.app.handlers.load_pre.append(state.reset)


def unregister() -> None:
    state.reset()
    bpy.app.handlers.load_pre.remove(state.reset)
    for cls in reversed(_CLASSES):
        bpy.utils.unregister_class(cls)
