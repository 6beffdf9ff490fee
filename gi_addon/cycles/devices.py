"""Choose what Cycles traces on."""

from dataclasses import dataclass

import bpy

from ..errors import InputError

_BACKENDS = ("OPTIX", "CUDA", "HIP", "METAL", "ONEAPI")


@dataclass(frozen=True)
class Device:
    gpu: bool
    name: str


def choose_device(wanted: str) -> Device:
    """Enable every GPU of the best backend that has one, unless `wanted` is "cpu"."""
    preferences = bpy.context.preferences.addons["cycles"].preferences
    built = {item[0] for item in preferences.get_device_types(bpy.context)}
    for backend in _BACKENDS if wanted != "cpu" else ():
        gpus = [d for d in preferences.get_devices_for_type(backend) if d.type == backend] if backend in built else []
        if gpus:
            name = f"{backend}: {', '.join(gpu.name for gpu in gpus)}"
            preferences.compute_device_type = backend
            for device in preferences.devices:
                device.use = device.type == backend
            return Device(True, name)
    if wanted == "gpu":
        raise InputError('bake.device is "gpu", but Cycles finds no GPU; install its driver, or use "cpu" or "auto"')
    return Device(False, "CPU")
