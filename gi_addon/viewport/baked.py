"""A bake folder on the GPU. Batches and textures are made when they are first drawn."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..encodings.layers import LAYERS
from ..geometry.topology import borders, uv_islands
from ..store.exr import read_exr
from ..store.glb import TO_GLTF, Glb
from ..store.manifest import inside, read_manifest
from ..store.occluders import DynamicOccluders
from ..store.scene_file import LIGHT_INDEX
from ..util.arrays import Array
from . import upload
from .materials import Material, Materials
from .probe_light import ProbeLight
from .shaders import ATTRIBUTES

# The stored channels that go into each RGBA plane, after the plain lightmap's.
_PLANES = {
    "irradiance": [],
    "ao": [slice(0, 1)],
    "ao_directional": [slice(0, 4)],
    "shadowmask": [slice(0, 4)],
    "dominant": [slice(0, 3), slice(3, 7)],
    "rnm": [slice(0, 3), slice(3, 6), slice(6, 9)],
    "sh": [slice(3, 6), slice(6, 9), slice(9, 12)],
    "repaired": [slice(0, 1)],
}


@dataclass(frozen=True)
class Piece:
    """Triangles with one material."""

    batch: Any
    material: Material


def piece(given: dict[str, Array], indices: Array | None, material: Material) -> Piece:
    """Attributes that are not given are zero, or white."""
    count = len(given["position"])
    blank = {name: np.full((count, size), name == "color", np.float32) for name, size in ATTRIBUTES.items()}
    return Piece(upload.batch(blank | given, indices), material)


class BakedLevel:
    def __init__(self, folder: Path, earlier: "BakedLevel | None" = None) -> None:
        """`earlier` lends the images that have not changed."""
        self.folder, self.manifest = folder, read_manifest(folder)
        self.sheets = list(filter(None, (*self.manifest["atlases"], self.manifest["vertex_lightmap"])))
        self.layers = [layer for layer in LAYERS if self.sheets and layer in self.sheets[0]["layers"]]
        self.probes = ProbeLight(folder, self.manifest)
        self._lent = earlier.__dict__.get("materials") if earlier else None
        self._pieces: dict[tuple[int, bool], list[Piece]] = {}
        self._light: dict[tuple[int, str], Any] = {}
        self._replaced: dict[int, Array] = {}

    @cached_property
    def _glb(self) -> Glb:
        return Glb.read(inside(self.folder, self.manifest["scene"]))

    @cached_property
    def movers(self) -> DynamicOccluders:
        return DynamicOccluders.read(self.manifest, self.folder)

    @cached_property
    def materials(self) -> Materials:
        lent, self._lent = self._lent, None
        return Materials(self._glb, lent)

    @cached_property
    def entries(self) -> list[dict[str, Any]]:
        """The manifest's instances, each with its `mesh`, its `matrix` in Blender's space, and its `sheet` if any."""
        vertices = len(self.manifest["atlases"])
        entries = [entry | {"sheet": entry["atlas"]} for entry in self.manifest["instances"]]
        entries += [entry | {"sheet": vertices} for entry in self.manifest["vertex_instances"]]
        entries += [entry | {"sheet": None} for entry in self.manifest["probe_instances"]]
        for entry in entries:
            node = self._glb.document["nodes"][entry["node"]]
            entry |= {"mesh": node["mesh"], "matrix": TO_GLTF.T @ np.reshape(node.get("matrix", np.eye(4)), (4, 4)).T}
        return entries

    def pieces(self, mesh: int, charts: bool = False) -> list[Piece]:
        """With `charts`, colours give way to what the view of charts and seams needs."""
        if (mesh, charts) not in self._pieces:
            primitives = self._glb.document["meshes"][mesh]["primitives"]
            arrays = [self._arrays(primitive) for primitive in primitives]
            numbers = [primitive.get("material") for primitive in primitives]
            materials = [self.materials.plain() if n is None else self.materials.numbered[n] for n in numbers]
            shapes = _with_charts(arrays) if charts else arrays
            self._pieces[mesh, charts] = [piece(*shape, m) for shape, m in zip(shapes, materials, strict=True)]
        return self._pieces[mesh, charts]

    def light(self, sheet: int, layer: str) -> Any:
        """An array texture: the plain lightmap, and then the layer's planes. Only one layer is kept."""
        if (sheet, layer) not in self._light:
            self._light = {key: texture for key, texture in self._light.items() if key[0] != sheet}
            plain = self._replaced[sheet] if sheet in self._replaced else self._read(sheet, "irradiance")
            planes = np.zeros((1 + len(_PLANES[layer]), *plain.shape[:2], 4), np.float32)
            planes[0, ..., :3] = plain
            if _PLANES[layer] and (layer != "repaired" or layer in self.sheets[sheet]):
                values = self._read(sheet, layer)
                for plane, channels in zip(planes[1:], _PLANES[layer], strict=True):
                    plane[..., : channels.stop - channels.start] = values[..., channels]
            self._light[sheet, layer] = upload.texture(planes, "ARRAY")
        return self._light[sheet, layer]

    def replace_light(self, sheet: int, image: Array) -> None:
        self._replaced[sheet] = image
        self._light = {key: texture for key, texture in self._light.items() if key[0] != sheet}

    def _read(self, sheet: int, layer: str) -> Array:
        if layer == "repaired":
            return read_exr(inside(self.folder, self.sheets[sheet][layer]), ("Y",))
        return read_exr(inside(self.folder, self.sheets[sheet]["layers"][layer]), LAYERS[layer].CHANNELS)

    def _arrays(self, primitive: dict[str, Any]) -> tuple[dict[str, Array], Array]:
        stored = {name: self._glb.accessor(number) for name, number in primitive["attributes"].items()}
        first = stored["TEXCOORD_0"]
        given = {"position": stored["POSITION"], "normal": stored["NORMAL"]}
        given["uv"] = np.hstack([first, stored.get("TEXCOORD_2", first)])
        given["lookup"] = np.tile(stored[LIGHT_INDEX], 2) if LIGHT_INDEX in stored else stored.get("TEXCOORD_1", first)
        if "TANGENT" in stored:
            given["tangent"] = stored["TANGENT"]
        if "COLOR_0" in stored:
            given["color"] = np.hstack([stored["COLOR_0"], np.ones((len(first), 1))])[:, :4]
        return given, self._glb.accessor(primitive["indices"]).reshape(-1, 3)


def _with_charts(arrays: list[tuple[dict[str, Array], Array]]) -> list[tuple[dict[str, Array], None]]:
    """Unshared corners whose colour is 0 along each seam of the triangle, and whose alpha is the chart's number."""
    corners, uv = (np.concatenate([given[key][rows] for given, rows in arrays]) for key in ("position", "lookup"))
    chart = uv_islands(corners, uv)
    seam = np.zeros(3 * len(chart), bool)
    seam[borders(corners, chart, uv)] = True
    # Edge k joins corners k and k + 1, so only corner k + 2 is away from it.
    away = np.where(seam.reshape(-1, 1, 3), np.roll(np.eye(3), 2, axis=0), 1)
    colors = np.concatenate([away, np.broadcast_to(chart[:, None, None], (len(chart), 3, 1))], axis=-1)
    shares = np.split(colors, np.cumsum([len(rows) for _, rows in arrays])[:-1])
    return [
        ({key: values[rows.ravel()] for key, values in given.items()} | {"color": color.reshape(-1, 4)}, None)
        for (given, rows), color in zip(arrays, shares, strict=True)
    ]
