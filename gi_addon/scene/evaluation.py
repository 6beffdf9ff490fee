"""Evaluate a scene as a render does, which `evaluated_depsgraph_get` does not."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import bpy

T = TypeVar("T")


def with_render_depsgraph(
    scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer, visit: Callable[[bpy.types.Depsgraph], T]
) -> T:
    """Call `visit` from inside a render engine. This changes render settings, so use it on a copy."""
    results: list[T] = []
    errors: list[BaseException] = []

    class Reader(bpy.types.RenderEngine):
        bl_idname = "GI_BAKER_READER"
        bl_label = "GI Baker"
        bl_use_shading_nodes_custom = False

        def render(self, depsgraph: bpy.types.Depsgraph) -> None:
            try:
                results.append(visit(depsgraph))
            except BaseException as error:  # Blender would print it and carry on
                errors.append(error)

    # A mesh in Edit Mode has no arrays to read.
    for obj in view_layer.objects:
        if obj.mode == "EDIT":
            obj.hide_viewport = False
            view_layer.objects.active = obj
            bpy.ops.object.mode_set(mode="OBJECT")
    render = scene.render
    render.use_compositing = render.use_sequencer = render.use_freestyle = False
    render.use_border = render.use_multiview = render.use_render_cache = False
    render.resolution_percentage = 1 if min(render.resolution_x, render.resolution_y) >= 100 else 100
    for layer in scene.view_layers:
        layer.use = layer == view_layer
    if scene.camera is None:
        scene.camera = bpy.data.objects.new("GI Baker", bpy.data.cameras.new("GI Baker"))
    bpy.utils.register_class(Reader)
    try:
        render.engine = Reader.bl_idname
        bpy.ops.render.render(scene=scene.name, layer=view_layer.name)
    finally:
        render.engine = "CYCLES"
        bpy.utils.unregister_class(Reader)
    if errors:
        raise errors[0]
    return results[0]


@contextmanager
def evaluated_alone(scene: bpy.types.Scene, objects: Iterable[bpy.types.Object]) -> Iterator[bpy.types.Depsgraph]:
    """A dependency graph of these objects alone, hidden or not. For a copy of the file: it unhides them."""
    helper = bpy.data.scenes.new("GI Baker helpers")
    helper.frame_current = scene.frame_current
    try:
        for obj in objects:
            helper.collection.objects.link(obj)
            obj.hide_viewport = False
        helper.view_layers[0].update()
        yield helper.view_layers[0].depsgraph
    finally:
        bpy.data.scenes.remove(helper)
