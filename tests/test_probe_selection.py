"""Choosing probes on the screen and on the grid."""

import numpy as np
import pytest
from mathutils import Vector
from mathutils.geometry import intersect_point_tri_2d

from gi_addon.probes import selection


def picture(text):
    return np.array([[letter == "#" for letter in row] for row in text.split()])


RING = "....... ...#... ..#.#.. .#...#. ..#.#.. ...#... ......."
BLOCK = "....... ....... ..###.. ..###.. ..###.. ....... ......."


@pytest.mark.parametrize(
    ("shape", "before", "after"),
    [
        ("grow", BLOCK, "....... .#####. .#####. .#####. .#####. .#####. ......."),
        ("shrink", BLOCK, "....... ....... ....... ...#... ....... ....... ......."),
        ("inner_border", BLOCK, "....... ....... ..###.. ..#.#.. ..###.. ....... ......."),
        ("outer_border", BLOCK, "....... .#####. .#...#. .#...#. .#...#. .#####. ......."),
        ("border", BLOCK, "....... .#####. .#####. .##.##. .#####. .#####. ......."),
        ("fill", RING, "....... ...#... ..###.. .#####. ..###.. ...#... ......."),
        ("fill", "#### #..# #... ####", "#### #..# #... ####"),
        ("fill", "#### #..# ####", "#### #### ####"),
        ("shrink", "#### #### ####", ".... .##. ...."),
        ("grow", "...# .... ....", "..## ..## ...."),
    ],
)
def test_shapes_keep_to_their_tier(shape, before, after):
    tier = picture(before)
    tiers = np.stack([0 * tier, tier, 0 * tier]).astype(bool)
    result = selection.reshape(tiers.ravel(), tiers.shape[::-1], shape).reshape(tiers.shape)
    assert result.dtype == bool
    assert result[1].tolist() == picture(after).tolist()
    assert not result[[0, 2]].any()


@pytest.mark.parametrize("seed", range(6))
def test_lasso_agrees_with_a_fan_of_triangles(seed):
    """A point is inside any closed path, even a tangled one, if an odd number of the fan's triangles hold it."""
    random = np.random.default_rng(seed)
    path = random.uniform(-40, 200, (3 + 2 * seed, 2))
    pixels = np.column_stack([random.uniform(-60, 220, 400), random.integers(-60, 220, 400) + 0.5])
    fan = [[Vector(corner) for corner in (path[0], *path[n : n + 2])] for n in range(1, len(path) - 1)]
    expected = [sum(bool(intersect_point_tri_2d(Vector(p), *corners)) for corners in fan) % 2 == 1 for p in pixels]
    assert any(expected)
    assert selection.in_lasso(pixels, path).tolist() == expected


@pytest.mark.parametrize("path", [[(5, 5)], [(0, 5), (9, 5)], [(0, 0), (9, 9), (0, 0)]])
def test_a_lasso_without_area_holds_nothing(path):
    pixels = np.array([(5.0, 5.0), (2.2, 7.5), (np.nan, np.nan)])
    assert not selection.in_lasso(pixels, np.array(path, float)).any()


def test_what_is_behind_the_camera_is_never_chosen():
    near, far = 0.1, 100
    depth = [0, 0, (near + far) / (near - far), 2 * near * far / (near - far)]
    perspective = np.array([[1, 0, 0, 0], [0, 2, 0, 0], depth, [0, 0, -1, 0]])
    points = np.array([(1, 0.5, -2), (-1, -0.5, 2), (0, 0, -200), (0, 0, 0)])
    pixels = selection.project(points, perspective, (200, 100))
    assert pixels[0] == pytest.approx((150, 75))
    assert selection.in_box(pixels, (200, 0), (0, 100)).tolist() == [True, False, False, False]


def test_a_ray_meets_spheres_ahead_of_it():
    points = np.array([(0.09, 0, 5), (0.2, 0, 2), (0, 0, -1), (0.2, 0, 20)])
    along = selection.along_ray(points, np.zeros(3), np.array([0, 0, 1.0]), 0.1, spread=0.01)
    assert along.tolist() == [5, np.inf, np.inf, 20]
