"""Where the files that games ship are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries them inside the package; a checkout and an extension have them beside it.
RUNTIME = _PACKAGE / "runtime" if (_PACKAGE / "runtime").is_dir() else _PACKAGE.parent / "runtime"
