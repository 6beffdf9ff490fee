"""Open Image Denoise, through the compositor."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import _cycles
import bpy
import numpy as np

from ..errors import InputError
from ..scene.context import switched_to
from ..util.arrays import Array


def choose_denoiser(wanted: str) -> str:
    available = _cycles.with_openimagedenoise
    if wanted == "oidn" and not available:
        raise InputError('lightmaps.denoise is "oidn", but this Blender has no Open Image Denoise; use "auto"')
    return wanted if wanted != "auto" else "oidn" if available else "bilateral"


@contextmanager
def open_image_denoise() -> Iterator[Callable[[Array, Array], Array]]:
    """A filter of (height, width, 3) HDR images, guided by unit normals of the same shape."""
    scene = bpy.data.scenes.new("GI Baker denoise")
    # Removing anything searches the whole file, so all of it goes at the end.
    added = [scene]
    sources, render = _compositor(scene, added), scene.render
    render.engine, render.compositor_device, render.resolution_percentage = "CYCLES", "CPU", 100
    render.image_settings.file_format, render.image_settings.color_mode = "OPEN_EXR", "RGBA"
    render.image_settings.color_depth, render.image_settings.exr_codec = "32", "NONE"

    def denoise(color: Array, normal: Array) -> Array:
        render.resolution_y, render.resolution_x, _ = color.shape
        # The filter takes normals only together with an albedo.
        images = [_image(pixels) for pixels in (color, normal, np.ones_like(color))]
        added.extend(images)
        for source, image in zip(sources, images, strict=True):
            source.image = image
        bpy.ops.render.render(scene=scene.name)
        next(i for i in bpy.data.images if i.type == "RENDER_RESULT").save_render(path, scene=scene)
        added.append(result := bpy.data.images.load(path))
        result.colorspace_settings.is_data = True
        pixels = np.empty((*color.shape[:2], 4), np.float32)
        result.pixels.foreach_get(pixels.ravel())
        for image in (*images, result):
            image.buffers_free()
        return pixels[..., :3]

    try:
        # An operator first evaluates its context's scene, which takes a second in a level of many objects.
        with tempfile.TemporaryDirectory() as folder, switched_to(scene):
            path = str(Path(folder) / "denoised.exr")
            yield denoise
    finally:
        bpy.data.batch_remove(added)


def _compositor(scene: bpy.types.Scene, added: list[bpy.types.ID]) -> list[bpy.types.Node]:
    """Make the scene's output a Denoise node. Returns the image nodes of its colour, normal and albedo."""
    if bpy.app.version >= (5, 0):
        tree = scene.compositing_node_group = bpy.data.node_groups.new("GI Baker denoise", "CompositorNodeTree")
        tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
        output, denoise = tree.nodes.new("NodeGroupOutput"), tree.nodes.new("CompositorNodeDenoise")
        denoise.inputs["Prefilter"].default_value = "None"
        denoise.inputs["Quality"].default_value = "Balanced"
        added.append(tree)
    else:
        scene.use_nodes = True
        tree = scene.node_tree
        tree.nodes.clear()
        output, denoise = tree.nodes.new("CompositorNodeComposite"), tree.nodes.new("CompositorNodeDenoise")
        denoise.prefilter = "NONE"
    tree.links.new(denoise.outputs[0], output.inputs[0])
    sources = [tree.nodes.new("CompositorNodeImage") for _ in range(3)]
    for source, name in zip(sources, ("Image", "Normal", "Albedo"), strict=True):
        tree.links.new(source.outputs[0], denoise.inputs[name])
    return sources


def _image(pixels: Array) -> bpy.types.Image:
    height, width, _ = pixels.shape
    image = bpy.data.images.new("GI Baker denoise", width, height, float_buffer=True, is_data=True)
    image.pixels.foreach_set(np.dstack([pixels, np.ones((height, width))]).astype(np.float32).ravel())
    return image
