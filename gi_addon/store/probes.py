"""TEMPORARY(store): use Volume.payload.transfer."""

from ..probes.kinds.transfer import Transfer
from ..util.arrays import Array


def transfer_of(more: dict[str, Array]) -> Transfer:
    return Transfer(*(more[name] for name in ("row", "fixed", "bounce", "open")))
