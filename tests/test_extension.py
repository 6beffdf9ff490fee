"""The operators, installed as an extension into the bpy module of another process."""

import zipfile

import pytest
from support.real_blender import ROOT, run_inner_tests

pytestmark = pytest.mark.bpy


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Without wheels, which this environment already has."""
    made, packages = tmp_path_factory.mktemp("archive") / "sources.zip", ("gi_addon", "operators", "panels", "runtime")
    sources = [path for name in packages for path in (ROOT / name).rglob("*") if "__pycache__" not in path.parts]
    with zipfile.ZipFile(made, "w") as archive:
        for path in (ROOT / "blender_manifest.toml", ROOT / "__init__.py", *sources):
            archive.write(path, path.relative_to(ROOT))
    return made


@pytest.mark.parametrize("marks", ["not slow", pytest.param("slow", marks=pytest.mark.slow)], ids=["quick", "slow"])
def test_installed_extension(archive, marks, tmp_path):
    """One process and one install serve all the modules of in_blender/."""
    run_inner_tests(archive, tmp_path, "-p", "no:pytest-blender", "-m", marks)
