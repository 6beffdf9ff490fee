"""Helpers that must give what the plain, slower way gives."""

import numpy as np
import pytest
from pytest import approx

from gi_addon.geometry.topology import indexed
from gi_addon.util.arrays import combine
from gi_addon.util.threads import ahead


def test_indexed_points_are_shared_but_never_moved():
    random = np.random.default_rng(0)
    corners = random.random((50, 3), np.float32)[random.integers(50, size=(400, 3))]
    assert len(indexed(corners)[0]) == 50
    corners[::7, 0] = np.nextafter(corners[::7, 0], 2)
    points, numbers = indexed(corners)
    assert (points[numbers] == corners).all()


@pytest.mark.parametrize("count", [0, 5])
def test_combine_is_a_product_of_matrices(count):
    random = np.random.default_rng(0)
    weights, vectors = random.normal(size=(8, 2)), random.normal(size=(count, 2, 3))
    assert combine(weights, vectors) == approx(weights @ vectors)


def test_work_ahead_keeps_its_order_holds_two_items_and_passes_errors_on():
    items = iter([1, 2, 4, 0])
    results = ahead(lambda item: 4 / item, items)
    assert next(results) == 4 and items.__length_hint__() == 2
    assert (next(results), next(results)) == (2, 1)
    with pytest.raises(ZeroDivisionError):
        next(results)
