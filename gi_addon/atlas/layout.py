"""Lay out every lightmapped instance of a level in atlases."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from .. import limits
from ..errors import InputError, Notice
from ..geometry.level import Level
from ..geometry.mesh import Mesh, transform_normals
from ..geometry.topology import uv_islands
from ..geometry.triangles import areas, signed_areas
from ..settings.schema import Lightmaps, Settings
from ..util.arrays import Array, members, renumber
from ..util.memo import Memo, digest, forgetful
from . import handmade
from .charts import Charts, unwrap
from .classes import ScaleClass, scale_classes
from .cutting import cut
from .density import automatic_density
from .fitting import fit_to_grid
from .packing import Outline, Packing, outlines, pack, rectangle

_FEWER_TEXELS = "lower lightmaps.texels_per_meter, or give fewer objects a lightmap"


@dataclass(frozen=True, eq=False)
class Part:
    """A mesh, or as much of it as fits one atlas, with lightmap UVs."""

    mesh: Mesh
    uv: Array  # (t, 3, 2) texels from the top left of its rectangle
    chart: Array  # (t,)
    size: tuple[int, int]  # of its rectangle


@dataclass(frozen=True, eq=False)
class Placement:
    instance: int
    part: Part
    matrix: Array  # from the part's mesh to world space
    atlas: int
    offset: tuple[int, int]  # of its rectangle in the atlas


@dataclass(frozen=True)
class Layout:
    density: float  # texels per metre
    sizes: list[tuple[int, int]] = field(default_factory=list)  # (width, height) of each atlas
    placements: list[Placement] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    @property
    def coverage(self) -> float:
        """The share of the atlases that triangles cover."""
        covered = sum(float(np.abs(signed_areas(p.part.uv)).sum()) for p in self.placements)
        return covered / max(sum(width * height for width, height in self.sizes), 1)

    @property
    def digest(self) -> str:
        parts = {part: digest(part.uv, part.mesh.digest) for part in {p.part for p in self.placements}}
        return digest(self.sizes, [(p.instance, parts[p.part], p.atlas, p.offset) for p in self.placements])

    def for_part(self, whole: Level, part: Level) -> "Layout":
        """The places of those instances of a level that are also in a part of it."""
        shapes = {instance.name: whole.shape_of(instance) for instance in whole.instances}
        for instance in part.instances:
            if instance.baked and shapes.get(instance.name) != part.shape_of(instance):
                why = "so they cannot share its UVs; give each variant a copy of it"
                raise InputError(f"{instance.owner!r} changes with the collections that the variants show, {why}")
        numbers = {instance.name: number for number, instance in enumerate(part.instances)}
        named = [(whole.instances[placement.instance].name, placement) for placement in self.placements]
        return replace(self, placements=[replace(p, instance=numbers[name]) for name, p in named if name in numbers])


def lay_out(
    level: Level, settings: Settings, report: Callable[[float], None] = lambda done: None, memo: Memo = forgetful
) -> Layout:
    """Unwrap and pack. `report` is called with the finished share of the work."""
    options = settings.lightmaps
    classes = scale_classes(level)
    if not classes:
        return Layout(options.texels_per_meter or settings.preset.density)
    area = sum(float(areas(c.mesh.positions * c.scale).sum()) * len(c.instances) for c in classes)
    density = options.texels_per_meter or automatic_density(settings.preset, area)
    limits.require(area * density**2, limits.TEXELS, "texels", _FEWER_TEXELS)
    side = options.atlas_size // 4 * 4  # block compression works on 4×4 texels

    notices: list[Notice] = []
    kept = {c: _kept(c, level.instances[c.instances[0]].owner, density, side, options, notices) for c in classes}
    unwrapped = _unwrap_all([c for c in classes if not kept[c]], density, report, memo)
    longest = _strip_length(unwrapped, area * density**2, options.padding)
    shared: list[tuple[ScaleClass, Part, Outline]] = []
    single: list[tuple[ScaleClass, Mesh, Charts]] = []
    for group in classes:
        if part := kept[group]:
            shared.append((group, part, rectangle(part.size[0] + options.padding, part.size[1] + options.padding)))
            continue
        mesh, charts = _shaped(group.mesh, unwrapped[group], side, longest)
        if len(group.instances) == 1:
            single.append((group, mesh, charts))
            continue
        for part in pack_mesh(mesh, charts, side, options.padding):
            shared.append((group, part, outlines(part.uv, np.zeros_like(part.chart), options.padding)[0]))
    sizes, placements = _pack_atlases(shared, single, side, options.padding, memo)
    return Layout(density, sizes, placements, list(dict.fromkeys(notices)))


def pack_mesh(mesh: Mesh, charts: Charts, side: int, padding: int) -> list[Part]:
    """Pack one mesh's charts into rectangles of their own."""
    shapes = outlines(charts.uv, charts.chart, padding)
    packing = pack(shapes, np.zeros(len(shapes), int), side, padding)
    return list(_parts(mesh, charts, packing.page, packing.offset, packing.sizes).values())


def _parts(mesh: Mesh, charts: Charts, page: Array, offset: Array, sizes: list[tuple[int, int]]) -> dict[int, Part]:
    uv, parts = charts.uv + offset[charts.chart, None], {}
    for rows in members(page[charts.chart]):
        number = int(page[charts.chart[rows[0]]])
        piece = mesh if len(rows) == len(mesh) else mesh.take(rows)
        parts[number] = Part(piece, uv[rows], renumber(charts.chart[rows]), sizes[number])
    return parts


