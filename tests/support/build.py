"""A few words of bpy for small scenes."""

import bmesh
import bpy
import numpy as np
from mathutils import Matrix, Vector
from scipy.spatial.transform import Rotation


def link(name, data, location=(0, 0, 0), collection=None, **properties):
    obj = bpy.data.objects.new(name, data)
    (collection or bpy.context.scene.collection).objects.link(obj)
    obj.location = location
    for key, value in properties.items():
        setattr(obj, key, value)
    return obj


def collection(name, linked=True):
    new = bpy.data.collections.new(name)
    if linked:
        bpy.context.scene.collection.children.link(new)
    return new


def mesh(name, vertices, faces, edges=(), material=None, **more):
    data = bpy.data.meshes.new(name)
    data.from_pydata(vertices, edges, faces)
    if material:
        data.materials.append(material)
    return link(name, data, **more)


def plane(name="Floor", size=4, location=(0, 0, 0), **more):
    x, y = np.broadcast_to(size, 2) / 2
    return mesh(name, [(-x, -y, 0), (x, -y, 0), (x, y, 0), (-x, y, 0)], [(0, 1, 2, 3)], location=location, **more)


def _primitive(name, make, location, material=None, smooth=False, **more):
    data, editor = bpy.data.meshes.new(name), bmesh.new()
    make(editor)
    editor.to_mesh(data)
    editor.free()
    if smooth:
        data.shade_smooth()
    if material:
        data.materials.append(material)
    return link(name, data, location, **more)


def box(name="Box", size=1, location=(0, 0, 0), inward=False, **more):
    matrix = Matrix.Diagonal([*np.broadcast_to(size, 3), 1])
    obj = _primitive(name, lambda editor: bmesh.ops.create_cube(editor, size=1, matrix=matrix), location, **more)
    if inward:
        obj.data.flip_normals()
    return obj


def cylinder(name="Cylinder", sides=12, radius=1, depth=2, location=(0, 0, 0), caps=False, **more):
    shape = {"segments": sides, "radius1": radius, "radius2": radius, "depth": depth, "cap_ends": caps}
    return _primitive(name, lambda editor: bmesh.ops.create_cone(editor, **shape), location, **more)


def sphere(name="Sphere", radius=1, location=(0, 0, 0), subdivisions=3, **more):
    shape = {"subdivisions": subdivisions, "radius": radius}
    return _primitive(name, lambda editor: bmesh.ops.create_icosphere(editor, **shape), location, smooth=True, **more)


def grid(name="Grid", size=2, cells=8, location=(0, 0, 0), **more):
    shape = {"x_segments": cells, "y_segments": cells, "size": size / 2}
    return _primitive(name, lambda editor: bmesh.ops.create_grid(editor, **shape), location, **more)


def set_uvs(obj, name, convert):
    """`convert` maps (loops, 3) local positions to UVs."""
    data = obj.data
    positions = np.array([data.vertices[loop.vertex_index].co for loop in data.loops])
    layer = data.uv_layers.new(name=name)
    layer.uv.foreach_set("vector", np.asarray(convert(positions), np.float32).ravel())
    return layer


def sky(color=1.0):
    world = bpy.context.scene.world = bpy.data.worlds.new("World")
    world.use_nodes = True
    world.node_tree.nodes["Background"].inputs["Color"].default_value = (*np.broadcast_to(color, 3), 1)
    return world


def lamp(kind, name, energy, location=(0, 0, 0), towards=(0, 0, 1), **properties):
    """`towards` points from the lit scene at the lamp."""
    light = bpy.data.lights.new(name, kind)
    for key, value in {"energy": energy, "shadow_soft_size": 0, **properties}.items():
        setattr(light, key, value)
    return link(name, light, location, rotation_euler=Vector(towards).to_track_quat("Z", "Y").to_euler())


def sun(towards=(0, 0, 1), strength=np.pi, name="Sun", **properties):
    return lamp("SUN", name, strength, towards=towards, **{"angle": 0, **properties})


def material(kind="BsdfDiffuse", name=None, **inputs):
    """A material of one shader node, called Shader. Underscores in input names stand for spaces."""
    new = bpy.data.materials.new(name or kind)
    new.use_nodes = True
    tree = new.node_tree
    tree.nodes.clear()
    shader = tree.nodes.new(f"ShaderNode{kind}")
    shader.name = "Shader"
    tree.links.new(shader.outputs[0], tree.nodes.new("ShaderNodeOutputMaterial").inputs["Surface"])
    for key, value in inputs.items():
        socket = shader.inputs[key.replace("_", " ")]
        socket.default_value = (*np.broadcast_to(value, 3), 1) if socket.type == "RGBA" else value
    return new


def matte(color):
    return material(Color=color)


def glowing(albedo, emission, name="Glow"):
    return material(
        "BsdfPrincipled", name, Base_Color=albedo, Specular_IOR_Level=0, Emission_Color=1, Emission_Strength=emission
    )


def feed(block, socket, kind, output=0, **properties):
    """Plug a new node into an input of the block's Shader node."""
    tree = block.node_tree
    node = tree.nodes.new(f"ShaderNode{kind}")
    for key, value in properties.items():
        setattr(node, key, value)
    tree.links.new(node.outputs[output], tree.nodes["Shader"].inputs[socket] if isinstance(socket, str) else socket)
    return node


