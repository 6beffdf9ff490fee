# TEMPORARY(probes): use probes/; lamps are LampRecord
# ruff: noqa
from typing import Any

from ..geometry.level import LampRecord


def records(lamps: Any) -> Any:
    return [LampRecord(**{"channel": None} | lamp) if isinstance(lamp, dict) else lamp for lamp in lamps]  # type: ignore