def _unwrap_all(
    classes: list[ScaleClass], density: float, report: Callable[[float], None], memo: Memo
) -> dict[ScaleClass, Charts]:
    """Charts in texels."""
    total, done = sum(len(c.mesh) for c in classes), 0

    def advance(triangles: int) -> None:
        nonlocal done
        done += triangles
        report(done / total)

    def charts(group: ScaleClass) -> Charts:
        def work() -> dict[str, Array]:
            normals = transform_normals(group.mesh.normals, np.diag(group.scale))
            return vars(unwrap(group.mesh.positions * group.scale * density, normals, texel=1, advance=advance))

        return Charts(**memo(("charts", group.mesh.positions, group.mesh.normals, group.scale * density), work))

    return {group: charts(group) for group in classes}


def _strip_length(unwrapped: dict[ScaleClass, Charts], texels: float, padding: int) -> float:
    """The side of a square that would hold the whole level; a thin strip should not stretch it."""
    for group, charts in unwrapped.items():
        low, high = charts.bounds()
        texels += float((high - low + 1).sum()) * (padding + 1) * len(group.instances)
    return max(np.sqrt(texels), 64)


def _shaped(mesh: Mesh, charts: Charts, side: int, longest: float) -> tuple[Mesh, Charts]:
    low, high = charts.bounds()
    extent = (high - low).max(axis=1)
    # A thin strip is cut too, since it would stretch the atlas. Each cut adds a seam.
    strip = (extent > 2 * longest) & (extent**2 > 32 * np.bincount(charts.chart, np.abs(signed_areas(charts.uv))))
    # Rounding, widening and the outermost texel centres take up to three texels more.
    mesh, charts = cut(mesh, charts, np.minimum(np.where(strip, longest, np.inf), side - 3))
    return mesh, fit_to_grid(mesh.positions, charts)


def _kept(
    group: ScaleClass, owner: str, density: float, side: int, options: Lightmaps, notices: list[Notice]
) -> Part | None:
    """The artist's own UVs as one rectangle, if they were asked for and can serve."""
    mesh = group.mesh
    name = handmade.lightmap_layer(mesh, options.uv_layer)
    if name is None or not (group.keep_uvs or mesh.stale):
        return None
    uv = np.clip(mesh.uvs[name].astype(float) * [1, -1] + [0, 1], -1, 2)
    subject = f"The lightmap UVs {name!r} of {owner!r}"
    if fault := handmade.unusable(mesh, uv):
        advice = "This bake unwraps it afresh; unwrap it again before you use those UVs."
        notices.append(Notice(fault[0], owner, f"{subject} cannot be kept: {fault[1]}. {advice}"))
        return None
    if (share := handmade.overlap(uv)) > 0.001:
        advice = "Separate the islands, or turn Keep UVs off."
        message = f"{subject} overlap over {share:.1%} of their area, where faces will share light. {advice}"
        notices.append(Notice("overlapping-uvs", owner, message))
    wanted = handmade.wanted_size(mesh.positions * group.scale * density, uv)
    if mesh.unwrapped_size and wanted.max() < 1.25 * mesh.unwrapped_size:
        wanted[:] = mesh.unwrapped_size  # the size at which its padding is right
    if wanted.max() > side:
        message = f"{subject} need {wanted.max():.0f} texels a side but get {side}. Raise the atlas size."
        notices.append(Notice("density-reduced", owner, message))
    width, height = np.clip(np.round(wanted), 8, side).astype(int).tolist()
    return Part(mesh, np.clip(uv, 0, 1) * [width, height], uv_islands(mesh.positions, uv), (width, height))


def _pack_atlases(
    shared: list[tuple[ScaleClass, Part, Outline]],
    single: list[tuple[ScaleClass, Mesh, Charts]],
    side: int,
    padding: int,
    memo: Memo,
) -> tuple[list[tuple[int, int]], list[Placement]]:
    """A shared part is packed whole, once per instance. A mesh used once is packed chart by chart."""
    groups = [[outline] for group, _, outline in shared for _ in group.instances]
    groups += [outlines(charts.uv, charts.chart, padding) for _, _, charts in single]
    shapes = [shape for group in groups for shape in group]
    if (texels := sum(shape.area for shape in shapes)) > 2 * limits.TEXELS:
        raise InputError(f"With padding the charts need {texels:,} texels, past the limit; {_FEWER_TEXELS}")
    owner = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    drawn: list[object] = [(digest(part.uv), part.size, len(group.instances)) for group, part, _ in shared]
    drawn += [digest(charts.uv, charts.chart) for _, _, charts in single]
    found = memo(
        ("packing", drawn, side, padding),
        lambda: {k: np.array(v) for k, v in vars(pack(shapes, owner, side, padding)).items()},
    )
    packing = Packing(found["sizes"].tolist(), found["page"], found["offset"])
    sizes = [(-(-width // 4) * 4, -(-height // 4) * 4) for width, height in packing.sizes]

    placements, cursor = [], 0
    for group, part, _ in shared:
        for instance, matrix in zip(group.instances, group.matrices, strict=True):
            x, y = packing.offset[cursor].tolist()
            placements.append(Placement(instance, part, matrix, int(packing.page[cursor]), (x, y)))
            cursor += 1
    for group, mesh, charts in single:
        own = slice(cursor, cursor + int(charts.chart.max()) + 1)
        for atlas, part in _parts(mesh, charts, packing.page[own], packing.offset[own], sizes).items():
            placements.append(Placement(group.instances[0], part, group.matrices[0], atlas, (0, 0)))
        cursor = own.stop
    return sizes, sorted(placements, key=lambda placement: (placement.instance, placement.atlas))
