"""Import a USD stage, with its lights as UsdLux defines them."""

import re
import sys
import zipfile
from collections.abc import Iterator
from math import pi, radians, sin
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ..errors import InputError, Notice
from .wiring import add_node, empty_tree

_STAND_UP = Matrix.Rotation(pi / 2, 3, "X")  # takes +Y to +Z
# A dome's image has +Y at its top and +Z in its middle. Blender's has +Z and +X.
_TO_IMAGE = Matrix(((0, 0, 1), (1, 0, 0), (0, 1, 0)))
_DOMES = ("DomeLight", "DomeLight_1")
_LAMPS = ("DistantLight", "SphereLight", "RectLight", "DiskLight", "CylinderLight")
_BY_HAND = "Import the file, mend that and save a .blend."

# USD's Python modules come with Blender, and can be imported only once `_bindings` has found them.
_Prim: TypeAlias = Any  # pxr.Usd.Prim
_Value: TypeAlias = Any  # of an attribute, such as a float or a pxr.Sdf.AssetPath


def import_usd(path: Path) -> list[Notice]:
    """Raises `RuntimeError` for a malformed file."""
    if not bpy.app.build_options.usd:
        raise InputError(f"This build of Blender has no USD, so it cannot read {path}; use one from blender.org")
    try:
        pxr = _bindings()
    except ImportError:
        bpy.context.scene.world = bpy.data.worlds.new("World")  # the importer drops a dome without one
        bpy.context.scene.world.color = 0, 0, 0
        _import(path)
        message = "This Blender lacks USD's Python modules, so lights are as its importer reads them. Check them."
        return [Notice("unread-light", "", message)]
    try:
        stage = _Stage(pxr, path)
    except pxr.Tf.ErrorException as error:
        raise RuntimeError("USD cannot open it as a stage") from error
    converts = "apply_unit_conversion_scale" in bpy.ops.wm.usd_import.get_rna_type().properties
    _import(path, create_world_material=False, scale=1 if converts else stage.meters_per_unit)
    bpy.context.view_layer.update()
    stage.make_world()
    # Blender's importer undoes what its exporter does, where that differs from UsdLux.
    if not stage.by_blender:
        stage.mend_lamps()
    _show_display_colors()
    return [*stage.missing_files(), *stage.unread_lights()]


def _bindings() -> ModuleType:
    """Those that come with Blender. The bpy wheel keeps them off the path, with copies of other packages."""
    before = sys.path[:]
    getattr(bpy.utils, "expose_bundled_modules", lambda: None)()
    try:
        import pxr.UsdLux
        import pxr.UsdUtils
    finally:
        sys.path[:] = before
    return pxr


def _import(path: Path, **options: object) -> None:
    if bpy.ops.wm.usd_import(filepath=str(path), **options) != {"FINISHED"}:
        raise RuntimeError("the importer gave up")


def _show_display_colors() -> None:
    """USD shades a mesh that has no material with its displayColor."""
    plain = [mesh for mesh in bpy.data.meshes if "displayColor" in mesh.attributes and not mesh.materials]
    if plain:
        material = bpy.data.materials.new("displayColor")
        tree = empty_tree(material)
        color = add_node(tree, "Attribute", attribute_name="displayColor")["Color"]
        add_node(tree, "OutputMaterial", add_node(tree, "BsdfDiffuse", color)[0])
        for mesh in plain:
            mesh.materials.append(material)


