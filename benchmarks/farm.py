"""The race track on more and more one-thread Dask workers, over loopback."""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.cluster import Cluster

from .common import scene_path, table, timed_bake


def rows(scene: Path, counts: Sequence[int], samples: int) -> Iterator[tuple[object, ...]]:
    with tempfile.TemporaryDirectory() as scratch, Cluster(Path(scratch)) as cluster:
        for before, count in zip([0, *counts], counts, strict=False):
            cluster.add_workers(*(f"worker{number}" for number in range(before, count)))
            settings = {"bake": {"scheduler": cluster.address, "samples": samples}, "lightmaps.texels_per_meter": 1.2}
            manifest, seconds = timed_bake(scene, "farm", settings)
            stats = manifest["stats"]
            batches = " + ".join(map(str, stats["workers"].values()))
            yield count, f"{stats['texels']:,}", batches, stats["seconds"]["trace"], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--samples", type=int, default=96)
    parser.add_argument("--scene", default="race_track", help="another real scene's name, or a .blend")
    options = parser.parse_args()
    scene, header = scene_path(options.scene), ("Workers", "Texels", "Batches", "Tracing, s", "Whole, s")
    table(f"{scene.stem} at {options.samples} paths", header, rows(scene, sorted(options.workers), options.samples))


if __name__ == "__main__":
    main()
