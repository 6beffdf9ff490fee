"""Decode the buffer views of EXT_meshopt_compression and KHR_meshopt_compression."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from ..util.arrays import Array, unit

_GROUP = 16  # bytes that are packed at one width
_BATCH = 2**16  # groups that are unpacked together
# The bits per byte that a group's header can choose from.
_FIRST_WIDTHS = (0, 2, 4, 8)
_LATER_WIDTHS = ((0, 1, 2, 4), (1, 2, 4, 8))
_ZEROS, _LITERAL = 2, 3  # in place of an index into those
# Where the fields of a packed byte lie, in their order. A field of all ones is an escape: a whole byte follows.
_SHIFTS = {1: range(8), 2: (6, 4, 2, 0), 4: (4, 0)}
_ESCAPES = {
    bits: bytes(sum(~byte >> shift & (2**bits - 1) == 0 for shift in shifts) for byte in range(256))
    for bits, shifts in _SHIFTS.items()
}


def decode(data: bytes, count: int, stride: int, mode: str, filter: str = "NONE") -> bytes:
    """`count` elements of `stride` bytes. Raises `ValueError`, `LookupError` or `StopIteration` for a bad stream."""
    if mode == "ATTRIBUTES":
        return _FILTERS[filter](_attributes(data, count, stride)).tobytes()
    indices = {"TRIANGLES": _triangles, "INDICES": _sequence}[mode](data, count)
    return indices.astype(f"<u{stride}").tobytes()


def _require(sound: bool) -> None:
    if not sound:
        raise ValueError("a meshopt stream is cut short, or of an unknown version")


def _unzigzag(value: Array) -> Array:
    """Of unsigned integers, whose sums wrap round."""
    return (value >> 1) ^ -(value & 1)


def _attributes(data: bytes, count: int, stride: int) -> Array:
    """(count, stride) bytes. Each is stored as its change from the element before; the tail holds the first."""
    _require(data[0] in (0xA0, 0xA1))
    later = data[0] == 0xA1
    tail = stride + later * stride // 4
    starts, widths, end = _find_groups(data, count, stride, later)
    _require(end == len(data) - max(tail, 24 if later else 32))
    stream = np.frombuffer(data, np.uint8)
    groups = np.zeros((starts.size, _GROUP), np.uint8)
    for bits in (1, 2, 4, 8):
        rows = np.flatnonzero(widths == bits)
        for batch in np.array_split(rows, len(rows) // _BATCH + 1):
            groups[batch] = _unpack(stream, starts.ravel()[batch], bits)
    changes = groups.reshape(stride, -1)[:, :count].T
    first, kinds = stream[-tail:][:stride], data[-(stride // 4) :] if later else bytes(stride // 4)
    words = [_accumulate(changes[:, 4 * n : 4 * n + 4], first[4 * n : 4 * n + 4], k) for n, k in enumerate(kinds)]
    return np.concatenate(words, axis=1)


def _find_groups(data: bytes, count: int, stride: int, later: bool) -> tuple[Array, Array, int]:
    """(stride, groups) offsets and bits per byte, and the end. Where a group starts depends on all before it."""
    block = min(8192 // stride // _GROUP * _GROUP, 256)
    starts, widths = (np.zeros((stride, -(-count // _GROUP)), kind) for kind in (np.int64, np.uint8))
    escapes = {bits: data.translate(table) for bits, table in _ESCAPES.items()}
    at = 1
    for first in range(0, count, block):
        size = min(block, count - first)
        groups, controls = -(-size // _GROUP), at
        at += later * stride // 4
        for byte in range(stride):
            place = byte, slice(first // _GROUP, first // _GROUP + groups)
            control = data[controls + byte // 4] >> byte % 4 * 2 & 3 if later else 0
            if control == _LITERAL:
                starts[place], widths[place] = range(at, at + size, _GROUP), 8
                at += size
            elif control != _ZEROS:
                choices = _LATER_WIDTHS[control] if later else _FIRST_WIDTHS
                widths[place] = chosen = [choices[data[at + n // 4] >> n % 4 * 2 & 3] for n in range(groups)]
                at, found = at + -(-groups // 4), []
                for bits in chosen:
                    found.append(at)
                    at += 2 * bits + (sum(escapes[bits][at : at + 2 * bits]) if bits in escapes else 0)
                starts[place] = found
    return starts, widths, at


def _unpack(stream: Array, starts: Array, bits: int) -> Array:
    """(n, 16) bytes of the groups at (n,) offsets."""
    packed = stream[starts[:, None] + np.arange(2 * bits)]
    if bits == 8:
        return packed
    fields = (packed[..., None] >> np.array(_SHIFTS[bits], np.uint8) & (2**bits - 1)).reshape(-1, _GROUP)
    escaped = fields == 2**bits - 1
    return np.where(escaped, stream[starts[:, None] + 2 * bits - 1 + escaped.cumsum(axis=1)], fields)


def _accumulate(changes: Array, first: Array, kind: int) -> Array:
    """(n, 4) bytes from their changes: differences of bytes or of 16 bits, or a rotated exclusive or of 32."""
    dtype = np.dtype(("u1", "<u2", "<u4")[kind & 3])
    changes, first = changes.copy().view(dtype), first.view(dtype)
    if dtype.itemsize < 4:
        return (_unzigzag(changes).cumsum(axis=0, dtype=dtype) + first).view(np.uint8)
    turn = kind >> 4
    return (np.bitwise_xor.accumulate(changes >> turn | changes << -turn % 32) ^ first).view(np.uint8)


def _octahedral(elements: Array) -> Array:
    values = elements.view(f"<i{elements.shape[1] // 4}")
    xy = values[:, :2] / values[:, 2:3]
    z = 1 - np.abs(xy).sum(axis=1, keepdims=True)
    values[:, :3] = np.rint(unit(np.hstack([xy + np.copysign(z.clip(None, 0), -xy), z])) * np.iinfo(values.dtype).max)
    return values


def _quaternion(elements: Array) -> Array:
    """The largest part is left out; the fourth number says which that is, and how the rest are scaled."""
    values = elements.view("<i2")
    rest = values[:, :3] / (values[:, 3:] | 3) / np.sqrt(2)
    parts = np.hstack([np.sqrt(np.maximum(1 - (rest**2).sum(axis=1, keepdims=True), 0)), rest])
    return np.rint(np.take_along_axis(parts, (np.arange(4) - values[:, 3:]) % 4, axis=1) * 32767).astype("<i2")


def _exponential(elements: Array) -> Array:
    values = elements.view("<i4")
    return np.ldexp((values << 8 >> 8).astype("<f4"), values >> 24)


def _color(elements: Array) -> Array:
    """YCoCg and alpha, whose highest set bit tells how many bits all four have."""
    size = elements.shape[1] // 4
    luma, alpha = elements.view(f"<u{size}").T[[0, 3]].astype(np.int64)
    orange, green = elements.view(f"<i{size}").T[1:3]
    top = 2 ** np.frexp(alpha)[1] - 1
    alpha = (alpha << 1 & top) | (alpha & 1)
    color = np.column_stack([luma + orange - green, luma + green, luma - orange - green, alpha])
    return np.rint((color / top[:, None]).clip(0, 1) * (256**size - 1)).astype(f"<u{size}")


_FILTERS = {
    "NONE": lambda elements: elements,
    "OCTAHEDRAL": _octahedral,
    "QUATERNION": _quaternion,
    "EXPONENTIAL": _exponential,
    "COLOR": _color,
}


def _sequence(data: bytes, count: int) -> Array:
    """(count,) indices, each a step from one of two earlier ones, in seven bits a byte."""
    stream = np.frombuffer(data, np.uint8)[1:-4].astype(np.int64)
    ends = np.flatnonzero(stream < 128) + 1
    _require(data[0] == 0xD1 and len(ends) == count)
    sizes = np.diff(ends, prepend=0)
    place = np.arange(len(stream)) - np.repeat(ends - sizes, sizes)
    values = np.add.reduceat((stream & 127) << 7 * place, ends - sizes)
    steps, second = _unzigzag(values >> 1), values & 1
    return np.where(second, np.cumsum(steps * second), np.cumsum(steps * (1 - second)))


def _step(extra: Iterator[int]) -> int:
    value = shift = 0
    while (byte := next(extra)) >= 128:
        value, shift = value | (byte - 128) << shift, shift + 7
    value |= byte << shift
    return (value >> 1) ^ -(value & 1)


def _triangles(data: bytes, count: int) -> Array:
    """(count,) indices. Each triangle refers to the edges and vertices of those just before, so this is a loop."""
    _require(data[0] == 0xE1 and len(data) >= 17 + count // 3)
    codes, extra, table = data[1 : 1 + count // 3], iter(data[1 + count // 3 : -16]), data[-16:]
    edges: deque[tuple[int, int]] = deque(maxlen=16)
    vertices: deque[int] = deque(maxlen=16)  # both have the latest first
    indices: list[int] = []
    fresh = last = 0  # the lowest index not yet used, and the latest that was spelled out
    for code in codes:
        edge, third = code >> 4, code & 15
        if edge < 15:
            a, b = edges[edge]
            if 0 < third < 13:
                c = vertices[third]
            else:
                if third:
                    c = last = last + (_step(extra) if third == 15 else -1 if third == 13 else 1)
                else:
                    c, fresh = fresh, fresh + 1
                vertices.appendleft(c)
        else:
            pair = table[third] if third < 14 else next(extra)
            if third >= 14 and not pair:
                fresh = 0
            ways, corners = (15 * (third == 15), pair >> 4, pair & 15), []
            for way in ways:
                if way == 15:
                    corners.append(last := last + _step(extra))
                else:
                    corners.append(vertices[way - 1] if way else fresh)
                    fresh += not way
            vertices.extendleft(corner for corner, way in zip(corners, ways, strict=True) if way in (0, 15))
            a, b, c = corners
            edges.appendleft((b, a))
        edges.extendleft(((c, b), (a, c)))
        indices += a, b, c
    _require(next(extra, None) is None)
    return np.array(indices, np.int64)
