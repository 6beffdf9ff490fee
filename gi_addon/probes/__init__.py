"""Light volumes and point clouds: where their probes go, and how they are blended."""
