# TEMPORARY(probes): use probes.sky
from ..probes.sky import SKY_DIRECTIONS, Sky, Sun  # noqa: F401
