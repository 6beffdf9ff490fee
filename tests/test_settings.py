from pathlib import Path

import bpy
import pytest
from support.baking import save

from gi_addon import InputError
from gi_addon.encodings.layers import LAYERS
from gi_addon.scene.properties import saved_settings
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
