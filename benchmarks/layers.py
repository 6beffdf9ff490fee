"""What the directional layers cost, and how well they match a direct measurement at tilted normals."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gi_addon.decode.decoder import Bake
from gi_addon.encodings.layers import LAYERS
from gi_addon.geometry.patches import Patches
from gi_addon.geometry.triangles import area_vectors, areas, interpolate
from gi_addon.util.arrays import perpendicular, unit

from .common import OUT, Overrides, arguments, scene_path, table, timed_bake
from .reference import Reference, error, planned

DIRECTIONAL = ["dominant", "rnm", "sh"]
POINTS, SAMPLES, TILTS = 3000, 1024, (0, 15, 30, 45, 60)


def errors(scene: Path, settings: Overrides) -> list[list[str]]:
    """Of the bake that `costs` leaves, for each layer and tilt, at points spread by area."""
    bake, random = Bake(OUT / "layers"), np.random.default_rng(0)
    area = areas(bake.surfaces.corners)
    triangle, weights = random.choice(len(area), POINTS, p=area / area.sum()), random.dirichlet((1, 1, 1), POINTS)
    corners = bake.surfaces.corners[triangle]
    normal = unit(interpolate(bake.surfaces.normals[triangle], weights))
    face = unit(area_vectors(corners))
    face *= np.sign((face * normal).sum(axis=1, keepdims=True))
    patches = Patches(interpolate(corners, weights) + 2e-3 * face, normal, np.zeros((POINTS, 2, 3)))
    turn, tangent = random.uniform(0, 2 * np.pi, (POINTS, 1)), perpendicular(normal)
    sideways = np.cos(turn) * tangent + np.sin(turn) * np.cross(normal, tangent)

    # Vertex-lit objects need no unwrapping.
    reference = Reference(planned(scene, settings, {"objects": [{"match": "*", "mode": "vertex"}]}))
    rows = [[layer] for layer in ("irradiance", *DIRECTIONAL, "ao", "ao_directional")]
    for tilt in np.radians(TILTS):
        lobes = np.cos(tilt) * normal + np.sin(tilt) * sideways
        light, open_share = reference.at(patches, lobes, SAMPLES), reference.at(patches, lobes, SAMPLES, "ao")
        for row in rows:
            truth = open_share if row[0].startswith("ao") else light
            decoded = LAYERS[row[0]].decode(
                bake.read(row[0], triangle, weights), bake.shading(triangle, weights, lobes)
            )
            row.append(error(decoded, truth))
    return rows


def costs(scene: Path, settings: Overrides) -> Iterator[tuple[object, ...]]:
    """Leaves the bake with every layer in OUT/layers."""
    times = []
    for layers in ([], DIRECTIONAL, [*DIRECTIONAL, "ao", "ao_directional"]):
        manifest, seconds = timed_bake(scene, "layers", settings, {"lightmaps.layers": layers})
        times.append(np.array([manifest["stats"]["seconds"]["trace"], seconds]))
        yield ", ".join(layers) or "None", *times[-1].tolist(), *(times[-1] / times[0]).tolist()


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--scene", default="sponza", help="another real scene's name, or a .blend")
    parser.add_argument("--quality", default="preview")
    options = parser.parse_args()
    scene, settings = scene_path(options.scene), {"bake.quality": options.quality, "bake.device": options.device}
    header = "Layers added", "Tracing, s", "Whole, s", "Tracing ratio", "Whole ratio"
    table(f"{scene.stem} at {options.quality}", header, costs(scene, settings))
    table("Error against a direct measurement", ("Layer", *(f"{tilt}°" for tilt in TILTS)), errors(scene, settings))


if __name__ == "__main__":
    main()
