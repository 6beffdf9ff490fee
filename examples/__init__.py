"""A generated level, and pictures of its bake."""
