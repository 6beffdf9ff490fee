"""The pipeline, the worker process that runs it, and its progress."""
