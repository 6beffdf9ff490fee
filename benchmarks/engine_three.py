# TEMPORARY(tests): use harness.three
from harness.three import chromium, opened  # noqa: F401
