"""The settings of export."""

from dataclasses import dataclass

from .option import option

TARGETS = {
    "generic": ("Generic", "Packed textures and shaders, for an engine of your own"),
    "three": ("three.js", "A folder and an ES module that loads it"),
    "godot": ("Godot", "A scene with native LightmapGI data"),
    "bevy": ("Bevy", "Lightmaps, irradiance volumes and a plugin"),
    "unity": ("Unity", "Lightmaps, probes and a script that applies them"),
}
WITH_VARIANTS = ("generic", "three")  # the targets whose export of a scene holds its variants too


@dataclass(frozen=True)
class Export:
    targets: tuple[str, ...] = option(
        (),
        tuple,
        "Targets",
        "What to export at the end of a bake, each to export/<target> in the bake's folder",
        choices=TARGETS,
    )
    after_bake: bool = option(True, bool, "After Each Bake", "Export the targets whenever a bake finishes")
    compress: bool = option(
        True, bool, "Compress", "Use smaller, lossy texture formats where the target loads them; off keeps half floats"
    )
    container: str = option(
        "ktx2",
        str,
        "Container",
        "The file type of the generic target's textures; an engine gets the type that it loads best",
        choices={
            "ktx2": ("KTX2", "GPU formats, with mip levels"),
            "dds": ("DDS", "GPU formats, with mip levels, for Direct3D"),
            "exr": ("EXR", "Half floats, for an importer that compresses by itself"),
            "hdr": ("Radiance HDR", "Light with a shared exponent; the other layers as PNG"),
            "png": ("RGBM PNG", "Light in 8 bits with a multiplier, for the web"),
        },
    )
    volume_format: str = option(
        "auto",
        str,
        "Volume Format",
        "The texel format of volumes, where the target can choose",
        choices={
            "auto": ("Auto", "When compressing, BC1 for a luminance cube and RGB9E5 for the rest; else half floats"),
            "half": ("Half Float", "8 bytes a texel, as baked"),
            "rgb9e5": ("RGB9E5", "4 bytes a texel, with a shared exponent"),
            "bc6h": ("BC6H", "1 byte a texel; suits large volumes of smooth light"),
        },
    )
    mipmaps: bool = option(
        True, bool, "Mip Levels", "Add as many mip levels as the padding keeps from bleeding between charts"
    )
