"""Trace on a Dask cluster."""
