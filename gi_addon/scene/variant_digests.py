"""Digests of the scene and of each variant, by which one variant's bake tells whether another's is out of date."""

from collections.abc import Sequence

import bpy

from ..settings.variants import Variant
from ..util.memo import digest
from .fingerprint import Fingerprinter


def variant_digests(
    scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer, variants: Sequence[Variant]
) -> dict[str, str]:
    """By name, with "" for the scene. Call it before anything changes the file."""
    if not variants:
        return {}
    printer, choices = Fingerprinter(), {"": None} | {variant.name: variant for variant in variants}
    prints = {name: printer.take(scene, view_layer, chosen) for name, chosen in choices.items()}
    assigned = {
        name: {m for entry in own["objects"].values() for m in entry["materials"]} for name, own in prints.items()
    }
    digests = {}
    for name, own in prints.items():
        # A material on no variant's objects may still reach this one, through an instance or a modifier.
        foreign = set().union(*assigned.values()) - assigned[name]
        materials = sorted(item for item in own["materials"].items() if item[0] not in foreign)
        digests[name] = digest(sorted(own["objects"].items()), materials, own["world"])
    return digests
