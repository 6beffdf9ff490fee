"""Meshes, frames and ray queries, as plain arrays."""
