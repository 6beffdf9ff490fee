"""`blender --background --command gi_bake`."""

import os

from ..gi_addon import cli


def run(arguments: list[str]) -> int:
    status = cli.main(arguments)
    # Blender's banner is still in C's buffer for a pipe, and would follow our JSON when Blender exits.
    os.dup2(2, 1)
    return status
