"""A name matches whether its accents are part of its letters or follow them."""

from unicodedata import normalize

import bpy
import pytest
from pytest import approx
from support import build
from support.baking import plan_open_scene

from gi_addon.atlas.handmade import lightmap_layer
from gi_addon.editing.unwrapping import unwrap_objects
from gi_addon.errors import InputError
from gi_addon.scene import variants
from gi_addon.settings.loading import matches, resolve
from gi_addon.settings.names import as_spelled
from gi_addon.settings.variants import Variant, find_variant


@pytest.fixture(params=[("NFC", "NFD"), ("NFD", "NFC")], ids="-".join)
def spell(request):
    """A name as it is saved, and as it is typed."""
    return lambda name: [normalize(form, name) for form in request.param]


def test_rules(spell):
    for pattern in ("Bäume_が", "B?ume_?", "B[äö]*"):
        assert matches(spell(pattern)[1], spell("Bäume_が")[0])
    assert not matches("Ba*", spell("Bäume")[0])


def test_an_exact_spelling_wins(spell):
    assert [as_spelled(name, spell("é")) for name in spell("é")] == spell("é")


def test_variants(scene, spell):
    saved, typed = spell("Été")
    collection = build.collection(saved)
    variant = find_variant([Variant("Hiver"), Variant(saved, hide=(typed,))], typed)
    variants.apply(scene, bpy.context.view_layer, variant)
    assert collection.hide_render
    with pytest.raises(InputError, match="Two variants"):
        resolve([{"variants": [{"name": saved}, {"name": typed}]}])
    with pytest.raises(InputError, match="both shows and hides"):
        resolve([{"variants": [{"name": "a", "show": [saved], "hide": [typed]}]}])


def test_named_meshes_and_queries(bake, spell):
    saved, typed = spell("Küche")
    build.sky()
    build.plane(saved, 1)
    build.mesh(spell("Pünkte")[0], [(0, 0, 1)], [])
    result = bake(probes=[{"name": saved, "mesh": spell("Pünkte")[1], "walkable": typed}])
    assert result.at((0, 0, 0), typed) == approx(1, rel=0.02)
    assert result.at((0, 0, 1), source=f"probes:{typed}") == approx(1, rel=0.1)


def test_the_uv_map(scene, spell):
    saved, typed = spell("Lumière")
    floor = build.plane()
    for name in ("First", "Second", saved):
        build.set_uvs(floor, name, lambda points: points[:, :2] / 4 + 0.5)
    scene.gi_baker.lightmaps.uv_layer = typed
    unwrap_objects(scene, [floor])
    assert len(floor.data.uv_layers) == 3
    (mesh,) = plan_open_scene({}).level.meshes
    assert lightmap_layer(mesh, typed) == saved and mesh.unwrapped_size
