"""Pack the dynamic occluders: the AO volumes of props, and characters with their capsules."""

from typing import Any

import numpy as np

from ..dynamic.occlusion import PROP_SIDE
from ..errors import InputError
from ..store.glb import Glb
from ..store.manifest import inside, reading
from .output import Output
from .source import Source


def pack_occluders(source: Source, out: Output, container: str) -> dict[str, Any]:
    """All props share one 3D texture, each with its own 16 slices."""
    manifest, props = source.manifest, source.bake.movers.props
    packed: dict[str, Any] = {"props": [], "prop_texture": None, "figures": []}
    if props:
        values = np.concatenate([prop.values for prop in props]).reshape(-1, PROP_SIDE, PROP_SIDE, 4)
        packed["prop_texture"] = out.texture(f"volumes/props.{container}", values, "rgba16f")
        for entry in manifest["props"]:
            names = [instance["name"] for instance in entry["instances"]]
            packed["props"].append({"center": entry["center"], "size": entry["size"], "instances": names})
    for number, entry in enumerate(manifest.get("figures", ())):
        if not (path := inside(source.folder, entry["file"])).is_file():
            raise InputError(f"The bake in {source.folder} is damaged ({entry['file']} is missing); bake again")
        with reading(source.folder):
            model = source.colors.model(Glb.read(path))
        model.write(out.path(file := f"figures/{number}.glb"))
        packed["figures"].append(entry | {"file": file})
    return packed
