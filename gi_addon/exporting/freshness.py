"""Notes on light that may not be that of the scene: partial and relit bakes, and variants that are out of date."""

from collections.abc import Iterator
from pathlib import Path

from ..errors import InputError
from ..store.manifest import Manifest, baked_variants, read_manifest, reading
from ..store.variants import differences, older, scene_folder

_NAMED = 3  # differences


def freshness_notes(folder: Path, manifest: Manifest) -> list[str]:
    """For the folder of a scene, with its variants, or for that of a variant."""
    notes = list(_kept_light("The bake", manifest))
    with reading(folder):
        baked = baked_variants(folder, manifest)
        for name in (entry["name"] for entry in manifest.get("variants", ())):
            if name not in baked:
                notes.append(f"The variant {name!r} has never been baked, so it is missing; bake it")
                continue
            try:
                variant = read_manifest(baked[name])
                with reading(baked[name]):
                    notes += [*_kept_light(f"The variant {name!r}", variant), *_behind(manifest, variant)]
            except InputError as error:
                notes.append(f"The variant {name!r} cannot be read: {error}")
    if manifest.get("variant") and (above := scene_folder(folder)):
        notes += _beside_scene(above, manifest)
    return notes


def _kept_light(subject: str, manifest: Manifest) -> Iterator[str]:
    if manifest.get("partial"):
        yield f"{subject} is partial: some of its light was kept from an earlier bake; bake everything"
    if "relit" in manifest:
        yield (
            f"{subject} is relit, but only in its transfer volumes: lightmaps, other probes and lamps were not relit, "
            "and are as they were baked"
        )


def _beside_scene(folder: Path, variant: Manifest) -> list[str]:
    try:
        scene, name = read_manifest(folder), variant["variant"]["name"]
        with reading(folder):
            listed = any(entry["name"] == name for entry in scene["settings"]["variants"])
            if not listed and older(scene, variant) == "variant":
                return [f"The variant {name!r} is out of date: the scene was last baked with no variant of that name"]
            return list(_behind(scene, variant))
    except InputError:
        return []  # a variant may be baked alone, and needs nothing of the scene's bake


def _behind(scene: Manifest, variant: Manifest) -> Iterator[str]:
    if found := differences(scene, variant):
        name = variant["variant"]["name"]
        changed = ", ".join(found[:_NAMED]) + f" and {len(found) - _NAMED} more" * (len(found) > _NAMED)
        subject = {
            "variant": f"The variant {name!r} is out of date: the scene was baked without it",
            "scene": f"The scene's bake is out of date: the variant {name!r} was baked alone",
            None: f"The variant {name!r} or the scene's bake is out of date: one was baked without the other",
        }[older(scene, variant)]
        yield f"{subject} after a change to {changed}; bake everything"
