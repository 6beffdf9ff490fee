"""Blender's data: saved settings, loading, the snapshot of what a render shows, and checks."""
