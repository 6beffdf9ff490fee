"""The light meter: one white triangle per question, each baked to its own pixel."""

import zlib
from collections.abc import Sequence
from functools import cache
from typing import Literal

import bpy
import numpy as np

from ..errors import BakeError
from ..geometry.patches import Patches
from ..scene.context import switched_to
from ..transport.request import Quantity
from ..util.arrays import Array, combine, dot, flatten_onto, length, perpendicular, slices, unit
from ..util.threads import in_threads
from .linking import RAYS, set_link_state

# In pixels from a pixel's centre. The triangle holds the whole pixel, so Cycles' anti-aliasing spreads
# the paths over the patch. It overlaps only later pixels, whose own triangles are drawn over it.
_CORNERS = np.array([[-0.5, -0.5], [1.5, -0.5], [-0.5, 1.5]], np.float32)
_NAME = "GI Baker meter"
_WIDTH = 512  # of the meter's image; a request's noise depends on it
_ABOVE_HORIZON = 0.002  # at exactly 90°, rounding decides whether Cycles lights a lobe at all
_PASSES: dict[str, dict[str, object]] = {
    "direct": {"type": "DIFFUSE", "pass_filter": {"DIRECT"}},
    "indirect": {"type": "DIFFUSE", "pass_filter": {"INDIRECT"}},
    "light": {"type": "DIFFUSE", "pass_filter": {"DIRECT", "INDIRECT"}},
    "ao": {"type": "AO"},
    "environment": {"type": "ENVIRONMENT"},  # the world's radiance, in the direction of a patch's position
}

Links = Sequence[tuple[bpy.types.Collection, str]]  # light-linking collections, and the meter's state in each


