"""A whole bake, from a plan to a sealed staging folder."""

import tempfile
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import bpy

from ..cycles.content import read_digests
from ..cycles.stage import Stage
from ..farm.backend import DaskFarm
from ..progress import Progress
from ..scene.characters import read_characters
from ..scene.colors import working_space
from ..scene.materials import export_materials
from ..store.folder import seal, target_folder, variant_name
from ..store.glb import Glb
from ..store.keeping import has_lightmaps, keep_lightmaps, merged, with_probe_lit
from ..store.manifest import FORMAT, VERSION, Manifest, reading
from ..store.scene_file import SceneFile
from ..store.variants import next_turn
from . import output
from .atlases import atlas_cost, bake_atlases
from .changing import ChangingBaker, Unstaged
from .partial import PreviousBake
from .plan import Plan, describe_lamps
from .preparing import prepare_folder
from .probes import ProbeBaker, probe_cost
from .tracing import Tracer
from .vertex_light import bake_vertices, vertex_cost, vertex_groups

_WRITING = 1e-5  # guessed seconds per triangle


def bake(scene: bpy.types.Scene, plan: Plan, staging: Path, progress: Progress) -> None:
    with ExitStack() as stack:
        farm = stack.enter_context(DaskFarm(plan, progress)) if plan.settings.bake.scheduler else None
        seal(staging, _bake(scene, plan, staging, progress, farm))


def _bake(scene: bpy.types.Scene, plan: Plan, staging: Path, progress: Progress, farm: DaskFarm | None) -> Manifest:
    settings, folder = plan.settings, target_folder(staging)
    prepare_folder(plan, folder)
    kept, old = PreviousBake(plan, folder) if plan.only else None, None
    if plan.previous and has_lightmaps(plan.previous) and not settings.lightmaps.enabled:
        old = keep_lightmaps(plan.previous, folder, staging)
    # Materials are read before the stage rewrites them.
    with progress.step("Converting materials", "materials"), tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "materials.glb"
        names = export_materials(plan.snapshot, path)
        plan.cache.reserve(path.stat().st_size)
        scene_file = SceneFile(plan.level, Glb.read(path), names, plan.tangents)
        contents: dict[str, Any] = {
            "figures": output.write_characters(read_characters(plan.snapshot, settings), staging)
        }
        unstaged = Unstaged.read(scene, plan)
    with progress.step("Reading the scene", "snapshot"):
        stage = Stage(scene, plan.snapshot, settings)
        content = read_digests(stage, bpy.context.view_layer) if plan.cache.enabled else None
    tracer = Tracer(plan, stage, progress, content, farm)

    spared = kept.instances if kept else set()
    fresh = replace(
        plan, layout=replace(plan.layout, placements=[p for p in plan.layout.placements if p.instance not in spared])
    )
    groups = vertex_groups(plan, lambda number: settings.lightmaps.enabled and number not in spared)
    spared_groups = vertex_groups(plan, lambda number: settings.lightmaps.enabled and number in spared)
    writing = _WRITING * sum(map(len, plan.level.meshes))
    progress.expect(atlas_cost(plan, tracer) + vertex_cost(groups, tracer) + probe_cost(plan, tracer) + writing)
    atlases = bake_atlases(fresh, tracer, progress)
    vertices = bake_vertices(plan, groups, tracer, progress)
    changing = ChangingBaker(plan, tracer, progress, unstaged)
    probes = ProbeBaker(plan, tracer, progress, changing)
    volumes, clouds = probes.volumes(kept.volumes if kept else {}), probes.clouds(kept.clouds if kept else {})
    contents["props"] = output.write_props(plan, changing.props(), staging)

    with progress.step("Writing", "write", writing):
        contents |= output.write_atlases(plan, atlases.field, scene_file, staging, kept)
        contents |= output.write_vertices(plan, groups + spared_groups, vertices, scene_file, staging, kept)
        contents |= output.write_probes(plan, volumes, clouds, staging, kept)
        if old:
            with reading(folder):
                lit = {entry["name"] for entry in (*old["instances"], *old["vertex_instances"])}
                old = with_probe_lit(old, staging, scene_file.glb, output.write_probe_lit(plan, scene_file, lit))
        else:
            contents["probe_instances"] = output.write_probe_lit(plan, scene_file)
            scene_file.glb.write(staging / "scene.glb")
    manifest: Manifest = _head(plan) | contents | {"partial": bool(kept), "material_colors": unstaged.colors}
    if settings.variants:
        manifest["turn"] = next_turn(folder, bool(plan.variant))
    manifest["warnings"] += map(asdict, probes.notices)
    manifest["stats"] |= {
        "texels": atlases.texels,
        "repaired_texels": atlases.repaired,
        "vertices": len(vertices.get("light", ())),
        "probes": sum(len(volume.grid) for volume in volumes) + sum(len(cloud.values) for cloud in clouds),
        "paths": tracer.paths,
        "cached": dict(plan.cache.found),
        "seconds": progress.seconds,
    }
    manifest["stats"] |= farm.stats if farm else {}
    if not old:
        return manifest
    with reading(folder):
        return merged(manifest, old, {i.name: plan.level.shape_of(i) for i in plan.level.instances if i.baked})


def _head(plan: Plan) -> Manifest:
    """All of the manifest that the plan decides."""
    settings, report, resolved = plan.settings, plan.report(), asdict(plan.settings)
    resolved["bake"] |= {"samples": settings.samples, "bounces": settings.bounces}
    resolved["lightmaps"] |= {"texels_per_meter": plan.layout.density, "layers": plan.layers, "denoise": plan.denoiser}
    others = [] if plan.variant else settings.variants
    return {
        "format": FORMAT,
        "version": VERSION,
        "scene": "scene.glb",
        "lamps": describe_lamps(plan.level, plan.channels),
        "variant": plan.variant and asdict(plan.variant),
        "variants": [{"name": variant.name, "folder": variant_name(variant.name)} for variant in others],
        "warnings": report["warnings"],
        "left_out": report["left_out"],
        "meters_per_unit": plan.level.meters_per_unit,
        **working_space(),
        "blender": bpy.app.version_string,
        "settings": resolved,
        "fingerprint": plan.fingerprint,
        "stats": {"coverage": report["coverage"], "device": plan.device.name},
    }
