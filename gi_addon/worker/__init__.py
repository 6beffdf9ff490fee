"""The worker process, and what it does for each task."""
