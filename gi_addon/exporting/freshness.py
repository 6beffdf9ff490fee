"""Notes on light that may not be that of the scene: partial and relit bakes, and variants that are out of date."""

from collections.abc import Iterator
from pathlib import Path

from ..errors import InputError
from ..store.reader import BakeFolder
from ..store.records import Manifest
from ..store.variants import differences, older, scene_folder

_NAMED = 3  # of the differences; a note counts the rest


def freshness_notes(folder: BakeFolder) -> list[str]:
    """For the folder of a scene, with its variants, or for that of a variant."""
    manifest, baked = folder.manifest, folder.baked_variants()
    notes = list(_kept_light("The bake", manifest))
    for name in (record.name for record in manifest.variants):
        if name not in baked:
            notes.append(f"The variant {name!r} has never been baked, so it is missing; bake it")
            continue
        try:
            variant = BakeFolder(baked[name]).manifest
        except InputError as error:
            notes.append(f"The variant {name!r} cannot be read: {error}")
        else:
            notes += [*_kept_light(f"The variant {name!r}", variant), *_out_of_date(manifest, variant, name)]
    if manifest.variant and (above := scene_folder(folder.path)):
        notes += _beside_scene(above, manifest, manifest.variant.name)
    return notes


def _kept_light(subject: str, manifest: Manifest) -> Iterator[str]:
    if manifest.partial:
        yield f"{subject} is partial: some of its light was kept from an earlier bake; bake everything"
    if manifest.relit:
        yield (
            f"{subject} is relit, but only in its transfer volumes: lightmaps, other probes and lamps were not relit, "
            "and are as they were baked"
        )


def _beside_scene(folder: Path, variant: Manifest, name: str) -> list[str]:
    try:
        scene = BakeFolder(folder).manifest
    except InputError:
        return []  # a variant may be baked alone, and needs nothing of the scene's bake
    listed = any(entry["name"] == name for entry in scene.settings["variants"])
    if not listed and older(scene, variant) == "variant":
        return [f"The variant {name!r} is out of date: the scene was last baked with no variant of that name"]
    return list(_out_of_date(scene, variant, name))


def _out_of_date(scene: Manifest, variant: Manifest, name: str) -> Iterator[str]:
    if found := differences(scene, variant):
        changed = ", ".join(found[:_NAMED]) + f" and {len(found) - _NAMED} more" * (len(found) > _NAMED)
        subject = {
            "variant": f"The variant {name!r} is out of date: the scene was baked without it",
            "scene": f"The scene's bake is out of date: the variant {name!r} was baked alone",
            None: f"The variant {name!r} or the scene's bake is out of date: one was baked without the other",
        }[older(scene, variant)]
        yield f"{subject} after a change to {changed}; bake everything"
