"""Programs that some tests start."""

import os
import shutil

import pytest


def missing(reason):
    """Skip the test, but never in CI, which installs everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require(program):
    """Its path."""
    return shutil.which(program) or missing(f"{program} is not on PATH")
