"""The kinds of volume. Other code asks `KINDS[volume.kind]` what a kind does, and never compares its name."""

from .baked import BakedKind
from .base import VolumeKind
from .occlusion import OcclusionKind
from .propagation import PropagationKind
from .transfer import TransferKind

# By the choices of `VolumeEntry.kind`, which also gives each its label.
KINDS: dict[str, VolumeKind] = {
    "baked": BakedKind(),
    "transfer": TransferKind(),
    "propagation": PropagationKind(),
    "occlusion": OcclusionKind(),
}
