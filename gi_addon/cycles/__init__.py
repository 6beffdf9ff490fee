"""Cycles as a light meter. Everything here changes the open file, so it runs in a worker only."""
