"""The live bake, with the artist's side and the worker's side both in this process, against ordinary bakes."""

import json

import bpy
import numpy as np
import pytest
from mathutils import Matrix, Vector
from support import build
from support.baking import bake_open_scene, plan_open_scene, save

from gi_addon.decode.decoder import Bake
from gi_addon.editing.watching import Watcher
from gi_addon.lightmaps.film import DIRECT
from gi_addon.live.bake import LiveBake
from gi_addon.progress import Progress
from gi_addon.store.exr import write_exr
from gi_addon.store.folder import image_name

SETTINGS = {"samples": 64, "texels_per_meter": 6, "bounces": 2}


def view(eye, target, half_width=None, hidden=()):
    """In perspective, or orthographic where the width is given."""
    pose = Matrix.Translation(eye) @ (Vector(eye) - Vector(target)).to_track_quat("Z", "Y").to_matrix().to_4x4()
    projection = [[1.5, 0, 0, 0], [0, 1.5, 0, 0], [0, 0, -1.002, -0.2002], [0, 0, -1, 0]]
    if half_width:
        projection = np.diag([1 / half_width, 1 / half_width, -0.01, 1]) - np.outer([0, 0, 1, 0], [0, 0, 0, 1])
    matrices = {"view": np.array(pose.inverted()).tolist(), "projection": np.array(projection).tolist()}
    return matrices | {"size": [200, 200], "hidden": list(hidden)}


class Live:
    """A worker's state, and the sheets that its updates paint."""

    def __init__(self, folder, **overrides):
        plan = plan_open_scene(SETTINGS | overrides)
        self.folder, self.worker = folder, LiveBake(bpy.context.scene, plan, folder, Progress(lambda step: None))
        self.pixels = np.zeros((sum(width * height for width, height in self.worker.sizes), 3), np.float32)

    def send(self, steps=None, **message):
        """Work until there has been light so many times, or to the end. Returns the pixels of each update."""
        self.worker.receive(**json.loads(json.dumps(message)))
        updates = []
        for update in self.worker.work():
            if update.light:
                self.pixels[update.light[0]] = update.light[1]
                updates.append(update.light[0])
            if len(updates) == steps:
                break
        return updates

    def decoder(self):
        """The reference decoder on the live folder, with the light so far."""
        manifest, start = json.loads((self.folder / "manifest.json").read_text()), 0
        names = [*range(len(manifest["atlases"])), "vertex"]
        for name, (width, height) in zip(names, self.worker.sizes, strict=False):
            image = self.pixels[start : start + width * height].reshape(height, width, 3)
            write_exr(self.folder / image_name(name, "irradiance"), image, ("R", "G", "B"))
            start += width * height
        return Bake(self.folder)

    def at(self, *points):
        bake = self.decoder()
        return bake.read("irradiance", *bake.locate(np.array(points, float), np.zeros((len(points), 3))))


class Artist:
    """Edits the open file under a watcher."""

    def __init__(self):
        self.watcher = Watcher(bpy.context.evaluated_depsgraph_get())

    def edit(self, action):
        def notice(scene, depsgraph):
            self.watcher.notice(depsgraph)

        events = bpy.app.handlers.depsgraph_update_post, bpy.app.handlers.frame_change_post
        for handlers in events:
            handlers.append(notice)
        try:
            action()
            return self.watcher.changes(bpy.context.evaluated_depsgraph_get())
        finally:
            for handlers in events:
                handlers.remove(notice)


def yard(at=(0, 0, 0)):
    build.sky(0.3)
    build.sun((0.4, 0.2, 1), angle=0.1)
    root = build.link("Root", None, at)
    build.lamp("POINT", "Bulb", 20, (-1, -1, 1.5), shadow_soft_size=0.1).parent = root
    build.plane(material=build.matte(0.6), parent=root)
    build.box("Wall", (0.2, 3, 1.5), (-1.8, 0, 0.75), material=build.glowing((0.8, 0.1, 0.1), 0, "Paint"), parent=root)
    holder = build.link("Holder", None, parent=root)
    build.box("Crate", 0.8, (0.5, 0.5, 0.39), parent=holder)
    build.sphere("Ball", 0.3, (1, -1, 0.6), 2, parent=root).gi_baker.mode = "vertex"


