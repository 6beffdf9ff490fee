from pathlib import Path
from typing import get_args

import bpy
import pytest
from support import build
from support.baking import save

from gi_addon import InputError
from gi_addon.encodings.layers import LAYERS
from gi_addon.scene.properties import saved_settings
from gi_addon.scene.roles import Roles
from gi_addon.settings import schema
from gi_addon.settings.loading import parse_assignment, read_config, resolve
from gi_addon.settings.option import options
from gi_addon.settings.reference import reference
from gi_addon.settings.schema import Lightmaps, Settings


def test_saved_then_config_then_flags(scene, tmp_path):
    saved = scene.gi_baker
    saved.bake.quality, saved.bake.seed, saved.bake.bounces = "draft", 5, 9
    saved.bake.use_samples, saved.bake.samples = True, 7
    saved.lightmaps.ao_distance, saved.lightmaps.layers = 0.3, {"sh", "ao"}
    bpy.ops.wm.open_mainfile(filepath=str(save(tmp_path / "level.blend")))
    config = {"bake": {"quality": "final", "seed": 6}, "objects": [{"match": "A"}]}
    flags = map(parse_assignment, ["bake.seed=8", "lightmaps.denoise=none", 'objects=[{match="B"}]'])
    settings = resolve([saved_settings(bpy.context.scene), config, *flags])
    assert (settings.samples, settings.bounces, settings.bake.seed) == (7, 6, 8)
    assert (settings.lightmaps.ao_distance, settings.lightmaps.denoise) == (0.3, "none")
    assert settings.layers == ("irradiance", "ao", "sh")
    assert [rule.match for rule in settings.objects] == ["A", "B"]


def test_an_untouched_scene_has_the_defaults(scene):
    assert resolve([saved_settings(scene)]) == Settings()


def test_the_literal_types_list_the_choices():
    for literal, section, key in (
        (schema.Quality, schema.BakeSettings, "quality"),
        (schema.ObjectMode, schema.ObjectRule, "mode"),
        (schema.LampMode, schema.LampRule, "mode"),
    ):
        assert get_args(literal) == tuple(options(section)[key][0].choices)


def test_every_layer_is_offered():
    assert list(options(Lightmaps)["layers"][0].choices) == list(LAYERS)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("bake.sample=4", "'bake.sample'; did you mean bake.samples"),
        ("samples=4", "did you mean bake.samples"),
        ("bake=4", "bake must be a table"),
        ("bake.samples=0", "bake.samples must be from 1"),
        ("bake.samples=1.5", "bake.samples must be a whole number"),
        ("bake.samples=true", "bake.samples must be a whole number"),
        ("bake.quality=ultra", "draft, preview, final, not 'ultra'"),
        ("lightmaps.texels_per_meter=nan", "lightmaps.texels_per_meter must be from"),
        ("lightmaps.ao_distance=-1", "lightmaps.ao_distance must be from"),
        ("lightmaps.stitch=1", "true or false"),
        ('lightmaps.layers=["ao", "glow"]', "not 'glow'"),
        ("lightmaps.layers=[[1]]", "lightmaps.layers must be one of"),
        ("objects.mode=probe", r"\[\[objects\]\]"),
        ('objects=[{mode="probe"}]', "needs match"),
        ('lamps=[{match="Sun", mode="dim"}]', "lamps.mode must be one of"),
        ('materials=[{match="*", shine=1}]', "'materials.shine'"),
        ("draft", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_named(assignment, message):
    with pytest.raises(InputError, match=message):
        resolve([parse_assignment(assignment)])


def test_a_config_as_notepad_saves_it(tmp_path):
    path = tmp_path / "bake.toml"
    text = '[[objects]]\r\nmatch = "壁"\r\n'
    path.write_bytes(text.encode("utf-8-sig"))
    assert read_config(path) == {"objects": [{"match": "壁"}]}
    path.write_bytes(text.encode("utf-16"))
    with pytest.raises(InputError, match="save it as UTF-8"):
        read_config(path)


def test_the_reference_page_is_current():
    assert (Path(__file__).parents[1] / "docs/settings.md").read_text(encoding="utf-8") == reference()


def test_an_instancer_and_its_source_decide_together(scene):
    plain, dense, lit, ignored, moving, unseen = (build.box(name) for name in "ABCDEF")
    dense.gi_baker.density, ignored.gi_baker.mode, unseen.visible_camera = 2, "ignore", False
    for frame in (1, 2):
        moving.location.x = frame
        moving.keyframe_insert("location", frame=frame)
    roles = Roles(scene, resolve([{"objects": [{"match": "C", "mode": "lightmap", "density": 3}]}]))

    assert [roles.mode(obj) for obj in (plain, ignored, moving, unseen)] == ["lightmap", "ignore", "probe", "hidden"]
    assert roles.mode(plain, moving) == "probe" and roles.mode(plain, seen=False) == "hidden"
    assert roles.mode(lit, moving) == roles.mode(lit, unseen) == "lightmap" and roles.mode(lit, ignored) == "ignore"
    assert [roles.lightmap_density(dense, source) for source in (None, dense, lit, moving)] == [2, 2, 6, 0]
