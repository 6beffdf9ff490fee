"""Write a bake's images and scene.glb, and describe them for the manifest."""

from pathlib import Path
from typing import Any

import numpy as np

from ..atlas.classes import without_shear
from ..basis import LAYERS
from ..basis.field import Field
from ..geometry.arrays import Array, unit
from ..geometry.level import Instance
from ..geometry.mesh import Mesh
from ..lightmaps.clustering import block_layout, cluster_order
from ..lightmaps.pixels import first_pixels
from ..probes.cloud import Cloud
from ..probes.volume import Volume
from ..store.exr import write_exr
from ..store.folder import image_name
from ..store.probes import write_cloud, write_volume
from ..store.scene_file import SceneFile
from .plan import Plan
from .vertex_light import VertexGroup

Entries = list[dict[str, Any]]


def write_atlases(plan: Plan, field: Field, scene: SceneFile, folder: Path) -> dict[str, Any]:
    layout, starts = plan.layout, first_pixels(plan.layout.sizes)
    atlases = [
        _write_layers(plan, field, slice(starts[number], starts[number + 1]), size, number, folder)
        for number, size in enumerate(layout.sizes)
    ]
    for number, atlas in enumerate(atlases if "repaired" in field else ()):
        atlas["repaired"] = image_name(number, "repaired")
        mask = field["repaired"][starts[number] : starts[number + 1]].reshape(*layout.sizes[number][::-1], 1)
        write_exr(folder / atlas["repaired"], mask, ("Y",))
    parts = dict.fromkeys(placement.part for placement in layout.placements)
    meshes = {part: scene.add_mesh(scene.add_geometry(part.mesh, part.uv / part.size)) for part in parts}
    instances = []
    for placement in layout.placements:
        rectangle = np.array([placement.part.size, placement.offset]) / layout.sizes[placement.atlas]
        entry = _add_node(scene, plan.level.instances[placement.instance], meshes[placement.part], placement.matrix)
        instances.append(entry | {"atlas": placement.atlas, "scale_offset": rectangle.ravel().tolist()})
    return {"atlases": atlases, "instances": instances}


def write_vertices(
    plan: Plan, groups: list[VertexGroup], field: Field, scene: SceneFile, folder: Path
) -> dict[str, Any]:
    if not groups:
        return {"vertex_lightmap": None, "vertex_instances": []}
    light = field["light"]
    # BC6H's error is relative, so likeness is judged on logarithms.
    features = np.log(light + 1e-3 * light.mean() + 1e-12)
    if "light_lateral" in field:
        features = np.hstack(
            [features, unit(field["light_lateral"].sum(axis=1) + field["normal"] * light.sum(1)[:, None])]
        )
    size, texel, vertex_at = block_layout(cluster_order(features))

    geometries = {mesh: scene.add_geometry(mesh) for mesh in dict.fromkeys(group.mesh for group in groups)}
    instances, start = [], 0
    for group in groups:
        for number, matrix in group.copies:
            rows = start + group.vertex.ravel()
            mesh = scene.add_vertex_lit_mesh(geometries[group.mesh], light[rows], texel[rows])
            instances.append(_add_node(scene, plan.level.instances[number], mesh, matrix))
            start += len(group.first)
    return {
        "vertex_lightmap": _write_layers(plan, field, vertex_at, size, "vertex", folder),
        "vertex_instances": instances,
    }


def write_probe_lit(plan: Plan, scene: SceneFile) -> Entries:
    meshes: dict[Mesh, int] = {}
    entries = []
    for instance in plan.level.instances:
        if instance.mode == "probe" or (instance.baked and not plan.settings.lightmaps.enabled):
            mesh, matrix = without_shear(plan.level.meshes[instance.mesh], instance.matrix)
            if mesh not in meshes:
                meshes[mesh] = scene.add_mesh(scene.add_geometry(mesh))
            entries.append(_add_node(scene, instance, meshes[mesh], matrix))
    return entries


def write_probes(plan: Plan, volumes: list[Volume], clouds: list[Cloud], folder: Path) -> dict[str, Entries]:
    def described(write: Any, baked: list[Any], sources: list[Any]) -> Entries:
        return [
            write(probes, folder, number) | {"object": source.object, "direct": source.entry.direct}
            for number, (probes, source) in enumerate(zip(baked, sources, strict=True))
        ]

    sources = plan.sources
    return {
        "volumes": described(write_volume, volumes, sources.volumes),
        "probes": described(write_cloud, clouds, sources.clouds),
    }


def describe_lamps(plan: Plan) -> Entries:
    return [
        {
            "name": lamp.name,
            "type": lamp.kind.lower(),
            "mode": plan.lamp_mode(lamp),
            "channel": plan.channels.get(lamp.source),
            "position": lamp.matrix[:3, 3].tolist(),
            "direction": unit(-lamp.matrix[:3, 2]).tolist(),
            "color": list(lamp.color),
            "power": lamp.power,
            "radius": lamp.radius,
            "spot_angle": lamp.spot_angle,
            "spot_blend": lamp.spot_blend,
        }
        for lamp in plan.level.lamps
    ]


def _add_node(scene: SceneFile, instance: Instance, mesh: int, matrix: Array) -> dict[str, Any]:
    entry = {"name": instance.name, "node": scene.add_node(instance.name, mesh, matrix)}
    entry |= {"object": instance.owner, "source": instance.source}
    return entry | {"lod_group": instance.lod_group, "lod": instance.lod_level} if instance.lod_group else entry


def _write_layers(
    plan: Plan, field: Field, rows: Array | slice, size: tuple[int, int], sheet: int | str, folder: Path
) -> dict[str, Any]:
    own = {name: values[rows] for name, values in field.items()}
    for name in plan.layers:
        image = LAYERS[name].encode(own).reshape(size[1], size[0], -1)
        write_exr(folder / image_name(sheet, name), image, LAYERS[name].CHANNELS)
    return {"size": list(size), "layers": {name: image_name(sheet, name) for name in plan.layers}}
