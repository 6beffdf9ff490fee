"""Against Smart UV Project and Blender's own bake object by object, at equal texels and paths."""

import time
from pathlib import Path

import bpy
import numpy as np

from gi_addon.cycles.devices import Device, choose_device
from gi_addon.cycles.render_settings import neutralise, set_bounces
from gi_addon.geometry.triangles import areas, signed_areas
from gi_addon.scene.meshes import read, read_triangles
from gi_addon.settings.schema import BakeSettings

from . import generated
from .common import OUT, arguments, scene_path, table, timed_bake

SAMPLES, BOUNCES = 16, 4


def bake_per_object(path: Path, texels: int, device: Device) -> tuple[int, float, float]:
    """Texels baked, seconds in the bake operator, and seconds in all. Each object gets texels by its area."""
    began = time.perf_counter()
    bpy.ops.wm.open_mainfile(filepath=str(path))
    scene = bpy.context.scene
    scene.render.engine = "CYCLES"
    neutralise(scene, bpy.context.view_layer, device)
    set_bounces(scene, BOUNCES)
    scene.cycles.samples = SAMPLES
    objects = [obj for obj in scene.objects if obj.type == "MESH" and not obj.hide_render]
    surface = [areas(read_triangles(o.data)[2] @ np.array(o.matrix_world)[:3, :3].T).sum() for o in objects]
    baked, tracing = 0, 0.0
    for obj, share in zip(objects, np.array(surface) / sum(surface), strict=True):
        bpy.ops.object.select_all(action="DESELECT")
        obj.hide_set(False)
        obj.select_set(True)
        bpy.context.view_layer.objects.active = obj
        obj.data.uv_layers.active = obj.data.uv_layers.get("Lightmap") or obj.data.uv_layers.new(name="Lightmap")
        bpy.ops.object.mode_set(mode="EDIT")
        bpy.ops.mesh.select_all(action="SELECT")
        bpy.ops.uv.smart_project(island_margin=0.01)
        bpy.ops.object.mode_set(mode="OBJECT")
        uv = read(obj.data.uv_layers["Lightmap"].uv, "vector", np.float32, 2)[read_triangles(obj.data)[0]]
        side = max(round(np.sqrt(texels * share / np.abs(signed_areas(uv)).sum())), 2)
        image = bpy.data.images.new(obj.name, side, side, alpha=True, float_buffer=True)
        image.pixels.foreach_set(np.zeros(4 * side * side, np.float32))
        if not any(obj.data.materials):
            obj.data.materials.clear()
            obj.data.materials.append(bpy.data.materials.new("Default"))
        for material in filter(None, (slot.material for slot in obj.material_slots)):
            material.use_nodes = True
            nodes = material.node_tree.nodes
            target = nodes.active = nodes.get("Target") or nodes.new("ShaderNodeTexImage")
            target.name, target.image, target.select = "Target", image, True
        start = time.perf_counter()
        bpy.ops.object.bake(type="DIFFUSE", pass_filter={"DIRECT", "INDIRECT"}, margin=0, use_clear=False)
        tracing += time.perf_counter() - start
        baked += int((np.array(image.pixels)[3::4] > 0).sum())
    return baked, tracing, time.perf_counter() - began


def compare(path: Path, title: str, density: float, device: str) -> None:
    settings = {
        "bake": {"samples": SAMPLES, "bounces": BOUNCES, "device": device},
        "lightmaps.texels_per_meter": density,
    }
    manifest, whole = timed_bake(path, "per_object", settings)
    stats = manifest["stats"]
    texels, tracing, total = bake_per_object(path, stats["texels"], choose_device(BakeSettings(device=device)))
    rows = [
        ("Blender, object by object", texels, tracing, total),
        ("GI Baker, with denoising and stitching", stats["texels"], stats["seconds"]["trace"], whole),
        ("Ratio", texels / stats["texels"], tracing / stats["seconds"]["trace"], total / whole),
    ]
    table(
        f"{title}, {SAMPLES} paths a texel, on {stats['device']}",
        ("", "Texels", "Tracing, s", "Whole process, s"),
        rows,
    )


def main() -> None:
    parser = arguments(__doc__, device="cpu")
    parser.add_argument("level", choices=("props", "race_track"))
    parser.add_argument("--count", type=int, default=400, help="of the props, which are generated and all different")
    options = parser.parse_args()
    if options.level == "props":
        compare(generated.props(options.count, OUT / "props.blend"), f"{options.count} props", 8, options.device)
    else:
        compare(scene_path("race_track"), "Race track", 1.5, options.device)


if __name__ == "__main__":
    main()
