"""Which rays see an object, and which lamps light it."""

import bpy

RAYS = ("visible_diffuse", "visible_glossy", "visible_transmission", "visible_volume_scatter", "visible_shadow")


def set_link_state(collection: bpy.types.Collection, obj: bpy.types.Object, state: str) -> None:
    collection.objects.link(obj)
    collection.collection_objects[len(collection.objects) - 1].light_linking.link_state = state
