"""Open Image Denoise, through the compositor."""

import tempfile
from pathlib import Path
from typing import Any

import _cycles
import bpy
import numpy as np

from ..errors import InputError
from ..geometry.arrays import Array


def choose_denoiser(wanted: str) -> str:
    available = _cycles.with_openimagedenoise
    if wanted == "oidn" and not available:
        raise InputError('lightmaps.denoise is "oidn", but this Blender has no Open Image Denoise; use "auto"')
    return wanted if wanted != "auto" else "oidn" if available else "bilateral"


def open_image_denoise(color: Array, normal: Array) -> Array:
    """Denoise a (height, width, 3) HDR image, guided by unit normals of the same shape."""
    height, width, _ = color.shape
    scene = bpy.data.scenes.new("GI Baker denoise")
    added = [scene]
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
    try:
        # The filter takes normals only together with an albedo.
        for name, pixels in (("Image", color), ("Normal", normal), ("Albedo", np.ones_like(color))):
            source = tree.nodes.new("CompositorNodeImage")
            source.image = _image(pixels)
            added.append(source.image)
            tree.links.new(source.outputs[0], denoise.inputs[name])
        tree.links.new(denoise.outputs[0], output.inputs[0])
        render = scene.render
        render.engine, render.compositor_device = "CYCLES", "CPU"
        render.resolution_x, render.resolution_y, render.resolution_percentage = width, height, 100
        render.image_settings.file_format, render.image_settings.color_mode = "OPEN_EXR", "RGBA"
        render.image_settings.color_depth, render.image_settings.exr_codec = "32", "NONE"
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder) / "denoised.exr")
            # An operator first evaluates its context's scene, which takes a second in a level of many objects.
            with bpy.context.temp_override(scene=scene, view_layer=scene.view_layers[0]):
                bpy.ops.render.render(scene=scene.name)
            next(i for i in bpy.data.images if i.type == "RENDER_RESULT").save_render(path, scene=scene)
            result = bpy.data.images.load(path)
            added.append(result)
            result.colorspace_settings.is_data = True
            pixels = np.empty((height, width, 4), np.float32)
            result.pixels.foreach_get(pixels.ravel())
        return pixels[..., :3]
    finally:
        bpy.data.batch_remove(added)


def _image(pixels: Array) -> Any:
    height, width, _ = pixels.shape
    image = bpy.data.images.new("GI Baker denoise", width, height, float_buffer=True, is_data=True)
    image.pixels.foreach_set(np.dstack([pixels, np.ones((height, width))]).astype(np.float32).ravel())
    return image
