"""The settings of level variants."""

import re
from collections.abc import Sequence
from dataclasses import MISSING, dataclass

from ..errors import InputError
from .names import canonical
from .option import option

# What some file system would refuse as a folder, or take for another.
_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[. ]|[. ]$|^$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)|.{61}', re.IGNORECASE)


@dataclass(frozen=True)
class Variant:
    name: str = option(MISSING, str, "Name", "The variant's name, and that of its bake's folder in variants/")
    show: tuple[str, ...] = option((), tuple, "Show", "Collections that it shows, even if they are hidden or excluded")
    hide: tuple[str, ...] = option((), tuple, "Hide", "Collections that it hides")


def check_variants(variants: Sequence[Variant]) -> None:
    for number, variant in enumerate(variants):
        if _UNSAFE.search(canonical(variant.name)):
            raise InputError(f"The variant {variant.name!r} needs a name of up to 60 letters that a folder can have")
        if canonical(variant.name).casefold() in (canonical(other.name).casefold() for other in variants[:number]):
            raise InputError(f"Two variants have the name {variant.name!r}; rename one")
        if both := set(map(canonical, variant.show)) & set(map(canonical, variant.hide)):
            raise InputError(f"The variant {variant.name!r} both shows and hides {min(both)!r}")


def find_variant(variants: Sequence[Variant], name: str) -> Variant:
    for variant in variants:
        if canonical(variant.name) == canonical(name):
            return variant
    raise InputError(f"There is no variant {name!r}; there are: {', '.join(v.name for v in variants) or 'none'}")
