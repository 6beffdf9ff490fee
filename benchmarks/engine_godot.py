# TEMPORARY(tests): use harness.godot
from harness.godot import import_project, shot, take  # noqa: F401
