"""A whole bake, from a plan to a sealed staging folder."""

import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import bpy

from ..cycles.stage import Stage
from ..scene.materials import export_materials
from ..store.folder import claimed_folder, seal
from ..store.glb import Glb
from ..store.keeping import keep_lightmaps, merged
from ..store.manifest import FORMAT, VERSION
from ..store.scene_file import SceneFile
from . import output
from .atlases import atlas_cost, bake_atlases
from .plan import Plan
from .probes import ProbeBaker, probe_cost
from .progress import Progress
from .tracing import Tracer
from .vertex_light import bake_vertices, vertex_cost, vertex_groups

_WRITING = 1e-5  # guessed seconds per triangle


def bake(scene: Any, plan: Plan, staging: Path, progress: Progress) -> None:
    settings, report = plan.settings, plan.report()
    old = None if settings.lightmaps.enabled else keep_lightmaps(claimed_folder(staging), staging)
    # The materials are exported before the stage rewrites them.
    with progress.step("Converting materials", "materials"), tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "materials.glb"
        names = export_materials(plan.snapshot, path)
        scene_file = SceneFile(plan.level, Glb.read(path), names, plan.tangents)

    tracer = Tracer(plan, Stage(scene, plan.snapshot, settings), progress)
    groups = vertex_groups(plan) if settings.lightmaps.enabled else []
    writing = _WRITING * sum(map(len, plan.level.meshes))
    progress.expect(atlas_cost(plan, tracer) + vertex_cost(groups, tracer) + probe_cost(plan, tracer) + writing)
    atlases = bake_atlases(plan, tracer, progress)
    vertices = bake_vertices(plan, groups, tracer, progress)
    probes = ProbeBaker(plan, tracer, progress)
    volumes, clouds = probes.volumes(), probes.clouds()

    with progress.step("Writing", "write", writing):
        contents = output.write_atlases(plan, atlases.field, scene_file, staging)
        contents |= output.write_vertices(plan, groups, vertices, scene_file, staging)
        contents |= output.write_probes(plan, volumes, clouds, staging)
        if not old:
            contents["probe_instances"] = output.write_probe_lit(plan, scene_file)
            scene_file.glb.write(staging / "scene.glb")
    resolved = asdict(settings)
    resolved["bake"] |= {"samples": settings.samples, "bounces": settings.bounces}
    resolved["lightmaps"] |= {"texels_per_meter": plan.layout.density, "layers": plan.layers, "denoise": plan.denoiser}
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "scene": "scene.glb",
        **contents,
        "lamps": output.describe_lamps(plan),
        "warnings": [*report["warnings"], *map(asdict, probes.notices)],
        "left_out": report["left_out"],
        "meters_per_unit": plan.level.meters_per_unit,
        "color_space": bpy.data.colorspace.working_space if bpy.app.version >= (5, 0) else "Linear Rec.709",
        "blender": bpy.app.version_string,
        "settings": resolved,
        "fingerprint": plan.fingerprint,
        "stats": {
            "texels": atlases.texels,
            "repaired_texels": atlases.repaired,
            "vertices": len(vertices.get("light", ())),
            "probes": sum(len(volume.grid) for volume in volumes) + sum(len(cloud.values) for cloud in clouds),
            "coverage": report["coverage"],
            "paths": tracer.paths,
            "device": plan.device.name,
            "seconds": progress.seconds,
        },
    }
    seal(staging, merged(manifest, old) if old else manifest)