class Meter:
    """It adds objects to the scene for good, so make it after the scene has been read."""

    def __init__(self, scene: bpy.types.Scene) -> None:
        self._scene = scene
        material, (normal, white, output, target) = _material("Attribute", "BsdfDiffuse")
        material.cycles.use_bump_map_correction = False
        tree = material.node_tree
        normal.attribute_name = "lobe"
        white.inputs["Color"].default_value = (1, 1, 1, 1)
        tree.links.new(normal.outputs["Vector"], white.inputs["Normal"])
        tree.links.new(white.outputs[0], output.inputs["Surface"])
        # These stay, since adding or removing any of them makes Blender relate all of the level's objects anew.
        self._image = target.image = bpy.data.images.new(_NAME, 1, 1, alpha=True, float_buffer=True, is_data=True)
        self._mesh = bpy.data.meshes.new(_NAME)
        self._mesh.materials.append(material)
        # With a second user the mesh gets a BVH of its own, which rays skip whole.
        for _ in range(2):
            self._object = bpy.data.objects.new(_NAME, self._mesh)
            scene.collection.objects.link(self._object)
            for ray in RAYS:
                setattr(self._object, ray, False)

    def measure(
        self,
        patches: Patches,
        lobes: Array,
        quantity: Quantity | Literal["environment"],
        samples: int,
        links: Links = (),
        salt: str = "",
    ) -> Array:
        """(n, 3) means over the patches of "direct", "indirect" or all "light" as B = irradiance / π, or of "ao".

        Each is weighted by the cosine about its unit (n, 3) lobe, clipped at the patch's horizon.
        The same questions with the same `salt` always get the same answers.
        """
        scene = self._scene
        scene.cycles.samples = samples
        scene.cycles.seed = zlib.crc32(patches.position.tobytes(), zlib.crc32(salt.encode())) >> 1
        width = min(_WIDTH, len(patches))
        height = -(-len(patches) // width)
        pixels = np.full((width * height, 4), -1, np.float32)
        self._image.scale(width, height)
        self._image.pixels.foreach_set(pixels.ravel())
        _fill(self._mesh, patches, lobes, width, height, _jitter_span())
        for collection, state in links:
            set_link_state(collection, self._object, state)
        try:
            _bake(self._object, **_PASSES[quantity])
        except RuntimeError as error:
            advice = '; try bake.device = "cpu"' if scene.cycles.device == "GPU" else ""
            raise BakeError(f"Cycles failed: {' '.join(str(error).split())}{advice}") from error
        finally:
            self._mesh.clear_geometry()
            for collection, _ in links:
                collection.objects.unlink(self._object)
        self._image.pixels.foreach_get(pixels.ravel())
        values = pixels[: len(patches), :3]
        if (values == -1).any():
            raise BakeError("Cycles stopped before it had measured every point")
        return np.clip(np.nan_to_num(values), 0, 1e12)


@cache
def _jitter_span() -> float:
    """How much of a pixel's width Cycles' anti-aliasing covers: half until a 5.2 patch release, then all.

    Fixes get backported, so this is measured: the mean of x² + y² over a square of side s is s² / 6.
    """
    up = np.array([(0.0, 0, 1)])
    mesh = bpy.data.meshes.new("GI Baker probe")
    _fill(mesh, Patches(np.zeros((1, 3)), up, np.eye(3)[None, :2]), up, 1, 1, span=1)
    scene, probe = bpy.data.scenes.new("GI Baker probe"), bpy.data.objects.new("GI Baker probe", mesh)
    scene.collection.objects.link(probe)
    scene.render.engine, scene.cycles.samples, scene.cycles.use_adaptive_sampling = "CYCLES", 256, False
    material, (place, square, output, target) = _material("NewGeometry", "VectorMath")
    mesh.materials.append(material)
    square.operation = "DOT_PRODUCT"
    for socket in square.inputs[:2]:
        material.node_tree.links.new(place.outputs["Position"], socket)
    material.node_tree.links.new(square.outputs["Value"], output.inputs["Surface"])
    target.image = image = bpy.data.images.new("GI Baker probe", 1, 1, float_buffer=True, is_data=True)
    with switched_to(scene):
        _bake(probe, type="EMIT")
    span = round(2 * float(np.sqrt(6 * image.pixels[0]))) / 2
    bpy.data.batch_remove([probe, mesh, material, image, scene])
    return span or 1


def _material(*kinds: str) -> tuple[bpy.types.Material, list[bpy.types.Node]]:
    """A material with these nodes, then an output, then the image node that a bake writes to."""
    material = bpy.data.materials.new(_NAME)
    material.use_nodes = True
    tree = material.node_tree
    tree.nodes.clear()
    nodes = [tree.nodes.new(f"ShaderNode{kind}") for kind in (*kinds, "OutputMaterial", "TexImage")]
    nodes[-1].select, tree.nodes.active = True, nodes[-1]
    return material, nodes


def _bake(obj: bpy.types.Object, **what: object) -> None:
    view_layer = bpy.context.view_layer
    view_layer.update()
    # A real selection, since a context override is not safe beside other threads: see scene/context.py.
    for other in {*bpy.context.selected_objects} ^ {obj}:
        other.select_set(other == obj)
    view_layer.objects.active = obj
    bpy.ops.object.bake(
        margin=0,
        use_clear=False,
        use_selected_to_active=False,
        target="IMAGE_TEXTURES",
        save_mode="INTERNAL",
        **what,
    )


def _sides(patches: Patches) -> Array:
    """The patches' (n, 2, 3) sides: anticlockwise, and long enough to survive rounding."""
    normal = patches.normal
    least = np.abs(patches.position).max(axis=1) * 8e-6 + 2e-5
    u, v = flatten_onto(patches.axes[:, 0], normal), patches.axes[:, 1]
    along = np.where(length(u)[:, None] > 0, unit(u), perpendicular(normal))
    across = np.cross(normal, along)
    rise = dot(v, across)
    v = along * (dot(v, along) * np.sign(rise))[:, None] + across * np.maximum(np.abs(rise), least)[:, None]
    return np.stack([along * np.maximum(length(u), least)[:, None], v], axis=1)


def _triangles(patches: Patches, lobes: Array, span: float) -> tuple[Array, Array]:
    """(n, 3, 3) corners in centred space, and the (n, 3) lobes, raised above each triangle's horizon."""
    corners = (patches.position[:, None] + combine(_CORNERS / span, _sides(patches))).astype(np.float32)
    facing = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    return corners, unit(lobes + facing * np.maximum(_ABOVE_HORIZON - dot(lobes, facing), 0)[:, None])


def _fill(mesh: bpy.types.Mesh, patches: Patches, lobes: Array, width: int, height: int, span: float) -> None:
    """Give an empty mesh a triangle for each patch."""
    count = len(patches)
    corners, raised, uv = (np.empty((count, *shape), np.float32) for shape in ((3, 3), (3,), (3, 2)))

    def work(rows: slice) -> None:
        corners[rows], raised[rows] = _triangles(patches.take(rows), lobes[rows], span)
        row, column = np.divmod(np.arange(rows.start, rows.stop), width)
        uv[rows] = (np.stack([column, row], axis=1)[:, None] + 0.5 + _CORNERS) / (width, height)

    in_threads(work, slices(count, 2**15))
    index = np.arange(3 * count, dtype=np.intc)

    for elements in (mesh.vertices, mesh.edges, mesh.loops):
        elements.add(3 * count)
    mesh.polygons.add(count)
    mesh.polygons.foreach_set("loop_start", index[::3].copy())
    attributes = mesh.attributes
    attributes["position"].data.foreach_set("vector", corners.ravel())
    attributes[".corner_vert"].data.foreach_set("value", index)
    attributes[".corner_edge"].data.foreach_set("value", index)
    attributes[".edge_verts"].data.foreach_set("value", index.reshape(-1, 3)[:, [0, 1, 1, 2, 2, 0]].ravel())
    attributes.new("pixel", "FLOAT2", "CORNER").data.foreach_set("vector", uv.ravel())
    attributes.new("lobe", "FLOAT_VECTOR", "FACE").data.foreach_set("vector", raised.ravel())
    mesh.uv_layers.active_index = 0
    # shade_flat() takes as long as all the rest.
    attributes.new("sharp_face", "BOOLEAN", "FACE").data.foreach_set("value", np.ones(count, bool))
    mesh.update()
