"""Light volumes, point clouds and dynamic occluders: how they are placed, baked, blended and lit again."""
