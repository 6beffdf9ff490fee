"""The live worker's state: a scene, the edits and views that it has been sent, and the work that follows."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..baking.plan import Plan
from ..errors import InputError
from ..geometry.patches import Patches
from ..progress import Progress
from .edits import Editor
from .lightmap import Lightmap
from .pacing import LiveTracer, Pace
from .refining import Sight, Update, glance, refine
from .unlit import write_unlit
from .vertices import VertexLight
from .visibility import Eye, Sightings, View

_FIRST_RAYS, _LATER_RAYS = 2**16, 2**19


class Relighter:
    def __init__(self, scene: bpy.types.Scene, plan: Plan, folder: Path, progress: Progress) -> None:
        """Writes an unlit bake into `folder`, whose images the updates then fill."""
        if not plan.settings.lightmaps.enabled or not any(instance.baked for instance in plan.level.instances):
            raise InputError("The live bake relights lightmaps and vertices, and this scene bakes neither")
        with progress.step("Converting materials", "materials"):
            self._vertices = VertexLight(plan)
            self.sizes = write_unlit(plan, self._vertices, folder)
        self.editor = Editor(scene, plan)
        with progress.step("Placing samples", "place"):
            self.lightmap = Lightmap(plan) if plan.layout.sizes else None
            plan.blockers(0)
        self._pace = Pace()
        self._tracer = LiveTracer(plan, self.editor.stage, self._pace)
        with progress.step("Starting Cycles", "trace"):
            # The first call loads kernels and textures, and the second times an empty one.
            point = Patches(np.zeros((1, 3)), np.eye(3)[2:], np.zeros((1, 2, 3)))
            for _ in range(2):
                self._tracer.glance(point, np.zeros(1, int), 1)
        self._views: list[View] = []
        self._whole = False
        self._eye: Eye | None = None
        self._sights: dict[int, tuple[Sightings, Sight | None]] = {}

    def hear(self, message: dict[str, Any]) -> None:
        """Take in "changes", "views", and whether to light the "whole" level in the end."""
        relit, motions = self.editor.apply(message.get("changes", {}))
        if motions:
            self._vertices.move(motions)
            if self.lightmap:
                self.lightmap.move(motions, self.editor.plan.level.origin)
        if relit:
            self._vertices.restart()
            if self.lightmap:
                self.lightmap.restart()
        if motions:
            self._eye = None
        if self._eye is None or "views" in message:
            self._sights.clear()
        self._views = message.get("views", self._views)
        self._whole = message.get("whole", self._whole)

    def work(self) -> Iterator[Update]:
        """All that is left to do, a short step at a time. Abandon it to `hear`; finished steps are not repeated."""
        plan, lightmap, tracer, pace = self.editor.plan, self.lightmap, self._tracer, self._pace
        sightings, sight = self._look(_FIRST_RAYS)
        if lightmap and sight:
            yield from glance(plan, lightmap, tracer, pace, sight)
        yield from self._vertices.refine(plan, tracer, pace, sightings.vertex_lit, whole=False)
        yield Update("Refining", 0)
        closer, sharper = self._look(_LATER_RAYS)
        if lightmap and sight and sharper:
            yield from refine(plan, lightmap, tracer, pace, np.union1d(sight.rows, sharper.rows))
        yield from self._vertices.refine(plan, tracer, pace, sightings.vertex_lit | closer.vertex_lit, whole=True)
        if self._whole:
            if lightmap:
                yield from refine(plan, lightmap, tracer, pace, np.arange(len(lightmap.light)))
            every = {number for number, instance in enumerate(plan.level.instances) if instance.mode == "vertex"}
            yield from self._vertices.refine(plan, tracer, pace, every, whole=True)

    def _look(self, rays: int) -> tuple[Sightings, Sight | None]:
        if rays not in self._sights:
            self._eye = self._eye or Eye(self.editor.plan)
            sightings = self._eye.look(self._views, rays)
            self._sights[rays] = sightings, Sight(self.lightmap, sightings) if self.lightmap else None
        return self._sights[rays]
