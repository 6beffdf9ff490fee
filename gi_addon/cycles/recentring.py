"""Trace a far level at the origin, where single precision suffices, with its shaders none the wiser.

The scene is replaced by instances of itself. Moving the objects themselves would change what their constraints and
modifiers compute.
"""

from collections import defaultdict
from collections.abc import Sequence

import bpy
import numpy as np

from ..geometry.level import Instance, Lamp
from ..scene.anchoring import object_nodes, world_place
from ..scene.evaluation import evaluated_alone
from ..scene.snapshot import Snapshot, link_states
from ..util.arrays import Array
from .linking import RAYS, set_link_state
from .shading import EMIT_ONLY


def recentre(scene: bpy.types.Scene, snapshot: Snapshot) -> dict[bpy.types.Object, bpy.types.Object]:
    """Returns the empty that stands in for each instancer."""
    # The live bake keeps spare copies of materials, to apply edits to.
    level, root, used = snapshot.level, scene.collection, object_nodes(spare=True)
    _restore_places(scene, used, level.origin)
    states = {collection: link_states(collection) for collection in snapshot.link_collections}
    placed: list[Instance | Lamp] = [*level.instances, *level.lamps]
    instancers = {snapshot.objects[entry.owner] for entry in placed if entry.owner != entry.source}
    instancers |= {obj for obj in snapshot.top_level if obj.instance_type != "NONE"}
    tinted = any(node.type == "OBJECT_INFO" for node in used)
    # Cycles reads an instance's colour, visibility and light links from its outermost instancer.
    plain, stand_ins = defaultdict(list), {}
    for obj in snapshot.top_level:
        if obj not in instancers:
            plain[obj.color[:] if tinted else (1, 1, 1, 1)].append(obj)
            continue
        members = [obj, *obj.children] if obj.instance_type in ("VERTS", "FACES") else [obj]
        stand_in = stand_ins[obj] = _stand_in(members, obj.color, level.origin)
        if EMIT_ONLY in obj:
            stand_in[EMIT_ONLY] = obj[EMIT_ONLY]
        for ray in RAYS:
            setattr(stand_in, ray, getattr(obj, ray))
        for collection, state in states.items():
            if obj in state:
                set_link_state(collection, stand_in, state[obj])
    added = [*(_stand_in(objects, color, level.origin) for color, objects in plain.items()), *stand_ins.values()]
    scene.background_set = None
    for child in list(root.children):
        root.children.unlink(child)
    for obj in list(root.objects):
        root.objects.unlink(obj)
    for stand_in in added:
        root.objects.link(stand_in)
    return stand_ins


def _stand_in(objects: list[bpy.types.Object], color: Sequence[float], origin: Array) -> bpy.types.Object:
    stand_in = bpy.data.objects.new("GI Baker stage", None)
    stand_in.location, stand_in.color, stand_in.instance_type = -origin, color, "COLLECTION"
    stand_in.instance_collection = bpy.data.collections.new("GI Baker stage")
    for obj in objects:
        stand_in.instance_collection.objects.link(obj)
    return stand_in


def _restore_places(scene: bpy.types.Scene, used: list[bpy.types.Node], origin: Array) -> None:
    """Add the origin back to every place in the world that a node tells."""
    outputs = list(filter(None, map(world_place, used)))
    guides = {output.node.object for output in outputs if output.node.type == "TEX_COORD"}
    with evaluated_alone(scene, guides) as depsgraph:
        frames = {guide: np.array(guide.evaluated_get(depsgraph).matrix_world)[:3, :3] for guide in guides}
    for output in outputs:
        node, targets = output.node, [link.to_socket for link in output.links if not link.is_muted]
        add = node.id_data.nodes.new("ShaderNodeVectorMath")
        add.inputs[1].default_value = (
            np.linalg.pinv(frames[node.object]) @ origin if node.type == "TEX_COORD" else origin
        )
        for target in targets:
            node.id_data.links.new(add.outputs[0], target)
        node.id_data.links.new(output, add.inputs[0])
