"""Build the offline extension archives, one per platform, with their wheels inside."""

import argparse
import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MANIFEST = "blender_manifest.toml"
PACKAGES = ("gi_addon", "operators", "panels", "runtime")
# NumPy comes with Blender: 1.26 up to 5.0, and 2 after. SciPy 1.17 is the last that suits both.
REQUIREMENTS = ("embreex==4.4.0.post1", "ispc-texcomp==1.0.1", "scipy==1.17.1", "xatlas==0.0.11")
PYTHONS = ("3.11", "3.13")
# Blender's name for each platform, and the wheel tags that suit the oldest system we can serve on it.
PLATFORMS = {
    "linux-x64": ("manylinux_2_28_x86_64", "manylinux2014_x86_64"),
    "windows-x64": ("win_amd64",),
    "macos-arm64": ("macosx_13_0_arm64",),
}


def blender_ext(*arguments: str | Path) -> None:
    """Run Blender's own builder and validator, which come with the bpy module and need only Python."""
    spec = importlib.util.find_spec("bpy")
    if spec is None or spec.origin is None:
        raise SystemExit("The bpy module is needed to build the archives; install the project with pip first")
    script = next(Path(spec.origin).parent.glob("*/scripts/addons_core/bl_pkg/cli/blender_ext.py"))
    subprocess.run([sys.executable, script, *arguments], check=True)


def download(platform: str, python: str) -> list[Path]:
    """The wheels, from a cache that is named after the pins, so that a second build needs no network."""
    folder = ROOT / ".cache" / "wheels" / "_".join(REQUIREMENTS).replace("==", "-") / f"{platform}-{python}"
    if len(list(folder.glob("*.whl"))) != len(REQUIREMENTS):
        tags = [f"--platform={tag}" for tag in PLATFORMS[platform]]
        options = ["--quiet", "--no-deps", "--only-binary=:all:", f"--python-version={python}", f"--dest={folder}"]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, *tags, *REQUIREMENTS], check=True)
    return sorted(folder.glob("*.whl"))


def bundled_name(wheel: Path) -> str:
    """Early releases of Blender 4.2 ignore Python tags, and of two like wheels take the name that sorts last.

    They run on Python 3.11, so the others get a build number, whose digit sorts before "cp311".
    """
    return wheel.name if "-cp311-" in wheel.name else wheel.name.replace("-cp3", "-0-cp3", 1)


def build(platform: str, dist: Path) -> Path:
    manifest = (ROOT / MANIFEST).read_text(encoding="utf-8")
    archive = dist / "{id}-{version}-{platform}.zip".format(**tomllib.loads(manifest), platform=platform)
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch)
        for name in ("__init__.py", "LICENSE"):
            shutil.copyfile(ROOT / name, source / name)
        for name in PACKAGES:
            shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        (source / "wheels").mkdir()
        # A wheel for the stable ABI serves both Pythons, and goes in once.
        wheels = {f"./wheels/{bundled_name(w)}": w for python in PYTHONS for w in download(platform, python)}
        for name, wheel in wheels.items():
            shutil.copyfile(wheel, source / name)
        # Top-level keys must come before the manifest's tables.
        keys = f"platforms = {json.dumps([platform])}\nwheels = {json.dumps(list(wheels), indent=4)}\n"
        (source / MANIFEST).write_text(keys + manifest, encoding="utf-8")
        dist.mkdir(parents=True, exist_ok=True)
        blender_ext("build", "--source-dir", source, "--output-filepath", archive)
    blender_ext("validate", archive)
    return archive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", action="append", choices=PLATFORMS, help="build only this one; may be repeated")
    parser.add_argument("--out", type=Path, default=ROOT / "dist", metavar="DIR", help="default: dist/")
    options = parser.parse_args()
    try:
        for platform in options.platform or PLATFORMS:
            build(platform, options.out.resolve())
    except subprocess.CalledProcessError as error:
        raise SystemExit(f"The build stopped: a step failed with status {error.returncode}, see above") from error


if __name__ == "__main__":
    main()