def rearrange():
    objects, paint = bpy.data.objects, bpy.data.materials["Paint"].node_tree.nodes["Shader"].inputs
    objects["Sun"].rotation_euler = 0.5, -0.5, 0
    objects["Sun"].data.color = 1, 0.6, 0.3
    objects["Bulb"].data.type = "SPOT"
    objects["Bulb"].data.spot_size, objects["Bulb"].data.energy = 1.5, 40
    objects["Holder"].location, objects["Holder"].rotation_euler.z = (-0.6, 0.3, 0), 0.5
    objects["Ball"].location.y = 1
    build.lamp("AREA", "Panel", 15, (1, -1, 1.5), size=0.5).parent = objects["Root"]
    bpy.context.scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = 0.2, 0.4, 0.8, 1
    paint["Base Color"].default_value, paint["Emission Strength"].default_value = (0.1, 0.8, 0.1, 1), 0.5


def error(live, reference, name):
    """The mean absolute difference over an object's surface, as a share of the mean light there."""
    entry = [instance.name for instance in reference.instances].index(name)
    rows = np.repeat(np.flatnonzero(reference.surfaces.entry == entry), 300)
    weights = np.random.default_rng(0).dirichlet((1, 1, 1), len(rows))
    ours, theirs = (bake.read("irradiance", rows, weights) for bake in (live, reference))
    return np.abs(ours - theirs).mean() / theirs.mean()


@pytest.mark.parametrize("at", [(0, 0, 0), (900, -400, 0)])
def test_edits_converge_on_the_ordinary_bake(scene, tmp_path, at):
    yard(at)
    original, artist = save(tmp_path / "original.blend"), Artist()
    changes = artist.edit(rearrange)
    assert not artist.watcher.outdated
    reference = bake_open_scene(tmp_path, SETTINGS | {"denoise": "auto"}).decoder

    bpy.ops.wm.open_mainfile(filepath=str(original))
    live = Live(tmp_path / "live")
    live.send(steps=3, views=[view(np.add(at, (4, -3, 5)), at)], whole=True)
    assert error(live.decoder(), reference, "Floor") > 0.2
    live.send(changes=changes)
    assert not live.worker.editor.outdated
    errors = {name: error(live.decoder(), reference, name) for name in ("Floor", "Wall", "Crate", "Ball")}
    print(errors)
    assert max(errors.values()) < 0.03


def test_only_what_is_in_view_is_traced_coarse_first(scene, tmp_path):
    build.sun()
    build.plane(size=16)
    build.plane("Roof", 2, (5, 5, 1))
    live = Live(tmp_path / "live", samples=16)
    lightmap, left = live.worker.lightmap, view((-5, 0, 9), (-5, 0, 0), half_width=1)

    live.send(steps=1, views=[left])
    assert live.at((-5, 0, 0)) == pytest.approx(1, abs=0.01) and not lightmap.film.paths(DIRECT).any()
    live.send()
    traced = lightmap.texels.points.position[lightmap.film.paths(DIRECT) > 0]
    assert len(traced) >= 12 * 12 and np.abs(traced - (-5, 0, 0)).max() < 1.5
    assert not live.send(views=[left]), "converged texels are not traced again"

    # The floor under the roof is seen only once the viewport hides the roof, which still casts its shadow.
    under = np.abs(lightmap.texels.points.position - (5, 5, 0)).max(axis=1) < 0.3
    live.send(views=[view((5, 5, 9), (5, 5, 0), half_width=2)])
    assert under.any() and not lightmap.film.paths(DIRECT)[under].any()
    live.send(views=[view((5, 5, 9), (5, 5, 0), half_width=2, hidden=["Roof"])])
    assert (lightmap.film.paths(DIRECT)[under] == 16).all() and live.at((5, 5, 0)).max() < 0.3


