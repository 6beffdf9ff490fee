# TEMPORARY(probes): use probes/
