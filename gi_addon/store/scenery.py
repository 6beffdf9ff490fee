"""A bake's casting triangles with their colours, for propagating light without the scene."""

from pathlib import Path

import numpy as np

from ..dynamic.scenery import AlbedoScene
from ..geometry.mesh import transform_points
from ..geometry.rays import Rays
from .glb import TO_GLTF, Glb
from .manifest import Manifest, inside


# TEMPORARY(store): use BakeFolder.albedo_scene
def read_albedo_scene(folder: Path, manifest: Manifest) -> AlbedoScene:
    glb, known = Glb.read(inside(folder, manifest["scene"])), manifest["material_colors"]
    origin = np.mean([entry["center"] for entry in manifest["volumes"]], axis=0)
    names = {number: material["name"] for number, material in enumerate(glb.document.get("materials", ()))}
    corners, colors = [np.empty((0, 3, 3), np.float32)], []
    for entry in (*manifest["instances"], *manifest["vertex_instances"], *manifest["probe_instances"]):
        if entry["cast"] and not entry.get("lod"):
            node = glb.document["nodes"][entry["node"]]
            matrix = TO_GLTF.T @ np.reshape(node.get("matrix", np.eye(4)), (4, 4)).T
            for primitive in glb.document["meshes"][node["mesh"]]["primitives"]:
                points = transform_points(glb.accessor(primitive["attributes"]["POSITION"]), matrix) - origin
                corners.append(points.astype(np.float32)[glb.accessor(primitive["indices"]).reshape(-1, 3)])
                color = known.get(names.get(primitive.get("material")), known[""])
                colors.append(np.tile(color, (len(corners[-1]), 1)))
    return AlbedoScene(Rays(np.concatenate(corners)), np.vstack([*colors, np.zeros(4)], dtype=np.float32), origin)
