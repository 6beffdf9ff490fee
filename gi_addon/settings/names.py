"""Compare names that people type with those in a file."""

import unicodedata


def canonical(name: str) -> str:
    """The same for names that read the same, whether an accent is part of its letter or follows it."""
    return unicodedata.normalize("NFC", name)
