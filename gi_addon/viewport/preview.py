"""The preview of one scene. It holds names and numbers but no data-block, so undo and deletion cannot harm it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import bpy
import gpu
import numpy as np

from ..scene.fingerprint import Fingerprint, Fingerprinter, rendered_objects
from . import shaders, upload
from .baked import BakedLevel
from .cast import Cast, Meshes, add_baked
from .changes import Changes, compare
from .display import Display
from .materials import Materials
from .occluders import occluder_table

_BEST_FIRST = ("dominant", "sh", "rnm", "irradiance")
_AO = ("ao", "ao_directional")
_DIAGRAMS = ("density", "charts", "repaired")


@dataclass(frozen=True)
class Look:
    view: str = "lit"  # lit, lighting, layer, density, charts or repaired
    layer: str = "irradiance"  # in the layer view; a volume or a cloud is named as for `gi-bake sample`
    channel: int = -1  # of the shadowmask; −1 shows the first three as colours
    cull: bool = False

    @property
    def shows_light(self) -> bool:
        """If not, its colours are only labels, which the view transform must leave alone."""
        return self.view not in _DIAGRAMS and not (self.view == "layer" and self.layer.startswith(("ao", "shadow")))


class Preview:
    def __init__(self, bake: BakedLevel | None) -> None:
        self.bake = bake
        self.density = 0.0  # texels per metre that the checker last showed
        self._fingerprinter = Fingerprinter()
        self._uids: dict[int, str] = {}  # an object in this session → its name in the bake
        self._compared: tuple[Changes, Fingerprint] | None = None
        self._relit: Any = None  # the comparison that the volumes were last lit for
        self._casts: dict[Any, Cast] = {}

    @cached_property
    def meshes(self) -> Meshes:
        return Meshes(self.bake.materials if self.bake else Materials())

    def notice(self, depsgraph: bpy.types.Depsgraph) -> None:
        """Forget whatever a dependency graph has just updated."""
        reshaped = set()
        for update in depsgraph.updates:
            self._fingerprinter.forget(update.id.original)
            if update.is_updated_geometry and isinstance(update.id, bpy.types.Object):
                reshaped.add(update.id.original.session_uid)
        if reshaped and "meshes" in self.__dict__:
            self.meshes.forget(reshaped)
        self._compared = None
        self._casts.clear()

    def forget_scene(self) -> None:
        self._fingerprinter, self._compared = Fingerprinter(), None
        self.__dict__.pop("meshes", None)
        self._casts.clear()

    def changes(self, scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer) -> Changes:
        return self._compare(scene, view_layer)[0]

    def relight(self, scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer) -> None:
        """Bring the volumes whose light can change up to date."""
        if self.bake and self.bake.probes.relighting.entries and not (self._compared and self._compared is self._relit):
            self.bake.probes.follow(scene, self._compare(scene, view_layer)[1])
            self._relit = self._compared

    def poll(self, scene: bpy.types.Scene) -> bool:
        """From a timer. True if there is something new to draw."""
        if answered := bool(self.bake and self.bake.probes.relighting.poll(scene)):
            self._relit = None
        return answered

    def draw(
        self,
        depsgraph: bpy.types.Depsgraph,
        view: Any,
        projection: Any,
        look: Look,
        display: Display,
        space: Any = None,
    ) -> None:
        """Into the active frame buffer, whose depth must be clear. `space` is the viewport, which may hide objects."""
        self.relight(depsgraph.scene.original, depsgraph.view_layer)
        cast = self._cast(depsgraph, look, space)
        self.density = cast.density or self.density
        camera = upload.uniforms(np.array(projection @ view).T, eye(view, projection), (look.cull, look.channel, 0, 0))
        gpu.state.depth_test_set("LESS_EQUAL")
        try:
            for see_through in (False, True) if look.view == "lit" else (False,):
                gpu.state.depth_mask_set(not see_through)
                gpu.state.blend_set("ALPHA" if see_through else "NONE")
                for sheet in dict.fromkeys(group.sheet for group in cast.groups):
                    self._draw_sheet(cast, sheet, look, camera, display, see_through)
        finally:
            gpu.state.blend_set("NONE")
            gpu.state.depth_mask_set(False)

    def _draw_sheet(
        self, cast: Cast, sheet: int | None, look: Look, camera: Any, display: Display, see_through: bool
    ) -> None:
        view, layer = "layer" if look.view == "lighting" else look.view, self._layer(look)
        source, textures = self._light(sheet, layer, look)
        if cast.occluders and (look.view in ("lit", "lighting") or (view == "layer" and layer in _AO)):
            textures["occluders"] = cast.occluders
        shader = shaders.surface(view, source, layer if "light" in textures else "none", "occluders" in textures)
        shader.bind()
        display.bind(shader)
        shader.uniform_block("camera", camera)
        shader.uniform_int("see_through", int(see_through))
        # A driver drops the samplers that a view does not use.
        maps = []
        for name, texture in (textures | dict.fromkeys(("instances", *shaders.MAPS), cast.table)).items():
            with suppress(ValueError):
                shader.uniform_sampler(name, texture)
                maps += [name] * (name in shaders.MAPS)
        for group in cast.groups:
            if group.sheet == sheet:
                shader.uniform_int("first_instance", group.first)
                for piece in group.pieces:
                    if piece.material.blended or not see_through:
                        self.meshes.materials.bind(shader, piece.material, tuple(maps))
                        piece.batch.draw_instanced(shader, instance_count=group.count)

    def _light(self, sheet: int | None, layer: str, look: Look) -> tuple[str, dict[str, Any]]:
        """Where a sheet's light is kept, and the texture that holds it."""
        if not (bake := self.bake):
            return "nowhere", {}
        if sheet is not None and layer in (*bake.layers, "repaired"):
            return "atlas" if sheet < len(bake.manifest["atlases"]) else "vertices", {"light": bake.light(sheet, layer)}
        if look.shows_light and (probes := layer if bake.probes.has(layer) else bake.probes.usual):
            return "cloud" if probes.startswith("probes:") else "volumes", {"probe_table": bake.probes.texture(probes)}
        return "nowhere", {}

    def _layer(self, look: Look) -> str:
        if look.view in ("lit", "lighting"):
            return next((layer for layer in _BEST_FIRST if self.bake and layer in self.bake.layers), "none")
        return {"layer": look.layer, "repaired": "repaired"}.get(look.view, "irradiance")

    def _cast(self, depsgraph: bpy.types.Depsgraph, look: Look, space: Any) -> Cast:
        scene, view_layer = depsgraph.scene.original, depsgraph.view_layer
        own = space is not None and (
            space.local_view or space.use_local_collections or not space.show_object_viewport_mesh
        )
        where = {"view_layer": view_layer, "viewport": space} if own else {"view_layer": view_layer}
        # Nothing announces a change in what one viewport hides, so for such a viewport that is part of the key.
        key = (
            look.view == "density",
            look.view == "charts",
            *([o.visible_get(**where) for o in view_layer.objects] if own else ()),
        )
        if key not in self._casts:
            cast, drawn = Cast(), set()
            shown = {obj.name: obj for obj in view_layer.objects if obj.visible_get(**where)}
            if self.bake and look.view != "density":
                if variant := self.bake.manifest.get("variant"):
                    usual, wanted = rendered_objects(view_layer), rendered_objects(view_layer, variant)
                    shown = {name: obj for name, obj in shown.items() if obj in wanted or obj not in usual}
                    shown |= {obj.name: obj for obj in wanted if obj not in usual}
                changes, now = self._compare(scene, view_layer)
                drawn = add_baked(cast, self.bake, changes, now, shown, look.view == "charts")
                cast.occluders = occluder_table(self.bake.movers, self.bake.manifest, shown, changes.names)
            rest = [obj for name, obj in shown.items() if name not in drawn]
            self.meshes.add(cast, depsgraph, rest, look.view == "density")
            self._casts[key] = cast.finish()
        return self._casts[key]

    def _compare(self, scene: bpy.types.Scene, view_layer: bpy.types.ViewLayer) -> tuple[Changes, Fingerprint]:
        if not self.bake or "fingerprint" not in self.bake.manifest:
            return Changes(), {}
        if self._compared is None:
            manifest, objects = self.bake.manifest, view_layer.objects
            now = self._fingerprinter.take(scene, view_layer, manifest.get("variant"))
            lit = {entry["object"] for entry in (*manifest["instances"], *manifest["vertex_instances"])}
            moving = {entry["object"] for entry in manifest["probe_instances"]} - lit
            uids = {obj.name: obj.session_uid for obj in objects}
            followed = {self._uids[uid]: name for name, uid in uids.items() if uid in self._uids}
            changes = compare(manifest["fingerprint"], now, followed, moving)
            self._uids |= {uids[name]: baked for baked, name in changes.names.items() if name in uids}
            self._compared = changes, now
        return self._compared


def eye(view: Any, projection: Any) -> tuple[float, ...]:
    """The camera's position and 1, or for an orthographic view the direction towards it and 0."""
    return view.inverted_safe().col[2 if projection[3][3] else 3][:]
