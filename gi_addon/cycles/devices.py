"""Choose what Cycles traces on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import _cycles
import bpy

from ..errors import InputError
from ..scene import nodes
from ..scene.anchoring import object_nodes
from ..settings.schema import BakeSettings

_BACKENDS = ("OPTIX", "CUDA", "HIP", "METAL", "ONEAPI")  # the best first


@dataclass(frozen=True)
class Device:
    gpu: bool
    name: str


@dataclass(frozen=True)
class Gpu:
    backend: str
    id: str
    name: str


CPU = Device(False, "CPU")


def choose_device(settings: BakeSettings, ticked: Sequence[str] = (), osl: bool = False) -> Device:
    """Enable the GPUs that `choose_gpus` picks among those of this machine, and no others."""
    if osl and not _cycles.with_osl:
        raise InputError("The scene has OSL scripts, which this build of Blender cannot run; use an official build")
    if settings.device == "cpu":
        return CPU
    preferences = bpy.context.preferences.addons["cycles"].preferences
    built = {item[0] for item in preferences.get_device_types(bpy.context)}
    found = {
        backend: [Gpu(backend, d.id, d.name) for d in preferences.get_devices_for_type(backend) if d.type == backend]
        for backend in _BACKENDS
        if backend in built
    }
    if not (gpus := choose_gpus(found, settings, ticked, osl)):
        return CPU
    preferences.compute_device_type = gpus[0].backend
    for device in preferences.devices:
        device.use = Gpu(device.type, device.id, device.name) in gpus
    return Device(True, f"{gpus[0].backend}: {', '.join(gpu.name for gpu in gpus)}")


def choose_gpus(
    found: Mapping[str, Sequence[Gpu]], settings: BakeSettings, ticked: Sequence[str], osl: bool
) -> list[Gpu]:
    """Some of one backend's GPUs, or none for the CPU.

    `found` has each backend's GPUs, the best backend first, and `ticked` the ids that are ticked in the Preferences.
    What the settings name comes first, then what is ticked, then everything.
    """
    requested = settings.device == "gpu" or settings.backend != "auto" or bool(settings.gpus)
    # OptiX alone among the backends runs OSL, and only a part of it. So the settings must ask for a GPU.
    if osl and not requested:
        return []
    offered = [gpus for name, gpus in found.items() if gpus and settings.backend in ("auto", name.lower())]
    offered.sort(key=lambda gpus: not any(gpu.id in ticked for gpu in gpus))
    if not offered:
        what = "no GPU" if settings.backend == "auto" else f"no {settings.backend} GPU"
        if requested:
            raise InputError(f'The settings ask for a GPU, but Cycles finds {what}; install its driver, or use "cpu"')
        return []
    if settings.gpus:
        chosen = _named(offered, settings.gpus)
    else:
        chosen = [gpu for gpu in offered[0] if gpu.id in ticked] or list(offered[0])
    if osl and (backend := chosen[0].backend) != "OPTIX":
        raise InputError(f'The scene has OSL scripts, which {backend} cannot run; use "cpu", or the backend "optix"')
    return chosen


def needs_osl(scene: bpy.types.Scene) -> bool:
    """Whether a render of the scene would run a script node."""
    if not scene.cycles.shading_system:
        return False
    return any(node.type == "SCRIPT" for node in (*object_nodes(), *nodes.used_nodes(scene.world)))


def _named(offered: Sequence[Sequence[Gpu]], names: Sequence[str]) -> list[Gpu]:
    """From the first backend that has a GPU for each of `names`. "1" is a number, and "4090" a part of a name."""

    def matches(name: str, number: int, gpu: Gpu) -> bool:
        return name == str(number) or (len(name) > 1 and name.casefold() in gpu.name.casefold())

    for gpus in offered:
        if all(any(matches(name, *pair) for pair in enumerate(gpus)) for name in names):
            return [gpu for number, gpu in enumerate(gpus) if any(matches(name, number, gpu) for name in names)]
    listed = "; ".join(f"{number}: {gpu.name}" for number, gpu in enumerate(offered[0]))
    raise InputError(f"bake.gpus is {list(names)}, but the {offered[0][0].backend} GPUs are {listed}")
