"""GI Baker's registration as a Blender extension."""

import sys
from contextlib import ExitStack
from pathlib import Path

_registered = ExitStack()


def _require_fitting_wheels() -> None:
    """Blender installs an archive that is for another Python, whose libraries would then fail in every bake."""
    python = "{}.{}".format(*sys.version_info)
    tags = {wheel.name.split("-")[-2] for wheel in Path(__file__).parent.glob("wheels/*-cp3*-cp3*.whl")}
    if tags - {f"cp{python.replace('.', '')}"}:
        raise RuntimeError(
            f"This archive of GI Baker is not for this Blender, which has Python {python}. "
            f'Install the one with "py{python}" in its name or, if there is none, a Blender from blender.org'
        )


def register() -> None:
    _require_fitting_wheels()
    # Imported here because pytest loads this file too, outside any package.
    import bpy

    from . import operators, panels
    from .gi_addon.scene import properties
    from .operators import command

    with ExitStack() as stack:
        for module in (properties, operators, panels):
            module.register()
            stack.callback(module.unregister)
        handle = bpy.utils.register_cli_command("gi_bake", command.run)
        stack.callback(bpy.utils.unregister_cli_command, handle)
        _registered.push(stack.pop_all())


def unregister() -> None:
    _registered.close()
