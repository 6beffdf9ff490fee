"""Tell from a glTF file what the intensities of its lamps mean."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import isclose, pi

import numpy as np

from ..util.typed_json import JsonObject

_LUMENS_PER_WATT = 683
_FIRST_IN_LUMENS = (3, 4)  # the version of Blender's exporter
_OPTIMISERS = ("gltfpack", "gltf-transform")  # which put their own name in place of the author's


@dataclass(frozen=True)
class Units:
    mode: str  # the lighting mode of Blender's importer and exporter
    per_sun: float  # the intensity of a sun of strength 1
    per_watt: float  # and of a point or spot lamp of 1 W
    meaning: str

    def energy(self, light: JsonObject) -> float:
        """Blender's, for an entry of KHR_lights_punctual."""
        return light.get("intensity", 1) / (self.per_sun if light["type"] == "directional" else self.per_watt)


VIEWER = Units("COMPAT", 1, 1 / (4 * pi), "as glTF viewers show them")
STANDARD = Units(
    "SPEC", _LUMENS_PER_WATT, _LUMENS_PER_WATT / (4 * pi), "in Blender's Standard mode, 683 lm to the watt"
)
UNITLESS = Units("COMPAT", 1, 1 / (4 * pi), "in Blender's Unitless mode")
RAW = Units("RAW", 1, 1, "in Blender's Raw mode, as watts")
CHOICES = {"viewer": VIEWER, "blender": STANDARD}


def decide(generator: str, lights: Sequence[JsonObject]) -> tuple[Units, str]:
    """The units, and the reason. Blender does not record its mode, but only one undoes to values that it can hold."""
    lit = [light for light in lights if light.get("intensity", 1)]

    def fitting(units: Units) -> int:
        return sum(_from_blender(units.energy(light)) for light in lit)

    if version := re.search(r"Blender I/O(?: v(\d+)\.(\d+))?", generator):
        if version[1] and (int(version[1]), int(version[2])) < _FIRST_IN_LUMENS:
            return RAW, "a Blender before 3.4 wrote the file"
        return max((STANDARD, UNITLESS, RAW), key=fitting), "Blender wrote the file, and its values fit that mode"
    if generator.lower().startswith(_OPTIMISERS) and 2 * fitting(STANDARD) >= max(len(lit), 1):
        return STANDARD, f"{generator} rewrote the file, and its values fit that mode"
    return VIEWER, "nothing shows that Blender wrote the file"


def _from_blender(energy: float) -> bool:
    """Whether it is a 32-bit float, or a number of four digits that has been rounded to one on the way."""
    return isclose(energy, float(np.float32(energy)), rel_tol=1e-14) or isclose(
        energy, float(f"{energy:.4g}"), rel_tol=1.5e-7
    )
