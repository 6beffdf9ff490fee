"""The settings of export."""

from dataclasses import dataclass

from .option import option


@dataclass(frozen=True)
class Export:
    targets: tuple[str, ...] = option(
        (),
        tuple,
        "Targets",
        "What to export at the end of a bake, each to export/<target> in the bake's folder",
        choices={
            "generic": ("Generic", "Packed textures and shaders, for an engine of your own"),
            "three": ("three.js", "A folder and an ES module that loads it"),
            "godot": ("Godot", "A scene with native LightmapGI data"),
            "bevy": ("Bevy", "Lightmaps, irradiance volumes and a plugin"),
            "unity": ("Unity", "Lightmaps, probes and a script that applies them"),
        },
    )
