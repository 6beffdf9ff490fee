"""How a setting is declared."""

from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias

SettingValue: TypeAlias = Any  # of a setting that is reached by its name; its `Option` holds the type

# Not saved in a .blend. An object has its own place, shape and vertices; the rest is about a machine or an import.
CONFIG_ONLY = ("center", "size", "rotation", "positions", "mesh", "backend", "gpus", "gltf_lights")


@dataclass(frozen=True)
class Option:
    """How a setting is checked and shown.

    `choices` maps each value to a label and a tooltip. A .blend stores a choice by its position, so
    new ones go at the end. `auto` says what the word "auto", held as None, stands for. With a `shape`, the
    value is nested lists of numbers of that `kind`, each within the range; −1 is any length.
    """

    kind: type
    label: str
    help: str
    low: float | None = None
    high: float | None = None
    soft_high: float | None = None
    choices: dict[str, tuple[str, str]] | None = None
    auto: str | None = None
    suggested: object = None
    shape: tuple[int, ...] = ()


def option(default: object, kind: type, label: str, help: str, **more: SettingValue) -> SettingValue:
    """A dataclass field. Like `dataclasses.field`, it is typed to suit any annotation."""
    return field(default=default, metadata={"option": Option(kind, label, help, **more)})


def options(section: type) -> dict[str, tuple[Option, object]]:
    """A section's keys, each with its description and its default."""
    return {f.name: (f.metadata["option"], f.default) for f in fields(section)}
