"""TEMPORARY(jobs): use sequence.start_export."""

from .sequence import start_export as ExportJob  # noqa: F401
