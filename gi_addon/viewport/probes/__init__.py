"""Probes in the viewport: how they are drawn, selected and edited."""
