"""GI Baker: global illumination for games, baked with Cycles. Only the names in `__all__` are public."""

from .api import bake, check, export, relight, sample
from .errors import BakeError, InputError
from .progress import Status

__all__ = ["BakeError", "InputError", "Status", "bake", "check", "export", "relight", "sample"]
