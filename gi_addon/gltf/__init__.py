"""Read what Blender's glTF importer cannot, or does not on every host."""
