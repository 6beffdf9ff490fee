"""Before light is traced, see that the output folder can take the bake."""

from contextlib import suppress
from pathlib import Path

from ..encodings.layers import LAYERS
from ..scene.characters import read_characters
from ..store.folder import image_name, probes_name
from ..store.ownership import OwnedFiles
from .plan import Plan

_TRIANGLE = 200  # bytes in scene.glb, if it shares no vertex
_PROBE = 500  # bytes beside its light: its place, and its visibility or tetrahedra
_INSTANCE = 2000  # bytes in scene.glb and in two manifests


def prepare_folder(plan: Plan, folder: Path) -> None:
    """Refuse a file that is in the way, and have the cache leave room for the bake."""
    old = OwnedFiles(folder)
    old.require_room(file_names(plan))
    last = 0  # a bake of probes alone copies the last one's lightmaps
    for name in old.names:
        with suppress(OSError):
            last += (folder / name).stat().st_size
    plan.cache.reserve(max(last, disk_bytes(plan)))


def file_names(plan: Plan) -> list[str]:
    """The files that a bake will write, beside its manifest."""
    instances, atlases = plan.level.instances, range(len(plan.layout.sizes))
    names = [image_name(atlas, layer) for atlas in atlases for layer in (*plan.layers, "repaired")]
    if plan.settings.lightmaps.enabled and any(instance.mode == "vertex" for instance in instances):
        names += [image_name("vertex", layer) for layer in plan.layers]
    props = {instance.mesh for instance in instances if instance.ao_volume and not instance.lod_level}
    for kind, sources in (("volume", plan.sources.volumes), ("cloud", plan.sources.clouds), ("prop", props)):
        names += [probes_name(kind, number) for number in range(len(sources))]
    figures = read_characters(plan.snapshot, plan.settings)
    return ["scene.glb", *names, *(probes_name("figure", number, "glb") for number in range(len(figures)))]


def disk_bytes(plan: Plan) -> int:
    """A generous guess at a bake's size, without the textures of its materials."""
    level = plan.level
    texel = 2 * (1 + sum(len(LAYERS[layer].CHANNELS) for layer in plan.layers))
    vertex_lit = sum(len(level.meshes[instance.mesh]) for instance in level.instances if instance.mode == "vertex")
    texels = sum(width * height for width, height in plan.layout.sizes) + 3 * vertex_lit
    triangles = sum(map(len, level.meshes)) + vertex_lit
    probes = 2 * plan.sources.bytes + _PROBE * plan.sources.count
    return int(texel * texels + _TRIANGLE * triangles + _INSTANCE * len(level.instances) + probes)
