"""TEMPORARY(lead): for changing.py alone; use transport.passes.Pass."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pass:
    label: str
    quantity: str
    samples: int
    lamps: dict[str, float]
    bounces: int = 0
    alone: bool = False
    beam: tuple[float, ...] = ()