class _Stage:
    def __init__(self, pxr: ModuleType, path: Path) -> None:
        self._pxr, self._path, self._time = pxr, path, bpy.context.scene.frame_current
        self._stage = stage = pxr.Usd.Stage.Open(str(path))
        self.meters_per_unit = pxr.UsdGeom.GetStageMetersPerUnit(stage)
        self.by_blender = stage.GetRootLayer().documentation.startswith("Blender v")
        self._up = pxr.UsdGeom.GetStageUpAxis(stage)
        self._lights = [
            prim
            for prim in stage.Traverse(pxr.Usd.TraverseInstanceProxies())
            if prim.HasAPI(pxr.UsdLux.LightAPI)
            and pxr.UsdGeom.Imageable(prim).ComputeEffectiveVisibility("render", self._time) != "invisible"
        ]

    def make_world(self) -> None:
        """The sum of the domes. Blender's importer reads one, without its exposure or temperature."""
        domes = [prim for prim in self._lights if prim.GetTypeName() in _DOMES]
        if not domes:
            return
        world = bpy.context.scene.world = bpy.data.worlds.new(domes[0].GetName())
        tree, total = empty_tree(world), None
        for dome in domes:
            color = Vector(self._color(dome))
            if image := self._image(self._get(dome, "inputs:texture:file")):
                pole = self._get(dome, "poleAxis", "Y").replace("scene", self._up)
                turn = self._matrix(dome).to_3x3().normalized() @ (_STAND_UP if pole == "Z" else Matrix.Identity(3))
                direction = add_node(tree, "TexCoord")["Generated"]
                rows = _TO_IMAGE @ turn.inverted_safe()
                parts = [add_node(tree, "VectorMath", direction, row, operation="DOT_PRODUCT")["Value"] for row in rows]
                seen = add_node(tree, "TexEnvironment", add_node(tree, "CombineXYZ", *parts)[0], image=image)[0]
                color = add_node(tree, "VectorMath", seen, color, operation="MULTIPLY")[0]
            light = add_node(tree, "Background", color if image else (*color, 1), self._intensity(dome))[0]
            total = add_node(tree, "AddShader", total, light)[0] if total else light
        add_node(tree, "OutputWorld", total)

    def mend_lamps(self) -> None:
        """The importer makes suns four times too strong, and leaves the stage's units out of power and radius."""
        named: dict[str, list[tuple[Vector, _Prim]]] = {}
        for prim in self._lights:
            if prim.GetTypeName() in _LAMPS:
                named.setdefault(_stem(prim.GetName()), []).append((self._matrix(prim).translation, prim))
        for obj in bpy.data.objects:
            if obj.type == "LIGHT" and (candidates := named.get(_stem(obj.data.name))):
                gaps = [(place - obj.matrix_world.translation).length for place, _ in candidates]
                self._mend(obj.data, candidates[np.argmin(gaps)][1])

    def missing_files(self) -> Iterator[Notice]:
        for name in sorted(self._pxr.UsdUtils.ComputeAllDependencies(str(self._path))[2]):
            suffix = Path(name).suffix.lower()
            if suffix.startswith(".usd"):
                message = f"The layer {name} is missing, and so is all that comes from it. Restore it."
                yield Notice("missing-library", "", message)
            elif suffix in bpy.path.extensions_image:
                yield Notice("missing-texture", "", f"The texture {name} is missing. Restore it.")

    def unread_lights(self) -> Iterator[Notice]:
        for prim in self._lights:
            kind, fault = prim.GetTypeName(), ""
            if kind == "CylinderLight":
                fault = "is a cylinder, and is baked as a sphere of the same power"
            elif kind not in (*_DOMES, *_LAMPS, "PortalLight"):
                fault = f"is a {kind}, whose light Blender does not read"
            elif kind in _DOMES:
                if (layout := self._get(prim, "inputs:texture:format")) not in ("automatic", "latlong"):
                    fault = f"has a {layout} image, which is read as latlong"
            elif self._get(prim, "inputs:texture:file") or self._get(prim, "inputs:shaping:ies:file"):
                fault = "is baked without its texture or IES profile"
            elif self._get(prim, "inputs:shaping:focus") or (
                kind != "SphereLight" and self._get(prim, "inputs:shaping:cone:angle", 90) < 90
            ):
                fault = "is baked without its focus or cone"
            if fault:
                yield Notice("unread-light", "", f"The light {prim.GetPath()} {fault}. {_BY_HAND}")

    def _mend(self, data: bpy.types.Light, prim: _Prim) -> None:
        """Intensity is radiance. With `normalize` it is that times area in the stage's units, or a sun's irradiance."""
        data.animation_data_clear()
        for name, value in (("normalize", True), ("exposure", 0), ("use_temperature", False)):
            if hasattr(data, name):
                setattr(data, name, value)
        data.color = self._color(prim)
        kind, normalized = prim.GetTypeName(), self._get(prim, "inputs:normalize")
        if kind == "DistantLight":
            data.angle = radians(self._get(prim, "inputs:angle"))
            disc = 1 if normalized or not data.angle else pi * sin(data.angle / 2) ** 2
            data.energy = self._intensity(prim) * disc
            return
        x, y, z = np.abs(self._matrix(prim).to_scale())  # metres per unit of the light
        radius = self._get(prim, "inputs:radius", 0)
        if kind == "RectLight":
            area = self._get(prim, "inputs:width") * self._get(prim, "inputs:height") * x * y
        elif kind == "DiskLight":
            area = pi * radius**2 * x * y
        else:
            radius *= (y + z) / 2
            area = 2 * pi * radius * (self._get(prim, "inputs:length", 0) * x or 2 * radius)
            data.shadow_soft_size = 0 if self._get(prim, "treatAsPoint") else radius
            data.use_soft_falloff = False
        data.energy = pi * self._intensity(prim) * (self.meters_per_unit**2 if normalized else area)

    def _get(self, prim: _Prim, name: str, default: object = None) -> _Value:
        value = prim.GetAttribute(name).Get(self._time) if prim.HasAttribute(name) else None
        return default if value is None else value

    def _intensity(self, prim: _Prim) -> float:
        scale = 2 ** self._get(prim, "inputs:exposure") * self._get(prim, "inputs:diffuse")
        return self._get(prim, "inputs:intensity") * scale

    def _color(self, prim: _Prim) -> tuple[float, ...]:
        color = np.array(self._get(prim, "inputs:color"))
        if self._get(prim, "inputs:enableColorTemperature"):
            color *= self._pxr.UsdLux.BlackbodyTemperatureAsRgb(self._get(prim, "inputs:colorTemperature"))
        return tuple(color.tolist())

    def _matrix(self, prim: _Prim) -> Matrix:
        """To Blender's world space, in metres."""
        rows = self._pxr.UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(self._time)
        axes = _STAND_UP if self._up == "Y" else Matrix.Identity(3)
        return (axes * self.meters_per_unit).to_4x4() @ Matrix(np.array(rows).T.tolist())

    def _image(self, asset: _Value) -> bpy.types.Image | None:
        """None if there is none to be found."""
        if not asset or not asset.resolvedPath:
            return None
        package, inner = self._pxr.Ar.SplitPackageRelativePathOuter(asset.resolvedPath)
        if not inner:
            return bpy.data.images.load(asset.resolvedPath)
        with zipfile.ZipFile(package) as archive:
            data = archive.read(inner)
        image = bpy.data.images.new(Path(inner).name, 1, 1)
        image.pack(data=data, data_len=len(data))
        image.source = "FILE"
        return image


def _stem(name: str) -> str:
    """What a prim's name and that of its data-block have in common, once Blender has cut and numbered it."""
    return re.sub(r"\.\d+$", "", name)[:56]
