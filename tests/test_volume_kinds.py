"""What each kind of volume says of itself, and the payload that it stores."""

import shutil

import bpy
import numpy as np
import pytest
from support import build
from support.baking import bake_open_scene

from gi_addon import InputError
from gi_addon.probes.kinds import KINDS
from gi_addon.probes.kinds.base import Environment
from gi_addon.probes.sky import suns_of
from gi_addon.settings.option import options
from gi_addon.settings.probes import VolumeEntry
from gi_addon.store.reader import BakeFolder

BOX = {"center": [0, 0, 1], "size": [2, 2, 2], "resolution": [3, 2, 2]}


@pytest.fixture(scope="module")
def baked(registered, tmp_path_factory):
    """A volume of each kind, named after it."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    build.plane(material=build.matte(0.5))
    build.sky(0.5)
    build.sun((0.3, 0, 1))
    volumes = [BOX | {"name": name, "kind": name} for name in KINDS]
    return bake_open_scene(tmp_path_factory.mktemp("kinds"), {"enabled": False, "volumes": volumes}).folder


def whole(path, name):
    folder = BakeFolder(path)
    return folder.volume(next(record for record in folder.manifest.volumes if record.name == name), whole=True)


def test_the_settings_offer_every_kind_and_its_options():
    known = options(VolumeEntry)
    assert list(known["kind"][0].choices) == list(KINDS)
    assert {key for kind in KINDS.values() for key in kind.options} <= set(known)


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind.relightable])
def test_relighting_gives_the_baked_light_back_and_follows_the_sun(baked, name):
    folder, volume = BakeFolder(baked), whole(baked, name)

    def under(lamps):
        environment = Environment(suns=suns_of(lamps), lamps=lamps, scene=folder.albedo_scene())
        return KINDS[name].relight(volume, environment, True).values

    assert under(folder.manifest.lamps) == pytest.approx(volume.values, abs=0.005)
    assert under([])[:, :3].mean() < 0.8 * volume.values[:, :3].mean()


@pytest.mark.parametrize(
    ("name", "array", "damage"),
    [
        ("transfer", "glare", None),
        ("transfer", "row", lambda row: row - 2),
        ("transfer", "row", lambda row: row + 1),
        ("transfer", "bounce", lambda bounce: bounce[:, 1:]),
        ("transfer", "fixed", lambda fixed: fixed * np.nan),
        ("propagation", "blockers_0", None),
        ("propagation", "blockers_1", lambda walls: walls[1:]),
    ],
)
def test_a_damaged_payload_is_named(baked, tmp_path, name, array, damage):
    copy = shutil.copytree(baked, tmp_path / "copy")
    file = copy / "probes" / f"volume_{list(KINDS).index(name)}.npz"
    with np.load(file) as stored:
        arrays = dict(stored)
    values = arrays.pop(array)
    np.savez(file, **arrays, **({array: damage(values)} if damage else {}))
    with pytest.raises(InputError, match=f"damaged.*{array}"):
        whole(copy, name)
