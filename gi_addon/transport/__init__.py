"""What to trace, and how to cut it into requests. A `Backend` answers them: Cycles, a farm, or the cache."""
