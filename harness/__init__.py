"""What the tests and the benchmarks share: Chromium, Godot, a Dask cluster and a BC6H round trip."""