def image(pixels, name="Image", is_data=False):
    """A packed image from (height, width, 4) values, bottom row first."""
    pixels = np.asarray(pixels, np.float32)
    new = bpy.data.images.new(name, pixels.shape[1], pixels.shape[0], alpha=True, is_data=is_data)
    new.pixels.foreach_set(pixels.ravel())
    new.pack()
    return new


def leaves(name="Leaves", size=2, location=(0, 0, 0.5)):
    """A plane whose half at negative x is cut away by a texture's alpha."""
    surface = material("BsdfPrincipled", "Leaf", Base_Color=0, Specular_IOR_Level=0)
    cut = image([[(0, 0, 0, 0), (0, 0, 0, 1)]])
    feed(surface, "Alpha", "TexImage", "Alpha", image=cut, interpolation="Closest")
    obj = plane(name, size, location, material=surface)
    set_uvs(obj, "UVMap", lambda p: p[:, :2] / size + 0.5)
    return obj


def node_modifier(obj, build):
    """`build(tree, geometry)` returns the output geometry socket."""
    tree = bpy.data.node_groups.new("Nodes", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    result = build(tree, tree.nodes.new("NodeGroupInput").outputs[0])
    tree.links.new(result, tree.nodes.new("NodeGroupOutput").inputs[0])
    obj.modifiers.new("Nodes", "NODES").node_group = tree


def scatter(name, source, points):
    """Geometry-node instances of an object."""

    def build(tree, geometry):
        info, instancer = tree.nodes.new("GeometryNodeObjectInfo"), tree.nodes.new("GeometryNodeInstanceOnPoints")
        info.inputs["Object"].default_value, info.inputs["As Instance"].default_value = source, True
        tree.links.new(geometry, instancer.inputs["Points"])
        tree.links.new(info.outputs["Geometry"], instancer.inputs["Instance"])
        return instancer.outputs[0]

    obj = mesh(name, points, [])
    node_modifier(obj, build)
    return obj


def random_rotations(count, seed=0):
    return Rotation.random(count, seed).as_matrix()


def place(obj, rotation, location=(0, 0, 0)):
    obj.matrix_world = Matrix.Translation(location) @ Matrix(np.asarray(rotation).tolist()).to_4x4()
    return obj


def figure(name="Rig", location=(0, 0, 0)):
    """A trunk and an arm, skinned to two bones. The arm swings from level at frame 1 to upright at frame 25."""
    rig = link(name, bpy.data.armatures.new(name), location)
    bpy.context.view_layer.objects.active = rig
    bpy.ops.object.mode_set(mode="EDIT")
    for bone, head, tail in (("trunk", (0, 0, 0), (0, 0, 1.2)), ("arm", (0.25, 0, 1), (1.25, 0, 1))):
        added = rig.data.edit_bones.new(bone)
        added.head, added.tail = head, tail
    bpy.ops.object.mode_set(mode="OBJECT")
    editor, shape = bmesh.new(), {"segments": 16, "cap_ends": True}
    trunk = Matrix.Translation((0, 0, 0.6))
    bmesh.ops.create_cone(editor, radius1=0.25, radius2=0.25, depth=1.2, matrix=trunk, **shape)
    arm = Matrix.Translation((0.75, 0, 1)) @ Matrix.Rotation(np.pi / 2, 4, "Y")
    bmesh.ops.create_cone(editor, radius1=0.12, radius2=0.12, depth=1, matrix=arm, **shape)
    body = link(f"{name} body", bpy.data.meshes.new(name), parent=rig)
    editor.to_mesh(body.data)
    for number, bone in enumerate(("trunk", "arm")):
        body.vertex_groups.new(name=bone).add(range(32 * number, 32 * number + 32), 1, "REPLACE")
    body.modifiers.new("Armature", "ARMATURE").object = rig
    swinging = rig.pose.bones["arm"]
    for frame, turn in ((25, (1, 1, 0, 0)), (1, (1, 0, 0, 0))):
        swinging.rotation_quaternion = np.divide(turn, np.linalg.norm(turn))
        swinging.keyframe_insert("rotation_quaternion", frame=frame)
    return rig


def graded_sky(*stops, axis=2):
    """A world whose colour runs through (cosine, rgb) stops along an axis."""
    world = sky()
    tree = world.node_tree
    where, along, ramp = (tree.nodes.new(f"ShaderNode{kind}") for kind in ("TexCoord", "VectorMath", "ValToRGB"))
    share = tree.nodes.new("ShaderNodeMapRange")
    along.operation, along.inputs[1].default_value, share.inputs[1].default_value = "DOT_PRODUCT", np.eye(3)[axis], -1
    tree.links.new(where.outputs["Generated"], along.inputs[0])
    tree.links.new(along.outputs["Value"], share.inputs[0])
    tree.links.new(share.outputs[0], ramp.inputs[0])
    tree.links.new(ramp.outputs[0], tree.nodes["Background"].inputs[0])
    elements = ramp.color_ramp.elements
    elements.remove(elements[1])
    for number, (cosine, rgb) in enumerate(stops):
        stop = elements.new(1) if number else elements[0]
        stop.color, stop.position = (*rgb, 1), (cosine + 1) / 2
    return world
