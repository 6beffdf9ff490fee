"""GI Baker's registration as a Blender extension."""

from contextlib import ExitStack

_registered = ExitStack()


def register() -> None:
    # Imported here because pytest loads this file too, outside any package.
    import bpy

    from . import operators, panels
    from .gi_addon import cli
    from .gi_addon.scene import properties

    with ExitStack() as stack:
        for module in (properties, operators, panels):
            module.register()
            stack.callback(module.unregister)
        command = bpy.utils.register_cli_command("gi_bake", cli.main)
        stack.callback(bpy.utils.unregister_cli_command, command)
        _registered.push(stack.pop_all())


def unregister() -> None:
    _registered.close()
