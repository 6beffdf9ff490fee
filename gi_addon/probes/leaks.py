"""Give visibility maps to the probes that are likeliest to leak, and apply the artist's edits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..encodings.probes import STORED
from ..encodings.probes.directions import AXES
from ..geometry.rays import Rays
from ..util.arrays import Array, luminance
from . import edits
from .grid import NEIGHBOURS
from .validity import clear_between
from .visibility import trace_maps
from .volume import State, Volume

AUTOMATIC_SHARE = 0.95  # of the budget; the rest is the artist's
_LEAST_RISK = 0.05  # a smaller difference across a wall gets no map; lower finds fainter leaks, for more rays
_DARK_ROOM = 0.7  # the risk above which a dark probe's bright neighbours pass some on; lower spends more maps on them


def risks(volume: Volume, rays: Rays, origin: Array) -> tuple[Array, Array]:
    """How much each probe differs in light from a neighbour that a wall hides, from 0 to 1, and that neighbour.

    Both are (probes,). `origin` is where centred space has its zero, in world space.
    """
    decode, count = STORED[volume.encoding].decode, len(volume.values)
    light = np.column_stack([luminance(decode(volume.values, np.broadcast_to(axis, (count, 3)))) for axis in AXES])
    total, positions = light.sum(axis=1), volume.positions - origin
    measured, active = volume.state <= State.MOVED, volume.state < State.CULLED
    risk, behind = np.zeros(count), np.full(count, -1, np.int32)

    def worsen(probe: Array, score: Array, culprit: Array) -> None:
        worse = (score > risk[probe]) & measured[probe]
        risk[probe[worse]], behind[probe[worse]] = score[worse], culprit[worse]

    # In near darkness a large ratio is still invisible.
    dark = 0.02 * total[measured].sum() / max(measured.sum(), 1) + 1e-20
    for step in NEIGHBOURS[:13]:
        a, b = volume.grid.pairs(step)
        difference = np.abs(light[a] - light[b]).sum(axis=1) / (total[a] + total[b] + dark)
        # The inside of a solid matters only if it turns out to be an unlit room.
        difference *= np.where(measured[a] & measured[b], 1, 0.1)
        rows = np.flatnonzero((difference > _LEAST_RISK) & active[a] & active[b])
        rows = rows[~clear_between(rays, positions[a[rows]], positions[b[rows]])]
        for own, other in ((a[rows], b[rows]), (b[rows], a[rows])):
            # Light in a dark room shows more than shade on a bright wall.
            worsen(own, difference[rows] * np.where(total[own] > total[other], 1, 0.6), other)

    # A dark room's corner reaches into cells that have none of its probes.
    outer, culprit = np.where((total > total[behind]) & (risk > _DARK_ROOM), 0.2 * risk, 0), behind.copy()
    for step in NEIGHBOURS:
        a, b = volume.grid.pairs(step)
        worsen(a, outer[b] * (total[a] > total[b] / 4), culprit[b])
    return risk, behind


def riskiest(risk: Sequence[Array], flags: Sequence[Array], budget: int) -> list[Array]:
    """For each volume, which probes get a map: the artist's first, then the worst of all volumes."""
    score, edited = np.concatenate(risk), np.concatenate(flags)
    by_hand = np.flatnonzero(edited & edits.VISIBILITY)[:budget]
    score[edited & (edits.VISIBILITY | edits.NO_VISIBILITY) != 0] = 0
    worst = np.argsort(-score, kind="stable")[: min(int(AUTOMATIC_SHARE * budget), budget - len(by_hand))]
    chosen = np.zeros(len(score), bool)
    chosen[by_hand] = chosen[worst[score[worst] > 0]] = True
    return np.split(chosen, np.cumsum([len(part) for part in risk])[:-1])


def with_maps(volume: Volume, wanted: Array, rays: Rays, origin: Array) -> Volume:
    """The volume with maps on exactly the (probes,) `wanted`. Those that it has already are not traced again."""
    probes = np.flatnonzero(wanted)
    known = volume.visibility[probes]
    maps = np.empty((len(probes), *volume.maps.shape[1:]), np.float32)
    maps[known >= 0] = volume.maps[known[known >= 0]]
    maps[known < 0] = trace_maps(rays, volume.positions[probes[known < 0]] - origin, volume.grid.cell)
    visibility = np.full(len(wanted), -1, np.int32)
    visibility[probes] = np.arange(len(probes))
    return replace(volume, visibility=visibility, maps=maps)


def hold_nearest(volume: Volume) -> Volume:
    """Give culled and disabled probes the nearest measured light, for engines that cannot skip them."""
    from scipy.ndimage import distance_transform_edt

    unmeasured, idle = volume.state > State.MOVED, volume.state >= State.CULLED
    if unmeasured.all() or not idle.any():
        return volume
    grid = volume.grid
    cells = distance_transform_edt(unmeasured.reshape(grid.resolution[::-1]), grid.cell[::-1], False, True)
    values = volume.values.copy()
    values[idle] = values[grid.number(cells.reshape(3, -1).T[idle, ::-1])]
    return replace(volume, values=values)
