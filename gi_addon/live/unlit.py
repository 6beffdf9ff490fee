"""An ordinary bake folder with no light in it, which gives the preview the geometry that live light belongs on."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..baking import output
from ..baking.plan import Plan, describe_lamps
from ..lightmaps.pixels import first_pixels
from ..scene.materials import export_materials
from ..store.glb import Glb
from ..store.manifest import FORMAT, NAME, VERSION, Manifest, write_manifest
from ..store.scene_file import SceneFile
from .vertices import VertexLight


def write_unlit(plan: Plan, vertices: VertexLight, folder: Path) -> list[tuple[int, int]]:
    """Returns the (width, height) of each atlas, and then of the vertex lightmap."""
    plan, path = replace(plan, layers=("irradiance",)), folder / "scene.glb"
    folder.mkdir()
    names = export_materials(plan.snapshot, path)
    scene = SceneFile(plan.level, Glb.read(path), names, plan.tangents)
    pixels = int(first_pixels(plan.layout.sizes)[-1])
    manifest: Manifest = {"format": FORMAT, "version": VERSION, "scene": path.name, "volumes": [], "probes": []}
    manifest |= output.write_atlases(plan, {"light": np.zeros((pixels, 3), np.float32)}, scene, folder)
    dark = {"light": np.zeros((vertices.count, 3), np.float32)}
    manifest |= output.write_vertices(plan, vertices.groups, dark, scene, folder, order=vertices.order)
    manifest |= {
        "probe_instances": output.write_probe_lit(plan, scene),
        "lamps": describe_lamps(plan.level, plan.channels),
    }
    manifest |= {"meters_per_unit": plan.level.meters_per_unit, "fingerprint": plan.fingerprint}
    scene.glb.write(path)
    write_manifest(folder / NAME, manifest)
    return [tuple(sheet["size"]) for sheet in (*manifest["atlases"], manifest["vertex_lightmap"]) if sheet]
