"""Cut work on surface points into requests, and gather the answers."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..encodings.layers.field import side_lobes
from ..geometry.level import Level
from ..geometry.patches import Patches
from ..progress import Progress
from ..util.arrays import Array, members
from .passes import Pass
from .request import Backend, TraceRequest

# The most points in a request, for a light level and for a heavy one. More load the scene less often, in more memory.
_POINTS = 2**19, 2**22
# Requests for a whole pass. More let a farm share it and a killed bake lose less, but each loads the scene anew.
REQUESTS_PER_PASS = 16


@dataclass(frozen=True)
class BatchLimits:
    least_paths: int  # that are worth a request of their own
    most_points: int

    @staticmethod
    def of(level: Level) -> "BatchLimits":
        """Every request loads the scene anew, so a heavier level gets larger ones.

        Noise depends on their size. So that must not depend on the machine, nor on what casts nothing.
        """
        meshes = [instance.mesh for instance in level.instances if instance.cast]
        weight = 2 ** round(np.log2(sum(len(level.meshes[mesh]) for mesh in set(meshes)) + 200 * len(meshes) + 1))
        return BatchLimits(max(32 * weight, 2**20), int(np.clip(2 * weight, *_POINTS)))

    def requests(self, points: int, samples: int, wanted: int) -> int:
        return max(-(-points // self.most_points), min(points * samples // self.least_paths, wanted), 1)


@dataclass(frozen=True, eq=False)
class Work:
    """Paths of one pass, for some points."""

    of: Pass
    samples: int  # for each lobe
    lobes: int = 1  # measurements about the normal, each with noise of its own
    sides: bool = False  # measure the four `side_lobes` instead
    rows: Array | None = None  # of the points; None for all
    salt: str = ""

    def directions(self, normals: Array) -> Array:
        """(k, n, 3) lobes for (n, 3) normals."""
        return side_lobes(normals) if self.sides else np.broadcast_to(normals, (self.lobes, *normals.shape))

    @property
    def count(self) -> int:
        return 4 if self.sides else self.lobes


class Tracer:
    def __init__(
        self,
        backend: Backend,
        level: Level,
        seed: int,
        progress: Progress,
        gpu: bool,
        limits: BatchLimits | None = None,
    ) -> None:
        self.backend, self.seed, self.progress, self.limits = backend, seed, progress, limits or BatchLimits.of(level)
        self._groups = np.array([(instance.lod_level, instance.link_set) for instance in level.instances])
        self._per_path = 2e-8 if gpu else 4e-6 / (os.cpu_count() or 1)

    def seconds(self, item: Pass, points: float, samples: int) -> float:
        """A guess, for the progress bar."""
        return points * (4e-6 + samples * self._per_path * (1 if item.lighting.bounces else 0.5))

    def request(
        self,
        item: Pass,
        patches: Patches,
        lobes: Array,
        samples: int,
        salt: str,
        lod: int = 0,
        links: int | None = None,
    ) -> TraceRequest:
        counted = item.label, self.seconds(item, len(lobes), samples), len(lobes) * samples * item.path_share
        return TraceRequest(
            item.quantity, item.lighting, patches, lobes, samples, self.seed, salt, lod, links, *counted
        )

    def measure(self, works: Sequence[Work], patches: Patches, instance: Array) -> list[Array]:
        """For each work, (k, n, c) readings of the k lobes at its rows of the patches, which lie on (n,) instances.

        They all go out together, so that no farm idles.
        """
        chosen = [np.arange(len(patches)) if work.rows is None else work.rows for work in works]
        results = [
            np.empty((work.count, len(rows), 1 if work.of.quantity == "ao" else 3), np.float32)
            for work, rows in zip(works, chosen, strict=True)
        ]

        def requests() -> Iterator[tuple[tuple[int, Array], TraceRequest]]:
            # The costliest first, which leaves the short ones to even out a farm's last minute.
            for number, work in sorted(enumerate(works), key=lambda entry: -entry[1].of.lighting.bounces):
                groups = self._groups[instance[chosen[number]]]
                for group in members(groups[:, 0] * (groups[:, 1].max() + 1) + groups[:, 1]):
                    points = len(group) * work.count
                    wanted = round(REQUESTS_PER_PASS * (points * work.samples / (len(patches) * work.of.samples)))
                    for part in np.array_split(
                        group, min(self.limits.requests(points, work.samples, wanted), len(group))
                    ):
                        rows = chosen[number][part]
                        asked, lobes = patches.take(np.tile(rows, work.count)), work.directions(patches.normal[rows])
                        lod, links = groups[group[0]].tolist()
                        own = work.samples, work.salt, lod, links
                        yield (number, part), self.request(work.of, asked, lobes.reshape(-1, 3), *own)

        with self.progress.timing("trace"):
            for (number, part), values in self.backend.trace(requests()):
                result = results[number]
                result[:, part] = values.reshape(len(result), -1, 3)[..., : result.shape[2]]
        return results
