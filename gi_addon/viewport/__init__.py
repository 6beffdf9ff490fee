"""Draw a bake in the 3D Viewport with the `gpu` module, through the decode functions that games ship."""
