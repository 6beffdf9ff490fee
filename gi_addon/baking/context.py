"""What the products of one bake share."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from ..encodings.layers.field import Need
from ..lightmaps.sampler import LevelSampler
from ..progress import Progress
from ..scene.materials import export_materials
from ..store.glb import Glb
from ..store.keeping import KeptLightmaps
from ..store.scene_file import SceneGlb
from ..store.writer import BakeWriter
from .plan import Plan
from .reuse import PreviousBake


@dataclass(frozen=True, eq=False)
class BakeContext:
    plan: Plan
    progress: Progress
    out: BakeWriter
    sampler: LevelSampler
    scene_file: SceneGlb  # which products add their instances to
    previous: PreviousBake | None = None  # with Bake Selected
    kept_lightmaps: KeptLightmaps | None = None  # with Bake Probes

    @staticmethod
    def open(plan: Plan, staging: Path, progress: Progress) -> "BakeContext":
        """Call it before the scene is staged, since that rewrites its materials."""
        out, earlier = BakeWriter(staging), plan.previous
        previous = PreviousBake(plan, earlier) if earlier and plan.only else None
        keeps = earlier and earlier.manifest.sheets and not plan.settings.lightmaps.enabled
        kept = KeptLightmaps(earlier, out) if earlier and keeps else None
        sampler = LevelSampler(plan.level, Need.TANGENT in plan.needs, plan.cache if plan.cache.enabled else None)
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch) / "materials.glb"
            names = export_materials(plan.snapshot, path)
            plan.cache.reserve(path.stat().st_size)
            scene_file = SceneGlb(plan.level, Glb.read(path), names, sampler.tangents)
        return BakeContext(plan, progress, out, sampler, scene_file, previous, kept)

    def is_kept(self, instance: int) -> bool:
        """Whether an instance keeps its light, and so is not traced."""
        return bool(self.previous and instance in self.previous.instances)
