"""Bake any .blend by clicking Bake in a real Blender window, on a virtual screen, and print what happened.

    python tests/sidebar.py LEVEL.blend [--out DIR] [--screenshots DIR]

The archive is built and installed into a temporary profile. The file's own settings are used.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INSIDE = ROOT / "tests" / "in_blender"


@functools.cache
def built_archive(folder, platform):
    command = [sys.executable, ROOT / "tools" / "build_extension.py", "--out", folder, "--platform", platform]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return next(folder.glob(f"*-{platform}.zip"))


def environment(profile):
    return os.environ | {"BLENDER_USER_RESOURCES": str(profile)}


def run_inner_tests(archive, scratch, *arguments, python=sys.executable):
    """Run pytest on in_blender/, which installs the archive into a profile under `scratch`."""
    (scratch / "profile").mkdir()
    command = [python, "-m", "pytest", "-c", INSIDE / "pytest.ini", f"--basetemp={scratch / 'inner'}"]
    variables = environment(scratch / "profile") | {"GI_ARCHIVE": str(archive)}
    done = subprocess.run(
        [*command, *arguments], env=variables, cwd=INSIDE, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout + done.stderr


def blender(profile, *arguments, wrapper=(), timeout=300):
    command = [*wrapper, "blender", *arguments]
    return subprocess.run(command, env=environment(profile), cwd=ROOT, capture_output=True, text=True, timeout=timeout)


def install(archive, profile):
    """Into a real Blender's profile, which is then ready for a window without a splash screen."""
    profile.mkdir(exist_ok=True)
    script = (
        f"import bpy; bpy.ops.extensions.package_install_files(filepath={str(archive)!r}, repo='user_default');"
        "bpy.context.preferences.view.show_splash = False; bpy.ops.wm.save_userpref(); bpy.ops.gi.bake.get_rna_type()"
    )
    done = blender(profile, "--background", "--python-exit-code", "1", "--python-expr", script)
    assert done.returncode == 0, done.stdout + done.stderr


def drive(profile, blend, *scenarios, out=None, screenshots=None, timeout=300):
    """Play scenarios of in_blender/window.py in one window, and return what each observed."""
    with tempfile.TemporaryDirectory() as scratch:
        notes = Path(scratch, "notes.json")
        plan = {"scenarios": scenarios, "notes": notes, "out": out, "screenshots": screenshots}
        arguments = ["--enable-event-simulate", "--window-geometry", "0", "0", "1280", "1000"]
        arguments += [
            *([blend] if blend else []),
            "--python",
            INSIDE / "window.py",
            "--",
            json.dumps(plan, default=str),
        ]
        # On a timeout, `timeout` ends Blender and so lets xvfb-run end its server.
        screen = ["xvfb-run", "--auto-servernum", "--server-args", "-screen 0 1280x1000x24 -fbdir " + scratch]
        done = blender(profile, *arguments, wrapper=[*screen, "timeout", str(timeout)], timeout=timeout + 30)
        log = done.stdout + done.stderr
        # Blender only prints an exception in a panel or an operator.
        assert done.returncode == 0 and notes.exists() and "Traceback" not in log, log
        return json.loads(notes.read_bytes())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    path = lambda text: Path(text).resolve()  # noqa: E731
    parser.add_argument("blend", type=path)
    parser.add_argument("--out", type=path, help="instead of the file's output folder")
    parser.add_argument("--screenshots", type=path, help="a folder for pictures of the screen; needs ImageMagick")
    parser.add_argument("--cancel", action="store_true", help="then start another bake, and stop it with Esc")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        profile = Path(scratch, "profile")
        install(built_archive(Path(scratch), "linux-x64"), profile)
        scenarios = ["bake", "escape"] if options.cancel else ["bake"]
        if options.screenshots:
            options.screenshots.mkdir(parents=True, exist_ok=True)
        notes = drive(
            profile, options.blend, *scenarios, out=options.out, screenshots=options.screenshots, timeout=7200
        )
    for screen in options.screenshots.glob("*.xwd") if options.screenshots else ():
        subprocess.run(["convert", screen, screen.with_suffix(".png")], check=True)
        screen.unlink()
    print(json.dumps(notes, indent=1))
    return bool(notes["bake"]["error"])


if __name__ == "__main__":
    sys.exit(main())
