"""Bake any .blend by clicking Bake in a real Blender window, on a virtual screen, and print what happened.

    python tests/sidebar.py LEVEL.blend [--out DIR] [--screenshots DIR]

The archive is built and installed into a temporary profile. The file's own settings are used.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from support.real_blender import blenders_archive, drive, install


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    path = lambda text: Path(text).resolve()  # noqa: E731
    parser.add_argument("blend", type=path)
    parser.add_argument("--out", type=path, help="instead of the file's output folder")
    parser.add_argument("--screenshots", type=path, help="a folder for pictures of the screen")
    parser.add_argument("--cancel", action="store_true", help="then start another bake, and stop it with Esc")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        profile = Path(scratch, "profile")
        install(blenders_archive(Path(scratch)), profile)
        scenarios = ["bake", "escape"] if options.cancel else ["bake"]
        notes = drive(
            profile, options.blend, *scenarios, out=options.out, screenshots=options.screenshots, timeout=7200
        )
    print(json.dumps(notes, indent=1))
    return bool(notes["bake"]["error"])


if __name__ == "__main__":
    sys.exit(main())
