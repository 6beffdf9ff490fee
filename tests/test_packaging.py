"""The extension archives and the Python wheel."""

import json
import os
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib.metadata import distributions
from pathlib import Path

import pytest
from support.real_blender import ROOT, built_archive, run_inner_tests

TAGS = {"linux-x64": "manylinux.*x86_64", "windows-x64": "win_amd64", "macos-arm64": "macosx.*arm64"}
HERE = {"linux": "linux-x64", "win32": "windows-x64", "darwin": "macos-arm64"}[sys.platform]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
BUNDLED = {re.match(r"[\w-]+", line)[0].replace("-", "_") for line in PROJECT["dependencies"]} - {"bpy", "numpy"}


def empty_environment(home):
    """Its folders of scripts and of packages."""
    venv.create(home, symlinks=os.name != "nt")
    return [Path(sysconfig.get_path(key, "venv", {"base": home})) for key in ("scripts", "purelib")]


@pytest.mark.slow
@pytest.mark.parametrize("platform", TAGS)
def test_archive_is_valid_and_complete(platform, run_folder):
    path = built_archive(run_folder, platform)
    validator = next(Path(sysconfig.get_path("platlib")).glob("bpy/*/scripts/addons_core/bl_pkg/cli/blender_ext.py"))
    subprocess.run([sys.executable, validator, "validate", path], check=True)
    with zipfile.ZipFile(path) as archive:
        names, manifest = archive.namelist(), tomllib.loads(archive.read("blender_manifest.toml").decode())
    assert path.name == f"gi_baker-{manifest['version']}-{platform}.zip"
    assert manifest["platforms"] == [platform]
    expected = {
        "blender_manifest.toml",
        "__init__.py",
        "LICENSE",
        "gi_addon",
        "operators",
        "panels",
        "runtime",
        "wheels",
    }
    assert {name.split("/")[0] for name in names} == expected
    assert not [name for name in names if "__pycache__" in name]

    wheels = sorted(name for name in names if name.endswith(".whl"))
    assert sorted(manifest["wheels"]) == [f"./{name}" for name in wheels]
    found = [re.fullmatch(rf"wheels/(\w+)-.*-(cp\d+|abi3)-{TAGS[platform]}\.whl", name).groups() for name in wheels]
    # Early releases of Blender 4.2 install whichever sorts last, so that must be the one for their Python.
    assert {library for library, _ in found} == BUNDLED
    for library in BUNDLED:
        assert [abi for name, abi in found if name == library] in (["cp313", "cp311"], ["abi3"])


def test_the_archive_bakes_with_its_own_wheels(run_folder, tmp_path):
    archive = built_archive(run_folder, HERE)
    # Blender puts an extension's wheels last on the path, so they need an environment that lacks them.
    scripts, library = empty_environment(tmp_path / "venv")
    for path in Path(sysconfig.get_path("platlib")).iterdir():
        if not path.name.lower().startswith(tuple(BUNDLED)):
            (library / path.name).symlink_to(path)
    run_inner_tests(archive, tmp_path, "-p", "no:pytest-blender", "-k", "scripts_run_only", python=scripts / "python")


@pytest.mark.slow
def test_pip_install_gives_a_command(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    home = tmp_path / "venv"
    scripts, library = empty_environment(home)
    subprocess.run([*pip, "--python", home, "install", "--no-deps", *tmp_path.glob("*.whl")], check=True)
    (installed,) = distributions(path=[str(library)])
    assert any(requirement.startswith("bpy") for requirement in installed.requires)
    assert (library / "gi_addon" / "runtime" / "LICENSE").is_file()
    # The dependencies are borrowed, to save a large download. An editable install of the checkout is not.
    (library / "borrowed.pth").write_text(sysconfig.get_path("platlib"))

    (tmp_path / "floor.obj").write_text("v 0 0 0\nv 0 0 1\nv 1 0 0\nf 1 2 3\n")
    command = [scripts / "gi-bake", "bake", "floor.obj", "--out", "bake", "--set", "lightmaps.texels_per_meter=8"]
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(command, cwd=tmp_path, env=variables, stdout=subprocess.PIPE, check=True)
    assert json.loads(done.stdout)["stats"]["paths"] > 0
    assert (tmp_path / "bake" / "lightmaps" / "0_irradiance.exr").is_file()
