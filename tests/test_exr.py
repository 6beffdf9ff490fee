"""Our EXR files, against the OpenEXR library."""

import numpy as np
import OpenEXR
import pytest

from gi_addon.encodings.layers import LAYERS
from gi_addon.store.exr import read_exr, write_exr


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("shape", [(1, 1), (16, 5), (37, 64)])
def test_openexr_reads_what_we_write_and_we_read_it_back(tmp_path, layer, shape):
    channels = LAYERS[layer].CHANNELS
    image = np.random.default_rng(0).normal(size=(*shape, len(channels))).astype(np.float16)
    image[shape[0] // 2 :] = 0.25
    write_exr(tmp_path / "ours.exr", image.astype(np.float32), channels)
    file = OpenEXR.File(str(tmp_path / "ours.exr"), separate_channels=True)
    assert (np.stack([file.channels()[name].pixels for name in channels], axis=-1) == image).all()
    file.write(str(tmp_path / "theirs.exr"))
    assert (read_exr(tmp_path / "theirs.exr", channels) == image).all()


def test_nothing_stored_is_infinite(tmp_path):
    write_exr(tmp_path / "a.exr", np.array([[[1e9, np.inf, np.nan]]]), ("R", "G", "B"))
    assert OpenEXR.File(str(tmp_path / "a.exr")).channels()["RGB"].pixels.tolist() == [[[65504, 65504, 0]]]
