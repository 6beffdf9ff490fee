# TEMPORARY(probes): use probes.occluders.capsules
# ruff: noqa
from ..probes.occluders.capsules import fit_capsules
