"""A whole bake, from a plan to a sealed staging folder."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import bpy

from ..cycles.session import CyclesSession
from ..farm.backend import FarmBackend
from ..progress import Progress
from ..store.folder import target_folder
from ..store.ownership import OwnedFiles
from ..store.variants import next_turn
from ..transport.cached import CachedBackend
from ..transport.tracer import Tracer
from .context import BakeContext
from .manifest import blank_manifest
from .plan import Plan
from .products import PRODUCTS


def bake(scene: bpy.types.Scene, plan: Plan, staging: Path, progress: Progress) -> None:
    settings, level, folder = plan.settings, plan.level, target_folder(staging)
    prepare_folder(plan, folder)
    with ExitStack() as stack:
        farm = None
        if settings.bake.scheduler:
            farm = stack.enter_context(FarmBackend(plan.snapshot, settings, plan.allow_scripts, progress))
        with progress.step("Converting materials", "materials"):
            context = BakeContext.open(plan, staging, progress)
            products = [product(context) for product in PRODUCTS]
        with progress.step("Reading the scene", "snapshot"):
            session = CyclesSession(scene, plan.snapshot, settings, progress)
            digests = session.digests() if plan.cache.enabled else None
        backend = CachedBackend(farm or session, plan.cache, digests, progress)
        tracer = Tracer(backend, level, settings.bake.seed, progress, plan.device.gpu)
        progress.expect(sum(product.seconds(tracer) for product in products))
        manifest = blank_manifest(plan)
        for product in products:
            manifest = product.bake(tracer, manifest)

    stats = replace(manifest.stats, paths=round(backend.paths), cached=dict(plan.cache.found), seconds=progress.seconds)
    if farm:
        stats = replace(stats, device=farm.device, workers=dict(farm.answered))
    turn = next_turn(folder, bool(plan.variant)) if settings.variants else None
    manifest = replace(manifest, stats=stats, turn=turn, partial=bool(context.previous))
    if context.kept_lightmaps:
        manifest = context.kept_lightmaps.merged(
            manifest, {i.name: level.shape_of(i) for i in level.instances if i.baked}
        )
    context.out.seal(manifest)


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
    return [name for product in PRODUCTS for name in product.files(plan)]


def disk_bytes(plan: Plan) -> int:
    return sum(product.disk_bytes(plan) for product in PRODUCTS)
