"""Layers and probe encodings agree with the lists that cannot import them, and a light field keeps its parts apart."""

import re

import numpy as np
import pytest

from gi_addon.encodings.layers import LAYERS, best_for_linear_fit, best_for_shading
from gi_addon.encodings.layers.field import Directional, Frame, LightField, Need
from gi_addon.encodings.layers.storage import Texel
from gi_addon.encodings.probes import ENCODINGS, STORED
from gi_addon.exporting.targets import WRITERS
from gi_addon.runtime_files import RUNTIME
from gi_addon.settings.export import TARGETS
from gi_addon.settings.option import options
from gi_addon.settings.probes import VolumeEntry
from gi_addon.settings.schema import Lightmaps


def shipped(name):
    return (RUNTIME / name).read_text(encoding="utf-8")


def field(count, needs=frozenset(Need), seed=0):
    """Random, with only the parts that a bake makes for these needs."""
    random = np.random.default_rng(seed)

    def values(*shape):
        return random.random((count, *shape), np.float32)

    return LightField(
        values(3),
        Directional(values(3, 3), values(3)) if Need.DIRECTIONAL in needs else None,
        values(1) if Need.AO in needs else None,
        Directional(values(1, 3), values(1)) if Need.AO_DIRECTIONAL in needs else None,
        values(4) if Need.SHADOWMASK in needs else None,
        Frame(values(3), values(4 * (Need.TANGENT in needs))),
    )


def test_the_settings_offer_every_layer_encoding_and_target():
    described = [(name, (layer.LABEL, layer.DESCRIPTION)) for name, layer in LAYERS.items()]
    assert list(options(Lightmaps)["layers"][0].choices.items()) == described
    assert list(options(VolumeEntry)["encoding"][0].choices) == list(ENCODINGS)
    assert list(TARGETS) == list(WRITERS)


def test_shader_ids_are_those_that_exports_already_hold():
    released = {"sh1": 0, "sh2": 1, "ambient_cube": 2, "luminance_cube": 3, "hemisphere": 4, "occlusion": 5}
    assert {name: STORED[name].SHADER_ID for name in released} == released
    assert len({encoding.SHADER_ID for encoding in STORED.values()}) == len(STORED)


def test_the_shaders_know_every_encoding_by_its_id():
    glsl = shipped("shaders/probes.glsl")
    ids = {name.lower(): int(number) for name, number in re.findall(r"#define GI_(\w+) (\d+)", glsl)}
    ids["occlusion"] = ids.pop("directional_ao")
    assert ids == {name: encoding.SHADER_ID for name, encoding in STORED.items()}
    chain, others = re.search(r"int gi_term_count\(.*?return (.*?): (\d+);", glsl, re.S).groups()
    counts = dict(re.findall(r"GI_(\w+) \? (\d+)", chain))
    for name, encoding in ENCODINGS.items():
        assert int(counts.get(name.upper(), others)) * encoding.TEXEL_WIDTH == encoding.CHANNELS, name


def test_three_loads_the_textures_of_every_layer():
    script = shipped("three/lightmaps.js")
    table = re.search(r"const LAYERS = \{(.*?)\n\};", script, re.S)[1]
    loaded = {name: set(re.findall(r"\w+", names)) for name, names in re.findall(r"(\w+): \[\s*\[(.*?)\]", table)}
    assert loaded.keys() == LAYERS.keys()
    for name, layer in LAYERS.items():
        assert loaded[name] | {"irradiance"} == {*layer.TEXTURES, "irradiance"}, name
    directional = re.findall(r"\w+", re.search(r"const DIRECTIONAL = \[(.*?)\]", script)[1])
    assert set(directional) == {name for name, layer in LAYERS.items() if Need.DIRECTIONAL in layer.NEEDS}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_as_it_describes_itself(name):
    layer, widths = LAYERS[name], {Texel.LIGHT: 3, Texel.FOUR: 4, Texel.ONE: 1}
    values = layer.encode(field(5, layer.NEEDS))
    assert values.shape == (5, len(layer.CHANNELS))
    assert [texture.shape for texture in layer.pack(values)] == [(5, widths[kind]) for kind in layer.TEXTURES.values()]
    assert len(layer.PLANES) <= 3 and all(0 < values[:, plane].shape[1] <= 4 for plane in layer.PLANES)
    assert all(f" {call}(" in shipped("shaders/lightmaps.glsl") for call in re.findall(r"gi_\w+", layer.GLSL))


def test_the_preferred_layer():
    assert best_for_shading(["irradiance", "ao_directional", "shadowmask"]) == "irradiance"
    assert best_for_shading(["irradiance", "rnm", "sh", "dominant"]) == "dominant"
    assert best_for_shading(["ao", "sh", "ao_directional"], Need.AO) == "ao_directional"
    assert best_for_linear_fit(["rnm", "dominant", "sh"]) == "sh"
    assert best_for_linear_fit(["irradiance", "ao_directional"]) is None


@pytest.mark.parametrize("needs", [set(Need), {Need.IRRADIANCE}, {Need.AO, Need.SHADOWMASK}])
def test_a_field_that_is_cut_and_joined_is_the_same(needs):
    whole = field(7, needs)
    filled = whole.zeros(7)
    for rows in (np.array([6, 0, 3]), np.array([1, 2, 4, 5])):
        filled.put(rows, whole.take(rows))
    for joined in (filled, LightField.concatenate([whole.take(slice(2)), whole.take(slice(2, 7))])):
        np.testing.assert_equal(joined.light_arrays(), whole.light_arrays())
        np.testing.assert_equal(vars(joined.frame), vars(whole.frame))


def test_mapping_a_field_leaves_its_frame():
    before = field(3)
    after = before.map(np.negative)
    assert len(before.light_arrays()) == 7 and after.frame is before.frame
    np.testing.assert_equal(after.light_arrays(), [-values for values in before.light_arrays()])
