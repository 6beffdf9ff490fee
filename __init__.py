"""GI Baker's registration as a Blender extension."""

from contextlib import ExitStack

_registered = ExitStack()


def register() -> None:
    # Imported here because pytest loads this file too, outside any package.
    import bpy

    from . import operators, panels
    from .gi_addon.scene import properties
    from .gi_addon.ui import session
    from .operators import command

    with ExitStack() as stack:
        # The session comes last, so that it ends a running job while that job's operator is still registered.
        for module in (properties, operators, panels, session):
            module.register()
            stack.callback(module.unregister)
        handle = bpy.utils.register_cli_command("gi_bake", command.run)
        stack.callback(bpy.utils.unregister_cli_command, handle)
        _registered.push(stack.pop_all())


def unregister() -> None:
    _registered.close()
