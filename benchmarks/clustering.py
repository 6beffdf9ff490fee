"""BC6H error of the vertex lightmap, in clustered order and in plain vertex order."""

import numpy as np

from gi_addon.store.exr import read_exr
from gi_addon.store.glb import Glb
from gi_addon.store.scene_file import LIGHT_INDEX
from harness.bc6h import through_bc6h

from .common import OUT, scene_path, table, timed_bake


def main() -> None:
    rows = []
    for name in ("sponza", "race_track"):
        settings = {"bake.quality": "draft", "objects": [{"match": "*", "mode": "vertex"}]}
        manifest, _ = timed_bake(scene_path(name), "vertices", settings)
        clustered = read_exr(OUT / "vertices" / manifest["vertex_lightmap"]["layers"]["irradiance"], ("R", "G", "B"))
        glb = Glb.read(OUT / "vertices" / manifest["scene"])
        primitives = [primitive for mesh in glb.document["meshes"] for primitive in mesh["primitives"]]
        texels = np.concatenate([glb.accessor(p["attributes"][LIGHT_INDEX])[:, 0] for p in primitives]).astype(int)
        in_order = texels[np.sort(np.unique(texels, return_index=True)[1])]
        # The fairest plain order: each run of 16 vertices shares a block.
        height, width, _ = clustered.shape
        blocks = clustered.reshape(-1, 3)[np.resize(in_order, height * width)].reshape(height // 4, width // 4, 4, 4, 3)
        plain = blocks.transpose(0, 2, 1, 3, 4).reshape(clustered.shape)
        before, after = (float(np.sqrt(np.mean((through_bc6h(i) - i) ** 2)) / i.mean()) for i in (plain, clustered))
        rows.append((name, len(in_order), f"{before:.2%}", f"{after:.2%}", after / before))
    table("BC6H RMS error over the mean", ("Scene", "Vertices", "Plain", "Clustered", "Ratio"), rows)


if __name__ == "__main__":
    main()