def test_rays_pass_cut_outs_and_leave_no_gaps_in_the_distance(scene, tmp_path):
    build.sun()
    build.plane(size=(2, 40), location=(0, 21, 0))
    build.leaves(size=3, location=(0, 0, 1)).rotation_euler.x = np.pi / 2
    live = Live(tmp_path / "live", samples=4)
    live.send(views=[view((0, -1, 2), (0, 10, 0))])
    x, y, z = live.worker.lightmap.texels.points.position.T
    assert live.worker.lightmap.film.paths(DIRECT)[(z < 0.01) & (y > 3) & (y < 30) & (np.abs(x) < 0.8)].all()


def test_lamp_values_and_modes_against_closed_forms(scene, tmp_path):
    sun = build.sun()
    sun.data.keyframe_insert("energy")
    sun.keyframe_insert("rotation_euler")
    build.plane(size=2)
    original, artist = save(tmp_path / "original.blend"), Artist()
    steps = [
        (artist.edit(lambda: setattr(sun.data, "energy", 2 * np.pi)), 2),
        (artist.edit(lambda: setattr(sun, "rotation_euler", (np.pi / 3, 0, 0))), 1),
        (artist.edit(lambda: setattr(sun.gi_baker.lamp, "mode", "indirect")), 0),
        (artist.edit(lambda: build.sun(strength=3 * np.pi, name="Second")), 3),
        (artist.edit(lambda: setattr(bpy.data.objects["Second"], "hide_render", True)), 0),
        (artist.edit(lambda: setattr(bpy.data.objects["Second"], "hide_render", False)), 3),
        (artist.edit(lambda: setattr(sun.gi_baker.lamp, "mode", "baked")), 4),
        (artist.edit(lambda: bpy.data.objects.remove(sun)), 3),
    ]
    assert steps[0][0] == {"lamps": {"Sun": {'["energy"]': pytest.approx(2 * np.pi)}}}
    assert list(steps[1][0]) == ["matrices"] and list(steps[1][0]["matrices"]) == ["Sun"]

    bpy.ops.wm.open_mainfile(filepath=str(original))
    live = Live(tmp_path / "live", samples=4)
    live.send(views=[view((0, 0, 3), (0, 0, 0))])
    for changes, light in steps:
        live.send(steps=1, changes=changes)
        assert live.at((0, 0, 0)) == pytest.approx(light, abs=0.01)
    assert not artist.watcher.outdated and not live.worker.editor.outdated


def test_a_change_of_frame_sends_animated_values(scene):
    sun = build.sun()
    for frame in (1, 3):
        sun.data.energy = frame
        sun.data.keyframe_insert("energy", frame=frame)
    scene.frame_set(1)
    artist = Artist()
    assert artist.edit(lambda: scene.frame_set(3)) == {"lamps": {"Sun": {'["energy"]': 3}}}


def test_moves_that_do_not_reach_the_light_keep_it(scene, tmp_path):
    build.sun()
    build.plane(size=2, parent=build.link("Handle", None))
    build.box("Hero", location=(0, 0, 3)).gi_baker.mode = "probe"
    bpy.data.objects["Hero"].gi_baker.cast = "no"
    live, away = Live(tmp_path / "live", samples=4), np.array(Matrix.Translation((0, 0, 1))).tolist()
    live.send(views=[view((0, 0, 3), (0, 0, 0))])
    assert not live.send(changes={"matrices": {"Handle": away, "Hero": away}})
    # The floor was not sent, so it must not have followed its parent and covered its own texels.
    live.send(changes={"lamps": {"Sun": {'["energy"]': 2 * np.pi}}})
    assert live.at((0, 0, 0)) == pytest.approx(2, abs=0.01)


