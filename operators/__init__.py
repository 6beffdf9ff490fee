"""`bpy.ops.gi`: each operator reads the context, calls gi_addon and reports.

A module lists its classes in `CLASSES`. One that adds handlers or properties also has `register` and `unregister`.
"""

import bpy

from . import (
    bake,
    clear,
    copy_settings,
    export,
    lightmaps,
    live,
    movers,
    open_folder,
    preview,
    probe_tools,
    select,
    state,
    unwrap,
    variants,
    view,
    volumes,
)

_MODULES = [bake, clear, copy_settings, lightmaps, open_folder, select, unwrap, volumes, export, view]
_MODULES += [preview, probe_tools, live, variants, movers]


def register() -> None:
    for module in _MODULES:
        for cls in module.CLASSES:
            bpy.utils.register_class(cls)
        if hasattr(module, "register"):
            module.register()
    bpy.app.handlers.load_pre.append(state.reset)


def unregister() -> None:
    state.reset()
    bpy.app.handlers.load_pre.remove(state.reset)
    for module in reversed(_MODULES):
        if hasattr(module, "unregister"):
            module.unregister()
        for cls in reversed(module.CLASSES):
            bpy.utils.unregister_class(cls)
