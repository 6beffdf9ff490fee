"""What is known of every texel's light so far."""

from dataclasses import fields

import numpy as np

from ..baking.plan import Plan
from ..geometry.patches import Patches
from ..lightmaps.adjustment import AdjustedSamples, settle
from ..lightmaps.denoising import Denoiser
from ..lightmaps.pixels import bilinear_taps
from ..lightmaps.repair import fill_buried
from ..lightmaps.samples import SamplePoints
from ..lightmaps.seams import Seams, find_seams
from ..lightmaps.stitching import stitch
from ..lightmaps.texels import Texels, gather, open_links
from ..util.arrays import Array, components, length, unit
from .pacing import LiveTracer

STALE, ROUGH, FINER = range(3)  # grades; above them, FINER plus the paths that a filtered texel has had


class Lightmap:
    """One row per texel. A texel is settled when it is first traced, and keeps its paths until the next edit."""

    def __init__(self, plan: Plan) -> None:
        self.texels, self.sites = gather(plan.level, plan.layout, range(len(plan.layout.sizes)), lambda mesh: None)
        count, neighbours = len(self.sites), self.texels.neighbours[:4]
        self.chart = components(count, np.nonzero(neighbours >= 0)[1], neighbours[neighbours >= 0])
        self.size = length(self.sites.axes).min(axis=1)
        self.light = np.zeros((count, 3), np.float32)  # B, as shown
        self.grade, self.paths = np.zeros((2, count), np.int32)
        self._means = {name: np.zeros((k, count, 3), np.float32) for name, k in (("direct", 2), ("indirect", 1))}
        patches = Patches(self.sites.position.copy(), self.sites.normal, self.sites.axes.copy())
        self._settled = AdjustedSamples(patches, np.empty((count, 8), np.float32), *np.empty((2, count), bool))
        self._is_settled = np.zeros(count, bool)
        self.unstitched = False  # whether texels have been filtered since seams were closed
        self._sizes = plan.layout.sizes
        self._seams = find_seams(plan.level, plan.layout, plan.blockers) if plan.settings.lightmaps.stitch else None
        if self._seams:
            taps = [bilinear_taps(self._sizes, self._seams.atlas[:, i], self._seams.xy[:, i])[0] for i in (0, 1)]
            self._seam_texels = self.texels.nearest[np.hstack(taps)]
            self._joined = np.ones(len(self._seam_texels), bool)

    def restart(self) -> None:
        self.grade[:] = self.paths[:] = STALE

    def move(self, motions: dict[int, Array], origin: Array) -> None:
        """Carry instances' texels along their 4×4 world-space motions."""
        sites = self.sites
        numbers, matrices = np.array(sorted(motions)), np.array([motions[number] for number in sorted(motions)])
        rows = np.flatnonzero(np.isin(sites.instance, numbers))
        which, linear = np.searchsorted(numbers, sites.instance[rows]), matrices[:, :3, :3]
        shift = linear @ origin + matrices[:, :3, 3] - origin
        sites.position[rows] = np.einsum("nij,nj->ni", linear[which], sites.position[rows]) + shift[which]
        sites.normal[rows] = unit(np.einsum("nji,nj->ni", np.linalg.inv(linear)[which], sites.normal[rows]))
        for vectors in (sites.lift, sites.axes):
            vectors[rows] = np.einsum("nij,n...j->n...i", linear[which], vectors[rows])
        self._is_settled[:] = False
        if self._seams:
            sides = sites.instance[self._seam_texels[:, [0, 4]]]
            self._joined &= (sides[:, 0] == sides[:, 1]) | ~np.isin(sides, list(motions)).any(axis=1)

    def settled(self, plan: Plan, rows: Array) -> AdjustedSamples:
        known, new = self._settled, rows[~self._is_settled[rows]]
        if len(new):
            found = settle(
                plan.level,
                SamplePoints(*(getattr(self.sites, f.name)[new] for f in fields(SamplePoints))),
                plan.blockers,
            )
            known.patches.position[new], known.patches.axes[new] = found.patches.position, found.patches.axes
            known.walls[new], known.buried[new], known.tight[new] = found.walls, found.buried, found.tight
            self._is_settled[new] = True
        return AdjustedSamples(known.patches.take(rows), known.walls[rows], known.buried[rows], known.tight[rows])

    def add(self, rows: Array, readings: dict[str, Array], samples: int) -> None:
        """Average in each pass's (halves, n, 3) readings, of so many more paths."""
        self.paths[rows] += samples
        share = (samples / self.paths[rows])[:, None]
        for name, values in readings.items():
            self._means[name][:, rows] = (1 - share) * self._means[name][:, rows] + share * values

    def filter(self, plan: Plan, tracer: LiveTracer, rows: Array) -> None:
        """Denoise and repair these texels as a bake does, among themselves."""
        settled, place = self.settled(plan, rows), np.full(len(self.light) + 1, -1, np.int32)
        place[rows] = np.arange(len(rows))
        texels = Texels(self.texels.xy[rows], place[self.texels.neighbours[:, rows]], np.empty(0, int))
        denoiser = (
            None if plan.denoiser == "none" else Denoiser(settled.patches, texels.xy, open_links(texels, settled))
        )
        parts = [gain * tracer.filter(self._means[name][:, rows], denoiser) for name, gain in tracer.gains.items()]
        field = {"light": np.sum(parts, axis=0)}
        fill_buried(field, settled, texels.neighbours)
        self.light[rows], self.grade[rows] = field["light"], FINER + self.paths[rows]
        self.unstitched = True

    def pixels(self, rows: Array) -> tuple[Array, Array]:
        """The pixels that show these texels, in order, and their (n, 3) light."""
        chosen = np.zeros(len(self.light), bool)
        chosen[rows] = True
        pixels = np.flatnonzero(chosen[self.texels.nearest])
        return pixels, self.light[self.texels.nearest[pixels]]

    def stitched(self, grade: int) -> tuple[Array, Array]:
        """The same for all texels of a grade, with the seams between them closed."""
        image, done = self.light[self.texels.nearest], self.grade >= grade
        if self._seams:
            rows = self._joined & done[self._seam_texels].all(axis=1)
            stitch([image], self._sizes, Seams(*(getattr(self._seams, f.name)[rows] for f in fields(Seams))))
        self.unstitched = False
        pixels = np.flatnonzero(done[self.texels.nearest])
        return pixels, image[pixels]
