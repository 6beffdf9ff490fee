"""Tell from their manifests whether a scene's bake and a variant's were made from the same file."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

import numpy as np

from ..errors import InputError
from ..settings.variants import Variant
from ..util.typed_json import Json
from .folder import variant_name
from .manifest import NAME
from .reader import BakeFolder
from .records import Manifest

# These do not change the light, or are compared by themselves.
_NO_EFFECT = ("export", "variants", "bake.device", "bake.backend", "bake.gpus", "bake.scheduler", "bake.cache_size")


def scene_folder(variant: Path) -> Path | None:
    """The folder of the bake that has a variant's folder within it."""
    own = variant.resolve()
    return next((above for above in own.parents[1:2] if above / variant_name(own.name) == own), None)


def next_turn(folder: Path, of_variant: bool) -> int:
    """The number of a new bake into `folder`: higher than those of its scene and of every variant."""
    root, turns = (scene_folder(folder) if of_variant else None) or folder, [0]
    for path in (root / NAME, *root.glob(f"{variant_name('*')}/{NAME}")):
        with suppress(InputError):
            turns.append(BakeFolder(path.parent).manifest.turn or 0)
    return max(turns) + 1


def older(scene: Manifest, variant: Manifest) -> Literal["scene", "variant"] | None:
    """None if they do not record it."""
    lead = (scene.turn or 0) - (variant.turn or 0)
    return None if not lead else "variant" if lead > 0 else "scene"


def differences(scene: Manifest, variant: Manifest) -> list[str]:
    """What has changed between the two bakes, and so makes the older one out of date."""
    own, behind = variant.variant or Variant(""), older(scene, variant)
    found = [*_objects(scene, variant, own), *_lamps(scene, variant)]
    ours, theirs = _settings(scene), _settings(variant)
    found += [f"the setting {key}" for key in ours if ours[key] != theirs.get(key, ours[key])]
    if scene.color_space != variant.color_space:
        found.append("the working space")
    if scene.meters_per_unit != variant.meters_per_unit:
        found.append("the unit scale")
    defined = next((entry for entry in scene.settings["variants"] if entry["name"] == own.name), None)
    if behind != "scene" and defined and (set(defined["show"]), set(defined["hide"])) != (set(own.show), set(own.hide)):
        found.append("the collections that the variant shows and hides")
    if not found and behind and _same_blender(scene, variant):
        # Each bake records digests of the scene and of every variant, so these cover objects that only one shows.
        name = "" if behind == "scene" else own.name
        digests = {manifest.fingerprint.get("levels", {}).get(name) for manifest in (scene, variant)} - {None}
        found += ["objects or materials"] * (len(digests) > 1)
    return list(dict.fromkeys(found or ["the lightmap layout"] * (not _same_layout(scene, variant))))


def _same_blender(scene: Manifest, variant: Manifest) -> bool:
    """Digests of anything but meshes are comparable only within one version."""
    return scene.fingerprint["version"] == variant.fingerprint["version"]


def _objects(scene: Manifest, variant: Manifest, own: Variant) -> Iterator[str]:
    ours, theirs, alike = scene.fingerprint, variant.fingerprint, _same_blender(scene, variant)
    shared = sorted(ours["objects"].keys() & theirs["objects"].keys())
    for name in shared:
        a, b = ours["objects"][name], theirs["objects"][name]
        # An object may reach a variant through another collection.
        keys = (a.keys() & b.keys()) - {"matrix", "collections"} if alike else {"mesh"}
        if any(a.get(key) != b.get(key) for key in keys) or not np.allclose(a["matrix"], b["matrix"], 1e-6, 1e-5):
            yield name
    # Only by hiding can a variant lack an object, and only by showing can it have one more.
    for collections, more, fewer in ((own.hide, ours, theirs), (own.show, theirs, ours)):
        if not collections:
            yield from sorted(more["objects"].keys() - fewer["objects"].keys())
    shapes = {instance.name: instance.shape for instance in scene.lit_instances}
    for instance in variant.lit_instances if alike else ():
        if shapes.get(instance.name, instance.shape) != instance.shape:
            yield instance.object
    if alike:
        for name in sorted({name for key in shared for name in ours["objects"][key]["materials"]}):
            if ours["materials"].get(name) != theirs["materials"].get(name):
                yield f"the material {name}"
        if ours["world"] != theirs["world"]:
            yield "the world"


def _lamps(scene: Manifest, variant: Manifest) -> Iterator[str]:
    """A lamp that finds no shadowmask channel in one variant is baked there, so those two modes count as one."""
    ours, theirs = (
        {lamp.name: lamp.mode.replace("shadowmask", "baked") for lamp in manifest.lamps}
        for manifest in (scene, variant)
    )
    yield from (name for name in ours if ours[name] != theirs.get(name, ours[name]))


def _settings(manifest: Manifest) -> dict[str, Json]:
    flat: dict[str, Json] = {}
    for table, values in manifest.settings.items():
        if table not in _NO_EFFECT:
            flat |= {f"{table}.{key}": values[key] for key in values} if isinstance(values, dict) else {table: values}
    # A variant's own lamps decide whether it gets a shadowmask.
    flat["lightmaps.layers"] = set(flat["lightmaps.layers"]) - {"shadowmask"}
    return {key: value for key, value in flat.items() if key not in _NO_EFFECT}


def _same_layout(scene: Manifest, variant: Manifest) -> bool:
    """Whether what both hold lies in the same places of atlases of the same sizes."""
    places: list[dict[str, list[object]]] = [{}, {}]
    for own, manifest in zip(places, (scene, variant), strict=True):
        for instance in manifest.instances:
            size = manifest.atlases[instance.atlas].size
            own.setdefault(instance.name, []).append((instance.atlas, size, instance.scale_offset))
    return all(places[0][name] == places[1][name] for name in places[0].keys() & places[1].keys())
