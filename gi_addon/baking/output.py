"""Write a bake's images and scene.glb, and describe them for the manifest."""

from collections.abc import Callable, Container
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..atlas.classes import without_shear
from ..dynamic.occlusion import Prop
from ..encodings.layers import LAYERS
from ..encodings.layers.field import Field
from ..geometry.level import Instance
from ..geometry.mesh import Mesh
from ..lightmaps.clustering import block_layout, cluster_order
from ..lightmaps.pixels import first_pixels
from ..lightmaps.samples import SamplePoints
from ..probes.cloud import Cloud
from ..probes.volume import Volume
from ..scene.characters import Character, export_character
from ..store.exr import write_exr
from ..store.folder import image_name, probes_name
from ..store.occluders import write_prop
from ..store.probes import write_cloud, write_volume
from ..store.scene_file import SceneFile
from ..util.arrays import Array, unit
from .partial import PreviousBake
from .plan import Plan
from .vertex_light import VertexGroup, vertex_groups, vertex_sites

Entries = list[dict[str, Any]]
VertexOrder = tuple[tuple[int, int], Array, Array]  # the sheet's size, each vertex's texel, and each texel's vertex


def write_atlases(
    plan: Plan, field: Field, scene: SceneFile, folder: Path, kept: PreviousBake | None = None
) -> dict[str, Any]:
    layout, starts = plan.layout, first_pixels(plan.layout.sizes)

    def encoded(number: int, layer: str) -> Array:
        rows = slice(starts[number], starts[number + 1])
        pixels = _encoded({name: values[rows] for name, values in field.items()}, layer, rows.stop - rows.start)
        if kept and any(p.atlas == number and p.instance in kept.instances for p in layout.placements):
            kept.restore(number, layer, pixels := pixels.copy())
        return pixels

    atlases = [_write_layers(plan, partial(encoded, n), size, n, folder) for n, size in enumerate(layout.sizes)]
    for number, atlas in enumerate(atlases if "repaired" in field else ()):
        atlas["repaired"] = image_name(number, "repaired")
        mask = field["repaired"][starts[number] : starts[number + 1]].reshape(*layout.sizes[number][::-1], 1)
        write_exr(folder / atlas["repaired"], mask, ("Y",))
    parts = dict.fromkeys(placement.part for placement in layout.placements)
    meshes = {part: scene.add_mesh(scene.add_geometry(part.mesh, part.uv / part.size)) for part in parts}
    instances = []
    for placement in layout.placements:
        rectangle = np.array([placement.part.size, placement.offset]) / layout.sizes[placement.atlas]
        instance = plan.level.instances[placement.instance]
        entry = _add_node(plan, scene, instance, meshes[placement.part], placement.matrix)
        instances.append(entry | {"atlas": placement.atlas, "scale_offset": rectangle.ravel().tolist()})
    return {"atlases": atlases, "instances": instances, "layout": layout.digest}


def write_vertices(
    plan: Plan,
    groups: list[VertexGroup],
    field: Field,
    scene: SceneFile,
    folder: Path,
    kept: PreviousBake | None = None,
    order: VertexOrder | None = None,
) -> dict[str, Any]:
    """The field has the rows of the first groups. Those after them are `kept`. By default, light decides the order."""
    if not groups:
        return {"vertex_lightmap": None, "vertex_instances": []}
    old = [vertex_sites(plan, group, 1e-3) for group in groups if kept and group.copies[0][0] in kept.instances]

    @cache
    def encoded(layer: str) -> Array:
        values = _encoded(field, layer, 0)
        if kept and old:
            sites = SamplePoints.join(old)
            return np.vstack([values, kept.read(layer, sites, np.ones(len(sites), bool), "vertices")])
        return values

    light = encoded("irradiance")
    order = order or (fixed_order(plan, groups) if plan.shared else _clustered(light, {} if old else field))
    size, texel, vertex_at = order
    geometries = {mesh: scene.add_geometry(mesh) for mesh in dict.fromkeys(group.mesh for group in groups)}
    instances, start = [], 0
    for group in groups:
        for number, matrix in group.copies:
            rows = start + group.vertex.ravel()
            mesh = scene.add_vertex_lit_mesh(geometries[group.mesh], light[rows], texel[rows])
            instances.append(_add_node(plan, scene, plan.level.instances[number], mesh, matrix))
            start += len(group.first)
    sheet = _write_layers(plan, lambda layer: encoded(layer)[vertex_at], size, "vertex", folder)
    return {"vertex_lightmap": sheet, "vertex_instances": instances}


