"""Arrays, threads, digests, the cache and the disk: what has nothing to do with light."""
