"""Benchmarks. Run one as `python -m benchmarks.NAME`, with GI_SCENES naming the folder of real scenes."""
