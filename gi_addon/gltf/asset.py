"""A glTF file from anywhere, and a plain copy of it that every Blender can import."""

import base64
import json
import struct
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np

from ..errors import InputError
from ..util.arrays import Array
from ..util.typed_json import Json, JsonObject
from . import meshopt

_DRACO = "KHR_draco_mesh_compression"
_MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_VISIBILITY = "KHR_node_visibility"
LIGHTS = "KHR_lights_punctual"
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_TRIANGLES = 4


class Asset:
    """What is malformed raises one of `FAULTS`."""

    FAULTS = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, StopIteration, struct.error)

    def __init__(self, path: Path) -> None:
        self._path, self._loaded, self._plain = path, dict[int, bytes](), bytearray()
        with path.open("rb") as file:
            head = file.read(20)
            if head.startswith(b"glTF"):
                version, total, size = struct.unpack_from("<III", head, 4)
                if version != 2 or total != path.stat().st_size:
                    raise ValueError("it is not a whole .glb file of version 2")
                self.document: JsonObject = json.loads(file.read(size))
                self._point_at_chunk(28 + size)
            else:
                self.document = json.loads(head + file.read())
        for entry in (*self._all("buffers"), *self._all("images")):
            if not entry.get("uri", "data:").startswith("data:"):
                entry["uri"] = quote((path.absolute().parent / unquote(entry["uri"]).replace("\\", "/")).as_posix())

    @property
    def lights(self) -> list[JsonObject]:
        """Those that a node places."""
        used = {found["light"] for node in self._all("nodes") if (found := _extension(node, LIGHTS))}
        return [_extension(self.document, LIGHTS)["lights"][number] for number in sorted(used)]

    def write_plain(self, folder: Path) -> Path:
        """A .gltf with nothing compressed or hidden. It refers to the original's images and buffers."""
        for view in self._all("bufferViews"):
            for name in _MESHOPT:
                if packed := view.get("extensions", {}).pop(name, None):
                    how = packed["count"], packed["byteStride"], packed["mode"], packed.get("filter", "NONE")
                    view |= self._append(meshopt.decode(self._bytes(packed), *how))
        for primitive in (primitive for mesh in self._all("meshes") for primitive in mesh["primitives"]):
            if packed := primitive.get("extensions", {}).pop(_DRACO, None):
                self._decode_draco(primitive, packed)
        self._empty_hidden_nodes()
        for key in ("extensionsUsed", "extensionsRequired"):
            self.document[key] = [name for name in self._all(key) if name not in (_DRACO, *_MESHOPT, _VISIBILITY)]
        if self._all("scenes"):
            self.document.setdefault("scene", 0)  # or the importer shows them all at once
        self.document["buffers"] = [*self._all("buffers"), {"uri": "plain.bin", "byteLength": len(self._plain)}]
        (folder / "plain.bin").write_bytes(self._plain)
        (folder / "plain.gltf").write_text(json.dumps(self.document), encoding="utf-8")
        return folder / "plain.gltf"

    def _all(self, kind: str) -> list[Json]:
        return self.document.get(kind, [])

    def _point_at_chunk(self, start: int) -> None:
        """Treat a .glb as the external file of its own first buffer, which spares copying that."""
        if not self._all("buffers") or "uri" in self._all("buffers")[0]:
            return
        self._all("buffers")[0] |= {"uri": quote(self._path.name), "byteLength": self._path.stat().st_size}
        for view in self._all("bufferViews"):
            for part in (view, *(_extension(view, name) for name in _MESHOPT)):
                if part.get("buffer") == 0:
                    part["byteOffset"] = part.get("byteOffset", 0) + start

    def _bytes(self, view: JsonObject) -> bytes:
        number, start = view["buffer"], view.get("byteOffset", 0)
        if number not in self._loaded:
            uri = self._all("buffers")[number]["uri"]
            embedded = uri.startswith("data:")
            self._loaded[number] = base64.b64decode(uri.partition(",")[2]) if embedded else self._read(uri)
        return self._loaded[number][start : start + view["byteLength"]]

    def _read(self, uri: str) -> bytes:
        if not Path(unquote(uri)).is_file():
            raise missing_buffer(self._path, uri)
        return Path(unquote(uri)).read_bytes()

    def _append(self, data: bytes) -> JsonObject:
        """The keys of a view of it."""
        place = {"buffer": len(self._all("buffers")), "byteOffset": len(self._plain), "byteLength": len(data)}
        self._plain += data + bytes(-len(data) % 4)
        return place

    def _decode_draco(self, primitive: JsonObject, packed: JsonObject) -> None:
        import DracoPy

        try:
            mesh = DracoPy.decode(self._bytes(self._all("bufferViews")[packed["bufferView"]]))
        except (DracoPy.FileTypeException, RuntimeError) as error:
            raise ValueError(f"a Draco mesh cannot be decoded ({error})") from error
        for name, number in packed["attributes"].items():
            like = self._all("accessors")[primitive["attributes"][name]]
            primitive["attributes"][name] = self._add_accessor(mesh.get_attribute_by_unique_id(number)["data"], like)
        if isinstance(mesh, DracoPy.DracoMesh):
            indices = self._add_accessor(np.ravel(mesh.faces), {"componentType": 5125, "type": "SCALAR"})
            primitive |= {"indices": indices, "mode": _TRIANGLES}

    def _add_accessor(self, values: Array, like: JsonObject) -> int:
        """A new one, since primitives may share an accessor that has no data."""
        dtype = np.dtype(_COMPONENTS[like["componentType"]])
        if like.get("normalized") and values.dtype.kind == "f":
            dtype, like = np.dtype("<f4"), {"componentType": 5126, "type": like["type"]}
        self._all("bufferViews").append(self._append(values.astype(dtype).tobytes()))
        place = {"bufferView": len(self._all("bufferViews")) - 1, "byteOffset": 0, "count": len(values)}
        self._all("accessors").append(like | place)
        return len(self._all("accessors")) - 1

    def _empty_hidden_nodes(self) -> None:
        nodes = self._all("nodes")
        hidden = [n for n, node in enumerate(nodes) if not _extension(node, _VISIBILITY).get("visible", True)]
        seen = set(hidden)
        for number in hidden:
            for key in ("mesh", "skin", "weights", "extensions"):
                nodes[number].pop(key, None)
            children = set(nodes[number].get("children", ())) - seen
            hidden += children
            seen |= children


def missing_buffer(path: Path, uri: str) -> InputError:
    return InputError(f"{path} keeps its geometry in {Path(unquote(uri))}, which is missing; put that file back")


def _extension(entry: JsonObject, name: str) -> JsonObject:
    return entry.get("extensions", {}).get(name, {})
