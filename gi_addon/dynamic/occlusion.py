# TEMPORARY(probes): use probes.directional_ao, probes.occluders.props and .capsules
# ruff: noqa
from ..probes.directional_ao import OPEN, combine, measure
from ..probes.occluders.capsules import capsule, capsules
from ..probes.occluders.props import PROP_SIDE, Prop
