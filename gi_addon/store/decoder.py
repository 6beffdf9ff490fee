"""The reference decoder: read a bake folder as a shader would."""

import struct
from collections import defaultdict
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from ..basis import LAYERS, dominant
from ..basis.field import Shading
from ..errors import InputError
from ..geometry.arrays import Array, unit
from ..geometry.mesh import transform_normals, transform_points
from ..geometry.nearest import nearest_points
from ..geometry.tangents import frames
from ..geometry.triangles import interpolate
from ..lightmaps.pixels import bilinear_taps, first_pixels
from .exr import read_exr
from .glb import TO_GLTF, Glb
from .manifest import inside, read_manifest
from .queries import Query
from .scene_file import LIGHT_INDEX


@dataclass(frozen=True)
class Surfaces:
    """Every baked triangle, in Blender's world space."""

    corners: Array  # (t, 3, 3)
    normals: Array  # (t, 3, 3)
    tangents: Array  # (t, 3, 4)
    lookup: Array  # (t, 3, 2) texel coordinates, or twice a vertex's texel number
    atlas: Array  # (t,) −1 where light is at the vertices
    entry: Array  # (t,) index into `Bake.entries`


class Bake:
    def __init__(self, folder: Path) -> None:
        self._folder, self.manifest = folder, read_manifest(folder)
        self._pixels: dict[str, Array] = {}
        try:
            self._images = list(filter(None, (*self.manifest["atlases"], self.manifest["vertex_lightmap"])))
            self._sizes = [(int(image["size"][0]), int(image["size"][1])) for image in self._images]
            self._files = [{key: inside(folder, name) for key, name in i["layers"].items()} for i in self._images]
            self.layers = [layer for layer in self._files[0] if layer in LAYERS]
            self.entries = [*self.manifest["instances"], *self.manifest["vertex_instances"]]
            glb = Glb.read(inside(folder, self.manifest["scene"]))
            parts = [part for number in range(len(self.entries)) for part in self._triangles(glb, number)]
            self.surfaces = Surfaces(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Surfaces)))
        except (OSError, ValueError, LookupError, TypeError, AttributeError, struct.error) as error:
            raise InputError(f"The bake in {folder} is damaged ({error}); bake again") from error

    def sample(self, queries: list[Query]) -> list[list[float]]:
        groups = defaultdict(list)
        for number, query in enumerate(queries):
            if query.source not in self.layers:
                raise InputError(f"The bake has no source {query.source!r}; it has {', '.join(self.layers)}")
            groups[query.object, query.source, query.term].append(number)
        answers: dict[int, list[float]] = {}
        for (name, source, term), numbers in groups.items():
            asked = [queries[number] for number in numbers]
            normal = unit(np.array([query.normal or (0, 0, 0) for query in asked], float))
            triangle, weights = self.locate(np.array([query.position for query in asked], float), normal, name)
            values, shading = self.read(source, triangle, weights), self.shading(triangle, weights, normal)
            if term == "specular":
                view, roughness, f0 = (
                    np.array([getattr(q, key) for q in asked]) for key in ("view", "roughness", "f0")
                )
                result = dominant.specular(values, shading, unit(view.astype(float)), roughness, f0)
            else:
                result = LAYERS[source].decode(values, shading)
            answers |= zip(numbers, np.round(result, 9).tolist(), strict=True)
        return [answers[number] for number in range(len(queries))]

    def locate(self, points: Array, facing: Array, name: str | None = None) -> tuple[Array, Array]:
        """The nearest triangle to each (n, 3) point, and the weights on it. Only a name reaches a coarse LOD."""
        chosen = [entry["name"] == name if name is not None else not entry.get("lod") for entry in self.entries]
        if not any(chosen):
            chosen = [name in (None, entry["object"], entry["source"]) for entry in self.entries]
        if not any(chosen):
            raise InputError(f"The bake has no lit object named {name!r}")
        rows = np.flatnonzero(np.array(chosen)[self.surfaces.entry])
        # With no normal given, a floor beats the underside of what stands on it.
        facing = np.where(facing.any(axis=1, keepdims=True), facing, (0, 0, 1))
        normals = unit(self.surfaces.normals[rows].sum(axis=1))
        triangle, weights = nearest_points(self.surfaces.corners[rows], normals, points, facing)
        return rows[triangle], weights

    def read(self, layer: str, triangle: Array, weights: Array) -> Array:
        """A layer's stored numbers at surface points: bilinear in an atlas, or blended between vertices."""
        lookup, atlas = self.surfaces.lookup[triangle], self.surfaces.atlas[triangle]
        taps, shares = bilinear_taps(self._sizes, atlas, interpolate(lookup, weights))
        at_vertices = atlas < 0
        taps[at_vertices] = first_pixels(self._sizes)[-2] + lookup[at_vertices][:, [0, 1, 2, 2], 0].astype(int)
        shares[at_vertices] = np.pad(weights[at_vertices], ((0, 0), (0, 1)))
        return np.einsum("nk,nkc->nc", shares, self._layer(layer)[taps])

    def shading(self, triangle: Array, weights: Array, normal: Array) -> Shading:
        """A zero row of `normal` stands for the surface's own."""
        surface = unit(interpolate(self.surfaces.normals[triangle], weights))
        frame = frames(surface, interpolate(self.surfaces.tangents[triangle], weights))
        normal = np.where(normal.any(axis=1, keepdims=True), normal, surface)
        return Shading(normal, frame, self.read("irradiance", triangle, weights))

    def _layer(self, layer: str) -> Array:
        if layer not in self._pixels:
            images = [read_exr(files[layer], LAYERS[layer].CHANNELS) for files in self._files]
            if [image.shape[1::-1] for image in images] != self._sizes:
                raise InputError(f"The {layer} images in {self._folder} do not match its manifest; bake again")
            self._pixels[layer] = np.concatenate([image.reshape(-1, image.shape[-1]) for image in images])
        return self._pixels[layer]

    def _triangles(self, glb: Glb, number: int) -> list[Surfaces]:
        entry: dict[str, Any] = self.entries[number]
        node = glb.document["nodes"][entry["node"]]
        matrix = TO_GLTF.T @ np.reshape(node.get("matrix", np.eye(4)), (4, 4)).T
        parts = []
        for primitive in glb.document["meshes"][node["mesh"]]["primitives"]:
            indices = glb.accessor(primitive["indices"]).reshape(-1, 3)
            values = {key: glb.accessor(accessor)[indices] for key, accessor in primitive["attributes"].items()}
            atlas = entry.get("atlas", -1)
            if atlas < 0:
                lookup = np.repeat(values[LIGHT_INDEX], 2, axis=-1).astype(float)
            else:
                scale, offset = np.reshape(entry["scale_offset"], (2, 2))
                lookup = (values["TEXCOORD_1"] * scale + offset) * self._sizes[atlas]
            local = values.get("TANGENT", np.zeros((len(indices), 3, 4)))
            tangent, sign = unit(local[..., :3] @ matrix[:3, :3].T), local[..., 3:] * np.sign(np.linalg.det(matrix))
            parts.append(
                Surfaces(
                    transform_points(values["POSITION"], matrix),
                    transform_normals(values["NORMAL"], matrix),
                    np.concatenate([tangent, sign], axis=-1),
                    lookup,
                    np.full(len(indices), atlas),
                    np.full(len(indices), number),
                )
            )
        return parts
