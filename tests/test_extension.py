"""The operators, installed as an extension into the bpy module of another process."""

import zipfile

import pytest
from support.real_blender import INSIDE, ROOT, run_inner_tests


@pytest.mark.parametrize("module", sorted(path.name for path in INSIDE.glob("test_*.py")))
def test_installed_extension(module, tmp_path):
    # Without wheels, which this environment already has.
    packages = ("gi_addon", "operators", "panels", "runtime")
    sources = [path for name in packages for path in (ROOT / name).rglob("*") if "__pycache__" not in path.parts]
    with zipfile.ZipFile(tmp_path / "sources.zip", "w") as archive:
        for path in (ROOT / "blender_manifest.toml", ROOT / "__init__.py", *sources):
            archive.write(path, path.relative_to(ROOT))
    run_inner_tests(tmp_path / "sources.zip", tmp_path, "-p", "no:pytest-blender", module)
