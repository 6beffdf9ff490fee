# TEMPORARY(tests): use harness.cluster
from harness.cluster import Cluster  # noqa: F401
