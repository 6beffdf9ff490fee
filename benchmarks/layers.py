"""What the directional layers cost, and how well they match a direct measurement at tilted normals."""

import argparse
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from gi_addon.baking.plan import make_plan
from gi_addon.cycles.meter import Meter
from gi_addon.cycles.stage import Stage
from gi_addon.decode.decoder import Bake
from gi_addon.encodings.layers import LAYERS
from gi_addon.geometry.patches import Patches
from gi_addon.geometry.triangles import area_vectors, areas, interpolate
from gi_addon.progress import Progress
from gi_addon.scene import properties
from gi_addon.settings.loading import resolve
from gi_addon.util.arrays import perpendicular, unit

from .common import OUT, scene_path, table, timed_bake

DIRECTIONAL = ["dominant", "rnm", "sh"]
POINTS, SAMPLES, TILTS = 3000, 1024, (0, 15, 30, 45, 60)


def errors(scene: Path, folder: Path) -> list[list[str]]:
    """Per layer and tilt: the summed absolute error over the summed truth, at points spread by area."""
    bake, random = Bake(folder), np.random.default_rng(0)
    area = areas(bake.surfaces.corners)
    triangle, weights = random.choice(len(area), POINTS, p=area / area.sum()), random.dirichlet((1, 1, 1), POINTS)
    corners = bake.surfaces.corners[triangle]
    normal = unit(interpolate(bake.surfaces.normals[triangle], weights))
    face = unit(area_vectors(corners))
    face *= np.sign((face * normal).sum(axis=1, keepdims=True))
    patches = Patches(interpolate(corners, weights) + 2e-3 * face, normal, np.zeros((POINTS, 2, 3)))
    turn, tangent = random.uniform(0, 2 * np.pi, (POINTS, 1)), perpendicular(normal)
    sideways = np.cos(turn) * tangent + np.sin(turn) * np.cross(normal, tangent)

    properties.register()
    bpy.ops.wm.open_mainfile(filepath=str(scene))
    bounces = bake.manifest["settings"]["bake"]["bounces"]
    settings = resolve([{"bake.bounces": bounces, "objects": [{"match": "*", "mode": "vertex"}]}])
    plan = make_plan(bpy.context.scene, bpy.context.view_layer, settings, Progress(lambda step: None))
    stage = Stage(bpy.context.scene, plan.snapshot, settings)
    stage.light({lamp.source: 1 for lamp in plan.level.lamps}, settings.bounces)
    meter = Meter(stage.scene)
    rows = [[layer] for layer in ("irradiance", *DIRECTIONAL, "ao", "ao_directional")]
    for tilt in np.radians(TILTS):
        lobes = np.cos(tilt) * normal + np.sin(tilt) * sideways
        light = meter.measure(patches, lobes, "direct", SAMPLES) + meter.measure(patches, lobes, "indirect", SAMPLES)
        open_share = meter.measure(patches, lobes, "ao", SAMPLES)
        for row in rows:
            truth = open_share if row[0].startswith("ao") else light
            decoded = LAYERS[row[0]].decode(
                bake.read(row[0], triangle, weights), bake.shading(triangle, weights, lobes)
            )
            row.append(f"{np.abs(decoded - truth).sum() / truth.sum():.1%}")
    return rows


def costs(scene: Path, quality: str) -> list[tuple[Any, ...]]:
    """Leaves the bake with every layer in OUT/directional."""
    choices = {
        "irradiance": [],
        "dominant, rnm, sh": DIRECTIONAL,
        "those, ao, ao_directional": [*DIRECTIONAL, "ao", "ao_directional"],
    }
    times = {}
    for label, layers in choices.items():
        settings = {"bake.quality": quality, "lightmaps.layers": layers}
        manifest, seconds = timed_bake(scene, "directional", settings)
        times[label] = np.array([manifest["stats"]["seconds"]["trace"], seconds])
    return [(label, *seconds.tolist(), *(seconds / times["irradiance"]).tolist()) for label, seconds in times.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scene", default="sponza", help="a real scene's name, or a .blend")
    parser.add_argument("--quality", default="draft")
    parser.add_argument("--bake", type=Path, help="measure only the errors, of this bake of the scene")
    options = parser.parse_args()
    scene = Path(options.scene).resolve() if options.scene.endswith(".blend") else scene_path(options.scene)
    if not options.bake:
        header = ("Layers", "Tracing, s", "Whole, s", "Tracing ratio", "Whole ratio")
        table(f"{options.scene} at {options.quality}", header, costs(scene, options.quality))
    rows = errors(scene, options.bake or OUT / "directional")
    table("Error against a direct measurement", ("Layer", *(f"{tilt}°" for tilt in TILTS)), rows)


if __name__ == "__main__":
    main()
