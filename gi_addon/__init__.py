"""GI Baker: global illumination for games, baked with Cycles. Only the names in `__all__` are public."""

# The function `export` takes that name from the subpackage, which `from gi_addon.export import …` still reaches.
from .api import bake, check, export, relight, sample
from .errors import BakeError, InputError
from .jobs.progress import Status

__all__ = ["BakeError", "InputError", "Status", "bake", "check", "export", "relight", "sample"]
