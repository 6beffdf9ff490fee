from .pipeline import disk_bytes, file_names, prepare_folder  # noqa: F401  # TEMPORARY(lead): use baking.pipeline
