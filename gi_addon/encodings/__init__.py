"""How light is stored: lightmap layers, and the encodings of probes."""
