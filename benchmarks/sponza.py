"""Sponza at each preset, beside Blender's own bake of the same texels and paths with everything joined."""

from collections.abc import Iterator
from pathlib import Path

from .common import OUT, Overrides, arguments, peak_gib, scene_path, stages, table, timed_bake
from .joined import Joined, denoised, preparing
from .reference import planned

HEADER = "Preset", "Texels", "Paths", "Whole, s", "Stages, s", "Peak, GiB"


def rows(scene: Path, quality: str, more: Overrides, joined: bool) -> Iterator[tuple[object, ...]]:
    # Blender bakes one image, so both sides get one atlas.
    settings = {"bake.quality": quality, "lightmaps.atlas_size": 4096, **more}
    manifest, seconds = timed_bake(scene, f"sponza_{quality}", settings)
    texels, samples = f"{manifest['stats']['texels']:,}", manifest["settings"]["bake"]["samples"]
    yield f"{quality}, on {manifest['stats']['device']}", texels, samples, seconds, stages(manifest), peak_gib()
    if joined:
        opening = preparing(scene)
        pixels, tracing = Joined(planned(scene, settings, cache=OUT / "plans")).bake(samples)
        filtering = denoised(pixels)[1]
        told = f"open, join and unwrap {opening:.1f}, trace {tracing:.1f}, denoise {filtering:.1f}"
        yield "joined and denoised", texels, samples, opening + tracing + filtering, told, ""


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("presets", nargs="*", default=["draft", "preview", "final"], help="from small to large")
    parser.add_argument("--scene", default="sponza", help="another real scene's name, or a .blend")
    parser.add_argument("--alone", action="store_true", help="without Blender's own bake")
    options = parser.parse_args()
    scene, more = scene_path(options.scene), {"bake.device": options.device}
    table(scene.stem, HEADER, (row for name in options.presets for row in rows(scene, name, more, not options.alone)))


if __name__ == "__main__":
    main()
