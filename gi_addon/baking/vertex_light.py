"""Bake the vertex-lit instances of a plan."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from ..atlas.classes import without_shear
from ..encodings.layers.field import Field
from ..geometry.mesh import Mesh
from ..lightmaps.adjustment import AdjustedSamples
from ..lightmaps.samples import SamplePoints, samples_on
from ..lightmaps.vertices import Scatter, fit, light_vertices, scatter
from ..progress import Progress
from ..util.arrays import Array, length, slices
from ..util.threads import ahead, in_threads
from .plan import Plan
from .tracing import Tracer

_POINTS = 2**22  # traced together
_FITTING = 2e-5  # guessed seconds per point


@dataclass(frozen=True)
class VertexGroup:
    """Copies of one mesh."""

    mesh: Mesh
    copies: list[tuple[int, Array]]  # instance number and world matrix
    points: Scatter
    first: Array  # (v,) a corner of each stored vertex
    vertex: Array  # (t, 3) each corner's stored vertex

    @property
    def size(self) -> int:
        return len(self.copies) * len(self.points.triangle)


def vertex_groups(plan: Plan, wanted: Callable[[int], bool] = lambda instance: True) -> list[VertexGroup]:
    level, copies = plan.level, defaultdict(list)
    for number, instance in enumerate(level.instances):
        if instance.mode == "vertex" and wanted(number):
            mesh, matrix = without_shear(level.meshes[instance.mesh], instance.matrix)
            copies[mesh].append((number, matrix))
    groups = []
    for mesh, placed in copies.items():
        scale = max(length(matrix[:3, :3].T).mean() * level.instances[n].density for n, matrix in placed)
        points = scatter(mesh, 1 / (plan.layout.density * level.meters_per_unit * scale))
        stored = light_vertices(mesh, plan.tangents(mesh))
        step = max(_POINTS // 16 // len(points.triangle), 1)
        groups += [VertexGroup(mesh, placed[rows], points, *stored) for rows in slices(len(placed), step)]
    return groups


def vertex_cost(groups: list[VertexGroup], tracer: Tracer) -> float:
    points = sum(group.size for group in groups)
    return points * _FITTING + tracer.cost(points, denoised=False, apart=False)


def bake_vertices(plan: Plan, groups: list[VertexGroup], tracer: Tracer, progress: Progress) -> Field:
    """A field with one row per stored vertex: group after group, copy after copy."""
    if not (batches := list(_batches(groups))):
        return {}

    def traced() -> Iterator[tuple[list[VertexGroup], Field, AdjustedSamples]]:
        placed = ahead(partial(_placed, plan), batches)
        for batch in batches:
            cost = _FITTING * sum(group.size for group in batch) / 2
            with progress.step("Placing samples", "place", cost):
                instance, settled = next(placed)
            field = tracer.field(settled.patches, instance, None, apart=False)
            with progress.step("Fitting vertices", "fit", cost):
                yield batch, field, settled

    with progress.timing("fit"):
        fields = list(chain.from_iterable(ahead(lambda result: _fitted_groups(plan, *result), traced())))
    return {name: np.concatenate([field[name] for field in fields]) for name in fields[0]}


def vertex_sites(plan: Plan, group: VertexGroup, inset: float = 0) -> SamplePoints:
    """At the stored vertices, or a share of the way into a triangle of each."""
    return _sites(
        plan, group, group.first // 3, (np.eye(3) * (1 - 3 * inset) + inset).astype(np.float32)[group.first % 3]
    )


def _placed(plan: Plan, batch: list[VertexGroup]) -> tuple[Array, AdjustedSamples]:
    sites = SamplePoints.join(in_threads(lambda g: _sites(plan, g, g.points.triangle, g.points.weights), batch))
    return sites.instance, plan.settle(sites)


def _sites(plan: Plan, group: VertexGroup, triangle: Array, weights: Array) -> SamplePoints:
    return samples_on(
        plan.level, group.mesh, group.copies, triangle, weights, group.points.axes, plan.tangents(group.mesh)
    )


def _fitted_groups(plan: Plan, batch: list[VertexGroup], traced: Field, settled: AdjustedSamples) -> list[Field]:
    ends = np.cumsum([group.size for group in batch]).tolist()
    return in_threads(partial(_fitted, plan, traced, settled), zip(batch, ends, strict=True))


def _fitted(plan: Plan, traced: Field, settled: AdjustedSamples, part: tuple[VertexGroup, int]) -> Field:
    """Light is fitted across UV cuts, where only the tangents that it is stored in differ."""
    group, own = part[0], slice(part[1] - part[0].size, part[1])
    samples = {name: values[own] for name, values in traced.items()}
    brightness, exposed = samples["light"].sum(axis=1), ~settled.buried[own]
    buried = settled.unseen(brightness, brightness[exposed].sum() / max(exposed.sum(), 1), own)
    first, vertex = light_vertices(group.mesh)
    copies = len(group.copies)
    rows = (vertex.ravel()[group.first] + len(first) * np.arange(copies)[:, None]).ravel()
    field = {name: values[rows] for name, values in fit(samples, buried, group.points, vertex, copies).items()}
    corners = vertex_sites(plan, group)
    return field | {"normal": corners.normal, "tangent": corners.tangent}


def _batches(groups: list[VertexGroup]) -> Iterator[list[VertexGroup]]:
    batch: list[VertexGroup] = []
    size = 0
    for group in groups:
        if batch and size + group.size > _POINTS:
            yield batch
            batch, size = [], 0
        batch.append(group)
        size += group.size
    if batch:
        yield batch
