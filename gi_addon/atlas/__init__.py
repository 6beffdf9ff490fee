"""Lightmap UVs: unwrap, shape, pack and rasterise. Texel coordinates start at the top left."""
