# TEMPORARY(probes): use probes.kinds.transfer
# ruff: noqa
from ..probes.kinds.transfer import Transfer
