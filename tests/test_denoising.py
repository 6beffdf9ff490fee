"""Both denoisers, on synthetic charts whose true values are known."""

import numpy as np
import pytest
from pytest import approx

from gi_addon.cycles.denoiser import open_image_denoise
from gi_addon.geometry.patches import Patches
from gi_addon.lightmaps.adaptive import AdaptiveSampler
from gi_addon.lightmaps.adjustment import STEPS
from gi_addon.lightmaps.bilateral import variance_of_neighbours
from gi_addon.lightmaps.denoising import Denoiser

pytestmark = pytest.mark.bpy

SIDE = 48
Y, X = np.indices((SIDE, 2 * SIDE)).reshape(2, -1)
LEFT = X < SIDE


@pytest.fixture(params=[None, open_image_denoise], ids=["bilateral", "oidn"])
def denoise(request, scene):
    """For two square charts that touch in the atlas."""
    index = np.pad(np.arange(len(X)).reshape(SIDE, -1), (0, 1), constant_values=-1)
    links = np.array([index[Y + dy, X + dx] for dx, dy in STEPS[:4].tolist()])
    links[LEFT[links] != LEFT] = -1
    position = np.stack([X, Y, 0 * X], axis=1).astype(np.float32)
    patches = Patches(position, np.tile(np.float32([0, 0, 1]), (len(X), 1)), np.zeros((len(X), 2, 3)))
    denoiser = Denoiser(patches, np.stack([X, Y], axis=1), links, request.param)
    return lambda halves: denoiser(halves, halves[0])[0]


def noisy(truth, seed=0):
    return (truth[:, None] * np.random.default_rng(seed).gamma(4, 1 / 4, (2, len(truth), 1)) * (1, 0.8, 0.6)).astype(
        "f"
    )


def test_noise_goes_and_each_charts_mean_stays(denoise):
    truth = np.where(LEFT, 100, 0.01) * (1 + np.sin(Y / 12) / 2)
    halves = noisy(truth)
    halves[0, 1000] *= 300  # a firefly
    result = denoise(halves)
    for chart in (LEFT, ~LEFT):
        assert result[chart].mean(axis=0) == approx(halves[:, chart].mean(axis=(0, 1)), rel=1e-3)
    assert np.std((result[:, 0] / truth)[~LEFT]) < np.std(halves.mean(axis=0)[:, 0] / truth) / 5


def test_a_chart_takes_no_light_from_its_neighbour(denoise):
    halves = noisy(np.ones(len(X)))
    changed = np.where(LEFT[:, None], noisy(1000 * (X % 8 > 3) * (Y < 30), 1), halves)
    assert denoise(changed)[~LEFT] == approx(denoise(halves)[~LEFT], rel=1e-6)


def test_light_without_noise_is_left_alone(denoise):
    truth = np.repeat(((X + 2 * Y) % 23 > 9)[:, None], 3, axis=1).astype(np.float32)
    assert denoise(np.stack([truth, truth])) == approx(truth, abs=1e-5)


def test_variance_from_neighbours_ignores_a_slope():
    links = np.append(np.arange(1, 20_000), -1)[None]
    values = np.random.default_rng(0).normal(size=(20_000, 1)) * 0.5 + np.arange(20_000)[:, None]
    assert variance_of_neighbours(values, links).mean() == approx(0.25, rel=0.03)


def test_paths_go_where_the_noise_is_and_none_by_a_texels_own_luck():
    random, xy = np.random.default_rng(0), np.indices((96, 96)).reshape(2, -1).T
    budget, noisy = AdaptiveSampler(np.zeros(len(xy), int), xy), xy[:, 0] < 24
    light = np.where(noisy, 10.0 * (random.random((1, len(xy))) < 0.1), random.normal(1, 0.02, (1, len(xy))))
    (grades,) = budget.tiers([light], [1])
    assert (grades[noisy] >= 1).all() and (grades[~noisy] == 0).all() and 3 < (4.0**grades).mean() <= 4
    lucky = light[0] > 5
    assert grades[lucky].mean() == approx(grades[noisy & ~lucky].mean(), abs=0.05)
