"""Convert between JSON and dataclasses by their annotations.

A field may be a dataclass, a TypedDict, a tuple, a list, a dict with text keys, `X | None`, a Literal, a NewType,
a Path, a number, text, a bool or `Json`. One that has a default may be absent, and one whose default is None is
left out while it is None. A dataclass ignores the keys that it does not know, and a TypedDict keeps them.
"""

import reprlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from itertools import repeat
from pathlib import Path, PurePath
from types import NoneType, UnionType
from typing import Any, Literal, NewType, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints, is_typeddict

Json: TypeAlias = Any  # whatever `json.loads` may return
JsonObject: TypeAlias = dict[str, Json]

_Hint: TypeAlias = Any  # an annotation
_Parser = Callable[[Json], Any]
T = TypeVar("T")

_PLAIN = {str: "text", bool: "true or false", int: "a whole number"}


class JsonError(Exception):
    """A value does not fit its annotation. The message starts with its key's path, such as `atlases[0].size`."""

    def __init__(self, problem: str, *keys: str | int) -> None:
        super().__init__(problem, *keys)
        self.problem, self.keys = problem, keys

    def __str__(self) -> str:
        path = "".join(f".{key}" if str(key).isidentifier() else f"[{key!r}]" for key in self.keys)
        return f"{path.removeprefix('.') or 'it'} {self.problem}"


def from_json(kind: type[T], data: Json) -> T:
    """Raises `JsonError`, also for a number that is not finite."""
    return _parser(kind)(data)  # type: ignore[arg-type]


def to_json(value: object) -> Json:
    """Plain dicts and lists, with a dataclass's keys in the order of its fields."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, tuple | list):
        return [to_json(item) for item in value]
    if isinstance(value, Mapping):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, PurePath):
        return str(value)
    kind: _Hint = type(value)
    members = ((name, getattr(value, name), default) for name, default in _defaults(kind).items())
    return {name: to_json(item) for name, item, default in members if not (item is None and default is None)}


def places(wanted: _Hint, kind: _Hint, data: object) -> Iterator[tuple[Json, str | int]]:
    """Each (container, key) that holds a `wanted` within a `kind`, which is given as a dataclass or as its JSON.

    Only the keys on the way to those are checked, so this also serves JSON that is damaged elsewhere.
    """
    table = vars(data) if is_dataclass(data) else data
    origin, arguments = get_origin(kind), get_args(kind)
    members: Iterable[tuple[str | int, _Hint]]
    if origin in (Union, UnionType):
        yield from () if data is None else places(wanted, _besides_none(kind), data)
        return
    if origin in (tuple, list):
        members = enumerate([arguments[0]] * len(_listed(table)))
    elif origin is dict:
        members = zip(_keyed(table), repeat(arguments[1]))
    else:
        members = [(key, hint) for key, hint in _hints(kind).items() if key in _keyed(table) or key in _required(kind)]
    for key, hint in members:
        if _mentions(hint, wanted):
            value = _at(key, lambda item: item, table)
            if wanted not in (hint, *get_args(hint)) or get_origin(hint) in (tuple, list, dict):
                yield from places(wanted, hint, value)
            elif _at(key, _parser(hint), table) is not None:
                yield table, key


@cache
def _parser(hint: _Hint) -> _Parser:
    """Made once for each annotation, since a manifest may list 200,000 instances."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint is Any:
        return _anything
    if hint is float:
        return _number
    if hint in _PLAIN:
        return lambda data: data if type(data) is hint else _refuse(_PLAIN[hint], data)
    if hint is Path:
        return lambda data: Path(_parser(str)(data))
    if isinstance(hint, NewType):
        return _parser(hint.__supertype__)
    if origin is Literal:
        return lambda data: data if data in arguments else _refuse(f"one of {', '.join(map(str, arguments))}", data)
    if origin in (Union, UnionType):
        present = _parser(_besides_none(hint))
        return lambda data: None if data is None else present(data)
    if origin is tuple and ... not in arguments:
        each = list(enumerate(map(_parser, arguments)))
        return lambda data: tuple(_at(number, parse, data) for number, parse in _listed(data, len(each)) and each)
    if origin in (tuple, list):
        item, collect = _parser(arguments[0]), tuple if origin is tuple else list
        return lambda data: collect(_at(number, item, data) for number in range(len(_listed(data))))
    if origin is dict:
        member = _parser(arguments[1])
        return lambda data: {key: _at(key, member, data) for key in _keyed(data)}
    return _record_parser(hint)


def _record_parser(kind: _Hint) -> _Parser:
    parsers, required = {key: _parser(hint) for key, hint in _hints(kind).items()}, _required(kind)

    def parse(data: Json) -> object:
        keys = [*_keyed(data), *sorted(required.difference(data))]
        return kind(**{key: _at(key, parsers.get(key, _anything), data) for key in keys if keeps or key in parsers})

    keeps = is_typeddict(kind)
    return parse


def _at(key: str | int, parse: _Parser, data: Json) -> object:
    if isinstance(key, str) and key not in data:
        raise JsonError("is missing", key)
    try:
        return parse(data[key])
    except JsonError as error:
        raise JsonError(error.problem, key, *error.keys) from None


def _anything(data: Json) -> Json:
    if isinstance(data, dict):
        return {key: _at(key, _anything, data) for key in data}
    if isinstance(data, list):
        return [_at(number, _anything, data) for number in range(len(data))]
    return _number(data) if isinstance(data, float) else data


def _number(data: Json) -> float:
    """A whole number stays one, so that what was read is written back the same."""
    finite = isinstance(data, int | float) and not isinstance(data, bool) and abs(data) <= sys.float_info.max
    return data if finite else _refuse("a finite number", data)


def _listed(data: Json, length: int | None = None) -> list[Json]:
    fits = isinstance(data, list | tuple) and length in (None, len(data))
    return data if fits else _refuse(f"a list of {length}" if length else "a list", data)


def _keyed(data: Json) -> JsonObject:
    return data if isinstance(data, dict) else _refuse("an object", data)


def _refuse(wanted: str, data: Json) -> Json:
    raise JsonError(f"must be {wanted}, not {reprlib.repr(data)}")


def _besides_none(union: _Hint) -> _Hint:
    (hint,) = (hint for hint in get_args(union) if hint is not NoneType)
    return hint


@cache
def _hints(kind: _Hint) -> dict[str, _Hint]:
    hints = get_type_hints(kind)
    return hints if is_typeddict(kind) else {name: hints[name] for name in _defaults(kind)}


@cache
def _defaults(kind: _Hint) -> dict[str, object]:
    return {field.name: field.default for field in fields(kind)}


@cache
def _required(kind: _Hint) -> frozenset[str]:
    if is_typeddict(kind):
        return kind.__required_keys__
    return frozenset(field.name for field in fields(kind) if field.default is field.default_factory is MISSING)


@cache
def _mentions(hint: _Hint, wanted: _Hint) -> bool:
    inner = get_args(hint) or (get_type_hints(hint).values() if is_dataclass(hint) else ())
    return hint is wanted or any(_mentions(member, wanted) for member in inner)