def _clustered(light: Array, field: Field) -> VertexOrder:
    # BC6H's error is relative, so likeness is judged on logarithms.
    features = np.log(light + 1e-3 * light.mean() + 1e-12)
    if "light_lateral" in field:
        towards = unit(field["light_lateral"].sum(axis=1) + field["normal"] * light.sum(1)[:, None])
        features = np.hstack([features, towards])
    return block_layout(cluster_order(features))


def fixed_order(plan: Plan, groups: list[VertexGroup]) -> VertexOrder:
    """An order that does not depend on light. Each vertex has the same texel in every variant."""
    whole = plan.shared or plan.snapshot
    starts, count = {}, 0
    for group in vertex_groups(replace(plan, snapshot=whole)) if plan.shared else groups:
        for number, _ in group.copies:
            starts[whole.level.instances[number].name], count = count, count + len(group.first)
    size, texel, _ = block_layout(np.arange(count))
    names = [(plan.level.instances[number].name, len(group.first)) for group in groups for number, _ in group.copies]
    texel = np.concatenate([texel[starts[name] :][:vertices] for name, vertices in names])
    vertex_at = np.zeros(size[0] * size[1], int)
    vertex_at[texel] = np.arange(len(texel))
    return size, texel, vertex_at


def write_probe_lit(plan: Plan, scene: SceneFile, lit: Container[str] = ()) -> Entries:
    """With lightmaps off, that is all but the instances that are `lit` by those of an earlier bake."""
    meshes: dict[Mesh, int] = {}
    entries = []
    for instance in plan.level.instances:
        unlit = instance.baked and not plan.settings.lightmaps.enabled and instance.name not in lit
        if instance.mode == "probe" or unlit:
            mesh, matrix = without_shear(plan.level.meshes[instance.mesh], instance.matrix)
            if mesh not in meshes:
                meshes[mesh] = scene.add_mesh(scene.add_geometry(mesh))
            entries.append(_add_node(plan, scene, instance, meshes[mesh], matrix))
    return entries


def write_probes(
    plan: Plan, volumes: list[Volume], clouds: list[Cloud], folder: Path, kept: PreviousBake | None
) -> dict[str, Entries]:
    def described(write: Any, baked: list[Any], sources: list[Any]) -> Entries:
        entries = []
        for number, (probes, source) in enumerate(zip(baked, sources, strict=True)):
            kind = getattr(probes, "kind", "baked")
            own = {"object": source.object, "direct": source.entry.direct and kind != "propagation"}
            own |= {"distance": source.entry.distance} if kind == "occlusion" else {}
            old = kept.entries.get(probes.name, {}) if kept else {}
            entries.append(own | old | write(probes, folder, number))
        return entries

    sources = plan.sources
    return {
        "volumes": described(write_volume, volumes, sources.volumes),
        "probes": described(write_cloud, clouds, sources.clouds),
    }


def write_props(plan: Plan, props: list[tuple[Prop, list[int]]], folder: Path) -> Entries:
    def placed(instance: Instance) -> dict[str, Any]:
        return {"name": instance.name, "object": instance.owner, "matrix": instance.matrix.ravel().tolist()}

    return [
        write_prop(prop, [placed(plan.level.instances[n]) for n in instances], folder, number)
        for number, (prop, instances) in enumerate(props)
    ]


def write_characters(figures: list[Character], folder: Path) -> Entries:
    entries = []
    for number, figure in enumerate(figures):
        file = probes_name("figure", number, "glb")
        (folder / file).parent.mkdir(exist_ok=True)
        export_character(figure, folder / file)
        names = {"name": figure.armature.name, "objects": [obj.name for obj in figure.meshes]}
        entries.append(names | {"file": file, "capsules": figure.capsules})
    return entries


def _add_node(plan: Plan, scene: SceneFile, instance: Instance, mesh: int, matrix: Array) -> dict[str, Any]:
    entry = {"name": instance.name, "node": scene.add_node(instance.name, mesh, matrix)}
    entry |= {"object": instance.owner, "source": instance.source}
    entry |= {"cast": instance.cast, "shape": plan.level.shape_of(instance)}
    return entry | {"lod_group": instance.lod_group, "lod": instance.lod_level} if instance.lod_group else entry


def _encoded(field: Field, layer: str, blank: int) -> Array:
    """Where nothing was traced, that many rows of zeros."""
    return LAYERS[layer].encode(field) if field else np.zeros((blank, len(LAYERS[layer].CHANNELS)), np.float32)


def _write_layers(
    plan: Plan, encoded: Callable[[str], Array], size: tuple[int, int], sheet: int | str, folder: Path
) -> dict[str, Any]:
    for name in plan.layers:
        write_exr(folder / image_name(sheet, name), encoded(name).reshape(size[1], size[0], -1), LAYERS[name].CHANNELS)
    return {"size": list(size), "layers": {name: image_name(sheet, name) for name in plan.layers}}
