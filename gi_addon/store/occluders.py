"""The props and figures of a bake folder, which darken what is near them as they move."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..dynamic import occlusion
from ..dynamic.occlusion import PROP_SIDE, Prop
from ..util.arrays import Array
from .folder import probes_name
from .manifest import Manifest
from .probes import Entry, read_arrays, require, write_arrays


# TEMPORARY(store): use BakeWriter.prop
def write_prop(prop: Prop, instances: list[Entry], folder: Path, number: int) -> Entry:
    file = write_arrays({"values": prop.values}, folder, probes_name("prop", number))
    return {"file": file, "center": prop.center.tolist(), "size": prop.size.tolist(), "instances": instances}


@dataclass(frozen=True)
class DynamicOccluders:
    """Each by the name of its `gi-bake sample` source, where it stood when it was baked."""

    props: list[Prop]
    placed: dict[str, tuple[int, Array]]  # its prop, and its (4, 4) world matrix
    figures: dict[str, Array]  # (k, 7) capsules in world space

    # TEMPORARY(store): use BakeFolder.occluders
    @staticmethod
    def read(manifest: Manifest, folder: Path) -> "DynamicOccluders":
        movers = DynamicOccluders([], {}, {})
        for number, entry in enumerate(manifest.get("props", ())):
            box: list[Any] = [np.array(entry[key], float).reshape(3) for key in ("center", "size")]
            movers.props.append(Prop(box[0], box[1], read_arrays(entry, folder, ["values"])["values"]))
            require(movers.props[-1].values, (PROP_SIDE**3, 4))
            for instance in entry["instances"]:
                movers.placed[f"prop:{instance['name']}"] = number, np.array(instance["matrix"], float).reshape(4, 4)
        for entry in manifest.get("figures", ()):
            shapes = np.array([capsule["world"] for capsule in entry["capsules"]], float)
            movers.figures[f"capsules:{entry['name']}"] = shapes.reshape(-1, 7)
        return movers

    @property
    def sources(self) -> list[str]:
        return [*self.placed, *self.figures]

    def at(self, source: str, points: Array) -> Array:
        """(n, 4) directional AO at world points."""
        if source in self.figures:
            return occlusion.capsules(self.figures[source], points)
        number, matrix = self.placed[source]
        return self.props[number].at(matrix, points)
