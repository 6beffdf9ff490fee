"""Which rays see an object, and which lamps light it."""

from typing import Any

RAYS = ("visible_diffuse", "visible_glossy", "visible_transmission", "visible_volume_scatter", "visible_shadow")


def set_link_state(collection: Any, obj: Any, state: str) -> None:
    collection.objects.link(obj)
    collection.collection_objects[len(collection.objects) - 1].light_linking.link_state = state
