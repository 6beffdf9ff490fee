"""Turn config files, --set flags and saved values into checked settings."""

import difflib
import reprlib
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import MISSING, replace
from fnmatch import fnmatchcase
from pathlib import Path

from ..errors import InputError
from .names import canonical
from .option import Option, SettingValue, options
from .schema import LISTS, TABLES, LampRule, MaterialRule, ObjectRule, Settings
from .variants import check_variants

Overrides = Mapping[str, object]  # unchecked settings, with nested or dotted keys

_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text", tuple: "a list"}


def read_config(path: Path) -> dict[str, object]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        resolve([values])
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"The config {path} is not UTF-8 text; save it as UTF-8") from error
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"In the config {path}: {error}") from error
    return values


def parse_assignment(text: str) -> dict[str, object]:
    """One --set flag: a dotted key, and a TOML value or a bare word."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise InputError(f"--set takes KEY=VALUE, such as bake.quality=draft, not {text!r}")
    try:
        return {key: tomllib.loads(f"value = {value}")["value"]}
    except tomllib.TOMLDecodeError:
        return {key: value}


def resolve(sources: Iterable[Overrides]) -> Settings:
    """Apply each source over the defaults, in order. Keys are nested or dotted; rules accumulate."""
    settings = Settings()
    for source in sources:
        for key, value in source.items():
            name, dot, rest = key.partition(".")
            value = {rest: value} if dot else value
            changed: SettingValue  # a table, or a tuple of entries
            if name in TABLES:
                changed = replace(getattr(settings, name), **_table(name, TABLES[name], value))
            elif name in LISTS:
                if not isinstance(value, list | tuple):
                    raise InputError(f"{key} must be a list of tables: write [[{name}]], with double brackets")
                rules = (LISTS[name](**_table(name, LISTS[name], entry)) for entry in value)
                changed = (*getattr(settings, name), *rules)
            else:
                raise _unknown(key)
            settings = replace(settings, **{name: changed})
    check_variants(settings.variants)
    return settings


def matches(pattern: str, name: str) -> bool:
    pattern, name = canonical(pattern), canonical(name)
    return name == pattern or fnmatchcase(name, pattern)


def ruled(rules: Sequence[ObjectRule | LampRule | MaterialRule], name: str) -> dict[str, SettingValue]:
    """What the rules set for one name; later rules win."""
    return {
        key: value
        for rule in rules
        if matches(rule.match, name)
        for key, value in vars(rule).items()
        if key != "match" and value is not None
    }


def _table(name: str, section: type, values: object) -> dict[str, object]:
    if not isinstance(values, Mapping):
        raise InputError(f"{name} must be a table of settings, not {values!r}")
    known = options(section)
    for key in values:
        if key not in known:
            raise _unknown(f"{name}.{key}")
    for key, (_, default) in known.items():
        if default is MISSING and key not in values:
            raise InputError(f"Every [[{name}]] entry needs {key}")
    return {key: _checked(f"{name}.{key}", known[key][0], value) for key, value in values.items()}


def _checked(key: str, option: Option, value: object) -> object:
    if option.auto and value == "auto":
        return None
    if option.shape:
        return _nested(key, option, value)
    if option.kind is tuple and isinstance(value, str | list):
        value = (value,) if isinstance(value, str) else tuple(value)
    if option.kind is int and isinstance(value, float) and value.is_integer():
        value = int(value)
    accepted = (int, float) if option.kind is float else option.kind
    if not isinstance(value, accepted) or isinstance(value, bool) != (option.kind is bool):
        expected = _KINDS[option.kind] + (' or "auto"' if option.auto else "")
        raise InputError(f"{key} must be {expected}, not {value!r}")
    if isinstance(value, tuple) and not option.choices and not all(isinstance(item, str) for item in value):
        raise InputError(f"{key} must be a list of names, not {list(value)!r}")
    if option.choices:
        for item in value if isinstance(value, tuple) else (value,):
            if item not in list(option.choices):
                raise InputError(f"{key} must be one of {', '.join(option.choices)}, not {item!r}")
    low, high = option.low, option.high
    if low is not None and high is not None and isinstance(value, int | float) and not low <= value <= high:
        raise InputError(f"{key} must be from {low} to {high}, not {value!r}")
    return option.kind(value)


def _nested(key: str, option: Option, value: object) -> tuple[object, ...]:
    count, *rest = option.shape
    if not isinstance(value, list | tuple) or count not in (-1, len(value)):
        expected = f"{count} numbers" if count > 0 else f"lists of {rest[0]} numbers"
        raise InputError(f"{key} must be a list of {expected}, not {reprlib.repr(value)}")
    inner = replace(option, shape=tuple(rest), auto=None)
    return tuple(_checked(key, inner, item) for item in value)


def _unknown(key: str) -> InputError:
    known = {f"{name}.{k}": k for name, section in (TABLES | LISTS).items() for k in options(section)}
    close = [full for full, short in known.items() if short == key] or difflib.get_close_matches(key, known, 1)
    return InputError(f"Unknown setting {key!r}" + (f"; did you mean {close[0]}?" if close else ""))