def _shader():
    return bpy.data.materials["Paint"].node_tree.nodes["Shader"]


def _nudge_vertex():
    bpy.data.meshes["Crate"].vertices[0].co.z += 0.1


STRUCTURAL = {
    "vertex": _nudge_vertex,
    "new object": lambda: build.box("New"),
    "deleted object": lambda: bpy.data.objects.remove(bpy.data.objects["Crate"]),
    "renamed object": lambda: setattr(bpy.data.objects["Crate"], "name", "Chest"),
    "hidden from render": lambda: setattr(bpy.data.objects["Crate"], "hide_render", True),
    "modifier": lambda: bpy.data.objects["Crate"].modifiers.new("Bevel", "BEVEL"),
    "other material": lambda: bpy.data.meshes["Crate"].materials.append(build.matte(0.1)),
    "new node": lambda: build.feed(bpy.data.materials["Paint"], "Base Color", "TexChecker"),
    "renamed material": lambda: setattr(bpy.data.materials["Paint"], "name", "Gloss"),
    "light linking": lambda: setattr(
        bpy.data.objects["Sun"].light_linking, "receiver_collection", build.collection("A")
    ),
    "other world": lambda: build.sky(2),
    "role": lambda: setattr(bpy.data.objects["Crate"].gi_baker, "mode", "probe"),
    "setting": lambda: setattr(bpy.context.scene.gi_baker.bake, "quality", "final"),
}
HARMLESS = {
    "selection": lambda: bpy.data.objects["Crate"].select_set(True),
    "same geometry": lambda: bpy.data.meshes["Crate"].update(),
    "new camera": lambda: build.link("Camera", bpy.data.cameras.new("Camera")),
    "node moved": lambda: setattr(_shader(), "location", (9, 9)),
    "loose node": lambda: _shader().id_data.nodes.new("ShaderNodeTexChecker"),
    "output folder": lambda: setattr(bpy.context.scene.gi_baker, "output", "//elsewhere"),
    "hidden in the viewport": lambda: bpy.data.objects["Crate"].hide_set(True),
}


@pytest.mark.parametrize("name", [*STRUCTURAL, *HARMLESS])
def test_which_edits_need_a_new_copy(scene, name):
    yard()
    artist = Artist()
    changes = artist.edit((STRUCTURAL | HARMLESS)[name])
    assert artist.watcher.outdated == (name in STRUCTURAL)
    assert name in STRUCTURAL or not changes


@pytest.mark.parametrize("scale, outdated", [(1.05, False), (2, True), (-1, True), (0, True)])
def test_a_large_change_of_scale_needs_a_new_layout(scene, tmp_path, scale, outdated):
    build.sky()
    build.box()
    live = Live(tmp_path / "live", samples=1)
    live.send(steps=1, changes={"matrices": {"Box": np.diag([scale, 1, 1, 1]).tolist()}})
    assert live.worker.editor.outdated == outdated


@pytest.mark.parametrize("layers", [[], ["rnm"]])
def test_vertex_light_lands_on_its_own_texels_beside_a_variant(scene, tmp_path, layers):
    build.sun()
    build.grid("Ambush", 1, 5, (0, 5, 0), collection=build.collection("Rubble", linked=False))
    build.grid("Bush", 1, 2)
    build.grid("Shrub", 1, 2, (2, 0, 0), rotation_euler=(np.pi / 3, 0, 0))
    rules = {"objects": [{"match": "*", "mode": "vertex"}], "variants": [{"name": "siege", "show": ["Rubble"]}]}
    live = Live(tmp_path / "live", samples=4, bounces=0, layers=layers, **rules)
    live.send(views=[view((0, 0, 9), (0, 0, 0))], whole=True)
    assert live.at((0, 0, 0), (2, 0, 0)).mean(axis=1) == pytest.approx([1, 0.5], abs=0.02)
