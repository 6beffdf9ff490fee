"""The backend that traces on this machine."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import bpy

from ..progress import Progress
from ..scene.snapshot import Snapshot
from ..settings.schema import Settings
from ..transport.cached import SceneDigests
from ..transport.request import T, TraceRequest
from ..util.arrays import Array
from .content import read_digests
from .meter import Meter
from .stage import Stage


class CyclesSession:
    """Stages a scene that `prepare_scene` has set up, and so spoils it for anything else."""

    def __init__(self, scene: bpy.types.Scene, snapshot: Snapshot, settings: Settings, progress: Progress) -> None:
        self.stage, self._progress = Stage(scene, snapshot, settings), progress

    def digests(self) -> SceneDigests:
        """Call it before the first request, which dims lamps and adds the meter."""
        return read_digests(self.stage, bpy.context.view_layer)

    def trace(self, requests: Iterable[tuple[T, TraceRequest]]) -> Iterator[tuple[T, Array]]:
        for tag, request in requests:
            with self._progress.step(request.label, "trace", request.seconds):
                values = self.answer(request)
            yield tag, values

    def answer(self, request: TraceRequest) -> Array:
        meter, stage = self._meter, self.stage
        stage.light(request.lighting)
        stage.show_lod(request.lod)
        links, salt = stage.links(request.link_set), f"{request.seed} {request.quantity}{request.salt}"
        return meter.measure(request.patches, request.lobes, request.quantity, request.samples, links, salt)

    @cached_property
    def _meter(self) -> Meter:
        return Meter(self.stage.scene)
