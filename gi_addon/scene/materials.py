"""Convert materials to glTF with Blender's exporter."""

from pathlib import Path

import bpy

from . import nodes
from .context import switched_to
from .snapshot import Snapshot


def export_materials(snapshot: Snapshot, path: Path) -> list[str]:
    """Write a .glb with one triangle per material, in nodes named by their place in the returned list.

    Each triangle's UV maps are the default one and then its material's `Surface.uv_maps`.
    """
    level = snapshot.level
    meshes = {instance.mesh for instance in level.instances if instance.mode != "hidden"}
    names = sorted({name for mesh in meshes for name in level.meshes[mesh].materials if name})
    added = []
    for number, name in enumerate(names):
        mesh = bpy.data.meshes.new("carrier")
        mesh.from_pydata([(0, 0, 0), (1, 0, 0), (0, 1, 0)], [], [(0, 1, 2)])
        for uv_map in ("GI Baker default", *level.surfaces[name].uv_maps):
            mesh.uv_layers.new(name=uv_map)
        material = _exportable(snapshot.materials[name])
        mesh.materials.append(material)
        carrier = bpy.data.objects.new("carrier", mesh)
        carrier["gi_material"] = number
        added += [carrier, mesh, material]
    try:
        export_gltf(added[::3], path, export_animations=False, export_extras=True)
    finally:
        bpy.data.batch_remove(added)
    return names


def export_gltf(objects: list[bpy.types.Object], path: Path, **options: object) -> None:
    """These objects alone."""
    home, scene = bpy.context.window.scene, bpy.data.scenes.new("GI Baker export")
    scene.frame_current, scene.render.fps = home.frame_current, home.render.fps
    for obj in objects:
        scene.collection.objects.link(obj)
    try:
        with switched_to(scene):
            bpy.ops.export_scene.gltf(filepath=str(path), export_format="GLB", use_active_scene=True, **options)
    finally:
        bpy.data.scenes.remove(scene)


def _exportable(original: bpy.types.Material) -> bpy.types.Material:
    """A copy in which a Diffuse BSDF, whose colour the exporter would drop, is a Principled one."""
    material = original.copy()
    used = [node for node in nodes.used_nodes(material) if node.id_data == material.node_tree]
    diffuse = next((node for node in used if node.type == "BSDF_DIFFUSE"), None)
    if diffuse and not any(node.type == "BSDF_PRINCIPLED" for node in used):
        tree = material.node_tree
        principled = tree.nodes.new("ShaderNodeBsdfPrincipled")
        principled.inputs["Base Color"].default_value = diffuse.inputs["Color"].default_value
        principled.inputs["Roughness"].default_value = 1
        for old, new in (("Color", "Base Color"), ("Normal", "Normal")):
            for link in diffuse.inputs[old].links:
                tree.links.new(link.from_socket, principled.inputs[new])
        for socket in [link.to_socket for link in diffuse.outputs[0].links]:
            tree.links.new(principled.outputs[0], socket)
    return material
