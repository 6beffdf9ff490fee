"""The bake itself, which runs in a worker: its plan, its pipeline and its products."""
