"""Godot 4. `scene.write` is the target."""
