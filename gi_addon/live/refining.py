from .bake import Update  # noqa: F401  # TEMPORARY(lead): use live.bake.Update
