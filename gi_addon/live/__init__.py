"""The live bake. `watching`, `values` and `session` run in the artist's Blender; the rest runs in the worker."""
