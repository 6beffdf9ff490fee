"""Each target's export of a bake, such as the one with every layer that `benchmarks.layers` leaves."""

import argparse
import time
from pathlib import Path

import gi_addon
from gi_addon.exporting.summary import facts
from gi_addon.settings.export import TARGETS

from .common import OUT, table


def row(bake: Path, target: str) -> tuple[object, ...]:
    began = time.perf_counter()
    report = gi_addon.export(bake, OUT / "exports" / target, target)
    return target, time.perf_counter() - began, *facts(report).values()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bake", type=Path, nargs="?", default=OUT / "layers")
    bake = parser.parse_args().bake
    table(f"Exports of {bake}", ("Target", "Seconds", "Size", "Error"), (row(bake, target) for target in TARGETS))


if __name__ == "__main__":
    main()
