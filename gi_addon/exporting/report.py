"""What an export says of itself, in gi-export.json and to the API's caller."""

from dataclasses import dataclass
from typing import TypedDict


class FileReport(TypedDict, total=False):
    """Every file has its `bytes`. It stays a dict, since an `error` that is None differs from none."""

    bytes: int
    format: str
    size: list[int]
    levels: int  # mips
    error: float | None  # summed absolute error over summed values; None where it could not be measured
    clipped: int  # texels
    master_bytes: int  # of radiance transfer, in the bake


@dataclass(frozen=True, kw_only=True)
class ExportReport:
    """`to_json` gives the dict that passes between processes, and that the API returns."""

    target: str
    color_space: str
    bytes: int
    notes: tuple[str, ...]
    files: dict[str, FileReport]  # by their paths in the export
    out: str | None = None  # the folder, once the files are in place
