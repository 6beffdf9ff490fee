"""Godot's text formats: scenes, resources and import settings."""

import re
from collections.abc import Mapping
from typing import SupportsFloat

import numpy as np
from numpy.typing import ArrayLike

Properties = dict[str, object]  # values that `literal` can write


class Code(str):
    """Written as it is. Any other string is quoted, so that the user's text stays text."""


def literal(value: object) -> str:
    if isinstance(value, Code):
        return value
    if isinstance(value, str):
        escaped = re.sub(r'["\\\x00-\x1f]', lambda found: f"\\u{ord(found[0]):04x}", value)
        return f'"{escaped}"'
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return "{\n" + ",\n".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "\n}"
    assert isinstance(value, SupportsFloat), value
    return str(value) if isinstance(value, int) else repr(float(value))


def call(name: str, argument: str) -> Code:
    return Code(f"{name}({literal(argument)})")


def numbers(name: str, values: ArrayLike, digits: int = 9) -> Code:
    """A vector, a rectangle or a packed array."""
    flat = np.ravel(values)
    pattern = "%d" if flat.dtype.kind in "iu" else f"%.{digits}g"
    return Code(f"{name}({', '.join([pattern] * len(flat)) % tuple(flat.tolist())})")


def section(tag: str, properties: Mapping[str, object] | None = None, /, **fields: object) -> str:
    head = " ".join([tag, *(f"{key}={literal(value)}" for key, value in fields.items())])
    return f"[{head}]\n" + "".join(f"{key} = {literal(value)}\n" for key, value in (properties or {}).items()) + "\n"
