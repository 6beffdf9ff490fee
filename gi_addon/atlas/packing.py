"""Pack outlines into pages, at whole-texel offsets, so that padding is exact.

A page is an atlas, or the rectangle of a mesh that instances share. The method is first fit by decreasing height, on
the charts' rasterised outlines and not their boxes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..util.arrays import Array, members, ranks
from .raster import spans

# The share of a page that outlines usually fill. A higher guess packs more of them twice, and a lower one wastes room.
_FILL = 0.9


@dataclass(frozen=True, eq=False)
class Outline:
    """Texels as horizontal runs, longest first, with the padding added to the right and below."""

    row: Array
    start: Array
    length: Array
    width: int
    height: int

    @cached_property
    def area(self) -> int:
        return int(self.length.sum())


def outlines(uv: Array, label: Array, padding: int) -> list[Outline]:
    """For each label, the texels that a bilinear look-up inside its (t, 3, 2) triangles can read."""
    triangle, row, first, stop = spans(uv, 1 + padding, 1)
    stride, rows = int(stop.max()) + 1, int(row.max()) + 1
    line = (label[triangle].astype(np.int64) * rows + row) * stride
    order = np.argsort(line + first)
    first, stop = (line + first)[order], np.maximum.accumulate((line + stop)[order])
    opens = np.flatnonzero(np.concatenate([[True], first[1:] > stop[:-1]]))
    length = stop[np.append(opens[1:] - 1, -1)] - first[opens]
    line, start = np.divmod(first[opens], stride)
    owner, row = np.divmod(line, rows)
    order = np.argsort(-length, kind="stable")
    return [
        Outline(row[runs], start[runs], length[runs], int((start[runs] + length[runs]).max()), int(row[runs].max()) + 1)
        for runs in (order[group] for group in members(owner[order]))
    ]


def rectangle(width: int, height: int) -> Outline:
    return Outline(np.arange(height), np.zeros(height, int), np.full(height, width), width, height)


@dataclass(frozen=True)
class Packing:
    sizes: list[tuple[int, int]]  # (width, height) of each page, without its outer padding
    page: Array  # (outlines,)
    offset: Array  # (outlines, 2)


def pack(shapes: list[Outline], group: Array, side: int, padding: int) -> Packing:
    """Place outlines on as few near-square pages as possible, none larger than `side`.

    The outlines of one group share a page, unless they are too many for one.
    """
    area = np.array([shape.area for shape in shapes], np.int64)
    extent = np.array([(shape.width, shape.height) for shape in shapes], np.int64)
    page, offset = np.full(len(shapes), -1), np.zeros((len(shapes), 2), int)
    sizes: list[tuple[int, int]] = []
    full = side + padding
    # Tall and long shapes go first; the small ones then fill their gaps.
    order = np.lexsort((-extent[:, 0], -extent[:, 1]))
    while len(waiting := order[page[order] < 0]):
        batch, leader = _next_batch(waiting, group, area, full * full)
        width = min(max(int(np.sqrt(area[batch].sum() / _FILL)), int(extent[batch, 0].max())), full)
        height, leads = min(full, int(extent[batch, 1].sum())), group[batch] == leader
        while True:
            done, spots = _fill(_Page(width, height), shapes, batch, group, leader)
            if width == full and not leads.all() and (group[done] == leader).sum() < leads.sum():
                done, spots = _fill(_Page(width, height), shapes, np.r_[batch[leads], batch[~leads]], group, leader)
            used, whole = (spots + extent[done]).max(axis=0), len(done) == len(batch)
            if width == full or (whole and (used[1] <= 1.5 * used[0] or len(done) == 1)):
                break
            width = min(width * 5 // 4 + 1, full) if whole else full
        page[done], offset[done] = len(sizes), spots
        sizes.append((int(used[0]) - padding, int(used[1]) - padding))
    return Packing(sizes, page, offset)


def _next_batch(waiting: Array, group: Array, area: Array, capacity: int) -> tuple[Array, int]:
    """The outlines to try on the next page, and the largest group among them, which may be split."""
    demand = np.bincount(group[waiting], area[waiting])
    by_size = np.argsort(-demand, kind="stable")
    leader = int(by_size[0])
    spare = capacity * _FILL - demand[leader]
    rest = by_size[1:][demand[by_size[1:]] <= spare]
    # The largest groups that surely fit, topped up with the smallest.
    large = rest[np.cumsum(demand[rest]) <= spare]
    small = rest[len(large) :][::-1]
    small = small[np.cumsum(demand[small]) <= spare - demand[large].sum()]
    return waiting[np.isin(group[waiting], [leader, *large, *small])], leader


def _fill(page: "_Page", shapes: list[Outline], batch: Array, group: Array, leader: int) -> tuple[Array, Array]:
    """The outlines that fit, and where. A group other than the leader that does not fit whole is left out."""
    placed, postponed = {}, set()
    for index in batch.tolist():
        if group[index] in postponed:
            continue
        if spot := page.place(shapes[index]):
            placed[index] = spot
        elif group[index] != leader:
            postponed.add(group[index])
    kept = [index for index in placed if group[index] not in postponed] or list(placed)
    return np.array(kept), np.array([placed[index] for index in kept])


class _Page:
    """First-fit placement. `room[y, x]` counts the free texels from (x, y) rightwards."""

    def __init__(self, width: int, height: int) -> None:
        self._columns = np.arange(width, dtype=np.int16)
        self._room = np.tile(width - self._columns, (height, 1))
        self._longest = np.full(height, width)
        self._searched: dict[tuple[int, int], int] = {}

    def place(self, shape: Outline) -> tuple[int, int] | None:
        height, width = self._room.shape
        if shape.width > width or shape.height > height:
            return None
        # Rows that had no room for a shape of this size are not searched again.
        top = self._searched.get((shape.width, shape.height), 0)
        rows = np.arange(top, height - shape.height + 1)
        for run in {0, len(shape.row) // 2, len(shape.row) - 1}:
            rows = rows[self._longest[rows + shape.row[run]] >= shape.length[run]]
        start, step = 0, 4
        while start < len(rows):
            if spot := self._search(shape, rows[start : start + step]):
                self._searched[shape.width, shape.height] = spot[1]
                self._occupy(shape, *spot)
                return spot
            start, step = start + step, min(2 * step, 128)
        self._searched[shape.width, shape.height] = height
        return None

    def _search(self, shape: Outline, rows: Array) -> tuple[int, int] | None:
        width = self._room.shape[1]
        room = self._room.ravel()
        reach = slice(shape.start[0], shape.start[0] + width - shape.width + 1)
        y, x = np.nonzero(self._room[rows + shape.row[0], reach] >= shape.length[0])
        spots, runs = rows[y] * width + x, shape.row * width + shape.start
        while len(spots):
            shortfall = shape.length - room[spots[0] + runs]
            worst = shortfall.argmax()
            if shortfall[worst] <= 0:
                return int(spots[0] % width), int(spots[0] // width)
            # The run that ruled out one spot usually rules out most others.
            spots = spots[room[spots + runs[worst]] >= shape.length[worst]]
        return None

    def _occupy(self, shape: Outline, x: int, y: int) -> None:
        rows = slice(y, y + shape.height)
        band = self._room[rows, : x + shape.width]
        band[np.repeat(shape.row, shape.length), np.repeat(shape.start + x, shape.length) + ranks(shape.length)] = 0
        columns = self._columns[: band.shape[1]]
        band[:] = np.minimum.accumulate((band + columns)[:, ::-1], axis=1)[:, ::-1] - columns
        self._longest[rows] = self._room[rows].max(axis=1)
