"""Read a bake as a shader would."""
