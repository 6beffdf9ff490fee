"""The bake folder: its files, the swap that replaces them, and the reference decoder."""
