"""The race track on one and on two one-thread Dask workers, and what a batch costs besides its tracing."""

import tempfile
from pathlib import Path

from harness.cluster import Cluster

from .common import scene_path, stages, table, timed_bake


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch, Cluster(Path(scratch)) as cluster:
        for name in ("first", "second"):
            cluster.add_workers(name)
            settings = {"bake": {"scheduler": cluster.address, "samples": 192}, "lightmaps.texels_per_meter": 1.2}
            manifest, seconds = timed_bake(scene_path("race_track"), "farm", settings)
            stats = manifest["stats"]
            batches = " + ".join(map(str, stats["workers"].values()))
            rows.append((len(stats["workers"]), batches, stats["seconds"]["trace"], seconds, stages(manifest)))
    shares = [f"{rows[0][column] / rows[1][column] / 2:.0%}" for column in (2, 3)]
    header = "Workers", "Batches", "Tracing, s", "Whole, s", "Stages, s"
    table(f"{stats['texels']:,} texels at 192 paths", header, [*rows, ("Share of twice one", "", *shares, "")])


if __name__ == "__main__":
    main()
