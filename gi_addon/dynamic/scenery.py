# TEMPORARY(probes): use probes.albedo_scene
# ruff: noqa
from ..probes.albedo_scene import AlbedoScene
