# TEMPORARY(export): use encodings.probes.readings
from ..encodings.probes import readings as readings
