"""Take a bake's colours from its working space to Linear Rec.709, which engines and glTF read.

The change of primaries is linear. A channel that it makes negative is clipped to 0, as Blender's Standard view does on
an sRGB display, which leaves the other channels exact.
"""

from dataclasses import replace

import numpy as np

from ..encodings.layers import LAYERS
from ..encodings.probes import STORED, sh2
from ..probes.cloud import Cloud
from ..probes.kinds.transfer import Transfer
from ..probes.volume import Volume
from ..store.color_spaces import REC709, WorkingSpace, is_identity
from ..store.glb import Glb
from ..util.arrays import Array, slices
from ..util.typed_json import JsonObject

_NOTICEABLE = 0.02  # of a colour's brightest channel; less is rounding or noise
_COMPONENTS = {5121: "u1", 5123: "<u2", 5126: "<f4"}
_STRENGTH = "KHR_materials_emissive_strength"


class Unchanged:
    """For a bake that is in Rec.709, or in a space whose primaries are unknown."""

    def __init__(self, space: str) -> None:
        self.space = space  # that the results are in

    def notes(self) -> list[str]:
        unknown = (
            f"The bake's working space, {self.space}, has primaries that GI Baker does not know, so its colours were "
            f"not converted. Engines read {REC709}; bake in that, Linear Rec.2020 or ACEScg"
        )
        return [] if self.space == REC709 else [unknown]

    def light(self, colors: Array) -> Array:
        return colors

    def layer(self, name: str, image: Array) -> Array:
        return image

    def volume(self, volume: Volume) -> Volume:
        return volume

    def cloud(self, cloud: Cloud) -> Cloud:
        return cloud

    def transfer(self, transfer: Transfer) -> Transfer:
        return transfer

    def model(self, glb: Glb, light: str = "") -> Glb:
        return glb


class Recoloring(Unchanged):
    def __init__(self, baked_in: str, matrix: Array) -> None:
        super().__init__(REC709)
        self._baked_in, self._matrix, self._clipped = baked_in, matrix, False

    def notes(self) -> list[str]:
        """About what has been converted so far."""
        clipped = "Some colours lie outside the gamut of Rec.709 and were clipped to it, so they are less saturated"
        return [f"Colours were converted from {self._baked_in} to {REC709}", *[clipped] * self._clipped]

    def light(self, colors: Array) -> Array:
        """(..., 3) colours, which come out nowhere negative."""
        converted = self.linear(colors)
        if converted.size and not self._clipped:
            most = converted.max(axis=-1)
            self._clipped = bool((converted.min(axis=-1) < -_NOTICEABLE * np.maximum(most, most.mean())).any())
        return np.maximum(converted, 0)

    def layer(self, name: str, image: Array) -> Array:
        """(..., channels) values of a lightmap layer."""
        return LAYERS[name].recolor(image, self)

    def volume(self, volume: Volume) -> Volume:
        return replace(volume, values=STORED[volume.encoding].recolor(volume.values, self))

    def cloud(self, cloud: Cloud) -> Cloud:
        harmonics, direction, radiance = np.split(cloud.values, [sh2.CHANNELS, sh2.CHANNELS + 3], axis=1)
        parts = sh2.recolor(harmonics, self), direction, np.maximum(self.linear(radiance), 0)
        return replace(cloud, values=np.hstack(parts))

    def transfer(self, transfer: Transfer) -> Transfer:
        """A bounce is converted as the colour that it gives white light.

        Multiplying channel by channel does not commute with a change of primaries, so no such table serves every
        light. This one is exact for white light. For any other its first bounce is that of a bake in Rec.709, which
        is also how the engine's own lamps light the exported materials.
        """
        bounce = np.empty_like(transfer.bounce)
        for rows in slices(len(bounce), 4096):
            bounce[rows] = np.clip(_lit(self.linear(transfer.bounce[rows])), -6e4, 6e4)
        return replace(transfer, fixed=_lit(self.linear(transfer.fixed)), bounce=bounce)

    def model(self, glb: Glb, light: str = "") -> Glb:
        """Changes the materials, the vertex colours, and the attribute that holds `light`.

        Blender's glTF exporter writes these as they are in the working space. Images keep a space of their own.
        """
        for material in glb.document.get("materials", ()):
            self._material(material, glb.document)
        primitives = [primitive for mesh in glb.document.get("meshes", ()) for primitive in mesh["primitives"]]
        for name, most in (("COLOR_0", 1), (light, np.inf)):
            for number in {primitive["attributes"].get(name) for primitive in primitives} - {None}:
                stored = _in_place(glb, number)[:, :3]
                if stored.dtype.kind == "f":
                    stored[:] = np.minimum(self.light(stored), most)
                else:
                    stored[:] = np.minimum(self.light(stored), np.iinfo(stored.dtype).max).round()
        return glb

    def linear(self, values: Array) -> Array:
        """Values that are RGB triples, end to end."""
        return (values.reshape(-1, 3) @ self._matrix.T).reshape(values.shape)

    def _material(self, material: JsonObject, document: JsonObject) -> None:
        for table in (material.get("pbrMetallicRoughness", {}), *material.get("extensions", {}).values()):
            for key, value in table.items():
                if key.endswith(("Color", "ColorFactor")):
                    most = np.inf if key == "specularColorFactor" else 1
                    value[:3] = np.minimum(self.light(np.array(value[:3])), most).tolist()
        if "emissiveFactor" in material:
            # The factor ends at 1, and the strength takes the rest.
            glow = self.light(np.array(material["emissiveFactor"]))
            material["emissiveFactor"] = (glow / max(glow.max(), 1)).tolist()
            if glow.max() > 1 + 1e-5:
                strength = material.setdefault("extensions", {}).setdefault(_STRENGTH, {})
                strength["emissiveStrength"] = strength.get("emissiveStrength", 1) * float(glow.max())
                document["extensionsUsed"] = list(dict.fromkeys([*document.get("extensionsUsed", ()), _STRENGTH]))


def recoloring(space: WorkingSpace) -> Unchanged:
    matrix = space.matrix()
    if matrix is None:
        return Unchanged(space.color_space)
    return Unchanged(REC709) if is_identity(matrix) else Recoloring(space.color_space, matrix)


def _lit(terms: Array) -> Array:
    """(..., 9, 3) harmonics, without the channels whose mean is negative."""
    return terms * (terms[..., :1, :] > 0)


def _in_place(glb: Glb, number: int) -> Array:
    """(count, 3 or 4) a colour accessor's own memory. A character's may hold integers."""
    accessor = glb.document["accessors"][number]
    start = glb.document["bufferViews"][accessor["bufferView"]].get("byteOffset", 0) + accessor.get("byteOffset", 0)
    shape = accessor["count"], int(accessor["type"][-1])
    return np.ndarray(shape, _COMPONENTS[accessor["componentType"]], glb.binary, start)
