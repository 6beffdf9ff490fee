"""Light propagation volumes, against closed forms and Cycles."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from support import build

from gi_addon import InputError
from gi_addon.probes.kinds.propagation import DIRECTIONS, propagate

BOX = {"name": "v", "kind": "propagation", "center": [0, 0, 4], "size": [8, 8, 8], "cascades": 1}


@pytest.mark.parametrize(("thickness", "shift", "turn"), [(0, 0, 0), (0.2, 0.13, 0), (0.05, 0.06, 25)])
def test_a_red_wall_tints_its_own_side(bake, thickness, shift, turn):
    red = build.matte((0.8, 0.05, 0.05))
    if thickness:
        build.box("Wall", (thickness, 6, 6), (shift, 0, 3), material=red)
    else:
        build.plane("Wall", 6, (0, 0, 3), material=red, rotation_euler=(0, np.pi / 2, 0))
    build.plane("Floor", 8, material=build.matte(0))
    build.sun((1, 0, 0.5))
    askew = BOX | {"rotation": [0, 0, turn]}
    traced = {"name": "traced", "center": [1, 0, 3], "size": [2, 2, 2], "resolution": [4, 3, 3], "direct": False}
    result = bake(enabled=False, samples=64, bounces=1, volumes=[askew, traced])
    front = np.array([(x, y, 3) for x in (0.75, 1.25, 1.75) for y in (-0.6, 0)])
    found, wanted = (result.rgb(front, source=f"volume:{name}", normal=(-1, 0, 0)) for name in ("v", "traced"))
    assert found == approx(wanted, rel=0.25) and (found[:, 0] > 10 * found[:, 1]).all()
    behind = np.vstack([front * (-1, 1, 1), [(shift - thickness / 2 - 0.02, 0.3, 2.9)]])
    for normal in ((1, 0, 0), (-1, 0, 0), (0, 0, 1)):
        assert result.rgb(behind, source="volume:v", normal=normal).max() < 0.1 * wanted[:, 0].min()
    assert result.manifest["volumes"][0]["resolution"] == [32, 32, 32]


@pytest.mark.parametrize("kind", ["SUN", "POINT", "SPOT", "AREA"])
def test_it_holds_one_bounce_of_any_lamp_and_traces_no_path(scene, bake, kind):
    def lit(**volume):
        build.plane("Floor", 8, material=build.matte(0.5))
        build.lamp(kind, "Lamp", 2 if kind == "SUN" else 100, (0, 0, 3))
        result = bake(enabled=False, samples=256, bounces=1, volumes=[BOX | volume])
        return result, result.at([(0, 0, 1)] * 2, source="volume:v", normal=[(0, 0, -1), (0, 0, 1)])

    result, (down, up) = lit(resolution=[16, 16, 16])
    assert result.manifest["stats"]["paths"] == 0 and up < 0.1 * down
    for obj in list(scene.objects):
        scene.collection.objects.unlink(obj)
    _, (wanted, _) = lit(kind="baked", center=[0, 0, 1], size=[1, 1, 1], direct=False)
    assert down == approx(wanted, rel=0.3)


@given(st.integers(0, 1000), st.booleans())
def test_no_energy_is_made(seed, walled):
    random, shape = np.random.default_rng(seed), (5, 6, 7)
    cell, flux = random.uniform(0.3, 2, 3), random.random((*shape, 1, 3)) * (random.random((*shape, 1, 1)) < 0.2)
    normals = random.uniform(-0.57, 0.57, (*shape, 3, 1))
    walls = (random.random((*shape, 3)) < 0.3 * walled).astype(np.uint8)
    light = propagate(np.concatenate([flux, flux * normals], axis=3), cell, walls)
    leaving = 0
    for axis, ways in enumerate(DIRECTIONS.reshape(24, 3).T):
        for face, outwards in ((0, -ways), (-1, ways)):
            crossing = np.take(light, face, 2 - axis) * np.maximum(outwards, 0)[:, None]
            leaving += crossing.sum() * cell.prod() / cell[axis] * 4 / 24
    assert light.min() >= 0 and leaving <= flux.sum() * 1.0001
    assert walled or leaving == approx(flux.sum(), rel=1e-4)


def test_too_fine_a_grid_is_refused(bake):
    with pytest.raises(InputError, match="cascade"):
        bake(volumes=[BOX | {"resolution": [8, 8, 65]}])
