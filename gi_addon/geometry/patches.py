"""Where light is measured."""

from dataclasses import dataclass

from ..util.arrays import Array


@dataclass(frozen=True)
class Patches:
    """Small flat parallelograms in centred space, each facing along its normal. Light is averaged over one."""

    position: Array  # (n, 3) centre, already clear of the surface
    normal: Array  # (n, 3) unit
    axes: Array  # (n, 2, 3) its two sides; zero for a point

    def __len__(self) -> int:
        return len(self.position)

    def take(self, rows: Array | slice) -> "Patches":
        return Patches(self.position[rows], self.normal[rows], self.axes[rows])
